package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sort"
)

// ErrNoTable is in the error about a table that has no regions.
var ErrNoTable = errors.New("does not exist")

const (
	metaRegion = "hbase:meta,,1"
	metaPage   = 1000
)

// A region holds the rows from start up to end, or to the table's end if that is empty.
type region struct {
	specifier  message
	start, end []byte
	addr       string // "" until a server has it
}

// specifier returns a RegionSpecifier.
func specifier(name []byte) message { return message{}.withNumber(1, 1).with(2, name) }

// Locate finds the table's regions, unless they are known.
func (t *Table) Locate(ctx context.Context) error {
	if t.regions != nil {
		return nil
	}
	addr, err := t.cluster.find(ctx, metaNode)
	if err != nil {
		return err
	}
	meta := conn{cluster: t.cluster, addr: addr, service: clientService}
	defer meta.close()

	// The table's state is in the row of its name, and its regions in those that
	// go on with a comma. hbase:meta sorts by the part before the comma first.
	var found catalog
	for from := []byte(t.String()); ; from = found.last {
		scan := message{}.with(3, from).withText(4, t.String()+" ,,")
		// ScanRequest, which closes its scanner at once.
		request := message{}.with(1, specifier([]byte(metaRegion))).with(2, scan).withNumber(4, metaPage).withNumber(5, 1)
		response, err := meta.call(ctx, "Scan", request, nil)
		if err != nil {
			return fmt.Errorf("look up %s in hbase:meta: %w", t, err)
		}
		if !found.add(response) {
			break
		}
	}
	switch {
	case len(found.regions) == 0:
		return fmt.Errorf("the table %s %w", t, ErrNoTable)
	case found.disabled:
		return fmt.Errorf("the table %s is disabled; enable it", t)
	}
	slices.SortStableFunc(found.regions, func(a, b region) int { return bytes.Compare(a.start, b.start) })
	servers := map[string]bool{}
	for _, r := range found.regions {
		servers[r.addr] = true
	}
	t.regions, t.servers = found.regions, len(servers)
	return nil
}

// A catalog is what hbase:meta says about one table.
type catalog struct {
	regions  []region
	disabled bool
	last     []byte // the row that was read last, with which the next page starts
}

// add reads a ScanResponse, and reports whether it had a new row.
func (c *catalog) add(response message) (grew bool) {
	for result := range response.all(5) {
		if row := result.get(1).get(1); row != nil && !bytes.Equal(row, c.last) {
			c.addRow(row, result)
			c.last, grew = row, true
		}
	}
	return grew
}

func (c *catalog) addRow(row []byte, result message) {
	const disabled, disabling = 1, 2
	var info message // RegionInfo
	var addr string
	for cell := range result.all(1) {
		switch value := cell.get(6); string(cell.get(2)) + ":" + string(cell.get(3)) {
		case "info:regioninfo":
			info = bytes.TrimPrefix(value, pbMagic)
		case "info:server":
			addr = string(value)
		case "table:state":
			c.disabled = value.number(1) == disabled || value.number(1) == disabling
		}
	}
	// A region that was split stays listed for a while, as offline.
	if offline, split := info.number(5) != 0, info.number(6) != 0; info != nil && !offline && !split {
		c.regions = append(c.regions, region{specifier(row), bytes.Clone(info.get(3)), bytes.Clone(info.get(4)), addr})
	}
}

func (t *Table) regionOf(key []byte) (*region, error) {
	i := sort.Search(len(t.regions), func(i int) bool { return bytes.Compare(t.regions[i].start, key) > 0 }) - 1
	if i >= 0 {
		if r := &t.regions[i]; r.addr != "" && (len(r.end) == 0 || bytes.Compare(key, r.end) < 0) {
			return r, nil
		}
	}
	return nil, errUnassigned
}

var errUnassigned = errors.New("a region has no server yet")

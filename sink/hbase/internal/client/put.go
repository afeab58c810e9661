package client

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"sync"
)

const (
	// A server logs a warning for each call with more than 5000 rows, and answers
	// one that fails with a stack trace for each row.
	callRows  = 2500
	callBytes = 1 << 20
	// lanesPerServer calls run at once, as a server gives each only one thread.
	lanesPerServer = 4
)

// A Refusal is a row that the server will never take.
type Refusal struct {
	ID     uint64
	Reason string
}

// A lane sends its share of the rows for one server, in order. Rows with the
// same key share a lane, so the later one wins.
type lane struct {
	conn
	queue   []placed
	refused []Refusal
	err     error

	request, action message
	cells           []byte
}

type laneID struct {
	addr   string
	number uint32
}

// placed is a row and its region.
type placed struct {
	*row
	key    []byte
	region *region
}

func (t *Table) lane(id laneID) *lane {
	l := t.lanes[id]
	if l == nil {
		l = &lane{conn: conn{cluster: t.cluster, addr: id.addr, service: clientService, codec: keyValueCodec}}
		t.lanes[id] = l
	}
	return l
}

// Put sends the rows that have no outcome yet, to all their servers at once.
// Without an error, each has now been stored or refused. A refusal is returned
// only once, and may come with an error.
func (t *Table) Put(ctx context.Context, rows *Rows) (refused []Refusal, err error) {
	if err := t.Locate(ctx); err != nil {
		return nil, err
	}
	width := uint32(min(1+rows.Len()/t.servers/callRows, lanesPerServer))
	for i := range rows.rows {
		if row := &rows.rows[i]; !row.done {
			key := rows.key(row)
			if r, missing := t.regionOf(key); missing != nil {
				err = missing
			} else {
				l := t.lane(laneID{r.addr, crc32.ChecksumIEEE(key) % width})
				l.queue = append(l.queue, placed{row, key, r})
			}
		}
	}
	var sending sync.WaitGroup
	for _, l := range t.lanes {
		if l.refused, l.err = nil, nil; len(l.queue) > 0 {
			sending.Go(func() { l.err = l.sendQueue(ctx, rows, t.durability) })
		}
	}
	sending.Wait()
	kept := 0
	for _, l := range t.lanes {
		refused, err = append(refused, l.refused...), cmp.Or(err, l.err)
		clear(l.queue) // or it would keep the rows in memory
		l.queue = l.queue[:0]
		// Each of very many servers may have had a large share once.
		if kept += cap(l.cells) + cap(l.request); kept > 2*lanesPerServer*callBytes {
			l.queue, l.request, l.action, l.cells = nil, nil, nil, nil
		}
	}
	if err != nil {
		t.Close() // regions may have split or moved
		return refused, fmt.Errorf("write to %s: %w", t, err)
	}
	return refused, nil
}

func (l *lane) sendQueue(ctx context.Context, rows *Rows, durability uint64) error {
	// This brings each region's rows together, and keeps those with one key in their order.
	slices.SortFunc(l.queue, func(a, b placed) int { return cmp.Or(bytes.Compare(a.key, b.key), cmp.Compare(a.from, b.from)) })
	for queue := l.queue; len(queue) > 0; {
		n, size := 0, uint32(0)
		for ; n < min(len(queue), callRows) && size < callBytes; n++ {
			size += queue[n].to - queue[n].from
		}
		if err := l.send(ctx, rows, queue[:n], durability); err != nil {
			return err
		}
		queue = queue[n:]
	}
	return nil
}

// send makes one call. One bad row fails all that go to its region with it, so
// send then halves the call until it has found the row.
func (l *lane) send(ctx context.Context, rows *Rows, call []placed, durability uint64) error {
	l.encode(rows, call, durability)
	response, err := l.call(ctx, "Multi", l.request, l.cells)
	if err != nil {
		return err
	}
	switch err := checkStored(response, len(call)); {
	case err == nil:
	case !blamesRow(err):
		return fmt.Errorf("server %s: %w", l.addr, err)
	case len(call) == 1:
		l.refused = append(l.refused, Refusal{call[0].id, "HBase refuses its row: " + err.Error()})
	default:
		if err := l.send(ctx, rows, call[:len(call)/2], durability); err != nil {
			return err
		}
		return l.send(ctx, rows, call[len(call)/2:], durability)
	}
	for _, p := range call {
		p.done = true
	}
	return nil
}

// encode makes a MultiRequest with a RegionAction for each region, and its cells.
func (l *lane) encode(rows *Rows, call []placed, durability uint64) {
	var mutation, action message
	l.request, l.cells = l.request[:0], reuse(l.cells)
	for i := 0; i < len(call); {
		r := call[i].region
		l.action = l.action[:0].with(1, r.specifier)
		for ; i < len(call) && call[i].region == r; i++ {
			p := call[i]
			mutation = mutation[:0].with(1, p.key).withNumber(2, mutationPut).withNumber(6, durability).withNumber(8, uint64(p.cells))
			action = action[:0].withNumber(1, uint64(i)).with(2, mutation)
			l.action = l.action.with(3, action)
			l.cells = append(l.cells, rows.slab[p.from:p.to]...)
		}
		l.request = l.request.with(1, l.action)
	}
}

// checkStored returns nil if a MultiResponse has a result for each of n rows.
func checkStored(response message, n int) error {
	stored := make([]bool, n)
	for regionResult := range response.all(1) {
		if e := regionResult.get(2); e != nil {
			return newException(e)
		}
		for outcome := range regionResult.all(1) { // ResultOrException
			if e := outcome.get(3); e != nil {
				return newException(e)
			}
			if i := outcome.number(1); i < uint64(n) && outcome.get(2) != nil {
				stored[i] = true
			}
		}
	}
	if slices.Contains(stored, false) {
		return errIncomplete
	}
	return nil
}

var errIncomplete = errors.New("its reply leaves out some of the rows")

// blamesRow reports whether the cause is in a row, and not in the table or the
// server: a cell above hbase.server.keyvalue.maxsize, or a broken constraint.
func blamesRow(err error) bool {
	// The server puts the row's key first, so only the whole text is sure to have the phrase.
	e, ok := errors.AsType[*exception](err)
	return ok && (e.class == "ConstraintException" || e.class == "DoNotRetryIOException" && strings.Contains(e.text, "exceeds limit of"))
}

// Package client writes to an HBase table through HBase's own protocol, many
// rows a call. It does not retry or log: a failed call may simply be repeated.
package client

import (
	"context"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"
)

// A Cluster says how to reach HBase.
type Cluster struct {
	Quorum      []string // ZooKeeper's servers, as host:port
	ZnodeParent string
	User        string
	Timeout     time.Duration // of one call
}

const defaultNamespace = "default"

// A Table is for one goroutine at a time. It connects when it is first used.
type Table struct {
	cluster         *Cluster
	namespace, name string
	durability      uint64

	regions []region // nil if they must be looked up
	lanes   map[laneID]*lane
}

// NewTable returns the table of a name that may start with "namespace:".
func NewTable(cluster *Cluster, name string) *Table {
	t := &Table{cluster: cluster, namespace: defaultNamespace, name: name, lanes: map[laneID]*lane{}}
	if namespace, rest, ok := strings.Cut(name, ":"); ok {
		t.namespace, t.name = namespace, rest
	}
	return t
}

// SkipWAL makes writes bypass the write-ahead log.
func (t *Table) SkipWAL() { t.durability = 1 }

// String returns the name as HBase writes it.
func (t *Table) String() string {
	if t.namespace == defaultNamespace {
		return t.name
	}
	return t.namespace + ":" + t.name
}

// Close drops the connections and what is known of the regions. The table may be used again.
func (t *Table) Close() {
	for _, l := range t.lanes {
		l.close()
	}
	clear(t.lanes)
	t.regions = nil
}

// Create asks the master for the table, and for its namespace if that is
// missing. The table may take a moment to appear.
func (t *Table) Create(ctx context.Context, families []string) error {
	addr, err := t.cluster.find(ctx, masterNode)
	if err != nil {
		return err
	}
	master := conn{cluster: t.cluster, addr: addr, service: masterService}
	defer master.close()

	schema := message{}.with(1, message{}.withText(1, t.namespace).withText(2, t.name)) // TableSchema
	for _, family := range families {
		schema = schema.with(3, message{}.withText(1, family))
	}
	request := message{}.with(1, schema)
	_, err = master.call(ctx, "CreateTable", request, nil)
	if isException(err, "NamespaceNotFoundException") {
		_, err = master.call(ctx, "CreateNamespace", message{}.with(1, message{}.withText(1, t.namespace)), nil)
		if err == nil || isException(err, "NamespaceExistException") {
			_, err = master.call(ctx, "CreateTable", request, nil)
		}
	}
	if err != nil && !isException(err, "TableExistsException") {
		return fmt.Errorf("create the table %s: %w", t, err)
	}
	return nil
}

// The kinds of MutationProto.
const (
	mutationIncrement = 1
	mutationPut       = 2
)

// An Increment adds to a counter. However often it is sent, a server that
// remembers it, as one does for half an hour, counts it once.
type Increment struct {
	row, family, qualifier string
	amount                 int
	nonceGroup, nonce      uint64
}

// NewIncrement returns an increment that no server has seen.
func NewIncrement(row, family, qualifier string, amount int) *Increment {
	return &Increment{row, family, qualifier, amount, rand.Uint64() | 1, rand.Uint64() | 1} // 0 is no nonce
}

// Increment applies inc.
func (t *Table) Increment(ctx context.Context, inc *Increment) error {
	if err := t.Locate(ctx); err != nil {
		return err
	}
	r, err := t.regionOf([]byte(inc.row))
	if err == nil {
		value := message{}.withText(1, inc.qualifier).with(2, binary.BigEndian.AppendUint64(nil, uint64(inc.amount)))
		mutation := message{}.withText(1, inc.row).withNumber(2, mutationIncrement).
			with(3, message{}.withText(1, inc.family).with(2, value)).withNumber(6, t.durability).withNumber(9, inc.nonce)
		request := message{}.with(1, r.specifier).with(2, mutation).withNumber(4, inc.nonceGroup) // MutateRequest
		_, err = t.lane(laneID{addr: r.addr}).call(ctx, "Mutate", request, nil)
	}
	if err != nil {
		t.Close()
		return fmt.Errorf("add to the counter %s:%s in row %s of %s: %w", inc.family, inc.qualifier, inc.row, t, err)
	}
	return nil
}

// Package client writes to an HBase table through HBase's own protocol, many
// rows a call. It does not retry or log: a failed call may simply be repeated.
package client

import (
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
	servers int      // how many hold them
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

//go:build integration

// Package hbase tests the built binary against a real HBase, and reads what it
// wrote with HBase's Java client.
package hbase

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice-agent/sluice/test/rig"
	"github.com/sluice-agent/sluice/test/services"
)

func TestMain(m *testing.M) { rig.Main(m) }

// serverCellLimit is far below the limit that the sink knows of.
const serverCellLimit = "100000"

// TestRealHBase shares one cluster among its cases, which leave all of it running.
func TestRealHBase(t *testing.T) {
	h, err := services.StartHBase(t.Context(), services.HBaseOptions{Dir: t.TempDir(), RegionServers: 2,
		Config: map[string]string{"hbase.server.keyvalue.maxsize": serverCellLimit}})
	rig.Must(t, err)
	t.Cleanup(func() { rig.Must(t, h.Close()) })

	for _, c := range []struct {
		name string
		test func(*fixture)
	}{
		{"simple", testSimpleSerializer},
		{"regex", testRegexSerializer},
		{"json", testJSONSerializer},
		{"site", testSiteFile},
		{"order", testLastEventWins},
		{"refusal", testRowsThatHBaseRefuses},
		{"missing", testMissingTableAndFamily},
		{"example", testKafkaExample},
		{"failures", testSplitAndRestart},
	} {
		t.Run(c.name, func(t *testing.T) { c.test(&fixture{rig.New(t), h, c.name}) })
	}
}

// A fixture is a rig and a table of its own.
type fixture struct {
	*rig.Rig
	hbase *services.HBase
	table string
}

// configure has the agent tail in/*.log into the table's family cf.
func (f *fixture) configure(settings ...string) {
	const prefix = "\na1.sinks.k1."
	settings = slices.Concat([]string{"type = hbase2", "channel = c1", "table = " + f.table, "columnFamily = cf",
		"zookeeperQuorum = " + f.hbase.Quorum()}, settings)
	f.Config(rig.TailSource, rig.FileChannel, "a1.sinks = k1"+prefix+strings.Join(settings, prefix))
}

// do runs a command of the Java client on the table.
func (f *fixture) do(command string, args ...string) []string {
	f.T.Helper()
	lines, err := f.hbase.Client.Lines(f.T.Context(), append([]string{command, f.table}, args...)...)
	rig.Must(f.T, err)
	return lines
}

// counter returns the simple serializer's count of events.
func (f *fixture) counter() int {
	f.T.Helper()
	n, err := f.hbase.Client.Number(f.T.Context(), "counter", f.table, "cf")
	rig.Must(f.T, err)
	return int(n)
}

// rows holds the values of a table by row and column.
type rows map[string]map[string]string

func (f *fixture) rows() rows {
	f.T.Helper()
	all := rows{}
	rig.Must(f.T, f.hbase.Client.Scan(f.T.Context(), f.table, func(c services.Cell) error {
		if all[c.Row] == nil {
			all[c.Row] = map[string]string{}
		}
		all[c.Row][c.Column] = c.Value
		return nil
	}))
	return all
}

func (f *fixture) wantRows(want rows) {
	f.T.Helper()
	if got := f.rows(); !maps.EqualFunc(got, want, maps.Equal) {
		f.T.Fatalf("the table has\n%.100q, want\n%.100q", got, want)
	}
}

// wantLines ends the test unless the column's values, sorted, are the lines of want.
func (f *fixture) wantLines(column, want string) {
	f.T.Helper()
	var lines []string
	for _, row := range f.rows() {
		if value, ok := row[column]; ok {
			lines = append(lines, value+"\n")
		}
	}
	slices.Sort(lines)
	if got := strings.Join(lines, ""); got != want {
		f.T.Fatal(rig.Difference(got, want))
	}
}

// await is Rig.Await for what takes HBase a while.
func (f *fixture) await(what string, done func() bool) {
	f.T.Helper()
	for deadline := time.Now().Add(4 * rig.Patience); !done(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.T.Fatalf("still waiting for %s", what)
		}
	}
}

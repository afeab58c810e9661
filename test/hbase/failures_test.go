//go:build integration

package hbase

import (
	"slices"
	"strings"

	"github.com/sluice-agent/sluice/test/rig"
	"github.com/sluice-agent/sluice/test/services"
)

// What is wrong with the table is named in the log, and costs no event.
func testMissingTableAndFamily(f *fixture) {
	f.Write("in/a.log", rig.Lines(0, 100))
	f.configure("znodeParent = /elsewhere")
	f.Start().AwaitLog("ZooKeeper has no /elsewhere/meta-region-server").Stop()

	f.configure()
	p := f.Start().AwaitLog("the table missing does not exist; create it, or set createTable = true")
	f.do("create", "other")
	p.Stop()
	p = f.Start().AwaitLog("Column family cf does not exist; add the family")
	f.do("add-family", "cf")
	f.await("the first lines", func() bool { return f.counter() == 100 })
	p.Stop()

	f.do("disable")
	f.Append("in/a.log", rig.Lines(100, 200))
	p = f.Start().AwaitLog("the table missing is disabled")
	f.do("enable")
	f.await("the other lines", func() bool { return f.counter() == 200 })
	p.Stop()
	f.wantLines("cf:pCol", rig.Lines(0, 200))
}

// One agent runs through a split, a frozen server, and a kill of the region
// servers and ZooKeeper, while lines keep coming.
func testSplitAndRestart(f *fixture) {
	f.do("create", "cf")
	f.configure("timeout = 2000")
	written := 0
	write := func(lines int) {
		f.Append("in/a.log", rig.Lines(written, written+lines))
		written += lines
	}
	catchUp := func() { f.await("the counter to catch up", func() bool { return f.counter() >= written }) }
	write(5000)
	p := f.Start()
	catchUp()

	f.do("split", "default8")
	f.await("the split", func() bool {
		write(100)
		servers := f.do("servers")
		return len(servers) == 2 && !slices.Contains(servers, "none")
	})
	write(5000)
	catchUp()

	logged := len(p.Log())
	for _, server := range f.hbase.RegionServers {
		rig.Must(f.T, server.Freeze())
	}
	write(5000)
	f.await("a complaint", func() bool { return strings.Contains(p.Log()[logged:], "cannot deliver events") })
	for _, server := range f.hbase.RegionServers {
		rig.Must(f.T, server.Thaw())
	}
	catchUp()

	write(20_000)
	nodes := append([]*services.Node{f.hbase.ZooKeeper}, f.hbase.RegionServers...)
	for _, node := range nodes {
		rig.Must(f.T, node.Kill())
	}
	write(5000)
	p.AwaitLog("no ZooKeeper server answers")
	for _, node := range nodes {
		rig.Must(f.T, node.Start(f.T.Context()))
	}
	catchUp()
	p.Stop()
	f.wantLines("cf:pCol", rig.Lines(0, written))
}

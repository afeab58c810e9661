package main

import (
	"context"
	"fmt"

	"github.com/sluice-agent/sluice/test/services"
)

const (
	// hbaseLines is the most input for any contender, as the server is slow.
	hbaseLines  = 150_000
	hbaseFamily = "cf"
)

// In hbaseCase all contenders write the same: each line under a random key, and
// after each batch one addition to a counter.
var hbaseCase = benchCase{
	name: "hbase", title: "TAILDIR > file channel > HBase " + services.HBaseVersion + ", with one region server",
	flow:       toHBase,
	contenders: []contender{sluice, flumeTuned, hbaseClient},
	measure:    (*bench).throughput,
	targets: []target{
		faster(2, "tuned Flume (this or the next)", flumeTuned),
		faster(1, "HBase's Java client", hbaseClient),
		peakMemory,
	},
}

// hbaseClient puts the file in batches, with no channel.
var hbaseClient = contender{
	name: "hbase-client", exitCode: jvmTerminated, jvm: true,
	start: func(ctx context.Context, t *trial) (*services.Process, error) {
		cmd, err := services.HBaseClientCommand(ctx, t.bench.hbase.ConfDir(), serverJVM, t.inputPath, t.name, hbaseFamily)
		if err != nil {
			return nil, err
		}
		return t.startProcess(cmd)
	},
}

func hbaseSink(t *trial) string {
	return fmt.Sprintf(`
a1.sinks.k1.type = hbase2
a1.sinks.k1.zookeeperQuorum = %s
a1.sinks.k1.table = %s
a1.sinks.k1.columnFamily = %s
`, t.bench.hbase.Quorum(), t.name, hbaseFamily)
}

const tunedHBaseSink = `a1.sinks.k1.batchSize = 10000
a1.sinks.k1.coalesceIncrements = true
`

// useHBase leaves HBase running only if the flow writes to it.
func (b *bench) useHBase(ctx context.Context, f flow) error {
	if f != toHBase {
		return b.stopHBase()
	}
	dir, _, err := b.newDir("hbase")
	if err == nil {
		b.hbase, err = services.StartHBase(ctx, services.HBaseOptions{Dir: dir, JVM: []string{"-Xms2g", "-Xmx2g", "-XX:+UseParallelGC"}})
	}
	return err
}

func (b *bench) stopHBase() (err error) {
	if b.hbase != nil {
		b.hbase, err = nil, b.hbase.Close()
	}
	return err
}

// hbaseTable is the trial's table.
type hbaseTable struct {
	*trial
	client *services.HBaseClient
}

func newHBaseTable(ctx context.Context, t *trial) (hbaseTable, error) {
	client := t.bench.hbase.Client
	return hbaseTable{t, client}, client.Do(ctx, "create", t.name, hbaseFamily)
}

func (t hbaseTable) progress() (have, want int64, err error) {
	have, err = t.client.Number(context.Background(), "counter", t.name, hbaseFamily)
	return have, int64(t.lines), err
}

func (t hbaseTable) hidesTail() bool { return false }

func (t hbaseTable) read(ctx context.Context, check *checker) error {
	return t.client.Scan(ctx, t.name, func(c services.Cell) (err error) {
		if c.Row != "incRow" {
			_, err = check.add([]byte(c.Value))
		}
		return err
	})
}

func (t hbaseTable) remove() error { return t.client.Do(context.Background(), "drop", t.name) }

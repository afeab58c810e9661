package crash

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sluice-agent/sluice/test/rig"
)

// A flow is a row of the delivery table. A new component joins the proof by
// adding one to flows.
type flow struct {
	name string
	// build returns the config that follows tailLogs and fileChannel c1, and
	// may override them, and the places that must each get every line.
	build func(*rig.Rig) (config string, outputs []output)
	// mayRepeat makes the promise at least once.
	mayRepeat bool
	// mayReorder is for sinks that share a channel: what one had not committed
	// may go to the other, after later events.
	mayReorder bool
	// stall, unless empty, is config that some runs get, and that halts the flow.
	stall string
}

var flows = []flow{
	{name: "DataStream", build: toFolder(filesSink("k1", "c1", "out"))},
	{name: "SequenceFile", build: toFolder(filesSink("k1", "c1", "out", "hdfs.fileType = SequenceFile"))},
	{name: "compressed SequenceFile", build: toFolder(filesSink("k1", "c1", "out", "hdfs.fileType = SequenceFile", "hdfs.codeC = gzip"))},
	{name: "CompressedStream", build: toFolder(filesSink("k1", "c1", "out", "hdfs.fileType = CompressedStream", "hdfs.codeC = gzip"))},
	{name: "file_roll", build: toFolder(section("sinks.k1", "type = file_roll", "channel = c1", "sink.directory = out", "sink.rollInterval = 1"))},
	{name: "buckets", build: toFolder(filesSink("k1", "c1", "out/%{log}/%M%S", "hdfs.useLocalTimeStamp = true", "hdfs.maxOpenFiles = 4"))},
	{name: "two sinks", mayReorder: true, build: toFolder("a1.sinks = k1 k2",
		filesSink("k1", "c1", "out/one"), filesSink("k2", "c1", "out/two"))},
	{name: "one of two channels full", stall: "a1.sinks = k1", build: func(r *rig.Rig) (string, []output) {
		return join("a1.channels = c1 c2", "a1.sources.r1.channels = c1 c2", "a1.sinks = k1 k2",
				fileChannel("c2", 300), filesSink("k1", "c1", "out/one"), filesSink("k2", "c2", "out/two")),
			[]output{localFolder{r, "out/one"}, localFolder{r, "out/two"}}
	}},
	{name: "memory channel", mayRepeat: true, build: toFolder("a1.channels = m", "a1.sources.r1.channels = m",
		section("channels.m", "type = memory", "capacity = 500"), filesSink("k1", "m", "out"))},
	{name: "Kafka", build: toFakeKafka("")},
	{name: "Kafka with keys", build: toFakeKafka(keyedByLog)},
	{name: "Kafka source", build: fromFakeKafka("c1", filesSink("k1", "c1", "out"))},
	{name: "Kafka source and memory channel", mayRepeat: true, build: fromFakeKafka("m", "a1.channels = m",
		section("channels.m", "type = memory", "capacity = 500"), filesSink("k1", "m", "out"))},
	{name: "Kafka channel", mayRepeat: true, build: func(r *rig.Rig) (string, []output) {
		k := newFakeTopic(r)
		return join(keyedByLog, "a1.channels = q", "a1.sources.r1.channels = q", filesSink("k1", "q", "out"), section("channels.q", "type = kafka",
			"kafka.bootstrap.servers = "+strings.Join(k.brokers, ","), "kafka.topic = "+k.name)), []output{localFolder{r, "out"}}
	}},
}

func toFolder(config ...string) func(*rig.Rig) (string, []output) {
	return func(r *rig.Rig) (string, []output) { return join(config...), []output{localFolder{r, "out"}} }
}

func toFakeKafka(config string) func(*rig.Rig) (string, []output) {
	return func(r *rig.Rig) (string, []output) {
		k := newFakeTopic(r)
		return join(config, k.sink("k1", "c1")), []output{k}
	}
}

// setUp returns the flow's whole config.
func (f flow) setUp(r *rig.Rig) (string, []output) {
	config, outputs := f.build(r)
	return join(tailLogs, "a1.channels = c1", "a1.sinks = k1", fileChannel("c1", 1000), config), outputs
}

// verify fails the test unless each output keeps the flow's promise.
func (f flow) verify(r *rig.Rig, outputs []output, written map[string]int) []faults {
	r.T.Helper()
	var all []faults
	for i, o := range outputs {
		got, want := count(o, written), faults{}
		if f.mayRepeat {
			want.repeated = got.repeated
		}
		if f.mayReorder {
			want.outOfOrder = got.outOfOrder
		}
		if got != want {
			r.T.Errorf("output %d: %v", i+1, got)
		}
		all = append(all, got)
	}
	return all
}

// fileChannel is small, so that its sinks commit and its files roll all the time.
func fileChannel(name string, capacity int) string {
	return section("channels."+name, "type = file", "checkpointDir = "+name+"/checkpoint", "dataDirs = "+name+"/data",
		fmt.Sprint("capacity = ", capacity), "maxFileSize = 200000", "minimumRequiredSpace = 0")
}

// filesSink writes text files to a URL, or to a folder of the rig.
func filesSink(name, channel, path string, more ...string) string {
	if !strings.Contains(path, "://") {
		path = "file://@DIR@/" + path
	}
	return section("sinks."+name, slices.Concat([]string{"type = hdfs", "channel = " + channel, "hdfs.path = " + path,
		"hdfs.fileType = DataStream", "hdfs.rollInterval = 3600", "hdfs.rollSize = 0", "hdfs.rollCount = 1500"}, more)...)
}

func section(name string, settings ...string) string {
	prefix := "\na1." + name + "."
	return prefix + strings.Join(settings, prefix)
}

func join(config ...string) string { return strings.Join(config, "\n") }

// serverPatience is how long a real server may take to get over a failure.
const serverPatience = 4 * time.Minute

// await is Rig.Await for a condition that is slow to come or costly to test.
func await(r *rig.Rig, what string, patience time.Duration, done func() bool) {
	r.T.Helper()
	for began := time.Now(); !done(); time.Sleep(min(time.Since(began)/8, time.Second)) {
		if time.Since(began) > patience {
			r.T.Fatalf("still waiting for %s after %v", what, patience)
		}
	}
}

//go:build integration

package kafkasource

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice-agent/sluice/event"
	"github.com/sluice-agent/sluice/internal/flumeevent"
	"github.com/sluice-agent/sluice/test/rig"
	"github.com/sluice-agent/sluice/test/services"
)

func TestOnRealKafka(t *testing.T) {
	kafka, err := services.StartKafka(t.Context(), services.KafkaOptions{Dir: t.TempDir(), Config: map[string]string{
		"log.cleaner.backoff.ms": "200", "group.min.session.timeout.ms": "3000"}})
	rig.Must(t, err)
	t.Cleanup(func() { rig.Must(t, kafka.Close()) })
	run := func(name string, topic services.Topic, test func(flow)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if topic.Name == "" {
				topic.Name = regexp.MustCompile(`\W+`).ReplaceAllString(name, "-")
			}
			rig.Must(t, kafka.CreateTopic(t.Context(), topic))
			test(newFlow(t, kafka.Brokers(), topic.Name))
		})
	}
	// This one runs alone, before the others.
	t.Run("the broker is killed", func(t *testing.T) {
		rig.Must(t, kafka.CreateTopic(t.Context(), services.Topic{Name: "outage", Partitions: 3}))
		f := newFlow(t, kafka.Brokers(), "outage")
		f.produce(numbered(0, 300, 3)...)
		p := f.Start()
		f.Await("the first lines", func() bool { return len(counts(f)) == 300 })
		rig.Must(t, kafka.Nodes[0].Restart(t.Context()))
		f.produce(numbered(300, 600, 3)...)
		f.awaitCommitted(600)
		p.Stop()
		wantEachOnce(600, f)
	})
	run("members come and go", services.Topic{Partitions: partitions}, flow.membersComeAndGo)
	run("a member is killed", services.Topic{Partitions: partitions}, flow.memberIsKilled)
	run("a member is frozen", services.Topic{Partitions: partitions}, flow.memberIsFrozen)
	run("a Java member", services.Topic{Partitions: 4}, flow.javaMember)
	run("taking over from Flume", services.Topic{Partitions: 2}, flow.afterFlume)
	run("transactions", services.Topic{}, flow.transactions)
	run("compaction", services.Topic{Config: map[string]string{"cleanup.policy": "compact", "segment.ms": "100",
		"min.cleanable.dirty.ratio": "0"}}, flow.compaction)
	run("the example to HDFS", services.Topic{Name: "access-log", Partitions: 2}, flow.exampleToHDFS)
	run("the example to a file", services.Topic{Name: "lines", Partitions: 3}, flow.exampleToFile)
	for name, test := range offsetCases {
		run(name, services.Topic{}, test)
	}
}

// javaMember shares the group with Kafka's own consumer, which goes on from the
// agent's offsets, as the agent then does from that one's.
func (f flow) javaMember() {
	f.produce(numbered(0, 100, 4)...)
	p := f.Start()
	f.awaitCommitted(100)
	var output strings.Builder
	done := make(chan error, 1)
	go func() {
		done <- services.RunWithKafka(f.context(), &output, "GroupMember.java", f.brokers[0], f.group, f.topic, "50")
	}()
	p.AwaitLog("partitions=2")
	f.produce(numbered(100, 200, 4)...)
	rig.Must(f.T, <-done)
	f.Write("out/java", output.String())
	f.produce(numbered(200, 300, 4)...)
	f.awaitCommitted(300)
	p.Stop()
	wantEachOnce(300, f)
}

// afterFlume runs one config in Flume and then in the agent. The agent gives the
// same headers, and goes on where Flume stopped.
func (f flow) afterFlume() {
	records := func() []*kgo.Record {
		inner := []event.Header{{Name: "topic", Value: "inner"}, {Name: "key", Value: "inner"}, {Name: "trace", Value: "inner"}}
		at := time.Now().Truncate(time.Hour)
		return []*kgo.Record{
			{Partition: 0, Timestamp: at, Value: flumeevent.Append(nil, nil, []byte("bare"))},
			{Partition: 1, Timestamp: at, Value: flumeevent.Append(nil, inner, []byte("inner headers"))},
			{Partition: 1, Timestamp: at, Value: flumeevent.Append(nil, inner, []byte("both")), Key: []byte("k"),
				Headers: []kgo.RecordHeader{{Key: "x-trace", Value: []byte("first")}, {Key: "x-trace", Value: []byte("last")}}}}
	}
	config := []string{keys("useFlumeEventFormat = true", "header.trace = x-trace", "kafka.consumer.auto.offset.reset = earliest"),
		rig.MemoryChannel, into("%{topic},%{partition},%{offset},%{timestamp},%{key},%{trace}"), "a1.sinks.k1.hdfs.useRawLocalFileSystem = true"}
	f.configure(append(config, keys("batchSize = 10"))...)
	f.produce(records()...)
	flume, err := services.StartFlume(f.T.Context(), services.FlumeOptions{Dir: f.Dir, Name: "a1", ConfFile: "agent.conf"})
	rig.Must(f.T, err)
	f.T.Cleanup(func() { rig.Must(f.T, flume.Kill()) })
	f.Await("Flume to deliver", func() bool { return len(counts(f)) == 3 || !flume.Running() })
	_, err = flume.Stop()
	rig.Must(f.T, err)

	next := f.another()
	f.produce(records()[0])
	next.Once()
	if n := len(counts(next)); n != 1 {
		f.T.Fatalf("after Flume the agent read %d records, want 1", n)
	}
	f.group += "-again"
	same := f.another()
	same.configure(config...)
	same.Once()
	for _, folder := range f.byFolder() {
		if !slices.Contains(same.byFolder(), folder) {
			f.T.Errorf("Flume wrote %q, and the agent %q", folder, same.byFolder())
		}
	}
}

// compaction reads a topic whose cleaner has left gaps, and batches without records.
func (f flow) compaction() {
	written := 0
	write := func(key, value string) {
		// A producer's last batch is kept even when it is empty, and an hour
		// between records gives each a segment of its own.
		f.client = f.newClient()
		f.produce(&kgo.Record{Key: []byte(key), Value: []byte(value), Timestamp: time.Now().Add(time.Duration(written-10) * time.Hour)})
		written++
	}
	for _, pair := range []string{"a=old", "b=kept", "a=older", "a=new", "c=last"} {
		key, _, _ := strings.Cut(pair, "=")
		write(key, pair)
	}
	pass := 0
	f.Await("the cleaner", func() bool {
		pass++
		f.group = fmt.Sprint("compaction-", pass)
		reader := f.another()
		reader.Once()
		reader.wantOffsets(map[int32]int64{0: int64(written)})
		return reader.Text("out") == "b=kept\na=new\nc=last\n"
	})
}

func (f flow) runExample(agent, name string) {
	if _, err := os.Stat(f.Path("examples")); err != nil {
		rig.Must(f.T, os.CopyFS(f.Path("examples"), os.DirFS(filepath.Join("..", "..", "examples"))))
	}
	f.Env = append(f.Env, "KAFKA_BROKERS="+f.brokers[0])
	f.Command("agent", "-n", agent, "-f", "examples/"+name, "--once").WantStatus(0)
}

func (f flow) exampleToHDFS() {
	hdfs, err := services.StartHDFS(f.T.Context(), services.HDFSOptions{Dir: f.T.TempDir()})
	rig.Must(f.T, err)
	f.T.Cleanup(func() { rig.Must(f.T, hdfs.Close()) })
	f.Env = []string{"HDFS_URL=" + hdfs.URL()}
	midnight := time.Now().UTC().Truncate(24 * time.Hour)
	records := numbered(0, 2000, 1)
	for i, r := range records {
		r.Partition, r.Timestamp = int32(i/1000), midnight.Add(time.Duration(i-1000)*time.Millisecond)
	}
	f.produce(records...)
	f.runExample("a1", "kafka-to-hdfs.conf")
	f.runExample("a1", "kafka-to-hdfs.conf")
	for i, day := range []time.Time{midnight.AddDate(0, 0, -1), midnight} {
		text, err := hdfs.FS(f.T.Context(), "-text", "/topics/access-log/"+day.Format(time.DateOnly)+"/*.gz")
		rig.Must(f.T, err)
		if want := rig.Lines(1000*i, 1000*i+1000); text != want {
			f.T.Errorf("%s: %s", day.Format(time.DateOnly), rig.Difference(text, want))
		}
	}
}

func (f flow) exampleToFile() {
	for range 2 {
		f.runExample("sender", "file-to-topic-to-file.conf")
		f.runExample("receiver", "file-to-topic-to-file.conf")
		f.WantText("out/lines", f.Text("examples/logs"))
		f.Append("examples/logs/access.log", "one more\n")
	}
}

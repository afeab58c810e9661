//go:build integration

package services

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/IBM/sarama"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestHDFSKeepsDataThroughRestarts(t *testing.T) {
	ctx := t.Context()
	h, err := StartHDFS(ctx, HDFSOptions{
		Dir:       t.TempDir(),
		DataNodes: 2,
		Config:    map[string]string{"dfs.namenode.safemode.extension": "0"},
	})
	must(t, err)
	t.Cleanup(func() { must(t, h.Close()) })

	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	_, err = zipper.Write([]byte("zipped\n"))
	must(t, errors.Join(err, zipper.Close()))
	local := filepath.Join(t.TempDir(), "logs")
	must(t, writeFile(filepath.Join(local, "a.gz"), zipped.String()))
	must(t, writeFile(filepath.Join(local, "b"), "plain\n"))
	_, err = h.FS(ctx, "-put", local, "/logs")
	must(t, err)

	node := h.DataNodes[0]
	must(t, node.Freeze())
	brief, cancel := context.WithTimeout(ctx, 500*time.Millisecond)
	defer cancel()
	if err := node.ready(brief); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("asking a frozen DataNode gave %v, want a timeout", err)
	}
	must(t, node.Thaw())
	must(t, node.ready(ctx))

	must(t, node.Restart(ctx))
	must(t, h.NameNode.Restart(ctx))
	must(t, h.AwaitSafeModeEnd(ctx))
	text, err := FS(ctx, "-text", h.URL()+"/logs/*", "file://"+local+"/*")
	must(t, err)
	if want := "zipped\nplain\nzipped\nplain\n"; text != want {
		t.Errorf("fs -text gave %q, want %q", text, want)
	}
	mode, err := h.DFSAdmin(ctx, "-safemode", "enter")
	must(t, err)
	if !strings.Contains(mode, "Safe mode is ON") {
		t.Errorf("dfsadmin gave %q", mode)
	}
	if _, err := h.FS(ctx, "-mkdir", "/new"); err == nil || !strings.Contains(err.Error(), "safe mode") {
		t.Errorf("writing in safe mode gave %v", err)
	}
}

func TestKafkaKeepsRecordsThroughKills(t *testing.T) {
	ctx := t.Context()
	k, err := StartKafka(ctx, KafkaOptions{Dir: t.TempDir(), Brokers: 3})
	must(t, err)
	t.Cleanup(func() { must(t, k.Close()) })
	must(t, k.CreateTopic(ctx, Topic{Name: "t", Config: map[string]string{"min.insync.replicas": "2"}}))

	stamp := time.Now().Truncate(time.Millisecond)
	want := []Record{
		{Timestamp: stamp, Key: []byte{}, Value: []byte("a\n\xff\x00"), Headers: []Header{{"h", []byte("v")}}},
		{Timestamp: stamp, Offset: 1, Value: []byte("after the kill")},
	}
	produce(t, k, &sarama.ProducerMessage{
		Topic: "t", Timestamp: stamp, Key: sarama.ByteEncoder{}, Value: sarama.ByteEncoder(want[0].Value),
		Headers: []sarama.RecordHeader{{Key: []byte("h"), Value: []byte("v")}},
	})
	first, err := k.Leader(ctx, "t", 0)
	must(t, err)
	must(t, first.Kill())
	second, err := k.Leader(ctx, "t", 0)
	must(t, err)
	if second == first {
		t.Fatal("the killed broker still leads")
	}
	produce(t, k, &sarama.ProducerMessage{Topic: "t", Timestamp: stamp, Value: sarama.ByteEncoder(want[1].Value)})

	must(t, k.KillAll())
	must(t, k.StartAll(ctx))
	must(t, k.GrowTopic(ctx, "t", 3))
	got, err := k.Records(ctx, "t")
	must(t, err)
	if !reflect.DeepEqual(got, want) {
		t.Errorf("read %+v, want %+v", got, want)
	}
	if _, err := k.Records(ctx, "missing"); err == nil || !strings.Contains(err.Error(), "no topic missing") {
		t.Errorf("reading a missing topic gave %v", err)
	}
}

func produce(t *testing.T, k *Kafka, message *sarama.ProducerMessage) {
	t.Helper()
	must(t, k.withClient(func(client sarama.Client) error {
		producer, err := sarama.NewSyncProducerFromClient(client)
		if err != nil {
			return err
		}
		_, _, err = producer.SendMessage(message)
		return errors.Join(err, producer.Close())
	}))
}

func TestFlumeWritesWhatHadoopReads(t *testing.T) {
	ctx, dir := t.Context(), t.TempDir()
	must(t, writeFile(filepath.Join(dir, "in.log"), "one\ntwo\n"))
	must(t, writeFile(filepath.Join(dir, "a.conf"), fmt.Sprintf(`
a.sources = r
a.channels = c
a.sinks = k
a.sources.r.type = TAILDIR
a.sources.r.channels = c
a.sources.r.filegroups = f
a.sources.r.filegroups.f = %[1]s/in.log
a.channels.c.type = file
a.sinks.k.type = hdfs
a.sinks.k.channel = c
a.sinks.k.hdfs.path = file://%[1]s/out
a.sinks.k.hdfs.writeFormat = Text
a.sinks.k.hdfs.codeC = gzip
a.sinks.k.hdfs.rollInterval = 2
`, dir)))
	flume, err := StartFlume(ctx, FlumeOptions{Dir: dir, Name: "a", ConfFile: "a.conf"})
	must(t, err)
	t.Cleanup(func() { must(t, flume.Kill()) })
	must(t, flume.await(ctx, func(context.Context) error {
		closed, err := filepath.Glob(filepath.Join(dir, "out", "Flume*.gz"))
		if err == nil && len(closed) == 0 {
			return os.ErrNotExist
		}
		return err
	}))
	_, err = flume.Stop()
	must(t, err)

	text, err := FS(ctx, "-text", "file://"+dir+"/out/Flume*")
	must(t, err)
	// Each line is a timestamp, a tab and the event.
	if fields := strings.Fields(text); len(fields) != 4 || fields[1] != "one" || fields[3] != "two" {
		t.Errorf("fs -text gave %q", text)
	}
}

func TestFailedStartShowsTheLog(t *testing.T) {
	_, err := StartKafka(t.Context(), KafkaOptions{Dir: t.TempDir(), JVM: []string{"-XX:+NoSuchOption"}})
	if err == nil || !strings.Contains(err.Error(), "NoSuchOption") {
		t.Errorf("got %v, want the JVM's complaint", err)
	}
}

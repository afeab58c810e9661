//go:build integration

package crash

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/colinmarc/hdfs/v2"

	"github.com/sluice-agent/sluice/test/rig"
	"github.com/sluice-agent/sluice/test/services"
)

// TestRealServers shares three DataNodes and three brokers among its cases.
// Each case leaves all of them running.
func TestRealServers(t *testing.T) {
	hdfsDir, kafkaDir := t.TempDir(), t.TempDir()
	startHDFS := sync.OnceValues(func() (*services.HDFS, error) {
		// Lease recovery waits for heartbeats. The NameNode still takes ten minutes to miss a DataNode.
		h, err := services.StartHDFS(t.Context(), services.HDFSOptions{Dir: hdfsDir, DataNodes: 3,
			Config: map[string]string{"dfs.heartbeat.interval": "1", "dfs.namenode.safemode.extension": "5000"}})
		if err == nil {
			t.Cleanup(func() { rig.Must(t, h.Close()) })
		}
		return h, err
	})
	startKafka := sync.OnceValues(func() (*services.Kafka, error) {
		k, err := services.StartKafka(t.Context(), services.KafkaOptions{Dir: kafkaDir, Brokers: 3})
		if err == nil {
			t.Cleanup(func() { rig.Must(t, k.Close()) })
		}
		return k, err
	})

	t.Run("kills", func(t *testing.T) {
		h, hdfsErr := startHDFS()
		k, kafkaErr := startKafka()
		rig.Must(t, errors.Join(hdfsErr, kafkaErr))
		killRepeatedly(t, fanOut(h, k), 10*time.Millisecond, 1500*time.Millisecond)
	})
	t.Run("HDFS", func(t *testing.T) {
		t.Parallel()
		h, err := startHDFS()
		rig.Must(t, err)
		testHDFSFailures(t, h)
	})
	t.Run("Kafka", func(t *testing.T) {
		t.Parallel()
		k, err := startKafka()
		rig.Must(t, err)
		testKafkaFailures(t, k)
	})
}

// fanOut sends each line to text files in three buckets, to compressed
// SequenceFiles and to Kafka.
func fanOut(h *services.HDFS, k *services.Kafka) flow {
	return flow{build: func(r *rig.Rig) (string, []output) {
		text, packed, records := newHDFSFolder(r, h, "text"), newHDFSFolder(r, h, "packed"), newRealTopic(r, k)
		return join("a1.channels = c1 c2 c3", "a1.sources.r1.channels = c1 c2 c3", "a1.sinks = k1 k2 k3",
				fileChannel("c2", 1000), fileChannel("c3", 1000),
				filesSink("k1", "c1", text.url(), "hdfs.filePrefix = %{log}"),
				filesSink("k2", "c2", packed.url(), "hdfs.fileType = SequenceFile", "hdfs.writeFormat = Text", "hdfs.codeC = gzip"),
				records.sink("k3", "c3")),
			[]output{text, packed, records}
	}}
}

// ownName is one that no other test uses, for a folder or a topic.
func ownName(t *testing.T) string { return strings.ReplaceAll(t.Name(), "/", "-") }

// An hdfsFolder is read with `hadoop fs -text`. It must have one sink, and each
// log must go to one bucket.
type hdfsFolder struct {
	rig     *rig.Rig
	cluster *services.HDFS
	dir     string
}

func newHDFSFolder(r *rig.Rig, h *services.HDFS, name string) hdfsFolder {
	f := hdfsFolder{r, h, "/" + ownName(r.T) + "/" + name}
	f.call(func(c *hdfs.Client) error { return c.MkdirAll(f.dir, 0o755) })
	return f
}

func (f hdfsFolder) url() string { return f.cluster.URL() + f.dir }

// call connects afresh, as the NameNode may have restarted.
func (f hdfsFolder) call(do func(*hdfs.Client) error) {
	client, err := f.cluster.Client()
	rig.Must(f.rig.T, err)
	rig.Must(f.rig.T, errors.Join(do(client), client.Close()))
}

func (f hdfsFolder) list() (files []fs.FileInfo) {
	f.call(func(c *hdfs.Client) (err error) {
		files, err = c.ReadDir(f.dir)
		return err
	})
	return files
}

// size lacks most of what open files hold.
func (f hdfsFolder) size() (bytes int64) {
	for _, file := range f.list() {
		bytes += file.Size()
	}
	return bytes
}

func (f hdfsFolder) inUse() (n int) {
	for _, file := range f.list() {
		if strings.HasSuffix(file.Name(), inUseSuffix) {
			n++
		}
	}
	return n
}

func (f hdfsFolder) read(t *tally) {
	t.inUse = f.inUse()
	for _, file := range f.list() {
		if file.Size() == 0 {
			t.torn++
		}
	}
	// Hadoop reads the files in the order of their names. The pattern leaves out those in use.
	text, err := f.cluster.FS(f.rig.T.Context(), "-text", f.dir+"/*[^p]")
	rig.Must(f.rig.T, err)
	for l := range strings.Lines(text) {
		t.addText("", l[strings.IndexByte(l, '\t')+1:]) // without a SequenceFile's key
	}
}

// A realTopic has replication 3, and is read with Kafka's Java consumer.
type realTopic struct{ topic }

const partitions = 3

func newRealTopic(r *rig.Rig, k *services.Kafka) realTopic {
	name := ownName(r.T)
	rig.Must(r.T, k.CreateTopic(r.T.Context(), services.Topic{Name: name, Partitions: partitions, Replication: 3,
		Config: map[string]string{"min.insync.replicas": "2"}}))
	return realTopic{topic{r, k.Brokers(), name}}
}

func (k realTopic) read(t *tally) {
	rig.Must(k.rig.T, services.ReadTopic(k.rig.T.Context(), k.brokers, k.name, func(record services.Record) error {
		t.add(fmt.Sprint(record.Partition), string(record.Value))
		return nil
	}))
}

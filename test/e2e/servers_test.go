//go:build integration

package e2e

import (
	"fmt"
	"os/exec"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/sluice-agent/sluice/test/rig"
	"github.com/sluice-agent/sluice/test/services"
)

// servers are a real HDFS, which asks for three replicas of its one DataNode, and a real Kafka.
type servers struct {
	hdfs  *services.HDFS
	kafka *services.Kafka
}

func TestOnRealServers(t *testing.T) {
	hdfs, err := services.StartHDFS(t.Context(), services.HDFSOptions{Dir: t.TempDir(), Config: map[string]string{"dfs.replication": "3"}})
	rig.Must(t, err)
	t.Cleanup(func() { rig.Must(t, hdfs.Close()) })
	kafka, err := services.StartKafka(t.Context(), services.KafkaOptions{Dir: t.TempDir()})
	rig.Must(t, err)
	t.Cleanup(func() { rig.Must(t, kafka.Close()) })
	s := servers{hdfs, kafka}
	t.Run("fan-out with the keys of Flume 1.6", s.fanOutWithOldKeys)
	t.Run("commands to SequenceFiles", s.commandsToSequenceFiles)
	t.Run("every file type", s.everyFileType)
	t.Run("the example", s.example)
	t.Run("Kafka records", s.kafkaRecords)
	t.Run("a line too large for the broker", s.tooLarge)
}

// text reads files with Hadoop's own reader, without the keys of SequenceFiles.
func (s servers) text(t *testing.T, globs ...string) string {
	text, err := s.hdfs.FS(t.Context(), append([]string{"-text"}, globs...)...)
	rig.Must(t, err)
	return regexp.MustCompile(`(?m)^\d{13}\t`).ReplaceAllString(text, "")
}

// names lists the files under a folder.
func (s servers) names(t *testing.T, dir string) (names []string) {
	client, err := s.hdfs.Client()
	rig.Must(t, err)
	defer func() { rig.Must(t, client.Close()) }()
	var list func(string)
	list = func(at string) {
		entries, _ := client.ReadDir(at) // it may not be there yet
		for _, entry := range entries {
			if name := path.Join(at, entry.Name()); entry.IsDir() {
				list(name)
			} else {
				names = append(names, strings.TrimPrefix(name, dir+"/"))
			}
		}
	}
	list(dir)
	return names
}

func (s servers) values(t *testing.T, topic string) string {
	records, err := s.kafka.Records(t.Context(), topic)
	rig.Must(t, err)
	var text strings.Builder
	for _, record := range records {
		text.WriteString(string(record.Value) + "\n")
	}
	return text.String()
}

func wantSame(t *testing.T, what, got, want string) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: %s", what, rig.Difference(got, want))
	}
}

func wantAllMatch(t *testing.T, names []string, count int, pattern string) {
	t.Helper()
	if matches := regexp.MustCompile("^" + pattern + "$").MatchString; len(names) != count || slices.ContainsFunc(names, func(n string) bool { return !matches(n) }) {
		t.Fatalf("the files are %v, want %d like %s", names, count, pattern)
	}
}

// asBytesWritable is how Hadoop prints lines that are BytesWritable values.
func asBytesWritable(lines string) string {
	var text strings.Builder
	for line := range strings.Lines(lines) {
		fmt.Fprintf(&text, "% x\n", strings.TrimSuffix(line, "\n"))
	}
	return text.String()
}

// The agent runs in its conf folder, on relative paths, default rolls and a path
// without a scheme, and its log file is saved again by an editor.
func (s servers) fanOutWithOldKeys(t *testing.T) {
	r := newRig(t)
	r.Write("conf/job.conf", strings.Join([]string{`"""`, "名称", `"""`, "a1.sources = tail", "a1.channels = toHdfs toKafka", "a1.sinks = h k",
		under("sources.tail", "type = TAILDIR", "positionFile = ../var/position.json", "filegroups = f", "filegroups.f = ../var/app.log",
			"headers.f.origin = app", "channels = toHdfs toKafka"),
		under("channels.toHdfs", "type = file", "checkpointDir = ../var/h/checkpoint", "dataDirs = ../var/h/data"),
		under("channels.toKafka", "type = file", "checkpointDir = ../var/k/checkpoint", "dataDirs = ../var/k/data"),
		under("sinks.h", "type = hdfs", "channel = toHdfs", "hdfs.path = /old/%y-%m-%d", "hdfs.filePrefix = app", "hdfs.writeFormat = Text",
			"hdfs.round = true", "hdfs.roundValue = 5", "hdfs.roundUnit = minute", "hdfs.useLocalTimeStamp = true"),
		under("sinks.k", "type = org.apache.flume.sink.kafka.KafkaSink", "channel = toKafka", "topic = oldKeys",
			"brokerList = "+s.kafka.Brokers()[0], "requiredAcks = 1", "batchSize = 50"),
	}, "\r\n"))
	rig.Must(t, s.kafka.CreateTopic(t.Context(), services.Topic{Name: "oldKeys"}))
	cmd := exec.Command(rig.Binary(), "agent", "--name", "a1", "--conf", s.hdfs.ConfDir(), "--conf-file", "job.conf", "-Dflume.root.logger=INFO,console")
	cmd.Dir = r.Path("conf")
	p := r.Launch(cmd).AwaitStart()

	text := "第一行\n\n" + rig.Lines(0, 23)
	r.Write("var/app.log", text)
	r.Await("three files", func() bool { return len(s.names(t, "/old")) == 3 })
	text += rig.Lines(23, 43)
	r.Write("var/saved", text)
	rig.Must(t, exec.Command("mv", r.Path("var/saved"), r.Path("var/app.log")).Run())
	r.Await("five files", func() bool { return len(s.names(t, "/old")) == 5 })
	p.Stop()
	wantAllMatch(t, s.names(t, "/old"), 5, `\d\d-\d\d-\d\d/app\.\d{13}`)
	wantSame(t, "HDFS", s.text(t, "/old/*/*"), text)
	wantSame(t, "Kafka", s.values(t, "oldKeys"), text)
}

func (s servers) commandsToSequenceFiles(t *testing.T) {
	r := newRig(t)
	r.Env = []string{"HADOOP_CONF_DIR=" + s.hdfs.ConfDir()}
	r.Write("lines", rig.Lines(0, 5))
	stamped := under("sources.r1", "interceptors = i", "interceptors.i.type = timestamp")
	var want string
	for n, line := range []string{"cat lines", "tail -F lines"} {
		dir := fmt.Sprint("/exec/", n)
		r.Config("a1.sources = r1", under("sources.r1", "type = exec", "channels = c1", "command = "+line), stamped, rig.MemoryChannel, "a1.sinks = k1",
			under("sinks.k1", "type = hdfs", "channel = c1", "hdfs.path = "+dir+"/%Y-%m-%d/%H-%M-%S", "hdfs.filePrefix = p", "hdfs.fileSuffix = .seq",
				"hdfs.rollInterval = 1", "hdfs.rollSize = 100000000", "hdfs.rollCount = 5000"))
		p := r.Start()
		closed := func(count int) func() bool {
			return func() bool {
				names := s.names(t, dir)
				return len(names) == count && !strings.HasSuffix(names[count-1], ".tmp")
			}
		}
		r.Await("a closed file", closed(1))
		want += rig.Lines(0, 5)
		if n == 1 {
			r.Append("lines", rig.Lines(5, 8))
			r.Await("a second file", closed(2))
			want += rig.Lines(5, 8)
		}
		p.Stop()
		wantAllMatch(t, s.names(t, dir), n+1, `\d{4}-\d\d-\d\d/\d\d-\d\d-\d\d/p\.\d{13}\.seq`)
	}
	wantSame(t, "HDFS", s.text(t, "/exec/*/*/*/*"), asBytesWritable(want))
}

func (s servers) everyFileType(t *testing.T) {
	r := newRig(t)
	text := "\n" + strings.Repeat("长", 400) + "\n" + rig.Lines(0, 30_000)
	r.Write("in/a.log", text)
	var want string
	for n, keys := range []string{
		"hdfs.fileType = DataStream",
		"hdfs.fileType = CompressedStream, hdfs.codeC = gzip",
		"hdfs.fileType = CompressedStream, hdfs.codeC = deflate",
		"hdfs.fileType = SequenceFile, hdfs.writeFormat = Text",
		"hdfs.fileType = SequenceFile, hdfs.writeFormat = Text, hdfs.codeC = gzip",
		"hdfs.fileType = SequenceFile",
	} {
		// The small channel makes each file of several commits.
		r.Config(rig.TailSource, rig.MemoryChannel, rig.TextSink, "a1.channels.c1.capacity = 4000", fmt.Sprint("a1.sources.r1.positionFile = positions", n),
			under("sinks.k1", append(strings.Split(keys, ", "), fmt.Sprintf("hdfs.path = %s/types/%d", s.hdfs.URL(), n), "hdfs.rollCount = 20000")...))
		r.Once()
		if strings.HasSuffix(keys, "SequenceFile") {
			want += asBytesWritable(text)
		} else {
			want += text
		}
	}
	wantAllMatch(t, s.names(t, "/types"), 12, `\d/FlumeData\.\d{13}(\.gz|\.deflate)?`)
	wantSame(t, "HDFS", s.text(t, "/types/*/*"), want)
}

func (s servers) example(t *testing.T) {
	r := newRig(t)
	copyExamples(r)
	r.Env = []string{"HDFS_URL=" + s.hdfs.URL(), "KAFKA_BROKERS=" + s.kafka.Brokers()[0]}
	r.Command("agent", "-n", "a1", "-f", "examples/tail-to-hdfs-and-kafka.conf", "--once").WantStatus(0)
	wantSame(t, "HDFS", s.text(t, "/logs/*/*"), r.Text("examples/logs"))
	wantSame(t, "Kafka", s.values(t, "access-log"), r.Text("examples/logs"))
}

// Each compression, with keys and headers, as Kafka's Java consumer sees them.
func (s servers) kafkaRecords(t *testing.T) {
	r := newRig(t)
	rig.Must(t, s.kafka.CreateTopic(t.Context(), services.Topic{Name: "records", Partitions: 3}))
	codecs := []string{"none", "gzip", "snappy", "lz4", "zstd"}
	for n, codec := range codecs {
		r.Config(rig.TailSource, rig.FileChannel, static("key", codec), "a1.sources.r1.byteOffsetHeader = true",
			kafkaSink(s.kafka.Brokers(), "records", "kafka.producer.compression.type = "+codec, "header.byteoffset = offset"))
		r.Append("in/a.log", rig.Lines(5000*n, 5000*n+5000))
		r.Once()
	}
	records, err := s.kafka.Records(t.Context(), "records")
	rig.Must(t, err)
	got := map[string]string{}
	for _, record := range records {
		n, err := strconv.Atoi(strings.TrimPrefix(string(record.Value), "line "))
		if offset := fmt.Sprintf("[{offset %d}]", n*len(rig.Lines(0, 1))); err != nil || fmt.Sprintf("%s", record.Headers) != offset {
			t.Fatalf("record %+v, want the headers %s", record, offset)
		}
		got[string(record.Key)] += string(record.Value) + "\n"
	}
	for n, codec := range codecs {
		wantSame(t, codec, got[codec], rig.Lines(5000*n, 5000*n+5000))
	}
}

func (s servers) tooLarge(t *testing.T) {
	r := newRig(t, rig.TailSource, rig.FileChannel, kafkaSink(s.kafka.Brokers(), "large", "kafka.producer.max.request.size = 5000000"))
	r.Write("in/a.log", "before\n"+strings.Repeat("x", 2<<20)+"\n"+rig.Lines(0, 200_000))
	r.Once().WantSaid("1 set aside")
	wantSame(t, "Kafka", s.values(t, "large"), "before\n"+rig.Lines(0, 200_000))
}

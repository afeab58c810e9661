package kafkasource

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/sluice-agent/sluice/event"
	"github.com/sluice-agent/sluice/internal/flumeevent"
	"github.com/sluice-agent/sluice/test/rig"
)

func TestEachPartitionArrivesInOrderWithEachCompression(t *testing.T) {
	for name, codec := range map[string]kgo.CompressionCodec{"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(),
		"snappy": kgo.SnappyCompression(), "lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression()} {
		t.Run(name, func(t *testing.T) {
			f, _ := onFake(t, 3)
			f.configure(into("%{partition}"))
			f.client = f.newClient(kgo.ProducerBatchCompression(codec))
			records, want := numbered(0, 30_000, 3), [3]strings.Builder{}
			for _, r := range records {
				want[r.Partition].WriteString(string(r.Value) + "\n")
			}
			f.produce(records...)
			wantNoWarning(t, f.Once())
			for partition := range want {
				f.WantText(fmt.Sprint("out/", partition), want[partition].String())
			}
			f.wantOffsets(map[int32]int64{0: 10_000, 1: 10_000, 2: 10_000})
		})
	}
}

func TestOlderProtocols(t *testing.T) {
	for name, versions := range map[string]*kversion.Versions{"1.0": kversion.V1_0_0(), "2.1": kversion.V2_1_0(), "2.8": kversion.V2_8_0()} {
		t.Run(name, func(t *testing.T) {
			f, _ := onFake(t, 2, kfake.MaxVersions(versions))
			f.produce(numbered(0, 100, 2)...)
			f.Once()
			f.produce(numbered(100, 200, 2)...)
			wantNoWarning(t, f.Once())
			wantEachOnce(200, f)
		})
	}
}

func TestHeaders(t *testing.T) {
	f, _ := onFake(t, 2)
	f.configure(keys("header.trace = x-trace"), into("%{topic},%{partition},%{offset},%{timestamp},%{key},%{trace},%{other}"))
	f.produce(
		&kgo.Record{Partition: 1, Timestamp: time.UnixMilli(1000), Key: []byte("k"), Value: []byte("keyed"), Headers: []kgo.RecordHeader{
			{Key: "x-trace", Value: []byte("first")}, {Key: "other", Value: []byte("unlisted")}, {Key: "x-trace", Value: []byte("last")}}},
		&kgo.Record{Partition: 1, Timestamp: time.UnixMilli(2000), Value: []byte("plain")},
		&kgo.Record{Partition: 1, Timestamp: time.UnixMilli(2000), Key: []byte("tombstone")})
	f.Once()
	f.wantFolders("logs,1,0,1000,k,last,: keyed\n", "logs,1,1,2000,,,: plain\n", "logs,1,2,2000,tombstone,,: \n")
}

func TestTopicHeaderCanBeRenamedOrLeftOut(t *testing.T) {
	for key, want := range map[string]string{"topicHeader = from": "x--logs: a\n", "setTopicHeader = false": "x--: a\n"} {
		t.Run(key, func(t *testing.T) {
			f, _ := onFake(t, 1)
			f.configure(keys(key), into("x-%{topic}-%{from}"))
			f.produce(kgo.StringRecord("a"))
			f.Once()
			f.wantFolders(want)
		})
	}
}

func TestFlumeEventsKeepTheirHeadersAndOtherValuesAreSetAside(t *testing.T) {
	f, _ := onFake(t, 1)
	f.configure(keys("useFlumeEventFormat = true"), into("%{topic},%{offset},%{key},%{host}"))
	first := flumeevent.Append(nil, []event.Header{{Name: "host", Value: "web"}, {Name: "topic", Value: "inner"}, {Name: "key", Value: "inner"}}, []byte("first"))
	f.produce(kgo.KeySliceRecord([]byte("outer"), first), kgo.SliceRecord(flumeevent.Append(nil, nil, []byte("second"))),
		kgo.SliceRecord(first[:len(first)-2]), kgo.StringRecord("plain text"), kgo.SliceRecord(nil),
		kgo.SliceRecord(flumeevent.Append(nil, nil, []byte("last"))), kgo.StringRecord("text at the end"))
	f.Once()
	f.wantFolders("inner,0,outer,web: first\n", "logs,1,,: second\n", "logs,5,,: last\n")
	f.wantOffsets(map[int32]int64{0: 7})
	list := f.Command("rejects", "list", "-n", "a1").WantStatus(0)
	for _, offset := range []int{2, 3, 4, 6} {
		list.WantSaid(fmt.Sprintf("topic logs, partition 0, offset %d: it is not an event", offset))
	}
}

func TestPatternFindsNewTopicsAndReadsThemFromTheStart(t *testing.T) {
	f, _ := onFake(t, 1, kfake.SeedTopics(1, "app-1", "my-app-2"))
	f.configure(into("%{topic}"), keys("kafka.topics =", `kafka.topics.regex = app-\\d`,
		"kafka.consumer.metadata.max.age.ms = 200", "kafka.consumer.auto.offset.reset = latest"))
	record := func(topic, value string) *kgo.Record { return &kgo.Record{Topic: topic, Value: []byte(value)} }
	f.produce(record("app-1", "before the start"))
	p := f.Start().AwaitLog("joined")
	f.createTopic("app-3", 1)
	f.produce(record("app-1", "one"), record("my-app-2", "two"), record("app-3", "three"))
	f.AwaitText("out", "one\nthree\n")
	p.Stop()
	f.wantFolders("app-1: one\n", "app-3: three\n")
}

func TestKeysOfFlume16(t *testing.T) {
	f, _ := onFake(t, 1)
	f.Config("a1.sources = r1", keys("type = org.apache.flume.source.kafka.KafkaSource", "channels = c1", "topic = logs", "groupId = "+f.group,
		"kafka.bootstrap.servers = "+f.brokers[0], "kafka.auto.offset.reset = smallest", "kafka.consumer.timeout.ms = 100", "batchSize = 5"),
		rig.MemoryChannel, rig.TextSink)
	f.produce(numbered(0, 1000, 1)...)
	wantNoWarning(t, f.Once())
	f.WantText("out", rig.Lines(0, 1000))
	f.wantOffsets(map[int32]int64{0: 1000})
}

func TestMistakesInTheConfig(t *testing.T) {
	for key, want := range map[string]string{
		"kafka.topics =":                           "has no topics",
		"kafka.topics = logs-*":                    "set kafka.topics.regex for a pattern",
		"kafka.topics.regex = (":                   "kafka.topics.regex",
		"kafka.bootstrap.servers =":                "has no brokers",
		"kafka.consumer.auto.offset.reset = first": "earliest",
	} {
		t.Run(key, func(t *testing.T) {
			t.Parallel()
			f := flow{Rig: rig.New(t), brokers: []string{"127.0.0.1:1"}, topic: "logs", group: "g"}
			f.configure(keys(key))
			f.Start().WantStatus(1).WantSaid(want)
		})
	}
}

func TestSinglePassStopsAtTheEndSeenAtStart(t *testing.T) {
	f, cluster := onFake(t, 1)
	f.produce(numbered(0, 10, 1)...)
	fetching, produced := make(chan struct{}), make(chan struct{})
	cluster.ControlKey(int16(kmsg.Fetch), func(kmsg.Request) (kmsg.Response, error, bool) {
		cluster.DropControl()
		close(fetching)
		cluster.SleepControl(func() { <-produced })
		return nil, nil, false
	})
	p := f.Start("--once")
	<-fetching
	f.produce(numbered(10, 20, 1)...)
	close(produced)
	p.WantStatus(0)
	f.WantText("out", rig.Lines(0, 10))
	f.Once()
	f.WantText("out", rig.Lines(0, 20))
}

func TestTransactions(t *testing.T) {
	f, _ := onFake(t, 1)
	f.transactions()
}

// transactions checks that a pass ends although the last offsets hold no event.
func (f flow) transactions() {
	f.client = f.newClient(kgo.TransactionalID(f.topic))
	for i, end := range []kgo.TransactionEndTry{kgo.TryCommit, kgo.TryAbort, kgo.TryCommit, kgo.TryAbort} {
		rig.Must(f.T, f.client.BeginTransaction())
		f.produce(numbered(10*i, 10*i+10, 1)...)
		rig.Must(f.T, f.client.EndTransaction(f.context(), end))
	}
	f.Await("the last marker to be written", func() bool { f.Once(); return f.committed() == 44 })
	f.WantText("out", rig.Lines(0, 10)+rig.Lines(20, 30))

	f.group += "-uncommitted"
	all := f.another()
	all.configure(keys("kafka.consumer.isolation.level = read_uncommitted"))
	all.Once()
	all.WantText("out", rig.Lines(0, 40))
}

func TestReadingFollowsAMovedLeader(t *testing.T) {
	f, cluster := onFake(t, 1)
	p := f.Start()
	for round := range 3 {
		rig.Must(t, cluster.MoveTopicPartition("logs", 0, int32(round%2)))
		f.client = f.newClient()
		f.produce(numbered(10*round, 10*round+10, 1)...)
		f.AwaitText("out", rig.Lines(0, 10*round+10))
	}
	p.Stop()
}

func TestRefusedCommitIsReportedAndRepeated(t *testing.T) {
	f, cluster := onFake(t, 1)
	p := f.Start().AwaitLog("joined")
	cluster.ControlKey(int16(kmsg.OffsetCommit), func(request kmsg.Request) (kmsg.Response, error, bool) {
		if p.Running() && !strings.Contains(p.Log(), "cannot commit") {
			cluster.KeepControl()
			response := request.ResponseKind().(*kmsg.OffsetCommitResponse)
			response.Topics = []kmsg.OffsetCommitResponseTopic{{Topic: "logs",
				Partitions: []kmsg.OffsetCommitResponseTopicPartition{{ErrorCode: kerr.NotCoordinator.Code}}}}
			return response, nil, true
		}
		return nil, nil, false
	})
	f.produce(numbered(0, 10, 1)...)
	p.AwaitLog("cannot commit")
	f.awaitCommitted(10)
	p.Stop()
}

func TestWithoutBrokers(t *testing.T) {
	f, cluster := onFake(t, 1)
	cluster.Close()
	f.configure(keys("kafka.consumer.request.timeout.ms = 300"))
	f.Start().AwaitStart().AwaitLog("will keep trying").Stop()
	f.Start("--once").WantStatus(1).WantSaid("gave up on Kafka", f.brokers[0])
}

func TestMissingTopic(t *testing.T) {
	f, _ := onFake(t, 1)
	f.configure(keys("kafka.topics = logs, late", "kafka.consumer.request.timeout.ms = 300"))
	f.Start("--once").WantStatus(1).WantSaid("topic late")
	f.produce(kgo.StringRecord("first"))
	p := f.Start().AwaitLog("topic late")
	f.AwaitText("out", "first\n")
	f.createTopic("late", 1)
	f.produce(&kgo.Record{Topic: "late", Value: []byte("second")})
	f.AwaitText("out", "first\nsecond\n")
	p.Stop()
}

// The cleaner can leave a segment with nothing but the header of a batch.
func TestBatchThatCompactionHasEmptied(t *testing.T) {
	f, cluster := onFake(t, 1)
	f.produce(numbered(0, 10, 1)...)
	empty := (&kmsg.RecordBatch{Length: 49, Magic: 2, LastOffsetDelta: 3, ProducerID: -1}).AppendTo(nil)
	binary.BigEndian.PutUint32(empty[17:], crc32.Checksum(empty[21:], crc32.MakeTable(crc32.Castagnoli)))
	cluster.ControlKey(int16(kmsg.Fetch), func(request kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		response := request.ResponseKind().(*kmsg.FetchResponse)
		response.Topics = []kmsg.FetchResponseTopic{{Topic: "logs", Partitions: []kmsg.FetchResponseTopicPartition{{HighWatermark: 10, RecordBatches: empty}}}}
		return response, nil, request.(*kmsg.FetchRequest).Topics[0].Partitions[0].FetchOffset < 4
	})
	f.Once()
	f.WantText("out", rig.Lines(4, 10))
}

func TestRecordLargerThanAnyFetch(t *testing.T) {
	f, _ := onFake(t, 1, kfake.BrokerConfigs(map[string]string{"message.max.bytes": "20000000"}))
	f.client = f.newClient(kgo.ProducerBatchMaxBytes(20_000_000), kgo.ProducerBatchCompression(kgo.NoCompression()))
	large := strings.Repeat("x", 9<<20)
	f.produce(kgo.StringRecord("before"), kgo.StringRecord(large), kgo.StringRecord("after"))
	f.Once()
	f.WantText("out", "before\n"+large+"\nafter\n")
}

func TestAddedPartitionsAreRead(t *testing.T) {
	f, _ := onFake(t, 1)
	f.configure(keys("kafka.consumer.metadata.max.age.ms = 200", "kafka.consumer.auto.offset.reset = latest"))
	p := f.Start().AwaitLog("joined")
	request := kmsg.NewPtrCreatePartitionsRequest()
	request.Topics = []kmsg.CreatePartitionsRequestTopic{{Topic: "logs", Count: 3}}
	_, err := request.RequestWith(f.context(), f.client)
	rig.Must(t, err)
	f.produce(numbered(0, 30, 3)...)
	f.awaitCommitted(30)
	p.Stop()
	wantEachOnce(30, f)
}

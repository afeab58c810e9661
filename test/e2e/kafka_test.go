package e2e

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice-agent/sluice/test/rig"
)

// kafkaSink is sink k1, which sends channel c1 to a topic.
func kafkaSink(brokers []string, topic string, keys ...string) string {
	return "a1.sinks = k1\n" + under("sinks.k1", append([]string{"type = org.apache.flume.sink.kafka.KafkaSink", "channel = c1",
		"kafka.bootstrap.servers = " + strings.Join(brokers, ","), "kafka.topic = " + topic}, keys...)...)
}

// A fakeKafka has the topics logs and other, with one partition, and wide, with four.
type fakeKafka struct {
	*kfake.Cluster
	*rig.Rig
}

func newFakeKafka(t *testing.T, options ...kfake.Opt) fakeKafka {
	r := newRig(t)
	cluster, err := kfake.NewCluster(append(options, kfake.NumBrokers(2), kfake.SeedTopics(1, "logs", "other"), kfake.SeedTopics(4, "wide"))...)
	rig.Must(t, err)
	t.Cleanup(cluster.Close)
	return fakeKafka{cluster, r}
}

func (k fakeKafka) configure(topic, source string, keys ...string) {
	k.Config(rig.TailSource, rig.FileChannel, kafkaSink(k.ListenAddrs(), topic, keys...), source)
}

// records reads all of a topic with another client than the agent's.
func (k fakeKafka) records(topic string) []*kgo.Record {
	total := 0
	for _, p := range k.PartitionInfos(topic) {
		total += int(p.HighWatermark)
	}
	client, err := kgo.NewClient(kgo.SeedBrokers(k.ListenAddrs()...), kgo.ConsumeTopics(topic))
	rig.Must(k.T, err)
	defer client.Close()
	ctx, cancel := context.WithTimeout(k.T.Context(), rig.Patience)
	defer cancel()
	var records []*kgo.Record
	for len(records) < total {
		fetches := client.PollFetches(ctx)
		rig.Must(k.T, fetches.Err())
		records = append(records, fetches.Records()...)
	}
	return records
}

func (k fakeKafka) wantValues(topic, want string) {
	k.T.Helper()
	var got strings.Builder
	for _, record := range k.records(topic) {
		got.WriteString(string(record.Value) + "\n")
	}
	if got.String() != want {
		k.T.Fatalf("topic %s: %s", topic, rig.Difference(got.String(), want))
	}
}

// failOnce answers the next produce request with an error, and stores nothing.
func (k fakeKafka) failOnce(code *kerr.Error) {
	k.ControlKey(int16(kmsg.Produce), func(request kmsg.Request) (kmsg.Response, error, bool) {
		return refusal(request, code), nil, true
	})
}

func refusal(request kmsg.Request, code *kerr.Error) kmsg.Response {
	produce := request.(*kmsg.ProduceRequest)
	response := produce.ResponseKind().(*kmsg.ProduceResponse)
	response.Topics = []kmsg.ProduceResponseTopic{{Topic: produce.Topics[0].Topic,
		Partitions: []kmsg.ProduceResponseTopicPartition{{ErrorCode: code.Code}}}}
	return response
}

func TestKafkaGetsEveryLineInOrderWithEachCompression(t *testing.T) {
	for _, codec := range []string{"none", "gzip", "snappy", "lz4", "zstd"} {
		t.Run(codec, func(t *testing.T) {
			k := newFakeKafka(t)
			k.configure("logs", "", "kafka.producer.compression.type = "+codec)
			text := "\n" + rig.Lines(0, 60_000)
			k.Write("in/a.log", text)
			k.Once()
			k.wantValues("logs", text)
			first := k.records("logs")[0]
			if first.Value == nil || first.Key != nil || first.ProducerID < 0 || (first.Attrs.CompressionType() == 0) != (codec == "none") {
				t.Fatalf("the first record is %+v", first)
			}
		})
	}
}

func TestAcksAreRaisedUnlessMeant(t *testing.T) {
	for keys, want := range map[string]int16{"requiredAcks = 1": -1, "kafka.producer.acks = 1, allowWeakAcks = true": 1} {
		t.Run(keys, func(t *testing.T) {
			k := newFakeKafka(t)
			k.configure("logs", "", strings.Split(keys, ", ")...)
			acks := make(chan int16, 1)
			k.ControlKey(int16(kmsg.Produce), func(request kmsg.Request) (kmsg.Response, error, bool) {
				k.DropControl()
				acks <- request.(*kmsg.ProduceRequest).Acks
				return nil, nil, false
			})
			k.Write("in/a.log", "line\n")
			said := strings.Contains(k.Once().Log(), "raised to all")
			if got := <-acks; got != want || said != (want == -1) {
				t.Fatalf("acks %d, want %d; warned: %v", got, want, said)
			}
		})
	}
}

func TestHeadersChooseTopicAndPartitionOrSetTheEventAside(t *testing.T) {
	k := newFakeKafka(t)
	k.configure("%{name}", groups("name", "logs", "wide", "wide", "no such topic", "logs")+"\n"+
		under("sources.r1", "headers.g1.to = 2", "headers.g2.to = 9", "headers.g4.topic = other"), "partitionIdHeader = to")
	for n := range 5 {
		k.Write(fmt.Sprintf("in/%d.log", n), rig.Lines(n, n+1))
	}
	k.Once().WantSaid("3 delivered, 2 set aside")
	k.wantValues("logs", rig.Lines(0, 1))
	k.wantValues("wide", rig.Lines(1, 2))
	k.wantValues("other", rig.Lines(4, 5))
	wantEqual(t, "partition", []int32{k.records("wide")[0].Partition}, []int32{2})
	k.Command("rejects", "list", "-n", "a1").WantStatus(0).WantSaid("partitions 0 to 3", `"no such topic" cannot be a topic`)
}

func TestKeysGoWhereJavasPartitionerPutsThem(t *testing.T) {
	k := newFakeKafka(t)
	k.configure("wide", under("sources.r1", "fileHeader = true", "fileHeaderKey = key"))
	for n := range 20 {
		k.Write(fmt.Sprintf("in/%d.log", n), rig.Lines(0, 5))
	}
	k.Once()
	records := k.records("wide")
	java := kgo.StickyKeyPartitioner(nil).ForTopic("wide")
	for _, record := range records {
		if want := java.Partition(record, 4); int(record.Partition) != want || len(records) != 100 {
			t.Fatalf("key %s of %d records is in partition %d, want %d", record.Key, len(records), record.Partition, want)
		}
	}
}

func TestBatchesWithoutKeysUseAllPartitions(t *testing.T) {
	k := newFakeKafka(t)
	k.configure("wide", "", "kafka.producer.max.request.size = 4000")
	k.Write("in/a.log", rig.Lines(0, 2000))
	k.Once()
	values, partitions := map[string]bool{}, map[int32]bool{}
	records := k.records("wide")
	for _, record := range records {
		values[string(record.Value)], partitions[record.Partition] = true, true
	}
	wantEqual(t, "records, values and partitions", []int{len(records), len(values), len(partitions)}, []int{2000, 2000, 4})
}

func TestRecordsCarryFlumesFormatHeadersAndTime(t *testing.T) {
	k := newFakeKafka(t)
	k.configure("logs", static("at", "1700"), "useFlumeEventFormat = true", "header.at = when", "timestampHeader = at")
	k.Write("in/a.log", "hi\n")
	k.Once()
	record := k.records("logs")[0]
	wantEqual(t, "record", []string{string(record.Value), fmt.Sprintf("%s %d", record.Headers, record.Timestamp.UnixMilli())},
		[]string{"\x02\x04at\x081700\x00\x04hi", "[{when 1700}] 1700"})
}

func TestBrokerErrorsLoseAndRepeatNothing(t *testing.T) {
	for _, code := range []*kerr.Error{kerr.NotLeaderForPartition, kerr.NotEnoughReplicas, kerr.OutOfOrderSequenceNumber,
		kerr.UnknownProducerID, kerr.MessageTooLarge, kerr.TopicAuthorizationFailed} {
		t.Run(code.Message, func(t *testing.T) {
			k := newFakeKafka(t)
			k.configure("logs", "", "kafka.producer.max.request.size = 4000")
			k.failOnce(code)
			k.Write("in/a.log", rig.Lines(0, 1000))
			k.Once()
			k.wantValues("logs", rig.Lines(0, 1000))
		})
	}
}

func TestALineTooLargeForTheBrokerIsSetAsideAndCanBeReplayed(t *testing.T) {
	k := newFakeKafka(t, kfake.BrokerConfigs(map[string]string{"message.max.bytes": "1000000"}))
	k.configure("logs", "", "kafka.producer.max.request.size = 5000000")
	large := strings.Repeat("x", 2<<20)
	k.Write("in/a.log", "before\n"+large+"\nafter\n")
	k.Once().WantSaid("2 delivered, 1 set aside")
	k.wantValues("logs", "before\nafter\n")

	list := k.Command("rejects", "list", "-n", "a1").WantStatus(0).WantSaid("sink k1", "2097152", "topic logs refuses it").Output()
	id := strings.Fields(strings.Split(list, "\n")[1])[0]
	if k.Command("rejects", "show", "-n", "a1", id).WantStatus(0).Output() != large {
		t.Fatal("show gives another body")
	}
	k.configure("logs", "", "kafka.producer.max.request.size = 5000000", "kafka.producer.compression.type = gzip")
	p := k.Start().AwaitStart()
	k.Command("rejects", "replay", "-n", "a1", id).WantStatus(0)
	p.AwaitLog("replayed an event").Stop()
	k.wantValues("logs", "before\nafter\n"+large+"\n")
	k.Command("rejects", "show", "-n", "a1", id).WantStatus(1).WantSaid("no event")
}

func TestAFullSetAsideStoreStopsTheFlowUntilPurgedOrToldToDrop(t *testing.T) {
	k := newFakeKafka(t)
	k.configure("logs", "", "kafka.producer.max.request.size = 1000")
	large := strings.Repeat("x", 5000) + "\n"
	k.Write("in/a.log", large+large+"after\n")
	p := k.Start("--rejects-limit", "12000").AwaitLog("would pass its limit")
	k.wantValues("logs", "")
	k.Command("rejects", "purge", "-n", "a1").WantStatus(2)
	k.Command("rejects", "purge", "-n", "a1", "--all").WantStatus(0).WantSaid("1 event deleted")
	p.AwaitLog("able to deliver events again").Stop()
	k.wantValues("logs", "after\n")

	k.Append("in/a.log", large+"last\n")
	k.Once("--rejects-limit", "12000", "--rejects-drop").WantSaid("1 dropped as the set-aside store is full")
	k.wantValues("logs", "after\nlast\n")
}

func TestEventsNeverGoBackToTheTopicThatTheyCameFrom(t *testing.T) {
	k := newFakeKafka(t)
	k.configure("logs", "")
	k.Write("in/a.log", rig.Lines(0, 10))
	k.Once()
	relay := under("sources.r1", "type = org.apache.flume.source.kafka.KafkaSource", "kafka.topics = logs", "kafka.bootstrap.servers = "+k.ListenAddrs()[0])
	k.configure("other", relay)
	k.Once()
	k.wantValues("logs", rig.Lines(0, 10))
	k.wantValues("other", rig.Lines(0, 10))

	// A header that an interceptor has changed still chooses.
	k.configure("other", relay+"\n"+static("topic", "wide")+"\n"+under("sources.r1", "interceptors.i.preserveExisting = false", "kafka.consumer.group.id = second"))
	k.Once()
	k.wantValues("wide", rig.Lines(0, 10))

	k.configure("", relay)
	k.Command("check", "-f", "agent.conf").WantStatus(0).WantSaid("never ends")
}

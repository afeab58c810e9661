// Package kafkasource tests the Kafka source on the built binary. Another client
// than the agent's writes the records and reads the group's offsets.
package kafkasource

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice-agent/sluice/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// A flow is an agent's folder, and a topic and group on some brokers.
type flow struct {
	*rig.Rig
	brokers      []string
	topic, group string
	client       *kgo.Client
}

func newFlow(t *testing.T, brokers []string, topic string) flow {
	f := flow{Rig: rig.New(t), brokers: brokers, topic: topic, group: topic + "-readers"}
	f.client = f.newClient()
	f.configure()
	return f
}

// onFake returns the flow of a parallel test, on a stand-in for Kafka that has the topic logs.
func onFake(t *testing.T, partitions int32, options ...kfake.Opt) (flow, *kfake.Cluster) {
	t.Parallel()
	cluster, err := kfake.NewCluster(append([]kfake.Opt{kfake.NumBrokers(2), kfake.SeedTopics(partitions, "logs")}, options...)...)
	rig.Must(t, err)
	t.Cleanup(cluster.Close)
	return newFlow(t, cluster.ListenAddrs(), "logs"), cluster
}

// another returns the flow of a further agent in the same group.
func (f flow) another() flow {
	f.Rig = rig.New(f.T)
	f.configure()
	return f
}

func (f flow) newClient(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append([]kgo.Opt{kgo.SeedBrokers(f.brokers...), kgo.DefaultProduceTopic(f.topic),
		kgo.RecordPartitioner(kgo.ManualPartitioner())}, options...)...)
	rig.Must(f.T, err)
	f.T.Cleanup(client.Close)
	return client
}

func (f flow) context() context.Context {
	ctx, cancel := context.WithTimeout(f.T.Context(), rig.Patience)
	f.T.Cleanup(cancel)
	return ctx
}

// keys puts each line under source r1.
func keys(lines ...string) string {
	return "a1.sources.r1." + strings.Join(lines, "\na1.sources.r1.")
}

// configure writes a config from the topic through a file channel to the folder out.
func (f flow) configure(overrides ...string) {
	source := "a1.sources = r1\n" + keys("type = org.apache.flume.source.kafka.KafkaSource", "channels = c1",
		"kafka.bootstrap.servers = "+strings.Join(f.brokers, ","), "kafka.topics = "+f.topic, "kafka.consumer.group.id = "+f.group)
	f.Config(append([]string{source, rig.FileChannel, rig.TextSink}, overrides...)...)
}

func (f flow) produce(records ...*kgo.Record) {
	f.T.Helper()
	rig.Must(f.T, f.client.ProduceSync(f.context(), records...).FirstErr())
}

// numbered returns the records of rig.Lines, dealt out to some partitions.
func numbered(from, to, partitions int) (records []*kgo.Record) {
	for line := range strings.Lines(rig.Lines(from, to)) {
		records = append(records, &kgo.Record{Partition: int32((from + len(records)) % partitions), Value: []byte(strings.TrimSuffix(line, "\n"))})
	}
	return records
}

// offsets returns the group's offsets in the topic, by partition.
func (f flow) offsets() map[int32]int64 {
	request := kmsg.NewPtrOffsetFetchRequest()
	request.Group = f.group
	offsets := map[int32]int64{}
	response, err := request.RequestWith(f.context(), f.client)
	rig.Must(f.T, err)
	for _, topic := range response.Topics {
		for _, p := range topic.Partitions {
			if topic.Topic == f.topic && p.Offset >= 0 {
				offsets[p.Partition] = p.Offset
			}
		}
	}
	return offsets
}

func (f flow) committed() (total int) {
	for _, offset := range f.offsets() {
		total += int(offset)
	}
	return total
}

func (f flow) awaitCommitted(total int) {
	f.T.Helper()
	f.Await(fmt.Sprintf("the group's offsets to add up to %d", total), func() bool { return f.committed() == total })
}

func (f flow) wantOffsets(want map[int32]int64) {
	f.T.Helper()
	if got := f.offsets(); !maps.Equal(got, want) {
		f.T.Fatalf("the group's offsets are %v, want %v", got, want)
	}
}

// setOffset commits from outside the group, as Kafka's tool does.
func (f flow) setOffset(partition int32, offset int64) {
	request := kmsg.NewPtrOffsetCommitRequest()
	request.Group = f.group
	request.Topics = []kmsg.OffsetCommitRequestTopic{{Topic: f.topic, TopicID: f.topicID(),
		Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Partition: partition, Offset: offset, LeaderEpoch: -1}}}}
	response, err := request.RequestWith(f.context(), f.client)
	rig.Must(f.T, err)
	rig.Must(f.T, kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode))
}

func (f flow) topicID() [16]byte {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &f.topic}}
	response, err := request.RequestWith(f.context(), f.client)
	rig.Must(f.T, err)
	return response.Topics[0].TopicID
}

func (f flow) deleteGroup() {
	request := kmsg.NewPtrDeleteGroupsRequest()
	request.Groups = []string{f.group}
	response, err := request.RequestWith(f.context(), f.client)
	rig.Must(f.T, err)
	rig.Must(f.T, kerr.ErrorForCode(response.Groups[0].ErrorCode))
}

func (f flow) createTopic(name string, partitions int32) {
	request := kmsg.NewPtrCreateTopicsRequest()
	request.Topics = []kmsg.CreateTopicsRequestTopic{{Topic: name, NumPartitions: partitions, ReplicationFactor: 1}}
	response, err := request.RequestWith(f.context(), f.client)
	rig.Must(f.T, err)
	rig.Must(f.T, kerr.ErrorForCode(response.Topics[0].ErrorCode))
}

// recreateTopic returns the flow with a client that knows only the new topic.
func (f flow) recreateTopic() flow {
	request := kmsg.NewPtrDeleteTopicsRequest()
	request.TopicNames, request.Topics = []string{f.topic}, []kmsg.DeleteTopicsRequestTopic{{Topic: &f.topic}}
	response, err := request.RequestWith(f.context(), f.client)
	rig.Must(f.T, err)
	rig.Must(f.T, kerr.ErrorForCode(response.Topics[0].ErrorCode))
	f.client = f.newClient()
	f.createTopic(f.topic, 1)
	return f
}

// expire removes the records of partition 0 that are before an offset.
func (f flow) expire(before int64) {
	request := kmsg.NewPtrDeleteRecordsRequest()
	request.Topics = []kmsg.DeleteRecordsRequestTopic{{Topic: f.topic, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Offset: before}}}}
	response, err := request.RequestWith(f.context(), f.client)
	rig.Must(f.T, err)
	rig.Must(f.T, kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode))
}

// counts returns how often each line is in the flows' output.
func counts(flows ...flow) map[string]int {
	seen := map[string]int{}
	for _, f := range flows {
		for line := range strings.Lines(f.Text("out")) {
			seen[line]++
		}
	}
	return seen
}

// wantEachOnce checks that the flows' output is the first n numbered lines, in any order.
func wantEachOnce(n int, flows ...flow) {
	t := flows[0].T
	t.Helper()
	seen := counts(flows...)
	for line := range strings.Lines(rig.Lines(0, n)) {
		if seen[line] != 1 {
			t.Fatalf("%q is there %d times, want once", line, seen[line])
		}
	}
	if len(seen) != n {
		t.Fatalf("there are %d different lines, want %d", len(seen), n)
	}
}

// byFolder returns the text of each folder under out, as "folder: text", sorted.
func (f flow) byFolder() []string {
	texts := map[string]string{}
	for _, name := range f.Files("out") {
		folder := name[:max(strings.LastIndex(name, "/"), 0)]
		texts[folder] = cmp.Or(texts[folder], folder+": "+f.Text("out/"+folder))
	}
	return slices.Sorted(maps.Values(texts))
}

func (f flow) wantFolders(want ...string) {
	f.T.Helper()
	if got := f.byFolder(); !slices.Equal(got, want) {
		f.T.Fatalf("the output is\n%q, want\n%q", got, want)
	}
}

// into makes the sink's folder under out a path with escapes.
func into(path string) string { return "a1.sinks.k1.hdfs.path = file://@DIR@/out/" + path }

// wantNoWarning checks the log of source r1.
func wantNoWarning(t *testing.T, p *rig.Process) {
	t.Helper()
	if line := regexp.MustCompile(`level=(WARN|ERROR).*(source=r1|unknown|no effect).*`).FindString(p.Log()); line != "" {
		t.Fatalf("the log has %s", line)
	}
}

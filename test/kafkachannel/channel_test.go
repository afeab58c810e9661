// Package kafkachannel tests the Kafka channel on the built binary.
package kafkachannel

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/sluice-agent/sluice/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// kafkaChannel is channel c1.
func kafkaChannel(brokers []string, topic string, keys ...string) string {
	keys = append(keys, "type = org.apache.flume.channel.kafka.KafkaChannel", "kafka.bootstrap.servers = "+strings.Join(brokers, ","), "kafka.topic = "+topic)
	return "a1.channels = c1\na1.channels.c1." + strings.Join(keys, "\na1.channels.c1.")
}

// The source gives events two headers, which the sink shows in its path.
const (
	tagged   = "a1.sources.r1.headers.g.site = 店\na1.sources.r1.headers.g.key = k"
	byHeader = "a1.sinks.k1.hdfs.path = file://@DIR@/out/%{site}-%{key}"
)

func newFake(t *testing.T) (*rig.Rig, *kfake.Cluster) {
	t.Parallel()
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "queue", "other"))
	rig.Must(t, err)
	t.Cleanup(cluster.Close)
	return rig.New(t), cluster
}

func TestOnePassGoesThroughTheTopicInEitherFormat(t *testing.T) {
	for format, folder := range map[string]string{"true": "out/店-k", "false": "out/-k"} {
		t.Run(format, func(t *testing.T) {
			r, k := newFake(t)
			r.Config(rig.TailSource, tagged, kafkaChannel(k.ListenAddrs(), "queue", "parseAsFlumeEvent = "+format), rig.TextSink, byHeader)
			r.Write("in/a.log", rig.Lines(0, 50_000))
			r.Once().WantSaid("channel c1: 50000 received, 50000 delivered, 50000 written\n")
			r.Append("in/a.log", rig.Lines(50_000, 50_010))
			r.Once()
			r.WantText(folder, rig.Lines(0, 50_010))
		})
	}
}

func TestOneAgentFillsTheTopicAndAnotherDrainsIt(t *testing.T) {
	r, k := newFake(t)
	r.Config(rig.TailSource, kafkaChannel(k.ListenAddrs(), "queue"))
	drainer := rig.New(t)
	drainer.Config(kafkaChannel(k.ListenAddrs(), "queue"), rig.TextSink)
	r.Write("in/a.log", rig.Lines(0, 100))
	filling, draining := r.Start(), drainer.Start()
	drainer.AwaitText("out", rig.Lines(0, 100))
	r.Append("in/a.log", rig.Lines(100, 200))
	drainer.AwaitText("out", rig.Lines(0, 200))
	filling.Stop()
	draining.Stop()
	drainer.Once().WantSaid("sink k1: 0 delivered")
}

func TestItsSizeIsTheGroupsLag(t *testing.T) {
	r, k := newFake(t)
	r.Config(rig.TailSource, kafkaChannel(k.ListenAddrs(), "queue"), rig.TextSink)
	r.Write("out", "a file where the folder should be")
	r.Write("in/a.log", rig.Lines(0, 600_000)) // more than the agent holds in memory
	r.Start("--once", "--drain-timeout", "5s").WantStatus(1).WantSaid("600000 undelivered")
}

func TestPlainTextInATopicOfFlumeEventsIsSetAside(t *testing.T) {
	r, k := newFake(t)
	r.Write("in/a.log", "plain\n")
	r.Config(rig.TailSource, kafkaChannel(k.ListenAddrs(), "queue", "parseAsFlumeEvent = false"))
	r.Once()
	r.Append("in/a.log", "wrapped\n")
	r.Config(rig.TailSource, kafkaChannel(k.ListenAddrs(), "queue"), rig.TextSink)
	r.Once().WantSaid("1 set aside", "parseAsFlumeEvent")
	r.WantText("out", "wrapped\n")
	r.Command("rejects", "replay", "-n", "a1", "--all").WantStatus(0)
	r.Once()
	r.WantText("out", "wrapped\nplain\n")
}

func TestAPositionMovesOnlyOnceTheTopicHasTheEvents(t *testing.T) {
	r, k := newFake(t)
	r.Write("in/a.log", rig.Lines(0, 10))
	r.Config(rig.TailSource, kafkaChannel(k.ListenAddrs(), "missing"))
	r.Start("--drain-timeout", "100ms").AwaitLog("topic missing").Stop()
	r.Config(rig.TailSource, kafkaChannel(k.ListenAddrs(), "queue"), rig.TextSink)
	r.Once()
	r.WantText("out", rig.Lines(0, 10))
}

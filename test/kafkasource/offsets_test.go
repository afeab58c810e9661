package kafkasource

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice-agent/sluice/test/rig"
)

// offsetCases hold on a topic with one partition, of the stand-in or of real Kafka.
var offsetCases = map[string]func(flow){
	"a reset gives a replay": func(f flow) {
		f.produce(numbered(0, 100, 1)...)
		f.Once()
		f.setOffset(0, 60)
		f.Once().WantSaid("set by a tool", f.topic+"-0@60")
		wantNoWarning(f.T, f.Once())
		f.WantText("out", rig.Lines(0, 100)+rig.Lines(60, 100))
	},
	"a reset can skip": func(f flow) {
		f.produce(numbered(0, 10, 1)...)
		f.Once()
		f.produce(numbered(10, 30, 1)...)
		f.setOffset(0, 20)
		f.Once()
		f.WantText("out", rig.Lines(0, 10)+rig.Lines(20, 30))
	},
	"the offset that Flume left is taken over": func(f flow) {
		f.produce(numbered(0, 100, 1)...)
		f.setOffset(0, 70)
		wantNoWarning(f.T, f.Once())
		f.WantText("out", rig.Lines(70, 100))
	},
	"deleting the group gives a replay": func(f flow) {
		f.produce(numbered(0, 100, 1)...)
		f.Once()
		f.deleteGroup()
		f.Once().WantSaid("deleted or have expired")
		f.WantText("out", rig.Lines(0, 100)+rig.Lines(0, 100))
	},
	"losing the offsets never skips to the end": func(f flow) {
		f.configure(keys("kafka.consumer.auto.offset.reset = latest"))
		f.produce(numbered(0, 10, 1)...)
		f.Once()
		f.produce(numbered(10, 20, 1)...)
		f.deleteGroup()
		f.Once().WantSaid("deleted or have expired")
		f.WantText("out", rig.Lines(10, 20))
	},
	"expired records are reported": func(f flow) {
		f.configure(keys("kafka.consumer.auto.offset.reset = latest"))
		f.Once()
		f.produce(numbered(0, 100, 1)...)
		f.expire(40)
		f.Once().WantSaid("removed from Kafka before they were read", "from_offset=0", "to_offset=39")
		f.WantText("out", rig.Lines(40, 100))
	},
	"an offset beyond the end is reported": func(f flow) {
		f.produce(numbered(0, 10, 1)...)
		f.setOffset(0, 500)
		f.Once().WantSaid("beyond the partition's end")
		f.WantText("out", rig.Lines(0, 10))
		f.wantOffsets(map[int32]int64{0: 10})
	},
	"a topic that was created again is read from its start": func(f flow) {
		f.configure(keys("kafka.consumer.auto.offset.reset = latest"))
		f.Once()
		f.produce(numbered(0, 10, 1)...)
		f.Once()
		f = f.recreateTopic()
		f.produce(numbered(10, 50, 1)...)
		f.Once().WantSaid("created again")
		f.WantText("out", rig.Lines(0, 50))
	},
	"so is one that was created again under a running agent": func(f flow) {
		f.configure(keys("kafka.consumer.allow.auto.create.topics = false", "kafka.consumer.metadata.max.age.ms = 500"))
		f.produce(numbered(0, 10, 1)...)
		p := f.Start()
		f.awaitCommitted(10)
		f = f.recreateTopic()
		f.produce(numbered(10, 50, 1)...)
		f.Await("all lines", func() bool { return len(counts(f)) == 50 })
		p.Stop().WantSaid("created again")
	},
	"without an offset, none refuses to guess": func(f flow) {
		f.configure(keys("kafka.consumer.auto.offset.reset = none"))
		f.produce(numbered(0, 10, 1)...)
		f.Start().AwaitLog("auto.offset.reset is none").Stop()
		f.WantText("out", "")
	},
}

func TestOffsets(t *testing.T) {
	for name, test := range offsetCases {
		t.Run(name, func(t *testing.T) {
			f, _ := onFake(t, 1)
			test(f)
		})
	}
}

// The session timeout is longer than a test waits, so the agent must take its own place.
func TestAfterAKillTheChannelsOffsetsWinAtOnce(t *testing.T) {
	f, cluster := onFake(t, 4)
	f.configure(keys("kafka.consumer.session.timeout.ms = 120000"))
	p := f.Start().AwaitLog("joined")
	cluster.ControlKey(int16(kmsg.OffsetCommit), func(request kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		return request.ResponseKind(), nil, p.Running()
	})
	f.produce(numbered(0, 1000, 4)...)
	f.Await("all lines", func() bool { return len(counts(f)) == 1000 })
	p.Kill()
	if total := f.committed(); total != 0 {
		t.Fatalf("the group's offsets add up to %d, want them left at 0", total)
	}
	f.produce(numbered(1000, 2000, 4)...)
	f.Once().WantSaid("going on from the offsets in the channels")
	wantEachOnce(2000, f)
	f.awaitCommitted(2000)
}

func TestOffsetsWaitForAMemoryChannelToDeliver(t *testing.T) {
	f, _ := onFake(t, 1)
	f.configure(rig.MemoryChannel)
	f.Write("out", "a file in the way of the sink's folder")
	f.produce(numbered(0, 50, 1)...)
	f.Start("--once", "--drain-timeout", "1500ms").WantStatus(1).WantSaid("50 events are waiting")
	f.wantOffsets(map[int32]int64{0: 0})

	f.configure(rig.MemoryChannel, "a1.sinks.k1.hdfs.path = file://@DIR@/elsewhere")
	f.Once()
	f.WantText("elsewhere", rig.Lines(0, 50))
	f.wantOffsets(map[int32]int64{0: 50})
}

func TestTwoSourcesOfOneGroupShareAChannel(t *testing.T) {
	f, _ := onFake(t, 1)
	f.createTopic("other", 1)
	second := keys("type = kafka", "channels = c1", "kafka.bootstrap.servers = "+f.brokers[0], "kafka.topics = other", "kafka.consumer.group.id = "+f.group)
	f.configure("a1.sources = r1 r2", strings.ReplaceAll(second, ".r1.", ".r2."))
	for round := range 2 {
		records := numbered(100*round, 100*round+100, 1)
		for _, r := range records[:50] {
			r.Topic = "other"
		}
		f.produce(records...)
		f.Once()
	}
	wantEachOnce(200, f)
}

func TestSharingAGroupWithAnotherClient(t *testing.T) {
	for name, balancer := range map[string]kgo.GroupBalancer{"range": kgo.RangeBalancer(), "round robin": kgo.RoundRobinBalancer()} {
		t.Run(name, func(t *testing.T) {
			f, _ := onFake(t, 4)
			p := f.Start().AwaitLog("partitions=4")
			other := f.newClient(kgo.ConsumerGroup(f.group), kgo.ConsumeTopics(f.topic), kgo.Balancers(balancer))
			p.AwaitLog("partitions=2")
			f.produce(numbered(0, 100, 4)...)
			for ctx, read := f.context(), 0; read < 50; {
				fetches := other.PollFetches(ctx)
				rig.Must(t, fetches.Err())
				fetches.EachRecord(func(r *kgo.Record) { f.Append("out/other", string(r.Value)+"\n"); read++ })
			}
			rig.Must(t, other.CommitUncommittedOffsets(f.context()))
			other.Close()
			f.produce(numbered(100, 200, 4)...)
			f.awaitCommitted(200)
			p.Stop()
			wantEachOnce(200, f)
		})
	}
}

package e2e

import (
	"net"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice-agent/sluice/test/rig"
)

// refuse answers with an error each produce request whose batch is picked.
func (k fakeKafka) refuse(code *kerr.Error, pick func(batch *kmsg.RecordBatch) bool) {
	k.ControlKey(int16(kmsg.Produce), func(request kmsg.Request) (kmsg.Response, error, bool) {
		k.KeepControl()
		var batch kmsg.RecordBatch
		if err := batch.ReadFrom(request.(*kmsg.ProduceRequest).Topics[0].Partitions[0].Records); err != nil || !pick(&batch) {
			return nil, nil, false
		}
		return refusal(request, code), nil, true
	})
}

func TestABatchThatWasRefusedForItsCompressionIsResentWithTheNewOne(t *testing.T) {
	k := newFakeKafka(t)
	k.refuse(kerr.UnsupportedCompressionType, func(b *kmsg.RecordBatch) bool { return b.Attributes&7 == 4 })
	k.configure("logs", "", "kafka.producer.compression.type = zstd")
	k.Write("in/a.log", rig.Lines(0, 10))
	k.Start("--drain-timeout", "1h").AwaitLog("cannot deliver").Stop()
	k.Start("--drain-timeout", "1h").AwaitLog("cannot resend").Stop()
	k.configure("logs", "", "kafka.producer.compression.type = gzip")
	k.Once()
	k.wantValues("logs", rig.Lines(0, 10))
}

func TestACompactedTopicsRefusalSetsEventsAsideOnlyOnceSomeHaveKeys(t *testing.T) {
	k := newFakeKafka(t)
	k.refuse(kerr.InvalidRecord, func(b *kmsg.RecordBatch) bool { return strings.Contains(string(b.Records), "keyless") })
	k.configure("logs", groups("other", "a", "b")+"\n"+under("sources.r1", "headers.g1.key = k"))
	k.Write("in/0.log", "keyless\n")
	p := k.Start().AwaitLog("need the header key")
	k.Write("in/1.log", "keyed\n")
	p.AwaitLog("set an event aside").Stop()
	k.Once()
	k.wantValues("logs", "keyed\n")
}

func TestAMissingTopicInAHeaderHoldsNoOtherEventsForLong(t *testing.T) {
	k := newFakeKafka(t)
	k.configure("logs", groups("topic", "missing", "logs"), "kafka.producer.request.timeout.ms = 500")
	k.Write("in/0.log", "astray\n")
	p := k.Start().AwaitLog("topic missing")
	k.Write("in/1.log", "fine\n")
	p.AwaitLog("set an event aside").Stop()
	k.Once()
	k.wantValues("logs", "fine\n")
}

func TestWithoutAcksBatchesCarryNoSequenceToBreak(t *testing.T) {
	k := newFakeKafka(t)
	var seen atomic.Int64
	k.refuse(kerr.InvalidRequest, func(b *kmsg.RecordBatch) bool { seen.Store(b.ProducerID); return false })
	k.configure("logs", "", "kafka.producer.acks = 0", "allowWeakAcks = true")
	k.Write("in/a.log", "line\n")
	k.Once()
	k.Await("a batch without a producer id", func() bool { return seen.Load() == -1 })
}

func TestABrokerThatNeverAnswersIsNamedAndDoesNotHoldUpTheStop(t *testing.T) {
	mute, err := net.Listen("tcp", "127.0.0.1:0")
	rig.Must(t, err)
	t.Cleanup(func() { rig.Must(t, mute.Close()) })
	address := mute.Addr().String()
	r := newRig(t, rig.TailSource, rig.FileChannel, kafkaSink([]string{address, strings.Replace(address, "127.0.0.1", "localhost", 1)}, "logs"))
	r.Write("in/a.log", "line\n")
	if log := r.Start("--once", "--drain-timeout", "300ms").WantStatus(1).WantSaid("sink k1: it is still waiting").Log(); strings.Contains(log, "in time") {
		t.Fatal("the sink was left behind")
	}
}

func TestAgentsOfOneNameKeepTheirSetAsideEventsApart(t *testing.T) {
	r := newRig(t, command("echo too long"), "a1.sources.r1.maxLineBytes = 3", rig.MemoryChannel, rig.TextSink)
	r.Once()
	rig.Must(t, os.Rename(r.Path("agent.conf"), r.Path("moved.conf")))
	r.Command("agent", "-f", "moved.conf", "--once").WantStatus(0).WantSaid("with its config moved")
	r.Command("rejects", "purge", "-n", "a1", "--all").WantStatus(2).WantSaid("several agents")
	r.Command("rejects", "list", "-n", "a1").WantStatus(0).WantSaid("/agent.conf-", "/moved.conf-")
}

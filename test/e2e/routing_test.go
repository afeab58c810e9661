package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/sluice-agent/sluice/test/rig"
)

// second adds channel c2, of 100 events in memory, whose sink k2 writes to two/out.
var second = strings.Join([]string{
	"a1.channels = c1 c2", "a1.sinks = k1 k2", "a1.sources.r1.channels = c1 c2", "a1.channels.c2.type = memory",
	under("sinks.k2", "type = file_roll", "channel = c2", "sink.directory = two/out", "sink.rollInterval = 0"),
}, "\n")

func TestAFullChannelHoldsTheSourceAndRepeatsNothingInTheOther(t *testing.T) {
	r := newRig(t, rig.TailSource, rig.FileChannel, rig.TextSink, second)
	r.Write("two", "a file where the folder should be")
	r.Write("in/a.log", rig.Lines(0, 1000))
	p := r.Start().AwaitLog("two/out")
	r.AwaitText("out", rig.Lines(0, 1000))
	r.Append("in/a.log", rig.Lines(1000, 2000))
	rig.Must(t, os.Remove(r.Path("two")))
	r.AwaitText("two/out", rig.Lines(0, 2000))
	p.Stop()
	r.WantText("out", rig.Lines(0, 2000))
}

func TestAFullOptionalChannelMissesEventsAndCountsThem(t *testing.T) {
	r := newRig(t, rig.TailSource, rig.FileChannel, rig.TextSink, second, "a1.sinks = k1", under("sources.r1", "selector.optional = c2"))
	r.Write("in/a.log", rig.Lines(0, 400_000))
	r.Once().WantSaid("399900 dropped by optional channel c2")
	r.WantText("out", rig.Lines(0, 400_000))
}

func TestAnOptionalChannelWithRoomGetsEverything(t *testing.T) {
	r := newRig(t, rig.TailSource, rig.FileChannel, rig.TextSink, second, under("sources.r1", "selector.optional = c2"))
	r.Write("in/a.log", rig.Lines(0, 100))
	r.Once()
	r.WantText("two/out", rig.Lines(0, 100))
}

func TestTwoSinksWithOnePathShareTheEventsAndOverwriteNothing(t *testing.T) {
	twin := strings.ReplaceAll(rig.TextSink, "k1", "k2")
	r := newRig(t, rig.TailSource, rig.MemoryChannel, rig.TextSink, twin, "a1.sinks = k1 k2",
		"a1.sinks.k1.hdfs.rollCount = 10", "a1.sinks.k2.hdfs.rollCount = 10")
	for i := range 20 {
		r.Write(fmt.Sprintf("in/%d.log", i), rig.Lines(50*i, 50*i+50))
	}
	r.Once()
	wantEqual(t, "lines", slices.Sorted(strings.Lines(r.Text("out"))), slices.Collect(strings.Lines(rig.Lines(0, 1000))))
	wantEqual(t, "in-use files", inUse(r, "out"), nil)
}

// stuckInMemory starts an agent that holds 50 events of a command and cannot deliver them.
func stuckInMemory(t *testing.T, args ...string) (*rig.Rig, *rig.Process) {
	r := newRig(t, command("cat lines; sleep 1000"), rig.MemoryChannel, rig.TextSink)
	r.Write("lines", rig.Lines(0, 50))
	r.Write("out", "a file where the folder should be")
	p := r.Start(args...).AwaitLog("cannot deliver")
	p.Signal(syscall.SIGTERM)
	return r, p.AwaitLog("stopping")
}

func TestAStopDrainsTheMemoryChannel(t *testing.T) {
	r, p := stuckInMemory(t)
	rig.Must(t, os.Remove(r.Path("out")))
	p.WantStatus(0)
	r.WantText("out", rig.Lines(0, 50))
}

func TestAStopThatCannotDrainCountsTheLossAndFails(t *testing.T) {
	_, p := stuckInMemory(t, "--drain-timeout", "200ms")
	p.WantStatus(1).WantSaid("50 events were lost")
}

func TestASecondSignalEndsTheDrain(t *testing.T) {
	_, p := stuckInMemory(t, "--drain-timeout", "1h")
	p.Signal(syscall.SIGINT)
	p.WantStatus(1).WantSaid("50 events were lost")
}

func TestAStopLeavesWhatCannotBeDeliveredOnDisk(t *testing.T) {
	r := newRig(t, command("cat lines; sleep 1000"), rig.FileChannel, rig.TextSink)
	r.Write("lines", rig.Lines(0, 50))
	r.Write("out", "a file where the folder should be")
	r.Start("--drain-timeout", "1h").AwaitLog("cannot deliver").Stop().WantSaid("50 undelivered")
	rig.Must(t, os.Remove(r.Path("out")))
	r.Config(rig.FileChannel, rig.TextSink)
	r.Once()
	r.WantText("out", rig.Lines(0, 50))
}

func TestAnOptionalFileChannelBelowItsCapacityMissesNothing(t *testing.T) {
	r := newRig(t, rig.TailSource, rig.MemoryChannel, "a1.channels.c1.capacity = 1000000", "a1.channels = c1 c2", "a1.sinks = k1",
		under("sources.r1", "channels = c1 c2", "selector.optional = c2"), under("sinks.k1", "type = null", "channel = c1"),
		under("channels.c2", "type = file", "checkpointDir = checkpoint", "dataDirs = data"))
	r.Write("in/a.log", strings.Repeat(strings.Repeat("x", 199)+"\n", 400_000))
	r.Once().WantSaid("channel c2: 400000 received")
}

func TestAnAgentWhoseSourcesHaveAllEndedBadlyExits(t *testing.T) {
	r := newRig(t, command("echo last; exit 1"), rig.MemoryChannel, rig.TextSink)
	r.Start().WantStatus(1)
	r.WantText("out", "last\n")
}

func TestTheLoggerKeepsEventsThatItCannotWrite(t *testing.T) {
	r := newRig(t, rig.TailSource, rig.FileChannel, "a1.sinks = k1", under("sinks.k1", "type = logger", "channel = c1"))
	r.Write("in/a.log", "kept\n")
	r.Wrapper = []string{"/bin/sh", "-c", `exec "$0" "$@" 2</dev/null`}
	r.Start("--once", "--drain-timeout", "300ms").WantStatus(1)
	r.Wrapper = nil
	r.Once().WantSaid("kept }")
}

// Blocks of full size live in memory that is used again, so a block that is given
// back too soon would show here as other lines.
func TestAFloodThroughSharedBlocksArrivesUnchanged(t *testing.T) {
	k := newFakeKafka(t)
	k.Config(rig.TailSource, rig.FileChannel, kafkaSink(k.ListenAddrs(), "logs"), second, "a1.channels.c1.maxFileSize = 4000000",
		"a1.channels.c2.capacity = 5000", "a1.channels = c1 c2 c3", "a1.sources.r1.channels = c1 c2 c3", "a1.sinks = k1 k2 k3",
		under("channels.c3", "type = file", "checkpointDir = three", "dataDirs = three", "capacity = 30000"),
		strings.NewReplacer("a1.sinks = k1", "", "k1", "k3", "c1", "c3").Replace(rig.TextSink), "a1.sinks.k3.hdfs.rollCount = 7777")
	var text strings.Builder
	for n := range 200_000 {
		text.WriteString(strings.Repeat(fmt.Sprintf("%09d ", n), 15) + "\n")
	}
	k.Write("in/a.log", text.String())
	k.Once()
	k.wantValues("logs", text.String())
	k.WantText("two/out", text.String())
	k.WantText("out", text.String())
}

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

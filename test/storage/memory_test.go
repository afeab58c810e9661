package storage

import (
	"strings"
	"syscall"
	"testing"

	"github.com/sluice-agent/sluice/test/rig"
)

// execSource is source r1, which runs a shell command.
func execSource(command string) string {
	return `
a1.sources = r1
a1.sources.r1.type = exec
a1.sources.r1.channels = c1
a1.sources.r1.shell = /bin/sh -c
a1.sources.r1.command = ` + command
}

func TestStopDrainsMemoryChannel(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Config(execSource("cat lines; exec sleep 600"), rig.MemoryChannel, rig.TextSink)
	r.Write("lines", rig.Lines(0, 50))
	r.Write("out", "")
	p := r.Start().AwaitLog("cannot deliver events")
	p.Signal(syscall.SIGTERM)
	p.AwaitLog("msg=stopping")
	remove(r, "out")
	p.WantStatus(0)
	r.WantText("out", rig.Lines(0, 50))
}

func TestWhatMemoryChannelCannotDeliverIsReportedOrReadAgain(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Write("in/a.log", rig.Lines(0, 50))
	r.Config(execSource("cat in/a.log"), rig.MemoryChannel)
	r.Start("--once").WantStatus(1).WantSaid("50 events were lost")

	r.Config(rig.TailSource, rig.MemoryChannel)
	r.Once()
	r.Config(rig.TailSource, rig.MemoryChannel, rig.TextSink)
	r.Once()
	r.Once()
	r.WantText("out", rig.Lines(0, 50))
}

// Flume would keep the batch open for batchSize times keep-alive.
func TestTrickleAndHugeEventPassMemoryChannel(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Config(rig.TailSource, rig.MemoryChannel, rig.TextSink,
		"a1.channels.c1.keep-alive = 600", "a1.channels.c1.byteCapacity = 1000", "a1.sinks.k1.hdfs.batchSize = 100")
	r.Write("in/a.log", "")
	p := r.Start().AwaitStart()
	want := ""
	for _, line := range []string{"one\n", strings.Repeat("x", 2<<20) + "\n", "three\n"} {
		want += line
		r.Append("in/a.log", line)
		r.AwaitText("out", want)
	}
	p.Stop()
}

func TestMemoryChannelRenamedAfterKillGoesOnFromThePositionFile(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	config := twoLogs + rig.MemoryChannel + rig.TextSink
	r.Config(config)
	r.Write("in/a.log", rig.Lines(0, 50))
	p := r.Start()
	awaitStored(r, "in/a.log")
	p.Kill()
	r.Config(strings.ReplaceAll(config, "c1", "queue"))
	r.Append("in/a.log", rig.Lines(50, 60))
	r.Once()
	r.WantText("out", rig.Lines(0, 60))
}

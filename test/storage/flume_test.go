//go:build integration

package storage

import (
	"os"
	"strings"
	"testing"

	"github.com/sluice-agent/sluice/test/rig"
	"github.com/sluice-agent/sluice/test/services"
)

func TestBacklogOfRealFlumeIsRefusedUntilFlumeHasDrainedIt(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	const sink = `
a1.sinks = k1
a1.sinks.k1.type = file_roll
a1.sinks.k1.channel = c1
a1.sinks.k1.sink.directory = out`
	front := twoLogs + rig.FileChannel + `
a1.sources.r1.positionFile = @DIR@/positions.json
a1.sources.r1.filegroups = a
a1.sources.r1.filegroups.a = @DIR@/in/a.log
a1.channels.c1.capacity = 10000`
	runFlume := func(done func() bool) {
		flume, err := services.StartFlume(t.Context(), services.FlumeOptions{Dir: r.Dir, Name: "a1", ConfFile: "agent.conf"})
		rig.Must(t, err)
		defer func() {
			_, err := flume.Stop()
			rig.Must(t, err)
		}()
		r.Await("Flume", done)
	}
	r.Write("in/a.log", rig.Lines(0, 100))
	r.Config(front)
	runFlume(func() bool {
		positions, _ := os.ReadFile(r.Path("positions.json")) // it is written late
		return strings.Contains(string(positions), `"pos":1500`)
	})

	r.Config(front, sink)
	wantRefusal(r, r.Path("data/log-1"), "let Flume drain it")
	rig.Must(t, os.Mkdir(r.Path("out"), 0o755))
	runFlume(func() bool { return r.Text("out") == rig.Lines(0, 100) })

	rig.Must(t, os.Rename(r.Path("data"), r.Path("flume-data")))
	r.Append("in/a.log", rig.Lines(100, 200))
	r.Once()
	r.WantText("out", rig.Lines(0, 200))
}

//go:build integration

package sources

import (
	"strings"
	"testing"

	"github.com/sluice-agent/sluice/test/rig"
	"github.com/sluice-agent/sluice/test/services"
)

func TestTakingTurnsWithFlume(t *testing.T) {
	f := newFlow(t)
	// Flume escapes some of these characters in the position file.
	const a, b = "in/a.log", "in/b=<'&'>.log"
	f.Write("flume.conf", strings.Join([]string{rig.TailSource, rig.MemoryChannel,
		key("positionFile = " + f.Path("positions.json")), key("filegroups.g = " + f.Path(`in/.*\\.log`)),
		"a1.sinks = k1", "a1.sinks.k1.type = file_roll", "a1.sinks.k1.channel = c1", "a1.sinks.k1.sink.directory = " + f.Path("flume")}, "\n"))
	f.Write("flume/empty", "")
	written := 0
	write := func() string {
		f.Append(a, rig.Lines(written, written+10))
		f.Append(b, rig.Lines(written+10, written+20))
		written += 20
		return rig.Lines(written-20, written)
	}
	var byFlume, bySluice string
	for range 2 {
		byFlume += write()
		flume, err := services.StartFlume(t.Context(), services.FlumeOptions{Dir: f.Dir, Name: "a1", ConfFile: "flume.conf"})
		rig.Must(t, err)
		t.Cleanup(func() { rig.Must(t, flume.Kill()) })
		f.awaitLines("flume", byFlume)
		_, err = flume.Stop()
		rig.Must(t, err)
		f.wantLines("flume", byFlume)

		bySluice += write()
		f.Once()
		f.wantLines("out", bySluice)
	}
}

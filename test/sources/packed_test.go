package sources

import (
	"compress/gzip"
	"strings"
	"testing"
	"time"

	"github.com/sluice-agent/sluice/test/rig"
)

// pack replaces a file with a packed one whose time is that of the packing.
func (f flow) pack(from, to string) {
	var packed strings.Builder
	w := gzip.NewWriter(&packed)
	_, err := w.Write([]byte(f.read(from)))
	rig.Must(f.T, err)
	rig.Must(f.T, w.Close())
	f.Write(to, packed.String())
	f.remove(from)
}

func TestRotationsPackedWhileStopped(t *testing.T) {
	forPatterns(t, func(t *testing.T, pattern string) {
		f := newFlow(t, pattern)
		f.Write("in/old", "from before the first start\n")
		f.pack("in/old", "in/a.log.3.gz")
		f.age("in/a.log.3.gz", time.Hour)
		f.Write("in/a.log", rig.Lines(0, 100))
		f.Once()
		f.Append("in/a.log", rig.Lines(100, 200))
		f.pack("in/a.log", "in/a.log.2.gz")
		f.Write("in/a.log", strings.TrimSuffix(rig.Lines(200, 300), "\n"))
		f.pack("in/a.log", "in/a.log.1.gz")
		f.Write("in/a.log", rig.Lines(300, 400))
		f.Once()
		f.wantLines("out", rig.Lines(0, 400))
		f.rename("in/a.log.2.gz", "in/a.log.4.gz")
		f.pack("in/a.log", "in/a.log.2.gz")
		f.Once()
		f.Once()
		f.wantLines("out", rig.Lines(0, 400))
	})
}

func TestKillInAPackedRotation(t *testing.T) {
	f := newFlow(t, sinkDown)
	f.Write("in/a.log", "")
	f.Once()
	f.Write("in/a.log", rig.Lines(0, 100))
	f.pack("in/a.log", "in/a.log.1.gz")
	f.closeGate()
	f.Start().AwaitLog("deliver events").Kill()
	f.remove("gate")
	f.Once()
	f.WantText("gate/out", rig.Lines(0, 100))
}

func TestDamagedPackedRotationIsReported(t *testing.T) {
	f := newFlow(t)
	f.Write("in/a.log", "")
	f.Once()
	f.Write("in/a.log", rig.Lines(0, 10000))
	f.pack("in/a.log", "in/a.log.1.gz")
	packed := f.read("in/a.log.1.gz")
	f.Write("in/a.log.1.gz", packed[:1000]+packed[len(packed)-8:])
	f.Write("in/a.log", "one\n")
	f.Once().WantSaid("a.log.1.gz", "not a whole gzip file")
	f.WantText("out", "one\n")
}

//go:build integration

package storage

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/sluice-agent/sluice/test/rig"
)

var ext4 = flag.Bool("ext4", false, "fill ext4 on a loop device, which needs root, in place of tmpfs")

// A smallDisk is a rig whose folder disk is a file system of 40 MB. That holds the
// channel, the position file and the state directory.
type smallDisk struct{ *rig.Rig }

const onSmallDisk = rig.FileChannel + `
a1.sources.r1.positionFile = disk/positions.json
a1.channels.c1.checkpointDir = disk/checkpoint
a1.channels.c1.dataDirs = disk/data
a1.channels.c1.minimumRequiredSpace = 12000000
a1.channels.c1.maxFileSize = 1000000`

// moreThanFits is a number of wide lines.
const moreThanFits = 250_000

func newSmallDisk(t *testing.T) smallDisk {
	r := rig.New(t)
	r.Env = []string{"XDG_STATE_HOME=" + r.Path("disk/state")}
	flags, mount := "-rm", "mount -t tmpfs -o size=40m tmpfs mount"
	if *ext4 {
		flags, mount = "-m", "mkfs.ext4 -q -b 4096 -m 0 image 48m && mount -o loop image mount"
	}
	// The mount goes with this process, and others reach it through that.
	holder := r.Launch(exec.Command("unshare", flags, "sh", "-c", "mkdir mount && "+mount+" && echo mounted >&2 && exec sleep 3600"))
	holder.AwaitLog("mounted")
	rig.Must(t, os.Symlink(fmt.Sprintf("/proc/%d/cwd/mount", holder.PID()), r.Path("disk")))
	return smallDisk{r}
}

// fill takes all free space, as another program would.
func (d smallDisk) fill() {
	f, err := os.OpenFile(d.Path("disk/filler"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	rig.Must(d.T, err)
	for _, size := range []int{1 << 20, 4096} {
		for err = nil; err == nil; {
			_, err = f.Write(make([]byte, size))
		}
		if !errors.Is(err, syscall.ENOSPC) {
			d.T.Fatal(err)
		}
		_ = f.Sync() // it only makes ext4 give back what it had reserved
	}
	rig.Must(d.T, f.Close())
}

func (d smallDisk) awaitAll(lines int) {
	d.Await("all output", func() bool { return bytesIn(d.Rig, "out") >= lines*wideLine })
}

func TestPutsWaitAtTheFloorWhileTakesMakeRoom(t *testing.T) {
	t.Parallel()
	d := newSmallDisk(t)
	d.Config(rig.TailSource, onSmallDisk, rig.TextSink)
	createWideLines(d.Rig, "in/a.log", 0, moreThanFits)
	d.Write("out", "")
	p := d.Start().AwaitLog("less than minimumRequiredSpace")
	if size := bytesIn(d.Rig, "disk/data"); size > 30_000_000 {
		t.Fatalf("the data takes %d bytes", size)
	}
	d.fill()
	remove(d.Rig, "out")
	d.awaitAll(moreThanFits)
	p.Stop()
	wantWideLines(d.Rig, "out", 0, moreThanFits)
}

func TestStartOnFullDiskDrainsTheBacklog(t *testing.T) {
	t.Parallel()
	d := newSmallDisk(t)
	d.Config(rig.TailSource, onSmallDisk)
	createWideLines(d.Rig, "in/a.log", 0, moreThanFits)
	d.Start().AwaitLog("less than minimumRequiredSpace").Kill()
	d.fill()
	d.Config(rig.TailSource, onSmallDisk, rig.TextSink)
	p := d.Start()
	d.awaitAll(moreThanFits)
	p.Stop()
	wantWideLines(d.Rig, "out", 0, moreThanFits)
}

func TestDiskFillsAndEmptiesUnderEachChannel(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"file", "memory"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			d := newSmallDisk(t)
			d.Config(rig.TailSource, onSmallDisk, rig.TextSink, "a1.channels.c1.type = "+kind, "a1.sources.r1.writePosInterval = 20")
			d.Write("in/a.log", rig.Lines(0, 1000))
			p := d.Start()
			for round := 1; round <= 3; round++ {
				d.AwaitText("out", rig.Lines(0, round*1000))
				d.fill()
				failures := strings.Count(p.Log(), "cannot store events")
				d.Append("in/a.log", rig.Lines(round*1000, (round+1)*1000))
				if kind == "memory" {
					d.AwaitText("out", rig.Lines(0, (round+1)*1000))
				} else {
					d.Await("a put to fail", func() bool { return strings.Count(p.Log(), "cannot store events") > failures })
					p.AwaitLog("no space left on device")
				}
				remove(d.Rig, "disk/filler")
			}
			d.AwaitText("out", rig.Lines(0, 4000))
			p.Stop()
			d.Once()
			d.WantText("out", rig.Lines(0, 4000))
		})
	}
}

func TestStopOnFullDiskLeavesTheRestToBeReadAgain(t *testing.T) {
	t.Parallel()
	d := newSmallDisk(t)
	d.Config(rig.TailSource, onSmallDisk, rig.TextSink)
	d.Write("in/a.log", rig.Lines(0, 1000))
	p := d.Start("--drain-timeout=1s")
	d.AwaitText("out", rig.Lines(0, 1000))
	d.fill()
	d.Append("in/a.log", rig.Lines(1000, 20_000))
	p.AwaitLog("cannot store events").Stop().WantSaid("will read them again")
	if open := glob(d.Rig, "out/*.tmp"); len(open) > 0 {
		t.Errorf("%v kept its in-use name", open)
	}
	// With nothing to drain, only another program can make room.
	p = d.Start().AwaitLog("no space left on device")
	remove(d.Rig, "disk/filler")
	d.AwaitText("out", rig.Lines(0, 20_000))
	p.Stop()
	d.WantText("out", rig.Lines(0, 20_000))
}

func TestStopStoresWhatCannotBeReadAgainOrSaysSo(t *testing.T) {
	t.Parallel()
	d := newSmallDisk(t)
	source := execSource("until [ -e go ]; do sleep 0.01; done; cat lines; exec sleep 600")
	d.Config(source, onSmallDisk, "a1.channels.c1.minimumRequiredSpace = 100000000")
	d.Write("lines", rig.Lines(0, 200))
	d.Write("go", "")
	d.Start().AwaitLog("less than minimumRequiredSpace").Stop()

	remove(d.Rig, "go")
	p := d.Start("--drain-timeout=1s").AwaitStart()
	d.fill()
	d.Write("go", "")
	p.AwaitLog("no space left on device").Signal(syscall.SIGTERM)
	p.WantStatus(1).WantSaid("200 events were lost")

	d.Config(execSource("true"), onSmallDisk, rig.TextSink)
	d.Once()
	d.WantText("out", rig.Lines(0, 200))
}

package sources

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/sluice-agent/sluice/test/rig"
)

const lineLength = len("line 000000000\n")

func TestPositionFileIsKeptCurrent(t *testing.T) {
	f := newFlow(t, key("writePosInterval = 10"), key("positionFile = in/positions.log"))
	f.Write("in/a.log", "one\nunfinished")
	agent := f.Start()
	await := func(pos int) {
		want := f.positionText(f.positionOf("in/a.log", pos))
		f.Await(want, func() bool { return f.read("in/positions.log") == want })
	}
	await(4)
	f.Append("in/a.log", "\n")
	await(15)
	f.remove("in/positions.log")
	await(15)
	f.finish(agent, "one\nunfinished\n")
}

func TestPositionFileChangedBetweenRuns(t *testing.T) {
	t.Parallel()
	a, b := rig.Lines(0, 10), rig.Lines(10, 20)
	for name, c := range map[string]struct {
		change func(f flow, text string)
		again  string
	}{
		"untouched": {func(f flow, text string) { f.Write("positions.json", text) }, ""},
		"deleted":   {func(f flow, _ string) { f.remove("positions.json") }, a + b},
		"emptied":   {func(f flow, _ string) { f.Write("positions.json", "") }, a + b},
		"edited": {func(f flow, text string) {
			f.Write("positions.json", strings.Replace(text, `"pos":150`, `"pos":120`, 1))
		}, rig.Lines(8, 10)},
		"saved by Notepad": {func(f flow, text string) {
			f.Write("positions.json", "\xef\xbb\xbf"+strings.ReplaceAll(text, ",", ",\r\n  ")+"\r\n")
		}, ""},
		"cut in an entry":    {func(f flow, text string) { f.Write("positions.json", text[:len(text)-5]) }, b},
		"cut after an entry": {func(f flow, text string) { f.Write("positions.json", text[:strings.Index(text, "}")+1]) }, b},
		"channel wiped": {func(f flow, _ string) {
			rig.Must(f.T, os.RemoveAll(f.Path("data")))
			rig.Must(f.T, os.RemoveAll(f.Path("checkpoint")))
		}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFlow(t)
			f.Write("in/a.log", a)
			f.Write("in/b.log", b)
			f.Once()
			c.change(f, f.read("positions.json"))
			f.Once()
			f.Once()
			f.WantText("out", a+b+c.again)
		})
	}
}

func TestGarbagePositionFileStopsTheStart(t *testing.T) {
	f := newFlow(t)
	f.Write("in/a.log", "one\n")
	f.Once()
	good := f.read("positions.json")
	for _, garbage := range []string{"my notes\n", `[{"inode":1,"file":"/a"}]`, `[{"inode":1,"pos":"x","file":"/a"}]`} {
		f.Write("positions.json", garbage)
		f.Start().WantStatus(1).WantSaid(f.Path("positions.json"), "mend it")
		if f.read("positions.json") != garbage {
			t.Fatal("the file was overwritten")
		}
	}
	f.Write("positions.json", good)
	f.Once()
	f.WantText("out", "one\n")
}

func TestImportFollowsRotationsSinceFlumeStopped(t *testing.T) {
	forPatterns(t, func(t *testing.T, pattern string) {
		f := newFlow(t, pattern)
		f.Write("in/a.log", rig.Lines(0, 10))
		// The second entry has the same inode number, as on another file system.
		f.Write("positions.json", f.positionText(f.positionOf("in/a.log", 5*lineLength), position{f.inode("in/a.log"), 1, "/other/a.log"}))
		f.age("in/a.log", time.Hour)
		f.shift(0)
		f.Write("in/a.log", rig.Lines(10, 20))
		f.shift(1)
		f.Write("in/a.log", rig.Lines(20, 30))
		f.Once()
		f.wantLines("out", rig.Lines(5, 30))
	})
}

func TestSkipToEndAppliesToTheFirstStartOnly(t *testing.T) {
	f := newFlow(t, key("skipToEnd = true"))
	f.Write("in/a.log", "old\nhalf")
	f.Start().AwaitStart().Kill()
	f.Append("in/a.log", " done\n")
	f.Write("in/b.log", "new\n")
	f.Once()
	f.wantLines("out", "half done\nnew\n")
}

func TestSkipToEndSkipsNothingAfterFlume(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		cut  int
		want string
	}{"whole file": {0, "two\nthree\n"}, "file cut short": {9, "one\ntwo\nthree\n"}} {
		t.Run(name, func(t *testing.T) {
			f := newFlow(t, key("skipToEnd = true"))
			f.Write("in/a.log", "one\ntwo\n")
			f.Write("in/b.log", "three\n")
			text := f.positionText(f.positionOf("in/a.log", 4))
			f.Write("positions.json", text[:len(text)-c.cut])
			f.Once()
			f.wantLines("out", c.want)
		})
	}
}

func TestKillRepeatsNothing(t *testing.T) {
	f := newFlow(t, key("writePosInterval = 3600000"))
	for n := range 3 {
		agent := f.Start().AwaitStart()
		f.Append("in/a.log", rig.Lines(n, n+1))
		f.AwaitText("out", rig.Lines(0, n+1))
		agent.Kill()
	}
	f.Once()
	f.wantLines("out", rig.Lines(0, 3))
}

func TestRenamedSourceGoesOn(t *testing.T) {
	f := newFlow(t)
	f.Write("in/a.log", "one\n")
	agent := f.Start()
	f.AwaitText("out", "one\n")
	agent.Kill()
	f.Config(strings.NewReplacer("r1", "tail", ".g =", ".logs =", "= g", "= logs").Replace(rig.TailSource), rig.FileChannel, rig.TextSink)
	f.Append("in/a.log", "two\n")
	f.Once()
	f.wantLines("out", "one\ntwo\n")
}

func TestAddedChannelStartsWhereTheSourceIs(t *testing.T) {
	f := newFlow(t)
	f.Write("in/a.log", "one\n")
	f.Once()
	second := strings.NewReplacer("c1", "c2", "k1", "k2", "= checkpoint", "= checkpoint2", "= data", "= data2", "/out", "/out2")
	f.configure(second.Replace(rig.FileChannel+rig.TextSink), "a1.channels = c1 c2", "a1.sinks = k1 k2", key("channels = c1 c2"))
	f.Append("in/a.log", "two\n")
	f.Once()
	f.WantText("out", "one\ntwo\n")
	f.WantText("out2", "two\n")
}

func TestMemoryChannelMovesThePositionAfterDelivery(t *testing.T) {
	f := newFlow(t, rig.MemoryChannel, sinkDown, key("writePosInterval = 10"))
	f.closeGate()
	f.Write("in/a.log", rig.Lines(0, 5))
	agent := f.Start().AwaitLog("deliver events")
	f.Write("in/b.log", "")
	want := f.positionText(f.positionOf("in/a.log", 0), f.positionOf("in/b.log", 0))
	f.Await("the position file", func() bool { return f.read("positions.json") == want })
	agent.Kill()
	agent = f.Start().AwaitLog("deliver events")
	f.remove("gate")
	want = f.positionText(f.positionOf("in/a.log", 5*lineLength), f.positionOf("in/b.log", 0))
	f.Await("the position to move", func() bool { return f.read("positions.json") == want })
	agent.Stop()
	f.Once()
	f.WantText("gate/out", rig.Lines(0, 5))
}

func TestPositionFileIsNotShared(t *testing.T) {
	f := newFlow(t)
	f.Start().AwaitStart()
	f.configure(rig.MemoryChannel)
	f.Start("--state-dir", "other").WantStatus(1).WantSaid("its own positionFile")
	f.configure(strings.ReplaceAll(rig.TailSource, "r1", "r2"), "a1.sources = r1 r2")
	f.Command("check", "-f", "agent.conf").WantStatus(1).WantSaid("its own positionFile")
}

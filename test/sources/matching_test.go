package sources

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/sluice-agent/sluice/test/rig"
)

// toLog replaces the sink with one that logs each event's headers.
const toLog = "a1.sinks.k1.type = logger"

func TestHeaders(t *testing.T) {
	f := newFlow(t, toLog, key("filegroups = g h"), key("filegroups.h = in/.*"),
		key("headers.g.app.name = shop"), key("headers.g.path = overridden"), key("headers.h.kind = other"),
		key("fileHeader = true"), key("fileHeaderKey = path"), key("byteOffsetHeader = true"))
	f.Write("in/a.log", "\xef\xbb\xbfone\r\ntwo\n")
	f.Write("elsewhere", "three\n")
	rig.Must(t, os.Symlink(f.Path("elsewhere"), f.Path("in/link")))
	f.Once().WantSaid(
		"{app.name=shop, path="+f.Path("in/a.log")+", byteoffset=3} body: 6F 6E 65 ",
		"{app.name=shop, path="+f.Path("in/a.log")+", byteoffset=8} body: 74 77 6F ",
		"{kind=other, path="+f.Path("in/link")+", byteoffset=0}",
		"3 received")
}

func TestFlumesTuningKeysAreAccepted(t *testing.T) {
	f := newFlow(t, key("batchSize = 1"), key("maxBatchCount = 1"), key("cachePatternMatching = false"), key("idleTimeout = 1000"),
		key("backoffSleepIncrement = 10"), key("maxBackoffSleep = 100"), key("writePosInterval = 10"))
	f.Write("in/a.log", rig.Lines(0, 10))
	if log := f.Once().Log(); strings.Contains(log, "WARN") {
		t.Error("there was a warning")
	}
	f.WantText("out", rig.Lines(0, 10))
}

func TestPatterns(t *testing.T) {
	t.Parallel()
	names := []string{"in/.hidden.log", "in/a.log", "in/a.log.1", "in/x/b.log", "in/x/y/c.log", "in/z[1]/d.log"}
	for pattern, want := range map[string]string{
		`in/.*\\.log`:      "in/.hidden.log in/a.log",
		`in/a.log`:         "in/a.log",
		`in/a.log*`:        "in/a.log",
		`in/z[1]/.*`:       "in/z[1]/d.log",
		`in/*/.*\\.log`:    "in/x/b.log in/z[1]/d.log",
		`in/z[1]/**/.*`:    "in/z[1]/d.log",
		`i*/z[1]/.*`:       "in/z[1]/d.log",
		`in/**/\\w+\\.log`: "in/a.log in/x/b.log in/x/y/c.log in/z[1]/d.log",
		`in/**/y/.*`:       "in/x/y/c.log",
	} {
		t.Run(pattern, func(t *testing.T) {
			f := newFlow(t, key("filegroups.g = "+pattern))
			for _, name := range names {
				f.Write(name, name+"\n")
			}
			rig.Must(t, os.Symlink(f.Path("in"), f.Path("in/x/y/up")))
			rig.Must(t, syscall.Mkfifo(f.Path("in/pipe.log"), 0o644))
			f.Once()
			f.Once()
			f.wantLines("out", strings.ReplaceAll(want, " ", "\n")+"\n")
		})
	}
}

func TestFoldersThatAppearLater(t *testing.T) {
	f := newFlow(t, key("filegroups = g late wild"), key("filegroups.late = late/a"), key("filegroups.wild = pods/**/a"))
	f.Write("in/a.log", "one\n")
	agent := f.Start().AwaitLog("does not exist yet")
	f.AwaitText("out", "one\n")
	f.Write("late/a", "two\n")
	f.Write("pods/1/logs/a", "three\n")
	f.finish(agent, "one\ntwo\nthree\n")
}

func TestFolderOutOfSightKeepsItsPositions(t *testing.T) {
	f := newFlow(t)
	f.Write("in/a.log", "one\n")
	f.Once()
	f.rename("in", "unmounted")
	f.Once()
	f.rename("unmounted", "in")
	f.Append("in/a.log", "two\n")
	f.Once()
	f.WantText("out", "one\ntwo\n")
}

func TestMistakenPatternsAreExplained(t *testing.T) {
	t.Parallel()
	for pattern, c := range map[string]struct {
		status int
		said   string
	}{
		"in/*.log":    {1, `write .*\\.log`},
		"in/":         {1, "write in/.*"},
		"in/(a":       {1, "not a usable regex"},
		"in/app*.log": {0, `write app.*\\.log`},
		"in":          {0, "names a folder"},
		"in/.*/a.log": {0, "write * or **"},
	} {
		t.Run(pattern, func(t *testing.T) {
			f := newFlow(t, key("filegroups.g = "+pattern))
			f.Command("check", "-f", "agent.conf").WantStatus(c.status).WantSaid("agent.conf:", c.said)
		})
	}
}

func TestLinksToOneFileAreReadOnce(t *testing.T) {
	f := newFlow(t)
	f.Write("in/b.log", "one\n")
	rig.Must(t, os.Symlink("b.log", f.Path("in/a.log")))
	rig.Must(t, os.Link(f.Path("in/b.log"), f.Path("in/c.log")))
	agent := f.Start()
	f.AwaitText("out", "one\n")
	f.Write("in/d.log", "two\n")
	f.remove("in/a.log")
	rig.Must(t, os.Symlink("d.log", f.Path("in/a.log")))
	f.Append("in/b.log", "three\n")
	f.finish(agent, "one\ntwo\nthree\n")
}

func TestLinkThatLeadsNowhereStopsNothingElse(t *testing.T) {
	f := newFlow(t)
	f.Write("in/b.log", "one\n")
	rig.Must(t, os.Symlink("a.log", f.Path("in/a.log")))
	f.Start("--once").WantStatus(1).WantSaid(f.Path("in/a.log"))
	f.WantText("out", "one\n")
}

func TestUnreadableFileStopsNothingElse(t *testing.T) {
	f := newFlow(t)
	if os.Getuid() == 0 {
		f.Wrapper = []string{"setpriv", "--bounding-set=-dac_override,-dac_read_search"}
		if exec.Command(f.Wrapper[0], f.Wrapper[1], "true").Run() != nil {
			t.Skip("root can read any file, and setpriv cannot change that here")
		}
	}
	f.Write("in/a.log", "two\n")
	f.Write("in/b.log", "one\n")
	rig.Must(t, os.Chmod(f.Path("in/a.log"), 0))
	f.Start("--once").WantStatus(1).WantSaid("a.log: permission denied")
	f.WantText("out", "one\n")
	agent := f.Start().AwaitLog("permission denied")
	rig.Must(t, os.Chmod(f.Path("in/a.log"), 0o644))
	f.finish(agent, "one\ntwo\n")
}

func TestTenThousandFilesWithFewDescriptors(t *testing.T) {
	f := newFlow(t)
	f.Wrapper = []string{"sh", "-c", `ulimit -n 1024 && exec "$@"`, "sh"}
	const files = 10000
	for n := range files {
		f.Write(fmt.Sprintf("in/%d.log", n), rig.Lines(n, n+1))
	}
	agent := f.Start()
	f.awaitLines("out", rig.Lines(0, files))
	const grown = 2000
	for n := range grown {
		f.Append(fmt.Sprintf("in/%d.log", n*files/grown), rig.Lines(files+n, files+n+1))
	}
	f.finish(agent, rig.Lines(0, files+grown))
	if strings.Contains(agent.Log(), "too many open files") {
		t.Error("the agent ran out of descriptors")
	}
}

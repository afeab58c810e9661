// Package sources tests the taildir and exec sources on the built binary.
package sources

import (
	"encoding/json"
	"errors"
	"flag"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sluice-agent/sluice/test/rig"
)

func TestMain(m *testing.M) {
	testing.Init()
	// These tests mostly wait for the agent's timers. The command line overrides this.
	if err := flag.Set("test.parallel", "8"); err != nil {
		panic(err)
	}
	rig.Main(m)
}

// Lines to add to a config.
const (
	withRotations = `a1.sources.r1.filegroups.g = in/a\\.log.*`
	// sinkDown, with closeGate, leaves room for ten events and delivers none.
	sinkDown = "a1.channels.c1.capacity = 10\na1.sinks.k1.hdfs.path = file://@DIR@/gate/out"
)

// patterns are a pattern that matches rotated names, and one that does not.
var patterns = map[string]string{"matched": withRotations, "unmatched": ""}

// A flow is a rig whose agent ships in/*.log through a file channel to out.
type flow struct{ *rig.Rig }

// newFlow also makes the test parallel.
func newFlow(t *testing.T, config ...string) flow {
	t.Parallel()
	f := flow{rig.New(t)}
	rig.Must(t, os.Mkdir(f.Path("in"), 0o755))
	f.configure(config...)
	return f
}

func (f flow) configure(config ...string) {
	f.Config(append([]string{rig.TailSource, rig.FileChannel, rig.TextSink}, config...)...)
}

// key returns the config line for a key of the source.
func key(line string) string { return "a1.sources.r1." + line }

func (f flow) rename(from, to string) {
	f.T.Helper()
	rig.Must(f.T, os.Rename(f.Path(from), f.Path(to)))
}

func (f flow) remove(name string) {
	f.T.Helper()
	rig.Must(f.T, os.Remove(f.Path(name)))
}

func (f flow) read(name string) string {
	f.T.Helper()
	data, err := os.ReadFile(f.Path(name))
	if !errors.Is(err, fs.ErrNotExist) {
		rig.Must(f.T, err)
	}
	return string(data)
}

// open returns a file for writing, which is closed when the test ends.
func (f flow) open(name string, flags int) *os.File {
	f.T.Helper()
	file, err := os.OpenFile(f.Path(name), os.O_WRONLY|os.O_CREATE|flags, 0o644)
	rig.Must(f.T, err)
	f.T.Cleanup(func() { rig.Must(f.T, file.Close()) })
	return file
}

func (f flow) write(file *os.File, text string) {
	f.T.Helper()
	_, err := file.WriteString(text)
	rig.Must(f.T, err)
}

func (f flow) inode(name string) int64 {
	f.T.Helper()
	info, err := os.Stat(f.Path(name))
	rig.Must(f.T, err)
	return int64(info.Sys().(*syscall.Stat_t).Ino)
}

// age sets a file's time of last change back.
func (f flow) age(name string, by time.Duration) {
	f.T.Helper()
	rig.Must(f.T, os.Chtimes(f.Path(name), time.Time{}, time.Now().Add(-by)))
}

// closeGate makes the sink of sinkDown fail until the gate is removed.
func (f flow) closeGate() { f.Write("gate", "") }

func sorted(text string) string {
	return strings.Join(slices.Sorted(strings.Lines(text)), "")
}

// wantLines ends the test unless dir holds these lines, in any order.
func (f flow) wantLines(dir, want string) {
	f.T.Helper()
	if got, want := sorted(f.Text(dir)), sorted(want); got != want {
		f.T.Fatal(rig.Difference(got, want))
	}
}

func (f flow) awaitLines(dir, want string) {
	f.T.Helper()
	defer f.wantLines(dir, want) // also explains a wait in vain
	f.Await("all lines", func() bool { return len(f.Text(dir)) >= len(want) })
}

// finish stops the agent once want has arrived, and checks that a further run
// adds nothing to it and that neither reports a loss.
func (f flow) finish(agent *rig.Process, want string) {
	f.T.Helper()
	f.awaitLines("out", want)
	log := agent.Stop().Log() + f.Once().Log()
	f.wantLines("out", want)
	if strings.Contains(log, "the rest is lost") {
		f.T.Fatal("a loss was reported, but there was none")
	}
}

// runningAndStopped runs test twice. The change that it passes to during is made
// once the agent has delivered before, with the agent running or else stopped.
func runningAndStopped(t *testing.T, config string, test func(f flow, during func(before string, change func()) *rig.Process)) {
	t.Parallel()
	t.Run("running", func(t *testing.T) {
		f := newFlow(t, config)
		test(f, func(before string, change func()) *rig.Process {
			agent := f.Start().AwaitStart()
			f.awaitLines("out", before)
			change()
			return agent
		})
	})
	t.Run("stopped", func(t *testing.T) {
		f := newFlow(t, config)
		test(f, func(before string, change func()) *rig.Process {
			f.Once()
			f.wantLines("out", before)
			change()
			return f.Start().AwaitStart()
		})
	})
}

// A position is an entry of the position file.
type position struct {
	Inode int64  `json:"inode"`
	Pos   int    `json:"pos"`
	File  string `json:"file"`
}

func (f flow) positionOf(name string, pos int) position {
	return position{f.inode(name), pos, f.Path(name)}
}

func (f flow) positionText(entries ...position) string {
	data, err := json.Marshal(entries)
	rig.Must(f.T, err)
	return string(data)
}

// onlyReject returns the body of the one event that was set aside.
func (f flow) onlyReject() string {
	f.T.Helper()
	rows := strings.Split(strings.TrimSpace(f.Command("rejects", "list", "-n", "a1").WantStatus(0).Output()), "\n")
	if len(rows) != 2 || !strings.Contains(rows[1], "maxLineBytes") {
		f.T.Fatalf("set aside: %q", rows)
	}
	return f.Command("rejects", "show", "-n", "a1", strings.Fields(rows[1])[0]).WantStatus(0).Output()
}

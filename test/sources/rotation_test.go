package sources

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/sluice-agent/sluice/test/rig"
)

// forPatterns runs test with and without the rotated names being matched.
func forPatterns(t *testing.T, test func(t *testing.T, pattern string)) {
	t.Parallel()
	for name, pattern := range patterns {
		t.Run(name, func(t *testing.T) { test(t, pattern) })
	}
}

func TestRenameWithLateLines(t *testing.T) {
	forPatterns(t, func(t *testing.T, pattern string) {
		runningAndStopped(t, pattern, func(f flow, during func(string, func()) *rig.Process) {
			old := f.open("in/a.log", os.O_APPEND)
			f.write(old, rig.Lines(0, 100))
			agent := during(rig.Lines(0, 100), func() {
				f.write(old, rig.Lines(100, 110))
				f.rename("in/a.log", "in/a.log.1")
				f.Write("in/a.log", rig.Lines(110, 120))
			})
			f.AwaitText("out", rig.Lines(0, 120))
			f.write(old, rig.Lines(120, 130))
			f.finish(agent, rig.Lines(0, 130))
		})
	})
}

func TestRapidRotation(t *testing.T) {
	forPatterns(t, func(t *testing.T, pattern string) {
		f := newFlow(t, pattern)
		f.Write("in/a.log", "")
		agent := f.Start().AwaitStart()
		const rotations, each = 300, 200
		pace := time.Tick(2 * time.Millisecond)
		for n := range rotations {
			f.Append("in/a.log", rig.Lines(n*each, (n+1)*each))
			<-pace
			f.rename("in/a.log", fmt.Sprintf("in/a.log.%d", n))
		}
		f.finish(agent, rig.Lines(0, rotations*each))
	})
}

// shift renames a.log to a.log.1, that to a.log.2, and so on.
func (f flow) shift(rotated int) {
	for n := rotated; n > 0; n-- {
		f.rename(fmt.Sprintf("in/a.log.%d", n), fmt.Sprintf("in/a.log.%d", n+1))
	}
	f.rename("in/a.log", "in/a.log.1")
}

func TestSeveralRotationsWhileStopped(t *testing.T) {
	f := newFlow(t)
	f.Write("in/a.log.1", "from before the first start\n")
	f.age("in/a.log.1", time.Hour)
	f.Write("in/a.log", rig.Lines(0, 10))
	f.Once()
	for n := 1; n <= 4; n++ {
		f.Append("in/a.log", rig.Lines(10*n, 10*n+10))
		f.shift(n)
	}
	f.Write("in/a.log", rig.Lines(50, 60))
	f.Once()
	f.WantText("out", rig.Lines(0, 60))
}

func TestRestoredRotationIsNotReadAgain(t *testing.T) {
	f := newFlow(t, key("idleTimeout = 0"), key("writePosInterval = 50"))
	f.Write("in/a.log", rig.Lines(0, 10))
	f.age("in/a.log", time.Hour)
	agent := f.Start()
	f.AwaitText("out", rig.Lines(0, 10))
	f.rename("in/a.log", "in/a.log.1")
	f.Write("in/a.log", rig.Lines(10, 20))
	f.Await("the rotation", func() bool { return strings.Contains(f.read("positions.json"), "a.log.1") })
	f.rename("in/a.log.1", "archived")
	f.Await("it to be forgotten", func() bool { return !strings.Contains(f.read("positions.json"), "a.log.1") })
	f.rename("archived", "in/a.log.1")
	f.finish(agent, rig.Lines(0, 20))
}

// Writing over a file is the one sure way to get the same inode with other content.
func TestNewContentUnderTheSameInode(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]int{"shorter": 150, "equal": 200, "longer": 300} {
		for how, deletes := range map[string]bool{"deleted": true, "truncated": false} {
			t.Run(name+" "+how, func(t *testing.T) {
				runningAndStopped(t, key("idleTimeout = 0"), func(f flow, during func(string, func()) *rig.Process) {
					f.Write("in/a.log", rig.Lines(0, 100))
					f.finish(during(rig.Lines(0, 100), func() {
						if deletes {
							f.remove("in/a.log")
						}
						f.Write("in/a.log", rig.Lines(100, end))
					}), rig.Lines(0, end))
				})
			})
		}
	}
}

func TestCopyAndTruncate(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ pattern, copy string }{
		"matched":              {withRotations, "in/a.log.1"},
		"unmatched":            {"", "in/a.log.1"},
		"before the extension": {"", "in/a-20240305.log"},
	} {
		t.Run(name, func(t *testing.T) {
			runningAndStopped(t, c.pattern, func(f flow, during func(string, func()) *rig.Process) {
				f.Write("in/a.log", rig.Lines(0, 100))
				// It outgrows the old offset, which is then in the middle of a line.
				regrown := "odd\n" + rig.Lines(110, 400)
				f.finish(during(rig.Lines(0, 100), func() {
					f.Append("in/a.log", rig.Lines(100, 110))
					f.Write(c.copy, f.read("in/a.log"))
					f.Write("in/a.log", regrown)
				}), rig.Lines(0, 110)+regrown)
			})
		})
	}
}

func TestCopyAndTruncateOfAFileThatWasEmpty(t *testing.T) {
	f := newFlow(t)
	f.Write("in/a.log", "")
	f.Once()
	f.Write("in/a.log.1", rig.Lines(0, 10))
	f.Write("in/a.log", rig.Lines(10, 20))
	f.Once()
	f.wantLines("out", rig.Lines(0, 20))
}

func TestLinesReadBetweenCopyAndTruncateAreNotRepeated(t *testing.T) {
	f := newFlow(t, withRotations)
	f.Write("in/a.log", rig.Lines(0, 100))
	agent := f.Start()
	f.AwaitText("out", rig.Lines(0, 100))
	f.Write("in/a.log.1", rig.Lines(0, 100))
	f.Append("in/a.log", rig.Lines(100, 110))
	f.AwaitText("out", rig.Lines(0, 110))
	f.Write("in/a.log", rig.Lines(110, 120))
	f.finish(agent, rig.Lines(0, 120))
}

func TestLaterFileWithTheSameLongHeadingIsReadWhole(t *testing.T) {
	f := newFlow(t, withRotations)
	heading := strings.Repeat("column,", 100) + "\n"
	f.Write("in/a.log", heading+rig.Lines(0, 100))
	f.Once()
	// Two rotations by copy and truncate, of which the first copy is gone.
	f.Write("in/a.log.1", heading+rig.Lines(100, 110))
	f.age("in/a.log.1", -time.Minute)
	f.Write("in/a.log", rig.Lines(110, 120))
	f.Once()
	f.wantLines("out", heading+heading+rig.Lines(0, 120))
}

func TestEditors(t *testing.T) {
	t.Parallel()
	editors := map[string]func(f flow, text string){
		"renames": func(f flow, text string) {
			f.rename("in/a.log", "in/a.log.swap")
			f.Write("in/a.log", text)
			f.remove("in/a.log.swap")
		},
		"keeps a backup": func(f flow, text string) {
			f.rename("in/a.log", "in/a.log~")
			f.Write("in/a.log", text)
		},
		"writes a temporary file": func(f flow, text string) {
			f.Write("in/.save-4913", text)
			f.rename("in/.save-4913", "in/a.log")
		},
		"rewrites in place": func(f flow, text string) { f.Write("in/a.log", text) },
	}
	for name, save := range editors {
		for _, n := range []int{2, 1000} {
			t.Run(fmt.Sprintf("%s, %d lines", name, n), func(t *testing.T) {
				runningAndStopped(t, "", func(f flow, during func(string, func()) *rig.Process) {
					f.Write("in/a.log", rig.Lines(0, n))
					agent := during(rig.Lines(0, n), func() { save(f, rig.Lines(0, n+1)) })
					f.AwaitText("out", rig.Lines(0, n+1))
					save(f, rig.Lines(0, n+2))
					f.finish(agent, rig.Lines(0, n+2))
				})
			})
		}
	}
}

func TestEditorThatSavesSlowly(t *testing.T) {
	f := newFlow(t)
	f.Write("in/a.log", rig.Lines(0, 100))
	agent := f.Start()
	f.AwaitText("out", rig.Lines(0, 100))
	file := f.open("in/a.log", os.O_TRUNC)
	agent.AwaitLog("truncated or replaced")
	f.write(file, rig.Lines(0, 50))
	f.write(file, rig.Lines(50, 101))
	f.finish(agent, rig.Lines(0, 101))
}

func TestEditInTheMiddleIsReadAgain(t *testing.T) {
	f := newFlow(t)
	f.Write("in/a.log", rig.Lines(0, 100))
	f.Once()
	edited := strings.Replace(rig.Lines(0, 101), "line 000000050", "LINE 000000050", 1)
	f.Write("in/temp", edited)
	f.rename("in/temp", "in/a.log")
	f.Once()
	f.WantText("out", rig.Lines(0, 100)+edited)
}

// awaitOpen waits until the agent has a descriptor for the file.
func (f flow) awaitOpen(agent *rig.Process, name string) {
	f.T.Helper()
	dir := fmt.Sprintf("/proc/%d/fd/", agent.PID())
	f.Await("the agent to open "+name, func() bool {
		descriptors, err := os.ReadDir(dir)
		rig.Must(f.T, err)
		for _, d := range descriptors {
			if target, _ := os.Readlink(dir + d.Name()); target == f.Path(name) { // one that was closed meanwhile is not it
				return true
			}
		}
		return false
	})
}

func needProc(t *testing.T) {
	if _, err := os.Stat("/proc/self/status"); err != nil {
		t.Skip("there is no /proc")
	}
}

func TestFilesComeAndGoWhileTheSinkIsDown(t *testing.T) {
	needProc(t)
	f := newFlow(t, sinkDown, "a1.channels.c1.capacity = 10000")
	f.closeGate()
	agent := f.Start().AwaitStart()
	const each = 2000
	for n := range 100 {
		f.Write("in/a.log", rig.Lines(n*each, (n+1)*each))
		f.awaitOpen(agent, "in/a.log")
		f.rename("in/a.log", "in/a.log.1")
		f.remove("in/a.log.1")
	}
	agent.AwaitLog("unread_bytes=")
	f.remove("gate")
	f.awaitLines("gate/out", rig.Lines(0, 100*each))
	agent.Stop().WantSaid("200000 delivered")
	f.WantText("gate/out", rig.Lines(0, 100*each))
}

func TestClosedFileThatGrowsIsHeldWhileTheChannelIsFull(t *testing.T) {
	needProc(t)
	f := newFlow(t, sinkDown)
	f.Write("in/a.log", "")
	f.Write("in/b.log", "")
	f.Once()
	f.closeGate()
	f.Write("in/a.log", rig.Lines(0, 20))
	f.Write("in/b.log", rig.Lines(20, 40))
	agent := f.Start().AwaitStart()
	f.awaitOpen(agent, "in/b.log")
	f.remove("in/b.log")
	f.remove("gate")
	f.awaitLines("gate/out", rig.Lines(0, 40))
}

func TestCopyAndTruncateOfAFileThatWaitsForItsFirstTurn(t *testing.T) {
	needProc(t)
	f := newFlow(t, sinkDown)
	f.closeGate()
	f.Write("in/a.log", rig.Lines(0, 20))
	f.Write("in/b.log", rig.Lines(20, 40))
	agent := f.Start().AwaitLog("deliver events")
	f.Write("in/b.log.1", rig.Lines(20, 40))
	f.Write("in/b.log", rig.Lines(40, 50))
	f.awaitOpen(agent, "in/b.log.1")
	f.remove("gate")
	f.awaitLines("gate/out", rig.Lines(0, 50))
}

func TestStopReportsDeletedFilesThatItCannotFinish(t *testing.T) {
	needProc(t)
	f := newFlow(t, sinkDown)
	f.closeGate()
	f.Write("in/a.log", rig.Lines(0, 100))
	agent := f.Start().AwaitStart()
	f.remove("in/a.log")
	agent.Signal(os.Interrupt)
	agent.WantStatus(1).WantSaid("the rest is lost", "a.log")
}

func TestStopFinishesADeletedFile(t *testing.T) {
	f := newFlow(t)
	f.Write("in/a.log", "one\nunfinished")
	agent := f.Start()
	f.AwaitText("out", "one\n")
	f.remove("in/a.log")
	agent.Stop()
	f.WantText("out", "one\nunfinished\n")
}

func TestFileThatWentWhileStoppedIsReported(t *testing.T) {
	f := newFlow(t)
	f.Write("in/a.log", "one\n")
	f.Once()
	f.remove("in/a.log")
	f.Once().WantSaid(`level=WARN msg="a file went while the agent was stopped`)
}

func TestCompressedFilesAreNotSentAsLines(t *testing.T) {
	f := newFlow(t, withRotations)
	f.Write("in/a.log.old.gz", "\x1f\x8b\x08 and\nso on\n")
	f.Write("in/a.log", "one\n")
	agent := f.Start().AwaitLog("skipping a compressed file")
	f.remove("in/a.log.old.gz")
	f.finish(agent, "one\n")
}

func TestBusyFileDoesNotStarveAQuietOne(t *testing.T) {
	f := newFlow(t, rig.MemoryChannel, "a1.channels.c1.capacity = 20", key("filegroups = g q"),
		key("filegroups.q = in/quiet"), key("headers.g.to = busy"), key("headers.q.to = quiet"), "a1.sinks.k1.hdfs.path = file://@DIR@/%{to}")
	backlog := strings.Repeat(rig.Lines(0, 1000), 2000)
	f.Write("in/a.log", backlog)
	agent := f.Start().AwaitStart()
	for n := range 5 {
		f.Append("in/quiet", rig.Lines(n, n+1))
		f.AwaitText("quiet", rig.Lines(0, n+1))
	}
	agent.Stop()
	// Counting lines, and not seconds, holds on a slow machine too.
	if got := len(f.Text("busy")); got == 0 || got > len(backlog)/10 {
		t.Errorf("%d bytes of the busy file went out during five lines of the quiet one and a stop", got)
	}
}

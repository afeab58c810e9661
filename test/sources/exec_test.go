package sources

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/sluice-agent/sluice/test/rig"
)

// newExec returns a flow whose source runs a shell script.
func newExec(t *testing.T, script string, config ...string) flow {
	f := newFlow(t)
	f.Write("script", script)
	f.Config(append([]string{"a1.sources = r1", key("type = exec"), key("channels = c1"),
		key("shell = /bin/sh -c"), key("command = . ./script"), key("batchTimeout = 60000"), rig.FileChannel, rig.TextSink}, config...)...)
	return f
}

// processes lists the live processes that work in the flow's folder.
func (f flow) processes() (commands []string) {
	entries, err := os.ReadDir("/proc")
	rig.Must(f.T, err)
	for _, entry := range entries {
		// Both fail for what is no process, or no longer one.
		if dir, _ := os.Readlink("/proc/" + entry.Name() + "/cwd"); dir == f.Dir && !strings.Contains(entry.Name(), "self") {
			command, _ := os.ReadFile("/proc/" + entry.Name() + "/cmdline")
			commands = append(commands, string(command))
		}
	}
	return commands
}

func TestNoProcessOutlivesTheAgent(t *testing.T) {
	needProc(t)
	t.Parallel()
	for name, script := range map[string]string{
		"pipeline":        `(printf 'a\nb\nc\n'; sleep 100) | cat`,
		"ignores SIGTERM": `trap '' TERM; sleep 100 >/dev/null 2>&1 & printf 'a\nb\nc\n'; sleep 100`,
	} {
		for signal, status := range map[syscall.Signal]int{syscall.SIGTERM: 0, syscall.SIGKILL: -1} {
			t.Run(fmt.Sprint(name, " ", signal), func(t *testing.T) {
				f := newExec(t, script)
				agent := f.Start()
				f.AwaitText("out", "a\nb\nc\n")
				if running := f.processes(); len(running) < 3 {
					t.Fatalf("only %q are running", running)
				}
				agent.Signal(signal)
				agent.WantStatus(status)
				f.Await("all processes to end", func() bool { return len(f.processes()) == 0 })
			})
		}
	}
}

func TestStopDoesNotWaitForAProcessThatLeftTheGroup(t *testing.T) {
	// With job control it gets a group of its own. It ends once the pipe is closed.
	if _, err := os.Stat("/bin/bash"); err != nil {
		t.Skip("there is no bash")
	}
	f := newExec(t, `set -m; (while echo tick; do sleep 0.05; done) & wait`, key("shell = /bin/bash -c"))
	agent := f.Start()
	f.Await("a line", func() bool { return f.Text("out") != "" })
	agent.Stop()
}

func TestLastWordsOfAStoppedCommandArrive(t *testing.T) {
	f := newExec(t, `trap 'echo bye; exit' TERM; echo hello; while :; do sleep 0.1; done`)
	agent := f.Start()
	f.AwaitText("out", "hello\n")
	agent.Stop()
	f.WantText("out", "hello\nbye\n")
}

func TestCommandWaitsForAFullChannel(t *testing.T) {
	f := newExec(t, "cat lines; touch done", sinkDown, "a1.channels.c1.capacity = 20000")
	text := rig.Lines(0, 300000)
	f.Write("lines", text)
	f.closeGate()
	agent := f.Start().AwaitLog("will keep trying")
	if _, err := os.Stat(f.Path("done")); err == nil {
		t.Error("the output was read although there was no room for it")
	}
	f.remove("gate")
	agent.AwaitLog("the command has finished").Stop()
	f.Config(f.read("agent.conf"), key("command = true"))
	f.Once()
	f.WantText("gate/out", text)
}

func TestRestart(t *testing.T) {
	f := newExec(t, `echo run; exit 3`, key("restart = true"), key("restartThrottle = 10"))
	agent := f.Start().AwaitLog("will be run again")
	f.Await("three runs", func() bool { return strings.HasPrefix(f.Text("out"), "run\nrun\nrun\n") })
	agent.Stop()
}

func TestCommandLineEnds(t *testing.T) {
	f := newExec(t, `printf 'a\rb\r\n\nc\377\n\r\rlast'`)
	f.Once()
	f.WantText("out", "a\nb\n\nc\xff\n\n\nlast\n")
}

func TestOverlongLineOfACommand(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		limit int
		after string
	}{"small limit": {10, "\ntwo\n"}, "default limit": {8 << 20, "\r\ntwo\n"}, "at the end": {10, ""}} {
		t.Run(name, func(t *testing.T) {
			f := newExec(t, "cat lines", key(fmt.Sprint("maxLineBytes = ", c.limit)))
			longest := strings.Repeat("x", c.limit)
			f.Write("lines", "one\n"+longest+"\n"+longest+"y"+c.after)
			f.Once()
			f.WantText("out", "one\n"+longest+"\n"+strings.TrimLeft(c.after, "\r\n"))
			if got := f.onlyReject(); got != longest+"y" {
				t.Errorf("set aside %d bytes", len(got))
			}
		})
	}
}

func TestFailingCommandFailsTheAgent(t *testing.T) {
	f := newExec(t, `echo one; echo 'no such table' >&2; exit 3`)
	f.Start("--once").WantStatus(1).WantSaid("exit status 3: no such table")
	agent := f.Start().AwaitLog("the source has failed")
	agent.Signal(syscall.SIGTERM)
	agent.WantStatus(1)
	f.WantText("out", "one\none\n")
}

func TestSinglePassStopsAQuietCommand(t *testing.T) {
	f := newExec(t, `echo one; echo note >&2; sleep 100`, key("batchTimeout = 2000"), key("logStdErr = true"), key("restart = true"))
	f.Once().WantSaid("1 commands stopped while quiet", "text=note")
	f.WantText("out", "one\n")
}

func TestCommandWithoutAShell(t *testing.T) {
	f := newExec(t, "", key("shell ="), key(`command = echo "a   b" | $HOME`))
	f.Once().WantSaid("set shell = /bin/sh -c")
	f.WantText("out", "\"a b\" | $HOME\n")
	f.Config(f.read("agent.conf"), key("command = no-such-program"))
	f.Start().WantStatus(1).WantSaid("no-such-program", "install it")
}

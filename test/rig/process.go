package rig

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"
)

// A Process is a run of the binary. If it outlives its test it is killed, and
// if the test fails the end of its log is shown.
type Process struct {
	rig            *Rig
	cmd            *exec.Cmd
	stdout, stderr buffer
	exited         chan struct{}
}

// Command starts the binary with the given arguments.
func (r *Rig) Command(args ...string) *Process {
	r.T.Helper()
	argv := slices.Concat(r.Wrapper, []string{binary}, args)
	return r.Launch(exec.Command(argv[0], argv[1:]...))
}

// Launch starts any command as Command would, in cmd.Dir if that is set.
func (r *Rig) Launch(cmd *exec.Cmd) *Process {
	r.T.Helper()
	p := &Process{rig: r, cmd: cmd, exited: make(chan struct{})}
	if cmd.Dir == "" {
		cmd.Dir = r.Dir
	}
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &p.stdout, &p.stderr, time.Second
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "HADOOP_") })
	cmd.Env = slices.Concat(cmd.Env, []string{"HOME=" + r.Dir, "XDG_STATE_HOME=" + r.Path("state"), "TZ=UTC"}, r.Env)
	Must(r.T, cmd.Start())
	go func() {
		_ = cmd.Wait() // Wait gives the status
		close(p.exited)
	}()
	r.T.Cleanup(func() {
		p.Kill()
		if log := p.Log(); r.T.Failed() && log != "" {
			r.T.Logf("the log of process %d ends:\n%s", p.PID(), log[max(len(log)-3000, 0):])
		}
	})
	return p
}

// Start starts agent a1 of the rig's config, with any more arguments.
func (r *Rig) Start(args ...string) *Process {
	r.T.Helper()
	return r.Command(append([]string{"agent", "-n", "a1", "-f", "agent.conf"}, args...)...)
}

// Once runs that agent with --once, and ends the test unless it succeeds.
func (r *Rig) Once(args ...string) *Process {
	r.T.Helper()
	return r.Start(append([]string{"--once"}, args...)...).WantStatus(0)
}

// PID returns the process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Output returns the standard output so far.
func (p *Process) Output() string { return p.stdout.String() }

// Log returns the standard error so far.
func (p *Process) Log() string { return p.stderr.String() }

// Running reports whether the process has yet to end.
func (p *Process) Running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// AwaitLog waits until the log holds text.
func (p *Process) AwaitLog(text string) *Process {
	p.rig.T.Helper()
	p.rig.Await("the log to say "+text, func() bool { return !p.Running() || strings.Contains(p.Log(), text) })
	return p.WantSaid(text)
}

// AwaitStart waits until the agent's sources are running.
func (p *Process) AwaitStart() *Process {
	p.rig.T.Helper()
	return p.AwaitLog("msg=started")
}

// WantSaid ends the test unless each text is in the output or the log.
func (p *Process) WantSaid(texts ...string) *Process {
	p.rig.T.Helper()
	for _, text := range texts {
		if !strings.Contains(p.Output()+p.Log(), text) {
			p.rig.T.Fatalf("it did not say %q; its output is:\n%s", text, p.Output())
		}
	}
	return p
}

// Wait returns the exit status, which is -1 after a fatal signal.
func (p *Process) Wait() int {
	p.rig.T.Helper()
	select {
	case <-p.exited:
	case <-time.After(2 * Patience):
		p.Signal(syscall.SIGQUIT) // for the stacks in the log
		<-p.exited
		p.rig.T.Fatal("the process did not end")
	}
	return p.cmd.ProcessState.ExitCode()
}

// WantStatus waits, and ends the test unless the process exits with status.
func (p *Process) WantStatus(status int) *Process {
	p.rig.T.Helper()
	if got := p.Wait(); got != status {
		p.rig.T.Fatalf("exit status %d, want %d; its output is:\n%s", got, status, p.Output())
	}
	return p
}

// Signal sends a signal, unless the process has ended.
func (p *Process) Signal(signal os.Signal) {
	_ = p.cmd.Process.Signal(signal) // it fails only then
}

// Stop sends SIGTERM, and ends the test unless the process exits with 0.
func (p *Process) Stop() *Process {
	p.rig.T.Helper()
	p.Signal(syscall.SIGTERM)
	return p.WantStatus(0)
}

// Kill sends SIGKILL and waits for the end.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	<-p.exited
}

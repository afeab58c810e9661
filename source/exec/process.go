package exec

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// killDelay is how long the command's processes get to obey SIGTERM.
const killDelay = 2 * time.Second

// runCommand runs the command until its output ends. If ctx ends first, it stops
// the command's whole process group and still reads all that was written.
func (r *runner) runCommand(ctx context.Context) (err error) {
	stdout, stdoutWriter, err := os.Pipe()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, stdout.Close()) }()
	growPipe(stdout)
	cmd := exec.Command(r.argv[0], r.argv[1:]...)
	cmd.Stdout = stdoutWriter
	stderr := &stderrLog{runner: r}
	cmd.Stderr = stderr
	cmd.SysProcAttr = processAttributes()
	cmd.WaitDelay = killDelay
	if err := errors.Join(cmd.Start(), stdoutWriter.Close()); err != nil {
		return err
	}

	if guard, err := startGuard(cmd.Process.Pid); err != nil {
		r.env.Warn("if the agent is killed, the command's own children may live on", slog.Any("error", err))
	} else {
		defer func() { _ = guard.Wait() }() // it is killed with the group
	}

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	out := &pipe{file: stdout, runner: r, ctx: ctx, stop: stop, left: readSize}
	exited := make(chan struct{})
	var stopper sync.WaitGroup
	stopper.Go(func() {
		<-ctx.Done()
		// The only failure is that no process is left.
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM)
		select {
		case <-exited:
		case <-time.After(killDelay):
		}
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		out.killed.Store(true)
	})

	readErr := r.readLines(out)
	if readErr != nil {
		stop()
	}
	waitErr := cmd.Wait()
	stopped := ctx.Err() != nil
	close(exited)
	stop()
	stopper.Wait()
	if waitErr != nil && !stopped && !errors.Is(waitErr, exec.ErrWaitDelay) {
		return fmt.Errorf("%w%s", waitErr, stderr.lastWords())
	}
	return readErr
}

// startGuard adds a shell to a process group that ends the group if the agent
// dies. It learns of that from the end of its input.
func startGuard(group int) (*exec.Cmd, error) {
	guard := exec.Command("/bin/sh", "-c", fmt.Sprintf(`trap "" TERM HUP; read line; kill -TERM 0; sleep %d; kill -KILL 0`, killDelay/time.Second))
	guard.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: group}
	if _, err := guard.StdinPipe(); err != nil { // open until Wait
		return nil, err
	}
	return guard, guard.Start()
}

// A pipe is the command's output, with an end even if a process that left the
// group holds it open.
type pipe struct {
	file   *os.File
	runner *runner
	ctx    context.Context
	stop   func()
	// Once the group is killed, only what the pipe holds is read: at most left bytes.
	killed atomic.Bool
	left   int
}

func (p *pipe) Read(data []byte) (int, error) {
	for p.left > 0 {
		killed := p.killed.Load()
		stopIfQuiet := p.runner.env.Once && p.runner.quietTime > 0 && p.ctx.Err() == nil
		wait := killDelay / 2
		if stopIfQuiet {
			wait = p.runner.quietTime
		}
		if err := p.file.SetReadDeadline(time.Now().Add(wait)); err != nil {
			return 0, err
		}
		n, err := p.file.Read(data)
		if killed {
			if p.left -= n; n < len(data) {
				p.left = 0
			}
		}
		switch {
		case !errors.Is(err, os.ErrDeadlineExceeded):
			return n, err
		case stopIfQuiet:
			p.runner.env.Log.Warn("stopping the command, as it has printed nothing for batchTimeout and this is a single pass")
			p.runner.env.Count("commands stopped while quiet", 1)
			p.stop()
		}
	}
	return 0, io.EOF
}

// stderrLog logs the command's standard error if asked to, and keeps its last
// line to explain a failure.
type stderrLog struct {
	runner *runner
	last   string
}

func (l *stderrLog) Write(data []byte) (int, error) {
	for line := range strings.Lines(string(data)) {
		if line = strings.TrimSpace(line); line != "" {
			l.last = line
			if l.runner.logStderr {
				l.runner.env.Log.Info("standard error of the command", "text", line)
			}
		}
	}
	return len(data), nil
}

func (l *stderrLog) lastWords() string {
	if l.last == "" {
		return ""
	}
	return fmt.Sprintf(": %.300s", l.last)
}

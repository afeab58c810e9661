package services

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"time"
)

const (
	readyTimeout = 3 * time.Minute
	readyPoll    = 100 * time.Millisecond
	stopTimeout  = time.Minute
	tailLines    = 30
)

// Process is a child in a process group of its own, whose output goes to a log file.
type Process struct {
	name    string
	logPath string
	cmd     *exec.Cmd
	started time.Time
	done    chan struct{}
	waitErr error // set before done is closed
}

// StartProcess starts cmd and appends its output to logPath. The name appears in errors.
func StartProcess(name string, cmd *exec.Cmd, logPath string) (*Process, error) {
	log, err := os.OpenFile(logPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return nil, err
	}
	cmd.Stdout, cmd.Stderr = log, log
	p, err := start(name, cmd)
	if err != nil {
		return nil, errors.Join(err, log.Close())
	}
	p.logPath = logPath
	if err := log.Close(); err != nil {
		return nil, errors.Join(err, p.Kill())
	}
	return p, nil
}

func start(name string, cmd *exec.Cmd) (*Process, error) {
	cmd.SysProcAttr = childAttributes()
	p := &Process{name: name, cmd: cmd, started: time.Now(), done: make(chan struct{})}
	started := make(chan error)
	go func() {
		// The parent-death signal fires when the forking thread ends, so keep that thread.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			p.waitErr = cmd.Wait()
			close(p.done)
		}
	}()
	if err := <-started; err != nil {
		return nil, fmt.Errorf("start %s: %w", name, err)
	}
	return p, nil
}

// run runs cmd to its end. An error carries the end of its standard error.
func run(name string, cmd *exec.Cmd, stdout io.Writer) error {
	var stderr strings.Builder
	cmd.Stdout, cmd.Stderr = stdout, &stderr
	p, err := start(name, cmd)
	if err != nil {
		return err
	}
	<-p.done
	if p.waitErr != nil {
		return fmt.Errorf("%s: %w\n%s", name, p.waitErr, lastLines(stderr.String()))
	}
	return nil
}

// PID returns the process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Started returns the time just before the process was created.
func (p *Process) Started() time.Time { return p.started }

// Running reports whether the process has yet to end. A nil Process is not running.
func (p *Process) Running() bool {
	if p == nil {
		return false
	}
	select {
	case <-p.done:
		return false
	default:
		return true
	}
}

// Kill sends SIGKILL and waits for the end. It does nothing to a process that is not running.
func (p *Process) Kill() error {
	if !p.Running() {
		return nil
	}
	if err := p.signal(syscall.SIGKILL); err != nil && !errors.Is(err, syscall.ESRCH) {
		return err
	}
	<-p.done
	return nil
}

// Stop sends SIGTERM, waits for the end and returns the exit code. A process
// that had already ended, or that has to be killed after a minute, is an error.
func (p *Process) Stop() (int, error) {
	if err := p.signal(syscall.SIGTERM); err != nil {
		return 0, p.Explain(err)
	}
	select {
	case <-p.done:
		return p.cmd.ProcessState.ExitCode(), nil
	case <-time.After(stopTimeout):
		return 0, errors.Join(p.Explain(fmt.Errorf("still running %v after SIGTERM", stopTimeout)), p.Kill())
	}
}

// Freeze suspends the process with SIGSTOP; its sockets stay open.
func (p *Process) Freeze() error { return p.signal(syscall.SIGSTOP) }

// Thaw resumes a frozen process.
func (p *Process) Thaw() error { return p.signal(syscall.SIGCONT) }

func (p *Process) signal(sig syscall.Signal) error {
	if !p.Running() {
		return fmt.Errorf("%s has ended (%v)", p.name, p.cmd.ProcessState)
	}
	return syscall.Kill(-p.PID(), sig)
}

// Explain adds the process's name and the end of its log to err.
func (p *Process) Explain(err error) error {
	log, readErr := os.ReadFile(p.logPath)
	if readErr != nil {
		return fmt.Errorf("%s: %w", p.name, errors.Join(err, readErr))
	}
	return fmt.Errorf("%s: %w\nend of %s:\n%s", p.name, err, p.logPath, lastLines(string(log)))
}

// await polls ready until it returns nil, and gives up early if the process ends.
func (p *Process) await(ctx context.Context, ready func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		select {
		case <-p.done:
			cancel(fmt.Errorf("ended (%v)", p.cmd.ProcessState))
		case <-ctx.Done():
		}
	}()
	if err := poll(ctx, ready); err != nil {
		return p.Explain(err)
	}
	return nil
}

// poll calls ready until it returns nil.
func poll(ctx context.Context, ready func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, readyTimeout)
	defer cancel()
	for {
		err := ready(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w; last check: %w", context.Cause(ctx), err)
		case <-time.After(readyPoll):
		}
	}
}

func lastLines(text string) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return strings.Join(lines[max(0, len(lines)-tailLines):], "\n")
}

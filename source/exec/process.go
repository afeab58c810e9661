package exec

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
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

	ctx, stop := context.WithCancel(ctx)
	defer stop()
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
	})

	readErr := r.readLines(&pipe{file: stdout, runner: r, ctx: ctx, stop: stop})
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

// A pipe is the command's output, with an end even if a process that left the
// group holds it open.
type pipe struct {
	file   *os.File
	runner *runner
	ctx    context.Context
	stop   func()
}

func (p *pipe) Read(data []byte) (int, error) {
	for {
		stopping := p.ctx.Err() != nil
		wait := 2 * killDelay
		if p.runner.env.Once && !stopping && p.runner.quietTime > 0 {
			wait = p.runner.quietTime
		}
		if err := p.file.SetReadDeadline(time.Now().Add(wait)); err != nil {
			return 0, err
		}
		n, err := p.file.Read(data)
		switch {
		case !errors.Is(err, os.ErrDeadlineExceeded):
			return n, err
		case stopping:
			return 0, io.EOF
		case p.runner.env.Once && p.runner.quietTime > 0:
			p.runner.env.Log.Warn("stopping the command, as it has printed nothing for batchTimeout and this is a single pass")
			p.runner.env.Count("commands stopped while quiet", 1)
			p.stop()
		}
	}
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

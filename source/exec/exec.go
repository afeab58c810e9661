// Package exec is the source that runs a command and takes each line of its
// output as an event.
package exec

import (
	"context"
	"fmt"
	"log/slog"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/sluice-agent/sluice/component"
	"github.com/sluice-agent/sluice/conf"
	"github.com/sluice-agent/sluice/internal/lines"
	"github.com/sluice-agent/sluice/source"
)

func init() {
	source.Types.Register(conf.Type[source.Open]{
		Name:      "exec",
		Class:     "org.apache.flume.source.ExecSource",
		Help:      "Runs a command; each line of its output is an event. A crash loses what was read but not yet stored.",
		Configure: func(s *conf.Section) source.Open { return configure(s).open },
	})
}

type settings struct {
	argv         []string
	restart      bool
	restartDelay time.Duration
	logStderr    bool
	quietTime    time.Duration
	maxLine      int
}

var (
	shellSyntax = regexp.MustCompile(`[|<>;*"'` + "`" + `]|&&|\$[({\w]`)
	following   = regexp.MustCompile(`^(\S*/)?tail\s(.*\s)?(-\w*[fF]|--follow)`)
)

func configure(s *conf.Section) *settings {
	command := s.String("command", "", "The command. Without `shell` it is split at blanks, and quotes, pipes and wildcards mean nothing.", conf.Required())
	shell := s.String("shell", "", "A command such as `/bin/sh -c`, which gets `command` as its last argument.")
	c := &settings{
		argv:         strings.Fields(command),
		restart:      s.Bool("restart", false, "Run the command again whenever it exits."),
		restartDelay: s.Duration("restartThrottle", 10000, time.Millisecond, "Wait before that.", conf.AtLeast(0)),
		logStderr:    s.Bool("logStdErr", false, "Log what the command writes to standard error."),
		quietTime:    s.Duration("batchTimeout", 3000, time.Millisecond, "With `--once`, a command that prints nothing for this long is stopped."),
		maxLine:      lines.MaxLength(s),
	}
	s.Unused("Lines are passed on as soon as they arrive.", "batchSize")
	s.Unused("Bytes are passed on untouched.", "charset")
	if shell != "" {
		c.argv = append(strings.Fields(shell), command)
	} else if found := shellSyntax.FindString(command); found != "" {
		s.Warnf("command", "the command has %s in it but no shell to read it; if it needs one, set shell = /bin/sh -c", found)
	}
	if following.MatchString(command) {
		s.Warnf("command", "tail repeats or misses lines whenever the agent restarts; the taildir source does neither")
	}
	if len(c.argv) > 0 {
		if program := c.argv[0]; strings.Contains(program, "/") && !filepath.IsAbs(program) {
			s.Abs("command", program)
		}
		if _, err := exec.LookPath(c.argv[0]); err != nil && !c.restart {
			s.HostErrorf("command", "cannot run the command (%v); install it or give its full path", err)
		}
	}
	return c
}

type runner struct {
	*settings
	env *component.Env
	out source.Output
}

func (c *settings) open(_ context.Context, env *component.Env, out source.Output) (source.Source, error) {
	return &runner{c, env, out}, nil
}

func (r *runner) Run(ctx context.Context) error {
	for {
		err := r.runCommand(ctx)
		if err != nil {
			err = fmt.Errorf("command %s: %w", r.argv[0], err)
		}
		switch {
		case ctx.Err() != nil || r.env.Once:
			return err
		case !r.restart:
			if err == nil {
				r.env.Log.Info("the command has finished")
			}
			return err
		case err != nil:
			r.env.Warn("the command failed and will be run again", slog.Any("error", err))
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(r.restartDelay):
		}
	}
}

func (r *runner) Close(context.Context) error { return nil }

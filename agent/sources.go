package agent

import (
	"strings"
	"sync"
	"sync/atomic"

	"github.com/sluice-agent/sluice/component"
	"github.com/sluice-agent/sluice/source"
)

type runningSource struct {
	sourceNode
	env    *component.Env
	out    *output
	source atomic.Pointer[source.Source]
}

// opened returns the source, or nil if it has not been opened.
func (s *runningSource) opened() source.Source {
	if opened := s.source.Load(); opened != nil {
		return *opened
	}
	return nil
}

func (s *runningSource) readsRemote() bool {
	return strings.HasSuffix(s.env.Name, readerSuffix)
}

func (a *Agent) startSources() error {
	// In a single pass, a remote channel is read once all has been written to it.
	var first, last []*runningSource
	for _, s := range a.sources {
		if a.Once && s.readsRemote() {
			last = append(last, s)
		} else {
			first = append(first, s)
		}
	}
	if err := a.openSources(first); err != nil {
		return err
	}
	a.sourcesDone.Go(func() {
		var replays sync.WaitGroup
		replays.Go(a.replayRejects)
		if !a.runSources(first) {
			close(a.sourcesFailed)
		}
		replays.Wait()
		if len(last) == 0 {
			return
		}
		a.drain(a.reading.ctx, func(c *runningChannel) bool { return strings.HasSuffix(c.env.Name, writerSuffix) })
		if err := a.openSources(last); err == nil {
			a.runSources(last)
		} else if a.reading.ctx.Err() == nil {
			a.fail(err)
		}
	})
	return nil
}

func (a *Agent) openSources(sources []*runningSource) error {
	for _, s := range sources {
		opened, err := s.open(a.reading.ctx, s.env, s.out)
		if err != nil {
			return named(s.env, err)
		}
		s.source.Store(&opened)
	}
	return nil
}

// runSources reports whether all of them ended well.
func (a *Agent) runSources(sources []*runningSource) bool {
	var failed atomic.Bool
	var running sync.WaitGroup
	for _, s := range sources {
		running.Go(func() {
			if err := s.opened().Run(a.reading.ctx); err != nil {
				s.env.Log.Error("the source has failed", "error", err)
				a.fail(named(s.env, err))
				failed.Store(true)
			}
		})
	}
	running.Wait()
	return !failed.Load()
}

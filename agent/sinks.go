package agent

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/sluice-agent/sluice/channel"
	"github.com/sluice-agent/sluice/component"
	"github.com/sluice-agent/sluice/conf"
	"github.com/sluice-agent/sluice/sink"
)

type runningSink struct {
	sink.Sink
	env     *component.Env
	channel *runningChannel
	// failure is that of the last try to deliver, if it failed.
	failure atomic.Pointer[error]
}

// startSinks settles what the last run left in a channel, and runs its sinks.
func (a *Agent) startSinks(c *runningChannel) {
	var holdersDone sync.WaitGroup
	for kind, l := range c.leftovers(a.Host) {
		settle := sink.Settlers[kind]
		if settle == nil {
			err := fmt.Errorf("it has unfinished work of the kind %q, which needs the sluice that began it", kind)
			c.env.Log.Error(err.Error())
			a.fail(named(c.env, err))
			continue
		}
		holds := len(l.In.Held()) > 0
		ctx := a.closing.ctx
		if holds {
			ctx = a.delivering.ctx
			holdersDone.Add(1)
			c.settling.Add(1)
		}
		a.settlersDone.Go(func() {
			if err := settle(ctx, l); err != nil {
				c.env.Log.Error("cannot finish what the last run left", "error", err)
				a.fail(named(c.env, err))
			}
			if holds {
				// At a stop their notes remain, so no sink may send them anew.
				if ctx.Err() == nil {
					l.In.Release(l.In.Held())
				}
				c.settling.Add(-1)
				holdersDone.Done()
			}
		})
	}
	for _, s := range c.sinks {
		a.sinksDone.Go(func() {
			holdersDone.Wait()
			s.deliver(a.delivering.ctx)
			a.fail(named(s.env, s.Close(a.closing.ctx)))
		})
	}
}

// leftovers sorts the channel's notes by kind, and reserves their events.
func (c *runningChannel) leftovers(host conf.Host) map[string]sink.Leftovers {
	var sinks []sink.Sink
	for _, s := range c.sinks {
		sinks = append(sinks, s.Sink)
	}
	byKind := map[string]sink.Leftovers{}
	for key, note := range c.notes {
		l, ok := byKind[note.Kind]
		if !ok {
			l = sink.Leftovers{Notes: map[string]*channel.Note{}, In: c.NewTaker(c.env), Env: c.env, Host: host, Sinks: sinks}
			byKind[note.Kind] = l
		}
		l.Notes[key] = note
		l.In.Reserve(note.Holds)
	}
	c.notes = nil
	return byKind
}

func (s *runningSink) deliver(ctx context.Context) {
	for ctx.Err() == nil {
		// It gives up only when the agent stops, which reports what is left.
		_ = s.env.Retry(ctx, "deliver events", func() error {
			err := s.Deliver(ctx)
			if err != nil {
				s.failure.Store(&err)
			} else {
				s.failure.Store(nil)
			}
			return err
		})
	}
}

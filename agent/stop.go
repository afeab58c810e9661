package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/sluice-agent/sluice/component"
)

const (
	// closeTimeout is how long sinks get to close their files, after the drain.
	closeTimeout = 15 * time.Second
	// sourceCloseTimeout is how long sources get after that to publish their positions.
	sourceCloseTimeout = 5 * time.Second
	// abandonTimeout is how long a part that was told to give up is waited for.
	// One that hangs in a call is left behind, which is as safe as a crash.
	abandonTimeout = 3 * time.Second
	lookInterval   = 100 * time.Millisecond
)

// finished returns a channel that is closed once all the groups are done.
func finished(groups ...*sync.WaitGroup) <-chan struct{} {
	done := make(chan struct{})
	go func() {
		defer close(done)
		for _, g := range groups {
			g.Wait()
		}
	}()
	return done
}

// awaitPass waits until the sources have read all there is and the sinks have
// delivered it. It fails if that is interrupted or does not move.
func (a *Agent) awaitPass(stop context.Context) error {
	ctx, cancel := context.WithCancel(stop)
	defer cancel()
	var pass sync.WaitGroup
	pass.Go(func() {
		a.sourcesDone.Wait()
		a.drain(ctx, func(c *runningChannel) bool { return len(c.sinks) > 0 || c.Storing() })
		// HDFS can take a minute to give up a crashed writer's file.
		select {
		case <-finished(&a.settlersDone):
		case <-time.After(a.DrainTimeout):
		case <-ctx.Done():
		}
	})
	done := finished(&pass)

	type sample struct {
		events int64
		at     time.Time
	}
	moved := map[*runningChannel]sample{}
	for ticks := time.Tick(lookInterval); ; {
		select {
		case <-done:
			if stop.Err() == nil {
				return nil
			}
			done = nil
		case <-stop.Done():
			return errors.New("stopped before the pass was complete")
		case now := <-ticks:
			for _, c := range a.channels {
				counters := c.env.Counters()
				events := counters[component.Delivered] + counters[component.Received]
				waiting := c.Full() || len(c.sinks) > 0 && c.Size() > 0 || c.Storing()
				if last, ok := moved[c]; !ok || !waiting || events != last.events {
					moved[c] = sample{events, now}
				} else if now.Sub(last.at) > a.DrainTimeout {
					a.putting.end()
					return c.stalled(a.DrainTimeout)
				}
			}
		}
	}
}

func (c *runningChannel) stalled(timeout time.Duration) error {
	err := named(c.env, fmt.Errorf("nothing has moved for %v (--drain-timeout), and %d events are waiting", timeout, c.Size()))
	for _, s := range c.sinks {
		if failure := s.failure.Load(); failure != nil {
			err = errors.Join(err, named(s.env, *failure))
		} else if c.Size() > 0 {
			err = errors.Join(err, named(s.env, errors.New("it is still waiting for its destination")))
		}
	}
	return err
}

// drain waits until the channels are empty. It leaves off one for which worth
// does not hold.
func (a *Agent) drain(ctx context.Context, worth func(*runningChannel) bool) {
	var drains sync.WaitGroup
	for _, c := range a.channels {
		drains.Go(func() {
			for ctx.Err() == nil && worth(c) {
				look, cancel := context.WithTimeout(ctx, lookInterval)
				err := c.Drain(look)
				cancel()
				if err == nil {
					return
				}
			}
		})
	}
	drains.Wait()
}

// worthDraining reports whether a stop should wait for the channel's sinks. What
// is on disk, or can be read again, need not wait for a destination that is down.
func (c *runningChannel) worthDraining() bool {
	healthy := func(s *runningSink) bool { return s.failure.Load() == nil && c.settling.Load() == 0 }
	return c.Storing() || len(c.sinks) > 0 && (!c.Expendable() || slices.ContainsFunc(c.sinks, healthy))
}

func (a *Agent) shutDown(hurry context.Context) {
	a.Log.Info("stopping")
	a.reading.end()
	for _, c := range a.channels {
		c.Stopping()
	}
	deadline := time.AfterFunc(a.DrainTimeout, a.putting.end)
	defer deadline.Stop()
	defer context.AfterFunc(hurry, a.putting.end)()
	if !awaitOrAbandon(a.putting, finished(&a.sourcesDone)) {
		a.abandon("a source")
		return
	}
	a.drain(a.putting.ctx, (*runningChannel).worthDraining)

	a.delivering.end()
	closeDeadline := time.AfterFunc(closeTimeout, a.closing.end)
	defer closeDeadline.Stop()
	defer context.AfterFunc(hurry, func() { time.AfterFunc(time.Second, a.closing.end) })()
	defer context.AfterFunc(a.closing.ctx, a.storing.end)()
	if !awaitOrAbandon(a.closing, finished(&a.sinksDone, &a.settlersDone)) {
		a.abandon("a sink")
		return
	}
	// Sources get their own time, as a sink may have used all of its.
	ctx, cancel := context.WithTimeout(context.Background(), sourceCloseTimeout)
	defer cancel()
	for _, s := range a.sources {
		if opened := s.opened(); opened != nil {
			a.fail(named(s.env, opened.Close(ctx)))
		}
	}
	a.fail(errors.Join(a.closeChannels(), a.lock.Close()))
	for _, s := range a.Status() {
		if lost := s.Counters[component.Lost]; lost > 0 {
			a.fail(fmt.Errorf("%s %s: %d events were lost", s.Kind, s.Name, lost))
		}
		if files := s.Counters[component.HarmedFiles]; files > 0 {
			a.fail(fmt.Errorf("%s %s: %d %s", s.Kind, s.Name, files, component.HarmedFiles))
		}
	}
}

// awaitOrAbandon waits for done until a little after the phase has ended.
func awaitOrAbandon(p phase, done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	case <-p.ctx.Done():
	}
	select {
	case <-done:
		return true
	case <-time.After(abandonTimeout):
		return false
	}
}

func (a *Agent) abandon(what string) {
	a.fail(fmt.Errorf("%s did not stop in time; the next start will finish what it left", what))
	for _, c := range a.channels {
		if !c.Expendable() {
			a.fail(named(c.env, fmt.Errorf("up to %d events that only memory held are lost", c.Size())))
		}
	}
}

func (a *Agent) closeChannels() (err error) {
	for _, c := range a.channels {
		if n := c.Size(); n > 0 && c.Durable() {
			c.env.Log.Info("undelivered events stay on disk for the next start", "events", n)
		} else if n > 0 && c.Expendable() {
			c.env.Log.Info("undelivered events in memory will be read again at the next start", "events", n)
		}
		err = errors.Join(err, named(c.env, c.Close()))
	}
	return err
}

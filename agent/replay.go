package agent

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/sluice-agent/sluice/channel"
	"github.com/sluice-agent/sluice/component"
	"github.com/sluice-agent/sluice/event"
	"github.com/sluice-agent/sluice/reject"
)

const (
	replayInterval = 2 * time.Second
	// maxReplaySize is the largest body that is read into memory to be sent again.
	maxReplaySize = 256 << 20
)

// replayRejects sends again the set-aside events that an operator has asked for.
func (a *Agent) replayRejects() {
	env := &component.Env{Log: a.Log}
	for {
		events, err := a.Rejects.Replays()
		for _, e := range events {
			if a.reading.ctx.Err() != nil {
				return
			}
			if replayErr := a.replay(e); replayErr != nil && a.reading.ctx.Err() == nil {
				a.Log.Error("cannot replay an event, so it stays set aside", "id", e.ID, "error", replayErr)
				err = errors.Join(err, a.Rejects.SetReplay(e, false))
			}
		}
		if err != nil {
			env.Warn("cannot use the set-aside store", slog.Any("error", err))
		}
		if a.Once {
			return
		}
		select {
		case <-a.reading.ctx.Done():
			return
		case <-time.After(replayInterval):
		}
	}
}

// replay puts an event back where it was when it was set aside: behind its source,
// or in the channel of its sink. It leaves the store once a crash cannot lose it.
func (a *Agent) replay(e reject.Event) error {
	out := a.outputFor(e)
	if out == nil {
		return fmt.Errorf("the config has no %s %s", e.Kind, e.Component)
	}
	if e.Size > maxReplaySize {
		return fmt.Errorf("it has more than %d bytes; save it with `sluice rejects show`", maxReplaySize)
	}
	var body bytes.Buffer
	if err := a.Rejects.CopyBody(&body, e); err != nil {
		return err
	}
	b := &event.Batch{Received: e.Received}
	b.Append(body.Bytes())
	for _, name := range slices.Sorted(maps.Keys(e.Headers)) {
		b.SetHeader(name, e.Headers[name])
	}
	ctx := a.reading.ctx
	if out.put(ctx, b, nil) > 0 {
		return ctx.Err()
	}
	for _, c := range out.keepers() {
		if err := c.Secure(ctx); err != nil {
			return err
		}
	}
	a.Log.Info("replayed an event", "id", e.ID)
	return a.Rejects.Remove(e)
}

func (a *Agent) outputFor(e reject.Event) *output {
	for _, s := range a.sources {
		if e.Kind == s.env.Kind && e.Component == s.env.Name {
			return s.out
		}
	}
	for _, s := range a.sinks {
		if e.Kind == s.env.Kind && e.Component == s.env.Name {
			return &output{env: &component.Env{Log: a.Log}, required: []*channel.Channel{s.channel.Channel}}
		}
	}
	return nil
}

package agent

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/sluice-agent/sluice/channel"
	"github.com/sluice-agent/sluice/component"
	"github.com/sluice-agent/sluice/event"
	"github.com/sluice-agent/sluice/interceptor"
	"github.com/sluice-agent/sluice/source"
)

// output is the replicating selector: it gives each batch to all of a source's channels.
type output struct {
	env          *component.Env
	interceptors []interceptor.Interceptor
	required     []*channel.Channel
	optional     []*optionalChannel
	// giveUp ends when events that cannot be read again stop waiting for room.
	giveUp context.Context
}

var _ source.Output = (*output)(nil)

var errGaveUp = errors.New("a channel had no room for the last events before the agent stopped")

func (o *output) Put(b *event.Batch) error {
	if left := o.put(o.giveUp, b, nil); left > 0 {
		o.env.Count(component.Lost, left)
		return errGaveUp
	}
	return nil
}

func (o *output) PutAt(ctx context.Context, b *event.Batch, cursor channel.Cursor) error {
	if o.put(ctx, b, &cursor) > 0 {
		return ctx.Err()
	}
	return nil
}

// put returns the most events that any required channel went without. It waits
// for each in turn and never starts over, so none gets an event twice.
func (o *output) put(ctx context.Context, b *event.Batch, cursor *channel.Cursor) (left int) {
	received := b.Len()
	for _, intercept := range o.interceptors {
		if b.Len() > 0 {
			intercept(o.env, b)
		}
	}
	for _, c := range o.required {
		left = max(left, c.Put(ctx, b, cursor))
	}
	if cursor != nil {
		received -= left // the source will read those again
	}
	o.env.Count(component.Received, received)
	for _, c := range o.optional {
		if dropped := c.offer(o.giveUp, b, cursor); dropped > 0 {
			o.env.Count("dropped by optional channel "+c.name, dropped)
			o.env.Warn("an optional channel is full, so it misses events", slog.String("channel", c.name))
		}
	}
	return left
}

func (o *output) Mark(cursors ...channel.Cursor) {
	for _, c := range o.required {
		c.Mark(cursors)
	}
	for _, c := range o.optional {
		c.Mark(cursors)
	}
}

// keepers returns the channels whose cursors say where the source is.
func (o *output) keepers() []*channel.Channel {
	if len(o.required) > 0 {
		return o.required
	}
	return []*channel.Channel{o.optional[0].Channel}
}

func (o *output) Sync(ctx context.Context) error {
	for _, c := range o.keepers() {
		if err := c.Sync(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (o *output) Safe(owner string) []channel.Cursor {
	lowest := map[string]channel.Cursor{}
	for _, c := range o.keepers() {
		for _, cursor := range c.Cursors(owner) {
			if other, ok := lowest[cursor.ID]; !ok || cursor.Position < other.Position {
				lowest[cursor.ID] = cursor
			}
		}
	}
	return slices.Collect(maps.Values(lowest))
}

// Resume also gives each channel the cursors that it lacks. A stream is synced
// everywhere before its first event, so such a channel has missed nothing, or is
// new and starts where the source is.
func (o *output) Resume(ctx context.Context, owner string) ([]channel.Cursor, error) {
	cursors := o.Safe(owner)
	for _, c := range o.keepers() {
		known := map[string]bool{}
		for _, cursor := range c.Cursors(owner) {
			known[cursor.ID] = true
		}
		c.Mark(slices.DeleteFunc(slices.Clone(cursors), func(cursor channel.Cursor) bool { return known[cursor.ID] }))
	}
	return cursors, o.Sync(ctx)
}

// An optional channel gets a moment to pass a burst on that is larger than it,
// at most once in optionalRest, and not at all while its sinks are behind.
const (
	optionalWait = 100 * time.Millisecond
	optionalRest = 2 * time.Second
	// optionalPatience is the wait for one that is not full, but busy storing.
	optionalPatience = 5 * time.Second
)

type optionalChannel struct {
	*channel.Channel
	name string
	// stores says that its memory is only the way to a disk or a server.
	stores bool

	mu        sync.Mutex
	waited    time.Duration
	renewed   time.Time
	overtaken bool
	// hung says that it ran out of patience, and has not caught up since.
	hung bool
}

// offer puts what it can of b, and returns how many events are dropped.
func (c *optionalChannel) offer(ctx context.Context, b *event.Batch, cursor *channel.Cursor) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.hung && !c.Storing() && (c.Durable() || c.Size() == 0) {
		c.hung = false
	}
	if c.stores && !c.hung && c.HasRoom(b.Len()) {
		ctx, cancel := context.WithTimeout(ctx, optionalPatience)
		defer cancel()
		dropped := c.Put(ctx, b, cursor)
		c.hung = dropped > 0
		return dropped
	}
	began := time.Now()
	if began.Sub(c.renewed) > optionalRest && (!c.overtaken || c.Size() == 0) {
		c.waited, c.renewed, c.overtaken = 0, began, false
	}
	ctx, cancel := context.WithTimeout(ctx, optionalWait-c.waited)
	defer cancel()
	dropped := c.Put(ctx, b, cursor)
	c.waited += time.Since(began)
	c.overtaken = c.overtaken || dropped > 0
	return dropped
}

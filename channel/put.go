package channel

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/sluice-agent/sluice/component"
	"github.com/sluice-agent/sluice/event"
)

// appendBytes is the size at which the writer stops adding entries to one
// transaction, so that the next can fill while this one is synced.
const appendBytes = 3_000_000

// Put queues the events of b to be stored, a piece at a time as room appears.
// If ctx ends first, it returns how many events are left out. With a context
// that has already ended, it queues what fits.
//
// A replayable source gives the cursor that follows b, and sets b.Positions.
// Events that the channel has already had from that stream are skipped.
func (c *Channel) Put(ctx context.Context, b *event.Batch, cursor *Cursor) (left int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if cursor != nil {
		had, _ := slices.BinarySearch(b.Positions, c.positions[cursor.Stream]+1)
		if had == b.Len() {
			c.mark([]Cursor{*cursor})
			return 0
		}
		b = b.Slice(had, b.Len())
	}
	for b.Len() > 0 {
		n := c.room(b)
		if n == 0 {
			c.waiting++
			c.notify()
			err := c.awaitRoom(ctx, b)
			c.waiting--
			if err != nil {
				return b.Len()
			}
			continue
		}
		entry := Entry{Block: Block{b.Slice(0, n), c.next}}
		if cursor != nil {
			entry.Cursors = []Cursor{*cursor}
			if n < b.Len() {
				entry.Cursors[0].Position = b.Positions[n-1]
			}
		}
		c.enqueue(entry)
		b = b.Slice(n, b.Len())
	}
	return 0
}

// awaitRoom waits until the channel can take some of b. If it was at its
// capacity, it then waits a moment for more room than one commit of a sink makes,
// so that a backlog is stored in large transactions too.
func (c *Channel) awaitRoom(ctx context.Context, b *event.Batch) error {
	if c.size() >= c.config.Capacity {
		moment, cancel := context.WithTimeout(ctx, 100*time.Millisecond)
		defer cancel()
		_ = c.await(moment, func() bool { return c.size() < c.config.Capacity-c.config.Capacity/32 })
	}
	return c.await(ctx, func() bool { return c.room(b) > 0 })
}

// room returns how many leading events of b the channel can take now.
func (c *Channel) room(b *event.Batch) int {
	b = b.Slice(0, min(max(c.config.Capacity-c.size(), 0), b.Len()))
	used := c.queueBytes + c.store.Memory()
	if used == 0 {
		return min(b.Len(), max(b.Fit(c.config.MemoryLimit), 1))
	}
	return b.Fit(c.config.MemoryLimit - used)
}

// Mark queues cursors to be stored, or forgotten, without events. It never
// waits. A cursor behind the channel's own is ignored.
func (c *Channel) Mark(cursors []Cursor) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.mark(slices.Clone(cursors))
}

func (c *Channel) mark(cursors []Cursor) {
	cursors = slices.DeleteFunc(cursors, func(cursor Cursor) bool {
		return !cursor.Forget && cursor.Position < c.positions[cursor.Stream]
	})
	if len(cursors) > 0 {
		c.enqueue(Entry{Block: Block{&event.Batch{}, c.next}, Cursors: cursors})
	}
}

func (c *Channel) enqueue(e Entry) {
	for _, cursor := range e.Cursors {
		if cursor.Forget {
			delete(c.positions, cursor.Stream)
		} else {
			c.positions[cursor.Stream] = cursor.Position
		}
	}
	// Marks never wait, so they must not pile up before a store that fails.
	if last := len(c.queue) - 1; c.failure != nil && last >= c.writing && e.Len() == 0 && c.queue[last].Len() == 0 {
		c.queue[last].Cursors = latest(append(c.queue[last].Cursors, e.Cursors...))
		return
	}
	e.Slab.Hold()
	c.queue = append(c.queue, e)
	c.queueBytes += e.Size()
	if c.next = e.End(); e.Cursors == nil {
		c.onlyCopyEnd = c.next
	}
	c.queued++
	c.notify()
}

// latest keeps the last cursor of each stream.
func latest(cursors []Cursor) []Cursor {
	byStream := map[Stream]Cursor{}
	for _, cursor := range cursors {
		byStream[cursor.Stream] = cursor
	}
	return slices.Collect(maps.Values(byStream))
}

// Sync waits until all that was put or marked before the call is in the store.
// After Drain it no longer waits for a store that fails.
func (c *Channel) Sync(ctx context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	queued := c.queued
	err := c.await(ctx, func() bool { return c.stored >= queued || c.draining && c.failure != nil })
	if err == nil && c.stored < queued {
		return c.failure
	}
	return err
}

// Secure waits until a crash could not lose what was put before the call: until
// it is stored or, if the channel is not durable, delivered.
func (c *Channel) Secure(ctx context.Context) error {
	if c.config.Durable {
		return c.Sync(ctx)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	next := c.next
	return c.await(ctx, func() bool { return c.delivered.Covers(0, next) })
}

// write moves whatever has been queued into the store, until the channel closes.
func (c *Channel) write() {
	defer close(c.writerDone)
	c.mu.Lock()
	defer c.mu.Unlock()
	for {
		_ = c.await(context.Background(), func() bool { return len(c.queue) > 0 || c.closing }) // that context never ends
		if len(c.queue) == 0 {
			return
		}
		n, size := 0, 0
		for ; n < len(c.queue) && size < appendBytes; n++ {
			size += c.queue[n].Size()
		}
		group := c.queue[:n]
		c.writing = n
		c.mu.Unlock()
		err := c.env.Retry(c.life, "store events", func() error { return c.tryAppend(group) })
		c.mu.Lock()
		if err != nil {
			c.env.Log.Error("cannot store events", "error", err)
			return
		}
		end := group[n-1].End()
		c.env.Count(component.Received, int(end-c.end))
		c.end = end
		for _, e := range group {
			e.Slab.Release()
		}
		c.queue = slices.Delete(c.queue, 0, n)
		c.queueBytes -= size
		c.stored += uint64(n)
		c.notify()
	}
}

func (c *Channel) tryAppend(group []Entry) error {
	err := c.store.Append(group)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.failure = err; err != nil {
		c.notify()
	}
	return err
}

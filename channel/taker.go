package channel

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/sluice-agent/sluice/component"
	"github.com/sluice-agent/sluice/event"
)

// A Taker is one sink's handle on a channel. What it takes is hidden from other
// takers until it commits or releases it. One goroutine at a time may use it,
// but any may call SaveNotes.
type Taker struct {
	c    *Channel
	env  *component.Env
	held Set
	// lent are the slabs that Recycle may release, in the order of taking.
	lent []loan
}

type loan struct {
	slab *event.Slab
	end  uint64
}

// NewTaker returns a handle whose deliveries are counted in env.
func (c *Channel) NewTaker(env *component.Env) *Taker {
	return &Taker{c: c, env: env}
}

// Durable reports whether the events outlive the process.
func (t *Taker) Durable() bool { return t.c.config.Durable }

// EventID returns a name for event n that no other event has had, and that
// stays the same when it is taken again.
func (t *Taker) EventID(n uint64) string { return fmt.Sprintf("%s-%d", t.c.id, n) }

// Held returns the events that were taken and not yet committed or released.
func (t *Taker) Held() Set { return t.held }

// Take returns the oldest events that no taker holds, without waiting. The
// block has no batch if there are none.
func (t *Taker) Take() (Block, error) {
	c := t.c
	c.takeMu.Lock()
	defer c.takeMu.Unlock()
	for {
		c.mu.Lock()
		free := c.busy.firstGap(c.end)
		c.mu.Unlock()
		if free.From == free.To {
			return Block{}, nil
		}
		block, err := c.read(free)
		if err != nil {
			return Block{}, err
		}
		if block.Batch != nil {
			t.Reserve(Span(block.First, block.End()))
			t.lent = append(t.lent, loan{block.Slab, block.End()})
			return block, nil
		}
	}
}

// Recycle says that the sink is done with the bytes of all blocks that it has
// taken but the last, so their memory may be used again. It is optional.
func (t *Taker) Recycle() {
	n := max(len(t.lent)-1, 0)
	for _, l := range t.lent[:n] {
		l.slab.Release()
	}
	t.lent = slices.Delete(t.lent, 0, n)
}

// Reserve takes the given events, which no taker may hold, without reading them.
func (t *Taker) Reserve(events Set) {
	t.c.mu.Lock()
	defer t.c.mu.Unlock()
	events = events.Minus(t.c.busy)
	t.held = Union(t.held, events)
	t.c.busy = Union(t.c.busy, events)
}

// ReadHeld returns all events that the taker holds, in order. Any that turn out
// to be lost are left out.
func (t *Taker) ReadHeld() ([]Block, error) {
	t.c.takeMu.Lock()
	defer t.c.takeMu.Unlock()
	var blocks []Block
	for _, r := range t.held {
		for r.From < r.To {
			block, err := t.c.read(r)
			if err != nil {
				return nil, err
			}
			if block.Batch != nil {
				blocks = append(blocks, block)
			} else {
				t.held = t.held.Minus(Span(r.From, block.First))
			}
			r.From = block.End()
		}
	}
	return blocks, nil
}

// read returns leading events of r. If the store has lost them, it writes them
// off and returns a block without a batch that starts after them.
func (c *Channel) read(r Range) (Block, error) {
	block := c.lastRead
	if r.From < block.First || r.From >= block.End() {
		var err error
		if block, err = c.store.Read(r.From); err != nil {
			return Block{}, err
		}
	}
	to := min(r.To, block.End())
	if block.Batch == nil {
		lost := Span(r.From, to)
		if err := c.commit(lost, nil); err != nil {
			return Block{}, err
		}
		c.env.Count(component.Lost, lost.Len())
		c.env.Log.Error("events are lost, as their part of the channel's files is damaged or missing",
			"events", lost.Len(), "first", r.From)
		return Block{First: to}, nil
	}
	// Only a block that is not used up is worth its memory.
	c.lastRead = Block{}
	if to < block.End() {
		c.lastRead = block
		block.Slab.Hold() // the first hold goes to the taker
	}
	return block.Cut(r.From, to), nil
}

// Wait returns when there are events to take, ctx ends or until has come,
// unless that is zero. It also returns when Hurried holds.
func (t *Taker) Wait(ctx context.Context, until time.Time) {
	if !until.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, until)
		defer cancel()
	}
	c := t.c
	c.mu.Lock()
	defer c.mu.Unlock()
	_ = c.await(ctx, func() bool { // the caller looks for itself why the wait ended
		free := c.busy.firstGap(c.end)
		return free.From < free.To || t.hurried()
	})
}

// Expecting reports whether more events are being stored at this moment.
func (t *Taker) Expecting() bool {
	t.c.mu.Lock()
	defer t.c.mu.Unlock()
	return t.c.next > t.c.end
}

// Hurried reports whether the taker should commit what it holds without delay,
// because the channel is filling up or being drained.
func (t *Taker) Hurried() bool {
	t.c.mu.Lock()
	defer t.c.mu.Unlock()
	return t.hurried()
}

func (t *Taker) hurried() bool {
	c := t.c
	return len(t.held) > 0 && (c.draining || c.size() > c.config.Capacity/2 || c.store.Memory() > c.config.MemoryLimit/2 ||
		c.waiting > 0 && len(c.queue) == 0)
}

// Commit acknowledges held events and changes notes, in one transaction. A nil
// note is a removal.
//
// It keeps trying, and fails only when the agent gives up. The transaction may
// then be stored or not, so the sink must leave its destination as it is.
func (t *Taker) Commit(events Set, notes map[string]*Note) error {
	err := t.acknowledge(events, notes)
	if err == nil && t.env != t.c.env {
		t.env.Count(component.Delivered, events.Len())
	}
	return err
}

// Discard acknowledges held events that were set aside, and so do not count as
// the sink's deliveries. It fails as Commit does.
func (t *Taker) Discard(events Set) error {
	return t.acknowledge(events, nil)
}

func (t *Taker) acknowledge(events Set, notes map[string]*Note) error {
	if err := t.c.commit(events, notes); err != nil {
		return err
	}
	t.held = t.held.Minus(events)
	// The memory of a sink that does not recycle is left to the collector.
	t.lent = slices.DeleteFunc(t.lent, func(l loan) bool { return len(t.held) == 0 || l.end <= t.held[0].From })
	t.c.env.Count(component.Delivered, events.Len())
	return nil
}

// SaveNotes is Commit without events.
func (t *Taker) SaveNotes(notes map[string]*Note) error {
	return t.c.commit(nil, notes)
}

func (c *Channel) commit(events Set, notes map[string]*Note) error {
	if len(events) == 0 && len(notes) == 0 {
		return nil
	}
	c.commitMu.Lock()
	defer c.commitMu.Unlock()
	c.mu.Lock()
	delivered := Union(c.delivered, events)
	c.mu.Unlock()
	err := c.env.Retry(c.life, "save the checkpoint", func() error { return c.store.Commit(delivered, notes) })
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.delivered, c.busy = delivered, Union(c.busy, events)
	c.notify()
	return nil
}

// Release gives held events back, to be taken again in their order.
func (t *Taker) Release(events Set) {
	t.c.mu.Lock()
	defer t.c.mu.Unlock()
	kept := t.held.Minus(events)
	t.c.busy = t.c.busy.Minus(t.held.Minus(kept))
	t.held = kept
	t.c.notify()
}

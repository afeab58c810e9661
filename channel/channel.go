package channel

import (
	"context"
	"sync"

	"github.com/sluice-agent/sluice/component"
)

// A Channel is a running channel. It is safe for concurrent use.
type Channel struct {
	config Config
	env    *component.Env
	store  Store
	id     string

	// life ends the retrying of a failing store.
	life       context.Context
	stop       context.CancelFunc
	writerDone chan struct{}

	// takeMu lets one taker at a time read from the store, and guards lastRead.
	takeMu   sync.Mutex
	lastRead Block
	// commitMu keeps commits in order.
	commitMu sync.Mutex

	mu sync.Mutex
	// changed is closed, and replaced, whenever something below changes.
	changed chan struct{}
	// queue holds the entries that were put but are not stored yet.
	queue      []Entry
	queueBytes int
	// writing is how many of those the writer is storing.
	writing int
	// queued and stored count entries, for Sync.
	queued, stored uint64
	// failure is that of the last try to store, if it failed.
	failure error
	// positions are those of all cursors, stored or queued.
	positions map[Stream]int64
	// Events below end are stored; those from there to next are queued.
	end, next uint64
	// onlyCopyEnd is the end of the last events that were put without a cursor.
	onlyCopyEnd uint64
	delivered   Set
	// busy is delivered, and what takers hold.
	busy Set
	// waiting counts the puts that lack room.
	waiting  int
	draining bool
	closing  bool
}

// Open starts a channel. It also returns the notes that an earlier run left,
// whose events the caller must reserve before any sink takes. When ctx ends,
// the channel stops waiting for a store that fails.
func Open(ctx context.Context, config Config, env *component.Env) (*Channel, map[string]*Note, error) {
	store, contents, err := config.Open(env)
	if err != nil {
		return nil, nil, err
	}
	c := &Channel{
		config: config, env: env, store: store, id: contents.ID,
		writerDone: make(chan struct{}), changed: make(chan struct{}),
		positions: map[Stream]int64{},
		end:       contents.End, next: contents.End,
		delivered: contents.Delivered, busy: contents.Delivered,
	}
	c.life, c.stop = context.WithCancel(ctx)
	for _, cursor := range contents.Cursors {
		c.positions[cursor.Stream] = cursor.Position
	}
	go c.write()
	return c, contents.Notes, nil
}

// Durable reports whether stored events outlive the process.
func (c *Channel) Durable() bool { return c.config.Durable }

// Cursors returns those cursors of owner that would survive a crash now.
func (c *Channel) Cursors(owner string) []Cursor { return c.store.Cursors(owner) }

// Size returns the number of undelivered events.
func (c *Channel) Size() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.size()
}

func (c *Channel) size() int {
	return int(c.next) - c.delivered.Len()
}

// Expendable reports whether the channel could go now without a loss: its events
// are on disk, or their sources can read them again.
func (c *Channel) Expendable() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.config.Durable && c.end >= c.onlyCopyEnd || c.delivered.Covers(0, c.onlyCopyEnd)
}

// HasRoom reports whether the channel is n events or more below its capacity,
// and its store works.
func (c *Channel) HasRoom(n int) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.size() <= c.config.Capacity-n && c.failure == nil
}

// Full reports whether a source is waiting for room.
func (c *Channel) Full() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.waiting > 0
}

// Storing reports whether anything is still on its way into the store.
func (c *Channel) Storing() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.queue) > 0
}

// Stopping says that sources have been told to stop, so their last events may use
// what the store keeps in reserve.
func (c *Channel) Stopping() { c.store.Stopping() }

// Drain asks sinks to commit without delay from now on, and waits until all
// events are delivered. The sources must have stopped.
func (c *Channel) Drain(ctx context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.draining = true
	c.notify()
	return c.await(ctx, func() bool { return c.size() == 0 })
}

// Close stores what is queued, if it can at once, and closes the store. Events
// that are gone with the channel, and that no source will read again, are
// counted as lost. Nothing else may be using the channel.
func (c *Channel) Close() error {
	c.store.Stopping()
	c.mu.Lock()
	c.closing = true
	c.notify()
	c.mu.Unlock()
	c.stop()
	<-c.writerDone

	again := 0
	for _, e := range c.queue {
		if e.Cursors == nil {
			c.env.Count(component.Lost, e.Len())
		} else {
			again += e.Len()
		}
	}
	if again > 0 {
		c.env.Log.Warn("the last events could not be stored, so their source will read them again", "events", again)
	}
	return c.store.Close()
}

func (c *Channel) notify() {
	close(c.changed)
	c.changed = make(chan struct{})
}

// await is called with c.mu held, and lets go of it until ready holds or ctx ends.
func (c *Channel) await(ctx context.Context, ready func() bool) error {
	for !ready() {
		if err := ctx.Err(); err != nil {
			return err
		}
		changed := c.changed
		c.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
		}
		c.mu.Lock()
	}
	return nil
}

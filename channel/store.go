// Package channel holds events between sources and sinks, and ties both ends to
// the same transactions: a source's cursor is stored with the events that it
// covers, and a sink's notes with its acknowledgement.
//
// A Channel numbers events, enforces capacity and hands events to sinks. Where
// they are kept is up to a Store; each sub-package provides one.
package channel

import (
	"github.com/sluice-agent/sluice/component"
	"github.com/sluice-agent/sluice/conf"
	"github.com/sluice-agent/sluice/event"
)

// Types holds the channel types that a config may name.
var Types conf.Registry[Config]

// Abandoned returns, by name, the channels that have left notes in the state
// directory and are not among those in use. It is set by the store that keeps
// such notes, and forgets the channels that have left none.
var Abandoned = func(*component.Env, []string) (map[string]Config, error) { return nil, nil }

// Config is a channel's checked settings.
type Config struct {
	// Capacity is the most undelivered events that the channel holds.
	Capacity int
	// MemoryLimit bounds the bytes that wait for the store, plus those that it
	// holds in memory. An event that is larger on its own is still admitted.
	MemoryLimit int
	// Durable says that stored events outlive the process.
	Durable bool
	// Remote, if set, makes this the config of a buffer on either side of a queue
	// outside the agent. It has the methods Writer() sink.Open and Reader()
	// source.Open, which this package cannot name.
	Remote any
	// Open opens the store and reports what it holds.
	Open func(*component.Env) (Store, Contents, error)
}

// A Store keeps a channel's events and state. Its methods may run at the same
// time as one another, except Close, but never two calls of Append, of Read or
// of Commit. A failed Append or Commit is repeated with the same arguments.
type Store interface {
	// Append stores entries, all or none. It holds the slab of any batch that it keeps.
	Append(entries []Entry) error
	// Read returns, with its slab held for the caller, a block that has the
	// undelivered event n. If that event is gone, the block has no batch and
	// starts at the next that may be there.
	Read(n uint64) (Block, error)
	// Commit stores the set of all delivered events and changes to the notes,
	// all or none. A nil note is a removal. Afterwards the store may forget the
	// delivered events.
	Commit(delivered Set, notes map[string]*Note) error
	// Cursors returns those cursors of owner that would survive a crash now.
	// No event before one of them would be lost in that crash.
	Cursors(owner string) []Cursor
	// Memory returns the bytes of undelivered events that only memory holds.
	Memory() int
	// Stopping says that only the last events are still to come, which may use
	// any room that the store keeps in reserve.
	Stopping()
	Close() error
}

// Contents is what a store holds when it is opened.
type Contents struct {
	// ID tells this numbering of events from all others.
	ID string
	// End is the number of the next event to be appended.
	End       uint64
	Delivered Set
	Cursors   []Cursor
	Notes     map[string]*Note
}

// A Block is a batch whose events are numbered from First.
type Block struct {
	*event.Batch
	First uint64
}

// End returns the number after that of the last event.
func (b Block) End() uint64 {
	if b.Batch == nil {
		return b.First
	}
	return b.First + uint64(b.Len())
}

// Cut returns the events numbered from from to to-1.
func (b Block) Cut(from, to uint64) Block {
	return Block{b.Slice(int(from-b.First), int(to-b.First)), from}
}

// An Entry is a block, which may be empty, and any cursors that cover it.
type Entry struct {
	Block
	Cursors []Cursor
}

// A Stream is something that a source can read again, such as one file.
type Stream struct {
	// Owner names the reader by what it is, not by its name in the config.
	Owner string
	ID    string
}

// A Cursor says how far a stream has been read. It never moves back.
type Cursor struct {
	Stream
	Position int64
	// Data is the source's own. It must hold for earlier positions too, as a
	// batch may be split.
	Data []byte
	// Forget makes this a request to remove the cursor.
	Forget bool
}

// A Note records work that a sink has begun at its destination, so that it can
// be settled after a crash, even if that sink is no longer configured.
type Note struct {
	// Kind selects the code that settles the note.
	Kind string
	// Data is the sink's own.
	Data []byte
	// Holds are undelivered events that no sink may take until the note is settled.
	Holds Set
	// InDoubt says that the channel may lack events that were undelivered when
	// the note was written, so what was written at the destination must be kept.
	InDoubt bool
}

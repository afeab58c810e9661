// Package source is the contract between the agent and what it reads events
// from. Each sub-package is one type of source.
package source

import (
	"context"

	"github.com/sluice-agent/sluice/channel"
	"github.com/sluice-agent/sluice/component"
	"github.com/sluice-agent/sluice/conf"
	"github.com/sluice-agent/sluice/event"
)

// Types holds the source types that a config may name.
var Types conf.Registry[Open]

// Open prepares a configured source. An error stops the agent from starting.
// ctx ends when the agent is told to stop.
type Open func(ctx context.Context, env *component.Env, out Output) (Source, error)

// A Source reads events and puts them into its Output.
type Source interface {
	// Run reads until ctx ends or there is nothing more to read. It is called
	// at most once, so it must itself outlast failures that may pass. An error
	// is logged and makes the agent's exit status a failure.
	Run(ctx context.Context) error
	// Close is called after Run has returned and the sinks have stopped. The
	// Output still takes marks.
	Close(ctx context.Context) error
}

// Output leads through a source's interceptors into its channels. It is safe
// for concurrent use.
type Output interface {
	// Put hands over events that cannot be read again, and waits while a
	// channel is full. It fails only when the agent, in stopping, gives up, and
	// has then counted what is lost. The events are not durable before Sync.
	Put(b *event.Batch) error
	// PutAt hands over events of a stream, with b.Positions set, and the cursor
	// that follows them. It fails only when ctx ends. The stream must be known
	// from Resume, or have been marked and synced.
	PutAt(ctx context.Context, b *event.Batch, cursor channel.Cursor) error
	// Mark stores or forgets cursors without events, all in one transaction.
	// It never waits.
	Mark(cursors ...channel.Cursor)
	// Sync waits until all earlier puts and marks are stored.
	Sync(ctx context.Context) error
	// Resume returns where to go on reading each of owner's streams. It must be
	// called before anything is put or marked for that owner.
	Resume(ctx context.Context, owner string) ([]channel.Cursor, error)
	// Safe returns how far each of owner's streams has been read, counting only
	// events that a crash could no longer lose.
	Safe(owner string) []channel.Cursor
}

// Package sink is the contract between the agent and what it delivers events
// to. Each sub-package is one type of sink.
package sink

import (
	"context"
	"errors"
	"time"

	"github.com/sluice-agent/sluice/channel"
	"github.com/sluice-agent/sluice/component"
	"github.com/sluice-agent/sluice/conf"
)

// Types holds the sink types that a config may name.
var Types conf.Registry[Open]

// Open prepares a configured sink that takes from in. An error stops the agent
// from starting, so Open must not depend on the destination being up.
type Open func(env *component.Env, in *channel.Taker) (Sink, error)

// A Sink takes events and commits them once its destination holds them durably.
// One goroutine calls its methods.
type Sink interface {
	// Deliver waits for events and delivers some. It is called over and over,
	// after an error with growing waits. It returns soon after ctx ends.
	Deliver(ctx context.Context) error
	// Close finishes what it can before ctx ends. What it leaves undone must be
	// in a note.
	Close(ctx context.Context) error
}

// Leftovers are the notes of one kind that an earlier run left in a channel.
type Leftovers struct {
	Notes map[string]*channel.Note
	// In holds the events that the notes hold.
	In *channel.Taker
	// Env is that of the channel.
	Env  *component.Env
	Host conf.Host
	// Sinks are the channel's sinks now, whose settings may be read.
	Sinks []Sink
}

// A Settler finishes or undoes the work that notes record, and removes them.
// It keeps trying until ctx ends. If the notes hold events, the channel's sinks
// wait for it; otherwise it runs beside them.
type Settler func(ctx context.Context, l Leftovers) error

// Settlers has the Settler of each kind of note.
var Settlers = map[string]Settler{}

// Each is the Sink for a destination that needs no notes: it commits each block
// that Write returns nil for. Write must not keep the block.
type Each struct {
	In    *channel.Taker
	Write func(channel.Block) error
}

// commitBytes is the most that Each writes between two commits.
const commitBytes = 4 << 20

// Deliver delivers the blocks that are waiting.
func (e Each) Deliver(ctx context.Context) error {
	e.In.Wait(ctx, time.Time{})
	var err error
	for size := 0; size < commitBytes && err == nil && ctx.Err() == nil; {
		var block channel.Block
		if block, err = e.In.Take(); block.Batch == nil {
			break
		}
		if err = e.Write(block); err != nil {
			e.In.Release(channel.Span(block.First, block.End()))
		}
		size += block.Size()
		e.In.Recycle()
	}
	return errors.Join(err, e.In.Commit(e.In.Held(), nil))
}

// Close does nothing.
func (e Each) Close(context.Context) error { return nil }

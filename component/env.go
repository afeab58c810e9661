// Package component holds what the agent gives to every running source,
// channel and sink: a log, counters, retries and the set-aside store.
package component

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"maps"
	"sync"
	"time"

	"github.com/sluice-agent/sluice/reject"
)

// Counters that the agent itself reads. Components may add others, named so
// that they read well after a number.
const (
	Received  = "received"
	Delivered = "delivered"
	SetAside  = "set aside"
	// Lost counts events that are gone for good, and makes the agent's exit
	// status a failure.
	Lost = "lost"
	// HarmedFiles does so too. It counts output that was moved, deleted or cut
	// short while it was open.
	HarmedFiles = "files that may have lost events"
)

// Settings are the choices of the command line that components act on.
type Settings struct {
	// StateDir is the agent's private directory.
	StateDir string
	// Once asks sources to read what is there now, then return.
	Once bool
	// AdoptState accepts stored state that another machine wrote.
	AdoptState bool
}

// Env is one component's view of the agent. It is safe for concurrent use.
type Env struct {
	Settings
	Kind, Name string
	Log        *slog.Logger
	Rejects    *reject.Store

	mu       sync.Mutex
	counters map[string]int64
	warned   map[string]time.Time
}

// Count adds n to the named counter.
func (e *Env) Count(name string, n int) {
	if n == 0 {
		return
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.counters == nil {
		e.counters = map[string]int64{}
	}
	e.counters[name] += int64(n)
}

// Counters returns a copy of the counters.
func (e *Env) Counters() map[string]int64 {
	e.mu.Lock()
	defer e.mu.Unlock()
	return maps.Clone(e.counters)
}

// quietPeriod is how long a message stays out of the log once it has been in it.
const quietPeriod = time.Minute

// Warn logs a warning, unless the same message was logged in the last minute.
// What varies belongs in attrs.
func (e *Env) Warn(message string, attrs ...slog.Attr) {
	e.mu.Lock()
	due := time.Since(e.warned[message]) >= quietPeriod
	if due {
		if e.warned == nil {
			e.warned = map[string]time.Time{}
		}
		e.warned[message] = time.Now()
	}
	e.mu.Unlock()
	if due {
		e.Log.LogAttrs(context.Background(), slog.LevelWarn, message, attrs...)
	}
}

// SetAside durably stores an event that can never be delivered, and counts it.
// The caller may acknowledge the event only after a nil result.
func (e *Env) SetAside(r reject.Event, body *io.SectionReader) error {
	r.Kind, r.Component = e.Kind, e.Name
	err := e.Rejects.Add(r, body)
	if errors.Is(err, reject.ErrDropped) {
		e.Count("dropped as the set-aside store is full", 1)
		e.Warn("dropped an event, as the set-aside store is full", slog.String("reason", r.Reason))
		return nil
	}
	if err != nil {
		return err
	}
	e.Count(SetAside, 1)
	e.Warn("set an event aside; see `sluice rejects list`", slog.String("id", r.ID), slog.String("reason", r.Reason))
	return nil
}

package agent

import (
	"slices"
	"strings"

	"github.com/sluice-agent/sluice/component"
)

// Status is what one component has done so far.
type Status struct {
	Kind, Name string
	Counters   map[string]int64
	// Waiting is the number of undelivered events in a channel.
	Waiting int
}

// Status reports on the sources, channels and sinks, in that order. It may be
// called at any time.
func (a *Agent) Status() []Status {
	var all []Status
	for _, s := range a.sources {
		if !s.readsRemote() {
			all = append(all, Status{s.env.Kind, s.env.Name, s.env.Counters(), 0})
		}
	}
	for _, c := range a.channels {
		status := Status{c.env.Kind, c.env.Name, c.env.Counters(), c.Size()}
		name, _, isPart := strings.Cut(status.Name, ".")
		if !isPart {
			all = append(all, status)
			continue
		}
		if last := all[max(len(all)-1, 0):]; len(last) == 0 || last[0].Kind != status.Kind || last[0].Name != name {
			all = append(all, Status{Kind: status.Kind, Name: name, Counters: map[string]int64{}})
		}
		a.addPart(&all[len(all)-1], c)
	}
	for _, s := range a.sinks {
		if s.env.Name != s.channel.env.Name || s.env.Kind != s.channel.env.Kind {
			all = append(all, Status{s.env.Kind, s.env.Name, s.env.Counters(), 0})
		}
	}
	return all
}

// addPart adds one half of a remote channel to its status: what went into the
// writer's buffer was received, and what left the reader's was delivered.
func (a *Agent) addPart(whole *Status, buffer *runningChannel) {
	own := buffer.env.Counters()
	var inner map[string]int64
	waiting := buffer.Size()
	if i := slices.IndexFunc(a.sources, func(s *runningSource) bool { return s.env.Name == buffer.env.Name }); i >= 0 {
		inner = a.sources[i].env.Counters()
		delete(own, component.Received)
		// The group's offsets follow delivery, so the lag includes the buffer.
		if reader, ok := a.sources[i].opened().(lagger); ok {
			waiting = max(waiting, int(reader.Lag()))
		}
	} else {
		inner = buffer.sinks[0].env.Counters()
		delete(own, component.Delivered)
		whole.Counters["written"] += inner[component.Delivered]
	}
	delete(inner, component.Received)
	delete(inner, component.Delivered)
	for _, counters := range []map[string]int64{own, inner} {
		for name, n := range counters {
			whole.Counters[name] += n
		}
	}
	whole.Waiting += waiting
}

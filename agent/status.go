package agent

import "github.com/sluice-agent/sluice/component"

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
	add := func(env *component.Env, waiting int) {
		all = append(all, Status{env.Kind, env.Name, env.Counters(), waiting})
	}
	for _, s := range a.sources {
		add(s.env, 0)
	}
	for _, c := range a.channels {
		add(c.env, c.Size())
	}
	for _, s := range a.sinks {
		add(s.env, 0)
	}
	return all
}

// Package agent runs a graph of sources, channels and sinks: it starts and stops
// them in order, routes batches, retries sinks and reports what happened.
package agent

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-agent/sluice/channel"
	"github.com/sluice-agent/sluice/conf"
	"github.com/sluice-agent/sluice/interceptor"
	"github.com/sluice-agent/sluice/sink"
	"github.com/sluice-agent/sluice/source"
)

// A Graph is an agent whose components are configured but not started.
type Graph struct {
	name     string
	sources  []sourceNode
	channels []channelNode
	sinks    []sinkNode
}

type sourceNode struct {
	*conf.Source
	open         source.Open
	interceptors []interceptor.Interceptor
}

type channelNode struct {
	*conf.Section
	config channel.Config
}

type sinkNode struct {
	*conf.Sink
	open sink.Open
}

// Configure reads the keys of all components. It changes nothing on the machine.
// The graph may be started only if the file's Problems then hold no error.
func Configure(a *conf.Agent) *Graph {
	g := &Graph{name: a.Name}
	for _, s := range a.Sources {
		node := sourceNode{Source: s}
		node.open, _ = source.Types.Configure(s.Section)
		for _, section := range s.Interceptors {
			i, _ := interceptor.Types.Configure(section)
			node.interceptors = append(node.interceptors, i)
		}
		g.sources = append(g.sources, node)
	}
	for _, s := range a.Channels {
		config, _ := channel.Types.Configure(s)
		g.channels = append(g.channels, channelNode{s, config})
	}
	for _, s := range a.Sinks {
		open, _ := sink.Types.Configure(s.Section)
		g.sinks = append(g.sinks, sinkNode{s, open})
	}
	return g
}

// String draws the graph: each source with its channels, and each of those with
// its sinks.
func (g *Graph) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "agent %s\n", g.name)
	fed := map[string]bool{}
	for _, s := range g.sources {
		fmt.Fprintf(&text, "  source %s", label(s.Section))
		for _, i := range s.Interceptors {
			fmt.Fprintf(&text, " | %s", label(i))
		}
		text.WriteString("\n")
		for _, c := range g.channels {
			if slices.Contains(s.Channels, c.Name) {
				fed[c.Name] = true
				fmt.Fprintf(&text, "    -> %s\n", g.flow(c, slices.Contains(s.Optional, c.Name)))
			}
		}
	}
	for _, c := range g.channels {
		if !fed[c.Name] {
			fmt.Fprintf(&text, "  no source\n    -> %s\n", g.flow(c, false))
		}
	}
	return text.String()
}

func (g *Graph) flow(c channelNode, optional bool) string {
	text := "channel " + label(c.Section)
	if optional {
		text = "optional " + text
	}
	var sinks []string
	for _, s := range g.sinks {
		if s.Channel == c.Name {
			sinks = append(sinks, label(s.Section))
		}
	}
	switch len(sinks) {
	case 0:
		return text + " -> no sink"
	case 1:
		return text + " -> sink " + sinks[0]
	}
	return text + " -> sinks " + strings.Join(sinks, ", ") + ", each getting a part of the events"
}

func label(s *conf.Section) string {
	return fmt.Sprintf("%s (%s)", s.Name, cmp.Or(s.Type(), "?"))
}

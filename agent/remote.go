package agent

import (
	"slices"

	"github.com/sluice-agent/sluice/conf"
	"github.com/sluice-agent/sluice/sink"
	"github.com/sluice-agent/sluice/source"
)

// A remote is a channel.Config.Remote: a queue outside the agent, such as a
// Kafka topic. It runs as ordinary parts,
//
//	sources > buffer > writer > (the queue) > reader > buffer > sinks
//
// so cursors, draining and retries work as they do everywhere else.
type remote interface {
	Writer() sink.Open
	Reader() source.Open
}

// The parts are named after their channel. A name in a config has no dot.
const (
	writerSuffix = ".writer"
	readerSuffix = ".reader"
)

// A lagger is a remote's reader that knows how many events wait in the queue.
type lagger interface {
	Lag() int64
}

// withRemotesExpanded returns the graph with each remote channel replaced by
// those of its parts that are in use.
func (g *Graph) withRemotesExpanded() *Graph {
	out := &Graph{name: g.name, sources: slices.Clone(g.sources), sinks: slices.Clone(g.sinks)}
	for _, c := range g.channels {
		queue, ok := c.config.Remote.(remote)
		if !ok {
			out.channels = append(out.channels, c)
			continue
		}
		writer := &conf.Section{Kind: c.Kind, Name: c.Name + writerSuffix}
		reader := &conf.Section{Kind: c.Kind, Name: c.Name + readerSuffix}
		if out.redirectSources(c.Name, writer.Name) {
			out.channels = append(out.channels, channelNode{writer, c.config})
			out.sinks = append(out.sinks, sinkNode{&conf.Sink{Section: writer, Channel: writer.Name}, queue.Writer()})
		}
		if out.redirectSinks(c.Name, reader.Name) {
			out.channels = append(out.channels, channelNode{reader, c.config})
			out.sources = append(out.sources, sourceNode{Source: &conf.Source{Section: reader, Channels: []string{reader.Name}}, open: queue.Reader()})
		}
	}
	return out
}

func (g *Graph) redirectSources(from, to string) (found bool) {
	rename := func(names []string) []string {
		names = slices.Clone(names)
		if i := slices.Index(names, from); i >= 0 {
			names[i], found = to, true
		}
		return names
	}
	for i, s := range g.sources {
		g.sources[i].Source = &conf.Source{Section: s.Section, Channels: rename(s.Channels), Optional: rename(s.Optional), Interceptors: s.Interceptors}
	}
	return found
}

func (g *Graph) redirectSinks(from, to string) (found bool) {
	for i, s := range g.sinks {
		if s.Channel == from {
			g.sinks[i].Sink, found = &conf.Sink{Section: s.Section, Channel: to}, true
		}
	}
	return found
}

package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice-agent/sluice/channel"
	"github.com/sluice-agent/sluice/component"
	"github.com/sluice-agent/sluice/conf"
	"github.com/sluice-agent/sluice/internal/disk"
	"github.com/sluice-agent/sluice/reject"
)

const lockName = "agent.lock"

// LeftState reports whether a state directory is not in use and has something in it.
func LeftState(dir string) bool {
	lock, err := disk.Lock(filepath.Join(dir, lockName))
	if err != nil {
		return false
	}
	entries, err := os.ReadDir(dir)
	return errors.Join(err, lock.Close()) == nil && len(entries) > 1
}

// Options are the choices of the command line.
type Options struct {
	component.Settings
	Host    conf.Host
	Log     *slog.Logger
	Rejects *reject.Store
	// DrainTimeout is how long a stop waits for events to be delivered, and how
	// long a single pass waits for a flow that does not move.
	DrainTimeout time.Duration
}

// An Agent is a graph that is ready to run.
type Agent struct {
	Options
	graph    *Graph
	lock     io.Closer
	sources  []*runningSource
	channels []*runningChannel
	sinks    []*runningSink

	// The parts of the agent are stopped in this order.
	reading, putting, delivering, closing, storing phase
	sourcesDone, settlersDone, sinksDone           sync.WaitGroup

	// sourcesFailed is closed once all sources have ended, one with an error.
	sourcesFailed chan struct{}

	mu       sync.Mutex
	failures []error
}

// A phase is the lifetime of one part of the agent.
type phase struct {
	ctx context.Context
	end context.CancelFunc
}

type runningChannel struct {
	*channel.Channel
	// stores says that its events go on to a disk or a server.
	stores bool
	// settling counts the settlers that its sinks wait for.
	settling atomic.Int32
	env      *component.Env
	notes    map[string]*channel.Note
	sinks    []*runningSink
}

// Open takes the state directory, and opens the channels and sinks. No event
// moves before Run, which must follow.
func Open(g *Graph, o Options) (_ *Agent, err error) {
	a := &Agent{Options: o, graph: g.withRemotesExpanded(), sourcesFailed: make(chan struct{})}
	for _, p := range []*phase{&a.reading, &a.putting, &a.delivering, &a.closing, &a.storing} {
		p.ctx, p.end = context.WithCancel(context.Background())
	}
	if a.lock, err = disk.Lock(filepath.Join(o.StateDir, lockName)); errors.Is(err, disk.ErrLocked) {
		return nil, fmt.Errorf("%w: stop that agent, or give this one its own --state-dir", err)
	} else if err != nil {
		return nil, fmt.Errorf("the state directory is unusable (%w): choose another with --state-dir", err)
	}
	a.Log.Info("starting", "agent", g.name, "state_dir", o.StateDir)
	if err := a.openParts(); err != nil {
		for _, s := range a.sinks {
			err = errors.Join(err, s.Close(a.closing.ctx))
		}
		return nil, errors.Join(err, a.closeChannels(), a.lock.Close())
	}
	return a, nil
}

func (a *Agent) openParts() error {
	if err := a.addAbandonedChannels(); err != nil {
		return err
	}
	byName := map[string]*runningChannel{}
	for _, node := range a.graph.channels {
		c := &runningChannel{env: a.newEnv(node.Section), stores: node.config.Durable || node.config.Remote != nil}
		var err error
		if c.Channel, c.notes, err = channel.Open(a.storing.ctx, node.config, c.env); err != nil {
			return named(c.env, err)
		}
		if backlog := c.Size(); backlog > 0 {
			c.env.Log.Info("found a backlog", "events", backlog)
		}
		a.channels, byName[node.Name] = append(a.channels, c), c
	}
	for _, node := range a.graph.sinks {
		s := &runningSink{env: a.newEnv(node.Section), channel: byName[node.Channel]}
		var err error
		if s.Sink, err = node.open(s.env, s.channel.NewTaker(s.env)); err != nil {
			return named(s.env, err)
		}
		a.sinks, s.channel.sinks = append(a.sinks, s), append(s.channel.sinks, s)
	}
	for _, node := range a.graph.sources {
		s := &runningSource{sourceNode: node, env: a.newEnv(node.Section)}
		s.out = &output{env: s.env, interceptors: node.interceptors, giveUp: a.putting.ctx}
		for _, name := range node.Channels {
			if slices.Contains(node.Optional, name) {
				s.out.optional = append(s.out.optional, &optionalChannel{Channel: byName[name].Channel, name: name, stores: byName[name].stores})
			} else {
				s.out.required = append(s.out.required, byName[name].Channel)
			}
		}
		a.sources = append(a.sources, s)
	}
	return nil
}

// addAbandonedChannels brings back, without sources or sinks, the memory channels
// that a crash left with open files and the config has dropped or renamed.
func (a *Agent) addAbandonedChannels() error {
	var inUse []string
	for _, c := range a.graph.channels {
		if !c.config.Durable {
			inUse = append(inUse, c.Name)
		}
	}
	abandoned, err := channel.Abandoned(&component.Env{Settings: a.Settings, Log: a.Log}, inUse)
	for name, config := range abandoned {
		section := &conf.Section{Kind: "channel", Name: name}
		a.graph.channels = slices.Insert(a.graph.channels, 0, channelNode{section, config})
	}
	return err
}

func (a *Agent) newEnv(s *conf.Section) *component.Env {
	env := &component.Env{Settings: a.Settings, Kind: s.Kind, Name: s.Name, Log: a.Log.With(s.Kind, s.Name), Rejects: a.Rejects}
	for _, path := range s.Paths() {
		env.Log.Info("using a path", "key", path.Key, "path", path.Abs)
	}
	return env
}

func named(env *component.Env, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s %s: %w", env.Kind, env.Name, err)
}

// fail records something that makes the run a failure.
func (a *Agent) fail(err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.failures = append(a.failures, err)
}

// Run moves events until stop ends or, in a single pass, until all are delivered.
// Then it drains the channels, unless hurry ends, and closes everything. The
// error says what was lost, failed or was left undone.
func (a *Agent) Run(stop, hurry context.Context) error {
	defer context.AfterFunc(stop, a.reading.end)()
	// Sinks come first: on a full disk, sources may need the room that they make.
	for _, c := range a.channels {
		a.startSinks(c)
	}
	if err := a.startSources(); err != nil {
		if stop.Err() == nil {
			a.fail(err)
		}
		a.putting.end()
	} else if a.Once {
		a.fail(a.awaitPass(stop))
	} else {
		a.Log.Info("started")
		select {
		case <-stop.Done():
		case <-a.sourcesFailed:
		}
	}
	a.shutDown(hurry)
	a.mu.Lock()
	defer a.mu.Unlock()
	return errors.Join(a.failures...)
}

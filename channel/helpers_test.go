package channel_test

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice-agent/sluice/channel"
	_ "github.com/sluice-agent/sluice/channel/file"
	_ "github.com/sluice-agent/sluice/channel/memory"
	"github.com/sluice-agent/sluice/component"
	"github.com/sluice-agent/sluice/conf"
	"github.com/sluice-agent/sluice/event"
)

const (
	memoryKeys = "type=memory"
	fileKeys   = "type=file checkpointDir=@/checkpoint dataDirs=@/data minimumRequiredSpace=0"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// overStores runs test with the keys of each type of channel.
func overStores(t *testing.T, test func(t *testing.T, keys string)) {
	for name, keys := range map[string]string{"memory": memoryKeys, "file": fileKeys} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, keys)
		})
	}
}

// An opened channel is closed at the end of its test, if not before.
type opened struct {
	*channel.Channel
	t      *testing.T
	env    *component.Env
	log    *strings.Builder // to be read after close
	notes  map[string]*channel.Note
	closed bool
}

// open opens a channel in dir. keys are separated by blanks, and @ in them is dir.
func open(t *testing.T, dir, keys string) *opened {
	t.Helper()
	return start(t, dir, configure(t, dir, keys))
}

func configure(t *testing.T, dir, keys string) channel.Config {
	t.Helper()
	text := "a.channels=c\na.sinks=k\na.sinks.k.type=null\na.sinks.k.channel=c\n"
	for key := range strings.FieldsSeq(keys) {
		text += "a.channels.c." + strings.ReplaceAll(key, "@", dir) + "\n"
	}
	path := filepath.Join(dir, "agent.conf")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	file, err := conf.Load([]string{path}, conf.Host{})
	must(t, err)
	config, _ := channel.Types.Configure(file.Agent("a").Channels[0])
	return config
}

func start(t *testing.T, dir string, config channel.Config) *opened {
	t.Helper()
	var err error
	c := &opened{t: t, log: &strings.Builder{}}
	c.env = &component.Env{Settings: component.Settings{StateDir: dir}, Name: "c", Log: slog.New(slog.NewTextHandler(c.log, nil))}
	c.Channel, c.notes, err = channel.Open(context.Background(), config, c.env)
	must(t, err)
	t.Cleanup(c.close)
	return c
}

func (c *opened) close() {
	if !c.closed {
		c.closed = true
		must(c.t, c.Close())
	}
}

func (c *opened) lost() int { return int(c.env.Counters()[component.Lost]) }

// store puts events and waits until they are stored.
func (c *opened) store(bodies ...string) {
	c.t.Helper()
	if left := c.Put(c.t.Context(), event.Of(bodies...), nil); left > 0 {
		c.t.Fatalf("%d events were left out", left)
	}
	must(c.t, c.Sync(c.t.Context()))
}

// drain delivers all that can be taken.
func (c *opened) drain() (bodies []string) {
	c.t.Helper()
	taker := c.NewTaker(c.env)
	for {
		block, err := taker.Take()
		must(c.t, err)
		if block.Batch == nil {
			must(c.t, taker.Commit(taker.Held(), nil))
			return bodies
		}
		for i := range block.Len() {
			bodies = append(bodies, string(block.Body(i)))
		}
	}
}

// ended makes a put take what fits now.
func ended() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}

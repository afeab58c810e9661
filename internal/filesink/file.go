package filesink

import (
	"container/list"
	"encoding/json"
	"errors"
	"io/fs"
	"sort"
	"time"

	"github.com/sluice-agent/sluice/channel"
	"github.com/sluice-agent/sluice/event"
	"github.com/sluice-agent/sluice/internal/filesystem"
	"github.com/sluice-agent/sluice/internal/format"
)

const noteKind = "file"

// A record is the content of a file's note: all that is needed to finish the
// file without the config.
type record struct {
	Root    string        `json:"root"`
	User    string        `json:"user,omitempty"`
	Timeout time.Duration `json:"timeout,omitempty"`

	InUse     string `json:"inUse"`
	Stem      string `json:"stem"`
	Extension string `json:"extension,omitempty"`
	// ID is 0 until the file is known to exist. Nothing is written before then.
	ID uint64 `json:"id,omitempty"`
	// Length is that of the acknowledged events.
	Length int64 `json:"length,omitempty"`
	// Cutting says that the file is being cut, which may give it a new ID.
	Cutting bool `json:"cutting,omitempty"`

	key     string
	inDoubt bool
}

func (r *record) final() string { return r.Stem + r.Extension }

func (r *record) note() *channel.Note {
	data, _ := json.Marshal(r) // nothing in it can fail to encode
	return &channel.Note{Kind: noteKind, Data: data, InDoubt: r.inDoubt}
}

// A file is one that is being written.
type file struct {
	record
	bucket string
	// use is its place in the sink's list of open files; nil once it has rolled.
	use            *list.Element
	until, touched time.Time

	out     filesystem.File // nil until created
	encoder format.Encoder
	written int64

	// events and bodyBytes count all that it has been given.
	events, bodyBytes int
	// pending is what is not written yet, and unacked what is not committed yet.
	pending []*event.Batch
	unacked channel.Set
	inRound bool
	// noted says that the channel has its note, and mayExist that its creation
	// was tried and not plainly refused.
	noted, mayExist bool
	err             error
}

// Write counts the bytes on their way out.
func (f *file) Write(data []byte) (int, error) {
	n, err := f.out.Write(data)
	f.written += int64(n)
	return n, err
}

// create makes the file, unless either of its names is taken.
func (f *file) create(system filesystem.FS) error {
	if _, err := system.Stat(f.final()); err == nil {
		return &fs.PathError{Op: "create", Path: f.final(), Err: fs.ErrExist}
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	out, err := system.Create(f.InUse)
	f.mayExist = !errors.Is(err, fs.ErrExist) && !errors.Is(err, fs.ErrPermission)
	if err == nil {
		f.out, f.ID = out, out.ID()
	}
	return err
}

// room returns how many events of b, from index from up to end, the file takes
// before it is full.
func (f *file) room(c *Config, b *event.Batch, from, end int) int {
	n := end - from
	if c.RollCount > 0 {
		n = min(n, c.RollCount-f.events)
	}
	if c.RollSize > 0 {
		n = sort.Search(n, func(i int) bool { return f.bodyBytes+bodyBytes(b, from, from+i) >= c.RollSize })
	}
	return n
}

func bodyBytes(b *event.Batch, from, to int) int {
	return int(b.Bounds[to]-b.Bounds[from]) - (to - from)
}

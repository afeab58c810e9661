// Package memstore keeps a channel's events in memory. Only the cursors of what
// was delivered, and the sinks' notes, go to disk.
package memstore

import (
	"crypto/rand"
	"errors"
	"log/slog"
	"net/url"
	"path/filepath"
	"slices"
	"sort"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice-agent/sluice/channel"
	"github.com/sluice-agent/sluice/channel/internal/boltfile"
	"github.com/sluice-agent/sluice/channel/internal/checkpoint"
	"github.com/sluice-agent/sluice/component"
	"github.com/sluice-agent/sluice/internal/disk"
)

// saveDelay is how long the cursors of delivered events may stay unsaved. A
// crash repeats what was delivered in that time.
const saveDelay = 200 * time.Millisecond

// An entry is a block, and the cursors that may be saved once it and all before
// it are delivered.
type entry struct {
	channel.Block
	// replayable says that the source can read the events again.
	replayable bool
	cursors    map[channel.Stream]channel.Cursor
}

type store struct {
	env   *component.Env
	bytes atomic.Int64

	mu sync.Mutex
	// entries are the blocks that have undelivered events, in order.
	entries []*entry
	// waiting counts each stream's cursors in entries.
	waiting map[channel.Stream]int

	// saveMu guards the rest, and is taken before mu.
	saveMu     sync.Mutex
	checkpoint *checkpoint.File
	unsaved    boltfile.State
	delivered  channel.Set
	timer      *time.Timer // set while a save is due
}

// Open is a channel.Config.Open. Its file is named after the channel.
func Open(env *component.Env) (channel.Store, channel.Contents, error) {
	dir := filepath.Join(env.StateDir, folder)
	if err := disk.MakeDir(dir, 0o700); err != nil {
		return nil, channel.Contents{}, err
	}
	file, err := checkpoint.Open(filepath.Join(dir, url.PathEscape(env.Name)+suffix), env)
	if err != nil {
		return nil, channel.Contents{}, err
	}
	notes, err := file.State.Notes()
	if err != nil {
		return nil, channel.Contents{}, errors.Join(err, file.Close())
	}
	for _, note := range notes {
		note.Holds = nil // those events went with the process
	}
	s := &store{env: env, waiting: map[channel.Stream]int{}, checkpoint: file, unsaved: boltfile.State{}}
	id := strings.ToLower(rand.Text()[:12])
	return s, channel.Contents{ID: id, Cursors: file.State.Cursors(""), Notes: notes}, nil
}

func (s *store) Append(entries []channel.Entry) error {
	if slices.ContainsFunc(entries, func(e channel.Entry) bool { return e.Len() == 0 }) {
		// No commit may take away the entry that a cursor is about to wait behind.
		s.saveMu.Lock()
		defer s.saveMu.Unlock()
		var err error
		if entries, err = s.saveMarks(entries); err != nil {
			return err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, e := range entries {
		if e.Len() > 0 {
			e.Slab.Hold()
			s.entries = append(s.entries, &entry{Block: e.Block, replayable: e.Cursors != nil})
			s.bytes.Add(int64(e.Size()))
		}
		for _, c := range e.Cursors {
			s.hold(s.entries[len(s.entries)-1], c)
		}
	}
	return nil
}

// hold makes c wait for e, in place of any earlier cursor of its stream there.
func (s *store) hold(e *entry, c channel.Cursor) {
	if _, ok := e.cursors[c.Stream]; !ok {
		s.waiting[c.Stream]++
	}
	if e.cursors == nil {
		e.cursors = map[channel.Stream]channel.Cursor{}
	}
	e.cursors[c.Stream] = c
}

// saveMarks saves at once each cursor that has no undelivered event of its
// stream before it, and returns entries without those.
func (s *store) saveMarks(entries []channel.Entry) ([]channel.Entry, error) {
	s.mu.Lock()
	var rest []channel.Entry
	behindEvents := map[channel.Stream]bool{}
	for _, e := range entries {
		cursors := e.Cursors
		e.Cursors = nil
		for _, c := range cursors {
			if e.Len() == 0 && !behindEvents[c.Stream] && s.waiting[c.Stream] == 0 {
				s.unsaved.SetCursors([]channel.Cursor{c})
			} else {
				behindEvents[c.Stream] = true
				e.Cursors = append(e.Cursors, c)
			}
		}
		rest = append(rest, e)
	}
	s.mu.Unlock()
	return rest, s.save()
}

func (s *store) Read(n uint64) (channel.Block, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := sort.Search(len(s.entries), func(i int) bool { return s.entries[i].End() > n })
	s.entries[i].Slab.Hold()
	return s.entries[i].Block, nil
}

func (s *store) Commit(delivered channel.Set, notes map[string]*channel.Note) error {
	s.saveMu.Lock()
	defer s.saveMu.Unlock()
	s.delivered = delivered
	s.forget(delivered)
	if len(notes) > 0 {
		s.unsaved.SetNotes(notes)
		return s.save()
	}
	if len(s.unsaved) > 0 && s.timer == nil {
		s.timer = time.AfterFunc(saveDelay, s.saveLate)
	}
	return nil
}

// forget drops the delivered entries, also those behind one that a slow sink
// holds. Their cursors go on to wait for that one.
func (s *store) forget(delivered channel.Set) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var kept []*entry
	n := 0
	for ; n < len(s.entries) && len(delivered) > 0 && s.entries[n].End() <= delivered[len(delivered)-1].To; n++ {
		e := s.entries[n]
		if !delivered.Covers(e.First, e.End()) {
			kept = append(kept, e)
			continue
		}
		s.bytes.Add(-int64(e.Size()))
		e.Slab.Release()
		for _, c := range e.cursors {
			if s.waiting[c.Stream]--; s.waiting[c.Stream] == 0 {
				delete(s.waiting, c.Stream)
			}
			if len(kept) > 0 {
				s.hold(kept[len(kept)-1], c)
			} else {
				s.unsaved.SetCursors([]channel.Cursor{c})
			}
		}
	}
	clear(s.entries[:n])
	s.entries = s.entries[n-len(kept):]
	copy(s.entries, kept)
}

func (s *store) saveLate() {
	s.saveMu.Lock()
	defer s.saveMu.Unlock()
	if s.timer == nil { // closed meanwhile
		return
	}
	s.timer = nil
	if err := s.save(); err != nil {
		s.env.Warn("cannot save the positions of delivered events, so a crash would repeat them", slog.Any("error", err))
	}
}

func (s *store) save() error {
	if len(s.unsaved) == 0 {
		return nil
	}
	if err := s.checkpoint.Update(s.unsaved); err != nil {
		return err
	}
	clear(s.unsaved)
	return nil
}

func (s *store) Cursors(owner string) []channel.Cursor {
	s.saveMu.Lock()
	defer s.saveMu.Unlock()
	_ = s.save() // for the latest answer; an older one is still true, and the next save reports the failure
	return s.checkpoint.State.Cursors(owner)
}

func (s *store) Memory() int { return int(s.bytes.Load()) }

func (s *store) Stopping() {}

func (s *store) Close() error {
	s.saveMu.Lock()
	defer s.saveMu.Unlock()
	if s.timer != nil {
		s.timer.Stop()
		s.timer = nil
	}
	for _, e := range s.entries {
		if !e.replayable {
			s.env.Count(component.Lost, channel.Span(e.First, e.End()).Minus(s.delivered).Len())
		}
	}
	return errors.Join(s.save(), s.checkpoint.Close())
}

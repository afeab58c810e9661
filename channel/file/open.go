package file

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/sluice-agent/sluice/channel"
	"github.com/sluice-agent/sluice/channel/internal/boltfile"
	"github.com/sluice-agent/sluice/channel/internal/checkpoint"
	"github.com/sluice-agent/sluice/component"
	"github.com/sluice-agent/sluice/internal/wire"
)

// open reads only the folders' listings, the newest segment's state and the
// checkpoint, so its cost does not grow with the backlog.
func open(c settings, env *component.Env) (_ channel.Store, contents channel.Contents, err error) {
	s := &store{settings: c, env: env, spares: spares{env: env}, state: boltfile.State{}}
	defer func() {
		if err != nil {
			err = errors.Join(err, s.Close())
		}
	}()
	for _, step := range []func() error{s.refuseFlume, s.lock, s.listSegments, s.loadNewest} {
		if err := step(); err != nil {
			return nil, contents, err
		}
	}
	if s.checkpoint, err = checkpoint.Open(filepath.Join(c.checkpointDir, checkpointName), env); err != nil {
		return nil, contents, err
	}
	contents, err = s.reconcile()
	return s, contents, err
}

// loadNewest takes the id, the cursors and the end from the newest segment.
func (s *store) loadNewest() error {
	if len(s.segments) == 0 {
		s.id = strings.ToLower(rand.Text()[:idLength])
		return nil
	}
	newest := s.segments[len(s.segments)-1]
	s.id, s.end = newest.id, newest.first
	state, end, err := newest.load()
	if err == nil {
		s.state, s.end = state, end
		return nil
	}
	if !errors.Is(err, boltfile.ErrDamaged) {
		return err
	}
	// Without cursors, sources go back to what they have published.
	if err := newest.salvage(s.env, err); err != nil {
		return err
	}
	if n := len(newest.salvaged); n > 0 {
		s.end = max(s.end, newest.salvaged[n-1].events.To) // a reused file still has older records
	}
	return nil
}

// reconcile joins the data and the checkpoint, either of which may have been
// deleted or restored. In doubt it repeats events, and never skips new ones.
func (s *store) reconcile() (channel.Contents, error) {
	notes, err := s.checkpoint.State.Notes()
	if err != nil {
		return channel.Contents{}, err
	}
	state := s.checkpoint.State
	r := wire.NewReader(state[progressKey])
	id, delivered := string(r.Bytes()), channel.DecodeSet(r)
	end := wire.NewReader(state[endKey]).Uint()
	if err := s.refuseLeftBehind(id, strings.Split(string(state[foldersKey]), "\x00")); err != nil {
		return channel.Contents{}, err
	}

	removed := s.removed()
	var gone channel.Set // undelivered by the checkpoint, yet not in the data
	if id == s.id {
		if n := removed.Minus(delivered).Len(); n > 0 {
			s.env.Log.Warn("older data files are gone though the checkpoint has their events as undelivered: "+
				"if the checkpoint was restored, events may be repeated; if the files were removed, those events are lost", "events", n)
		}
		newest := channel.Span(s.end, end)
		s.reportLost(newest.Minus(delivered).Len())
		gone = channel.Union(removed, newest).Minus(delivered)
		s.end = max(s.end, end)
	} else {
		if end > 0 {
			s.env.Log.Warn("the data files that the checkpoint belongs to are gone, with any events that were still in them")
		}
		if len(s.segments) == 0 {
			s.reportLost(channel.Span(0, end).Minus(delivered).Len())
		} else if n := int(s.end) - removed.Len(); n > 0 {
			s.env.Log.Warn("the data files have no checkpoint, so all events in them are delivered, and some may be repeats; "+
				"files that were open keep their in-use names", "events", n)
		}
		delivered, gone = nil, removed
	}
	w := s.readWitness()
	restored := id == s.id && w.Delivered > uint64(delivered.Len())
	if restored {
		s.env.Log.Warn("the checkpoint is older than the last run left it, so events may be repeated")
	}
	if w.End > s.end {
		s.env.Log.Error("the channel's folders are older than the last run left them; of the events that they lack, "+
			"those that were not delivered are lost", "events", w.End-s.end)
		gone, s.end = channel.Union(gone, channel.Span(s.end, w.End)), w.End
	}
	delivered = channel.Union(delivered, gone)
	doubt := id != s.id || restored || len(gone) > 0
	if doubt {
		for _, note := range notes {
			note.InDoubt, note.Holds = true, nil
		}
	}
	if folders := []byte(strings.Join(s.dataDirs, "\x00")); doubt || end != s.end || !bytes.Equal(folders, state[foldersKey]) {
		if err := s.commit(delivered, notes, boltfile.State{foldersKey: folders}); err != nil {
			return channel.Contents{}, fmt.Errorf("save the checkpoint: %w", err)
		}
	}
	s.delivered, s.savedEnd = delivered, s.end
	s.trim()
	return channel.Contents{ID: s.id, End: s.end, Delivered: delivered, Cursors: s.state.Cursors(""), Notes: notes}, nil
}

// removed returns the events of the segments that trim, by the look of it, has removed.
func (s *store) removed() channel.Set {
	var removed channel.Set
	var from uint64
	hollow := true
	for _, seg := range s.segments {
		if hollow {
			removed = removed.Append(from, seg.first)
		}
		from, hollow = seg.first, seg.hollow
	}
	return removed
}

func (s *store) reportLost(events int) {
	if events > 0 {
		s.env.Count(component.Lost, events)
		s.env.Log.Error("undelivered events are lost, as the data files were removed, damaged or replaced with older ones",
			"at_least", events, "dataDirs", strings.Join(s.dataDirs, ","))
	}
}

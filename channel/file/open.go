package file

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-agent/sluice/channel"
	"github.com/sluice-agent/sluice/channel/internal/boltfile"
	"github.com/sluice-agent/sluice/channel/internal/checkpoint"
	"github.com/sluice-agent/sluice/component"
	"github.com/sluice-agent/sluice/internal/disk"
	"github.com/sluice-agent/sluice/internal/wire"
)

const (
	checkpointName = "checkpoint.db"
	lockName       = "sluice.lock"
	// progressKey, in the checkpoint, holds the id, the end and the delivered set.
	progressKey = "progress"
	// endKey, in a segment, holds the number after its last event.
	endKey = "end"
)

var (
	segmentName  = regexp.MustCompile(`^events-([a-z2-7]{12})-(\d{19})\.db$`)
	flumeLogName = regexp.MustCompile(`^log-\d+$`)
)

func (s *store) segmentPath(first uint64) string {
	s.dirTurn++
	return filepath.Join(s.dataDirs[s.dirTurn%len(s.dataDirs)], fmt.Sprintf("events-%s-%019d.db", s.id, first))
}

// open reads only the folders' listings, the newest segment's state and the
// checkpoint, so its cost does not grow with the backlog.
func open(c settings, env *component.Env) (_ channel.Store, contents channel.Contents, err error) {
	s := &store{settings: c, env: env, state: boltfile.State{}}
	defer func() {
		if err != nil {
			err = errors.Join(err, s.Close())
		}
	}()
	if err := s.lock(); err != nil {
		return nil, contents, err
	}
	if err := s.listSegments(); err != nil {
		return nil, contents, err
	}
	if err := s.loadNewest(); err != nil {
		return nil, contents, err
	}
	if s.checkpoint, err = checkpoint.Open(filepath.Join(c.checkpointDir, checkpointName), env); err != nil {
		return nil, contents, err
	}
	contents, err = s.reconcile()
	return s, contents, err
}

func (s *store) lock() error {
	dirs := append([]string{s.checkpointDir}, s.dataDirs...)
	slices.Sort(dirs)
	for _, dir := range slices.Compact(dirs) {
		lock, err := disk.Lock(filepath.Join(dir, lockName))
		if errors.Is(err, disk.ErrLocked) {
			return fmt.Errorf("%w: stop that agent, or give this channel its own checkpointDir and dataDirs", err)
		} else if err != nil {
			return err
		}
		s.locks = append(s.locks, lock)
	}
	return nil
}

func (s *store) listSegments() error {
	for _, dir := range s.dataDirs {
		entries, err := os.ReadDir(dir)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			name, unfinished := strings.CutSuffix(entry.Name(), disk.TempSuffix)
			path := filepath.Join(dir, entry.Name())
			if flumeLogName.MatchString(name) {
				return fmt.Errorf("%s belongs to a Flume file channel and may hold undelivered events: "+
					"let Flume drain it, then move the folder aside; or set other dataDirs", path)
			}
			match := segmentName.FindStringSubmatch(name)
			if match == nil {
				continue
			}
			if unfinished {
				if err := os.Remove(path); err != nil {
					return err
				}
				continue
			}
			first, _ := strconv.ParseUint(match[2], 10, 64) // 19 digits always fit
			s.segments = append(s.segments, &segment{path: path, id: match[1], first: first})
		}
	}
	slices.SortFunc(s.segments, func(a, b *segment) int { return cmp.Compare(a.first, b.first) })
	for _, seg := range s.segments {
		if other := s.segments[0]; seg.id != other.id {
			return fmt.Errorf("%s and %s belong to different channels: move the files of one of them "+
				"to folders of their own, and drain those with a second channel", other.path, seg.path)
		}
	}
	return nil
}

// loadNewest takes the id, the cursors and the end from the newest segment.
func (s *store) loadNewest() error {
	if len(s.segments) == 0 {
		s.id = strings.ToLower(rand.Text()[:idLength])
		return nil
	}
	newest := s.segments[len(s.segments)-1]
	s.id, s.end = newest.id, newest.first
	var state boltfile.State
	err := newest.open()
	if err == nil {
		state, err = newest.db.Load()
	}
	if err == nil {
		r := wire.NewReader(state[endKey])
		if end := r.Uint(); r.Err() == nil {
			s.state, s.end = state, end
			return nil
		}
		err = fmt.Errorf("%s is %w: its end is missing", newest.path, boltfile.ErrDamaged)
	}
	if !errors.Is(err, boltfile.ErrDamaged) {
		return err
	}
	// Without cursors, sources go back to what they have published.
	if err := newest.salvage(s.env, err); err != nil {
		return err
	}
	if n := len(newest.salvaged); n > 0 {
		s.end = newest.salvaged[n-1].events.To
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
	progress := s.checkpoint.State[progressKey]
	r := wire.NewReader(progress)
	id, end, delivered := string(r.Bytes()), r.Uint(), channel.DecodeSet(r)
	start := s.end
	if len(s.segments) > 0 {
		start = s.segments[0].first
	}

	var gone channel.Set // undelivered by the checkpoint, yet not in the data
	if r.Err() == nil && id == s.id {
		gone = channel.Union(channel.Span(0, start), channel.Span(s.end, end)).Minus(delivered)
		if n := channel.Span(0, start).Minus(delivered).Len(); n > 0 {
			s.env.Log.Warn("the oldest data files are gone though the checkpoint has their events as undelivered: "+
				"if the checkpoint was restored, events may be repeated; if the files were removed, those events are lost", "events", n)
		}
		s.reportLost(channel.Span(s.end, end).Minus(delivered).Len())
		s.end = max(s.end, end)
	} else {
		if gone = channel.Span(0, end).Minus(delivered); len(s.segments) == 0 {
			s.reportLost(gone.Len())
		}
		if end > 0 {
			s.env.Log.Warn("the data files that the checkpoint belongs to are gone, with any events that were still in them")
		}
		if s.end > start {
			s.env.Log.Warn("the data files have no checkpoint, so all events in them are delivered, and some may be repeats",
				"events", s.end-start)
		}
		delivered = nil
	}
	if id != s.id || len(gone) > 0 {
		for _, note := range notes {
			note.InDoubt, note.Holds = true, nil
		}
		if id != s.id {
			gone = channel.Span(0, start)
		}
		delivered = channel.Union(delivered, gone)
		if err := s.Commit(delivered, s.end, notes); err != nil {
			return channel.Contents{}, err
		}
	}
	s.delivered = delivered
	s.trim()
	return channel.Contents{ID: s.id, End: s.end, Delivered: delivered, Cursors: s.state.Cursors(""), Notes: notes}, nil
}

func (s *store) reportLost(events int) {
	if events > 0 {
		s.env.Count(component.Lost, events)
		s.env.Log.Error("undelivered events are lost, as the data files were removed, damaged or replaced with older ones",
			"at_least", events, "dataDirs", strings.Join(s.dataDirs, ","))
	}
}

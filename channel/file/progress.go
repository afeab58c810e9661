package file

import (
	"log/slog"
	"time"

	"github.com/sluice-agent/sluice/channel"
	"github.com/sluice-agent/sluice/channel/internal/boltfile"
	"github.com/sluice-agent/sluice/internal/wire"
)

const (
	// progressKey, in the checkpoint, holds the id and the delivered set.
	progressKey = "progress"
	// foldersKey, in the checkpoint, holds dataDirs.
	foldersKey = "folders"
	// endKey holds the number after the last event: in a segment its own, and in
	// the checkpoint the channel's, by which missing data files are noticed.
	endKey = "end"
)

// endDelay is how long the checkpoint's end may lag while nothing is delivered.
const endDelay = time.Second

func (s *store) Commit(delivered channel.Set, notes map[string]*channel.Note) error {
	return s.commit(delivered, notes, boltfile.State{})
}

func (s *store) commit(delivered channel.Set, notes map[string]*channel.Note, changes boltfile.State) error {
	changes[progressKey] = delivered.Encode(wire.AppendBytes(nil, s.id))
	changes.SetNotes(notes)
	if err := s.save(changes); err != nil {
		return err
	}
	s.mu.Lock()
	s.delivered = delivered
	s.mu.Unlock()
	s.writeWitness()
	s.trim()
	return nil
}

// save stores changes, and the end, in the checkpoint.
func (s *store) save(changes boltfile.State) error {
	s.checkpointMu.Lock()
	defer s.checkpointMu.Unlock()
	s.mu.Lock()
	end, saved := s.end, s.savedEnd
	s.mu.Unlock()
	if len(changes) == 0 && end == saved {
		return nil
	}
	changes[endKey] = wire.AppendUint(nil, end)
	if err := s.checkpoint.Update(changes); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.savedEnd = end
	return nil
}

// keepEndCurrent follows each append. The checkpoint learns of a segment's first
// events at once, and of later ones with the next commit or after endDelay.
func (s *store) keepEndCurrent() {
	s.mu.Lock()
	behind := s.savedEnd < s.end
	unknown := behind && s.savedEnd <= s.active.first
	if behind && s.endTimer == nil {
		s.saving.Add(1)
		s.endTimer = time.AfterFunc(endDelay, func() {
			defer s.saving.Done()
			s.mu.Lock()
			s.endTimer = nil
			s.mu.Unlock()
			s.saveEnd()
		})
	}
	s.mu.Unlock()
	if unknown {
		s.saveEnd()
	}
}

func (s *store) saveEnd() {
	if err := s.save(boltfile.State{}); err != nil {
		s.env.Warn("cannot record in the checkpoint how many events the data files hold", slog.Any("error", err))
	}
	s.writeWitness()
}

func (s *store) closeCheckpoint() error {
	s.mu.Lock()
	if s.endTimer != nil && s.endTimer.Stop() {
		s.saving.Done()
	}
	s.mu.Unlock()
	s.saving.Wait()
	if s.active != nil {
		s.saveEnd()
	}
	return s.checkpoint.Close()
}

// trim gives back the space of the segments that are delivered whole. The newest
// stays, for its cursors. A run of them after one that is still needed leaves a
// hollow segment, so that even a restored checkpoint cannot hide what is gone.
// What a crash undoes is done again at the next start.
func (s *store) trim() {
	var steps []func() error
	s.mu.Lock()
	kept := s.segments[:0]
	for i, seg := range s.segments {
		switch {
		case i == len(s.segments)-1 || !s.delivered.Covers(seg.first, s.segments[i+1].first):
		case len(kept) == 0 || kept[len(kept)-1].hollow:
			steps = append(steps, func() error { return seg.remove(s.spares.discard) })
			continue
		case !seg.hollow:
			seg.hollow = true
			steps = append(steps, seg.hollowOut)
		}
		kept = append(kept, seg)
	}
	clear(s.segments[len(kept):])
	s.segments = kept
	s.mu.Unlock()
	for _, step := range steps {
		if err := step(); err != nil {
			s.env.Warn("cannot remove a delivered data file", slog.Any("error", err))
		}
	}
}

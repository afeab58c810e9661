package filesink

import (
	"cmp"
	"errors"
	"io/fs"
	"sync"
	"sync/atomic"

	"github.com/sluice-agent/sluice/channel"
)

// parallelFiles is how many files are worked on at once. On HDFS each step is
// mostly a wait for a server.
const parallelFiles = 32

// maxClashes is how many rounds in a row may fail, unreported and without a
// wait, because another writer has taken a name.
const maxClashes = 10

// errAfterFailure marks a file that is given up only to keep events in order.
var errAfterFailure = errors.New("an earlier file of its bucket failed")

// inParallel calls do for each item.
func inParallel[T any](items []T, do func(T)) {
	var next atomic.Int64
	work := func() {
		for i := next.Add(1) - 1; i < int64(len(items)); i = next.Add(1) - 1 {
			do(items[i])
		}
	}
	var helpers sync.WaitGroup
	for range min(len(items), parallelFiles) - 1 {
		helpers.Go(work)
	}
	work()
	helpers.Wait()
}

// step runs do on the round's files that have not failed and are picked, and
// reports whether the whole round is still sound.
func (s *fileSink) step(pick func(*file) bool, do func(*file) error) bool {
	inParallel(s.picked(pick), func(f *file) { f.err = do(f) })
	failed := map[string]bool{}
	for _, f := range s.round {
		if f.err == nil && failed[f.bucket] {
			f.err = errAfterFailure
		}
		if f.err != nil {
			failed[f.bucket] = true
		}
	}
	return len(failed) == 0
}

func (s *fileSink) picked(pick func(*file) bool) []*file {
	var files []*file
	for _, f := range s.round {
		if f.err == nil && pick(f) {
			files = append(files, f)
		}
	}
	return files
}

// write creates the round's new files and writes what is pending. It reports
// whether all went well.
func (s *fileSink) write() bool {
	isNew := func(f *file) bool { return f.out == nil }
	if fresh := s.picked(isNew); len(fresh) > 0 {
		if !s.saveNotes(fresh) {
			return false
		}
		s.step(isNew, func(f *file) error { return f.create(s.fs) })
		if !s.saveNotes(fresh) {
			return false
		}
	}
	s.pending = 0
	defer s.in.Recycle()
	return s.step(func(f *file) bool { return len(f.pending) > 0 }, func(f *file) error {
		pending := f.pending
		f.pending = nil
		return f.encoder.Encode(f, pending)
	})
}

func (s *fileSink) saveNotes(files []*file) bool {
	notes := make(map[string]*channel.Note, len(files))
	for _, f := range files {
		notes[f.key], f.noted = f.note(), true
	}
	s.undecided = s.in.SaveNotes(notes)
	return s.undecided == nil
}

// commit ends the round. The events of the files that could be written and
// synced are acknowledged. Those of the others go back to the channel, and
// those files are cut back to their last commit.
func (s *fileSink) commit() error {
	if s.undecided == nil {
		s.write()
	}
	if s.undecided != nil {
		return s.undecided
	}
	hasEvents := func(f *file) bool { return len(f.unacked) > 0 }
	sound := s.step(hasEvents, func(f *file) error { return f.out.Sync() })

	var acked []channel.Set
	notes := map[string]*channel.Note{}
	for _, f := range s.picked(hasEvents) {
		f.Length = f.written
		acked, notes[f.key] = append(acked, f.unacked), f.note()
	}
	if s.undecided = s.in.Commit(channel.Union(acked...), notes); s.undecided != nil {
		return s.undecided
	}

	var failure error
	for _, f := range s.round {
		if f.err != nil {
			s.roll(f)
			failure = cmp.Or(failure, s.giveUp(f))
		} else if f.use == nil {
			s.finisher.complete(f.record, f.out)
		}
		f.inRound, f.unacked = false, nil
	}
	s.round, s.size, s.newFiles = nil, 0, 0
	if sound {
		s.unsoundRounds = 0
	} else {
		s.unsoundRounds++
		s.rest = channel.Block{}
		s.in.Release(s.in.Held())
	}
	return failure
}

// giveUp hands a failed file to the finisher, and returns the error to report.
func (s *fileSink) giveUp(f *file) error {
	taken := f.out == nil && errors.Is(f.err, fs.ErrExist)
	switch {
	case f.out != nil:
		f.out.Abort()
		s.finisher.recover(f.record)
	case f.mayExist: // the answer may have been lost
		s.finisher.recover(f.record)
	case f.noted:
		s.finisher.forget(f.record)
	}
	if taken {
		s.Layout.Taken()
		s.env.Count("file names found taken", 1)
	}
	if taken && s.unsoundRounds < maxClashes || errors.Is(f.err, errAfterFailure) {
		return nil
	}
	return f.err
}

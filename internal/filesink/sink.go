package filesink

import (
	"container/list"
	"context"
	"crypto/rand"
	"errors"
	"syscall"
	"time"

	"github.com/sluice-agent/sluice/channel"
	"github.com/sluice-agent/sluice/component"
	"github.com/sluice-agent/sluice/internal/filesystem"
	"github.com/sluice-agent/sluice/sink"
)

// A round is the work between two commits.
const (
	// writeBytes is how much is gathered before it is written.
	writeBytes = 1 << 20
	// A round ends at roundBytes, or once it has made its most new files.
	roundBytes    = 32 << 20
	maxRoundFiles = 128
	// Each commit makes the destination sync. Small rounds are committed once
	// a commitInterval, after a first commitBurst of them.
	commitInterval = time.Second
	commitBurst    = 5
)

type fileSink struct {
	Config
	env      *component.Env
	in       *channel.Taker
	fs       filesystem.FS
	finisher *finisher
	// roundFiles is the most files that a round makes.
	roundFiles int

	open map[string]*file
	// uses has the open files, the least recently used first.
	uses list.List
	// nextExpiry is no later than any open file's time limit, or zero.
	nextExpiry time.Time

	// rest is what is left of the block that is being shared out.
	rest channel.Block
	// round has the files that the next commit concerns, in each bucket oldest first.
	round                   []*file
	size, pending, newFiles int
	began                   time.Time
	// unsoundRounds counts the rounds in a row in which a file failed.
	unsoundRounds int
	// nextSmallCommit is when a small round may be committed.
	nextSmallCommit time.Time
	// undecided is set once a commit may or may not have been stored.
	undecided error
}

// New returns a sink that writes files as c says.
func New(c Config, env *component.Env, in *channel.Taker) (sink.Sink, error) {
	c.Access.Log = env.Log
	system, err := filesystem.Open(c.Root, c.Access)
	if err != nil {
		return nil, err
	}
	// Each file takes a descriptor until it is finished. Open files get a quarter
	// of the process's, and those of the next few rounds another.
	var descriptors syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &descriptors); err != nil {
		return nil, err
	}
	share := int(min(descriptors.Cur/4, 1<<20))
	if c.MaxOpenFiles > share {
		env.Log.Info("the limit on descriptors lowers the number of open files", "maxOpenFiles", share)
		c.MaxOpenFiles = share
	}
	return &fileSink{
		Config: c, env: env, in: in, fs: system, finisher: newFinisher(system, env, in),
		roundFiles: min(max(share/4, 1), maxRoundFiles), open: map[string]*file{},
	}, nil
}

// Deliver runs one round.
func (s *fileSink) Deliver(ctx context.Context) error {
	if s.undecided != nil {
		return s.undecided
	}
	s.finisher.awaitFewer(ctx, 2*s.roundFiles)
	for ctx.Err() == nil {
		now := time.Now()
		if s.expire(now) {
			break
		}
		if s.rest.Batch == nil {
			var err error
			if s.rest, err = s.in.Take(); err != nil {
				return errors.Join(err, s.commit())
			}
		}
		if s.rest.Batch == nil {
			due := s.commitTime()
			if !due.IsZero() && !now.Before(due) {
				s.spendSmallCommit(now)
				break
			}
			s.in.Wait(ctx, earlier(due, s.nextExpiry))
			continue
		}
		if err := s.share(now); err != nil {
			return errors.Join(err, s.commit())
		}
		if s.size >= roundBytes || s.newFiles >= s.roundFiles || s.pending >= writeBytes && !s.write() {
			break
		}
	}
	return s.commit()
}

// commitTime returns when to end the round if the channel has no more by then.
// It is zero for a round without events.
func (s *fileSink) commitTime() time.Time {
	switch {
	case s.size == 0:
		return time.Time{}
	case s.in.Hurried():
		return s.began
	case s.in.Expecting():
		return s.began.Add(commitInterval)
	case s.size >= writeBytes || s.nextSmallCommit.Before(s.began):
		return s.began
	}
	return s.nextSmallCommit
}

func (s *fileSink) spendSmallCommit(now time.Time) {
	if s.size >= writeBytes || now.Before(s.nextSmallCommit) {
		return
	}
	if earliest := now.Add(-commitBurst * commitInterval); s.nextSmallCommit.Before(earliest) {
		s.nextSmallCommit = earliest
	}
	s.nextSmallCommit = s.nextSmallCommit.Add(commitInterval)
}

// earlier takes the zero time for never.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// share gives the events of s.rest to their files, until the round has made
// enough of those.
func (s *fileSink) share(now time.Time) error {
	b := s.rest
	at := 0
	defer func() {
		if s.rest = (channel.Block{}); at < b.Len() {
			s.rest = b.Cut(b.First+uint64(at), b.End())
		}
	}()
	for at < b.Len() {
		bucket, end, err := s.Layout.Bucket(b.Batch, at, now)
		if err != nil {
			return err
		}
		for f := s.open[bucket]; at < end; {
			n := 0
			if f != nil {
				n = f.room(&s.Config, b.Batch, at, end)
			}
			if n == 0 && s.newFiles >= s.roundFiles {
				return nil
			} else if n == 0 {
				f = s.startFile(bucket, f, now)
				continue
			}
			s.give(f, b.Cut(b.First+uint64(at), b.First+uint64(at+n)), now)
			at += n
		}
	}
	return nil
}

func (s *fileSink) give(f *file, b channel.Block, now time.Time) {
	if s.size == 0 {
		s.began = now
	}
	s.enrol(f)
	s.uses.MoveToBack(f.use)
	f.touched = now
	f.pending, f.unacked = append(f.pending, b.Batch), f.unacked.Append(b.First, b.End())
	f.events += b.Len()
	f.bodyBytes += bodyBytes(b.Batch, 0, b.Len())
	s.size += b.Size()
	s.pending += b.Size()
}

func (s *fileSink) enrol(f *file) {
	if !f.inRound {
		f.inRound = true
		s.round = append(s.round, f)
	}
}

// startFile begins a bucket's next file, which is created at its first write.
func (s *fileSink) startFile(bucket string, full *file, now time.Time) *file {
	if full != nil {
		s.roll(full)
	} else if s.MaxOpenFiles > 0 && len(s.open) >= s.MaxOpenFiles {
		s.roll(s.uses.Front().Value.(*file))
	}
	name := s.Layout.NewFile(bucket, full != nil, now)
	f := &file{
		record: record{
			key: rand.Text(), Root: s.Root, User: s.Access.User, Timeout: s.Access.Timeout,
			InUse: name.InUse, Stem: name.Stem, Extension: name.Extension,
		},
		bucket: bucket, until: name.Until, touched: now, encoder: s.Format.NewEncoder(),
	}
	s.open[bucket], f.use = f, s.uses.PushBack(f)
	s.nextExpiry = earlier(s.nextExpiry, s.expiry(f))
	s.newFiles++
	return f
}

// roll stops giving events to f. It is closed after the round's commit.
func (s *fileSink) roll(f *file) {
	s.enrol(f)
	if f.use != nil {
		s.uses.Remove(f.use)
		delete(s.open, f.bucket)
		f.use = nil
	}
}

func (s *fileSink) expiry(f *file) time.Time {
	if s.IdleTimeout > 0 {
		return earlier(f.until, f.touched.Add(s.IdleTimeout))
	}
	return f.until
}

// expire rolls the files whose time is up, and reports whether there were any.
func (s *fileSink) expire(now time.Time) (rolled bool) {
	if s.nextExpiry.IsZero() || now.Before(s.nextExpiry) {
		return false
	}
	s.nextExpiry = time.Time{}
	for _, f := range s.open {
		if expiry := s.expiry(f); !expiry.IsZero() && !now.Before(expiry) {
			s.roll(f)
			rolled = true
		} else {
			s.nextExpiry = earlier(s.nextExpiry, expiry)
		}
	}
	return rolled
}

func (s *fileSink) Close(ctx context.Context) error {
	err := s.undecided
	if err == nil {
		for _, f := range s.open {
			s.roll(f)
		}
		err = s.commit()
	}
	return errors.Join(err, s.finisher.close(ctx), s.fs.Close())
}

package file

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sort"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice-agent/sluice/channel"
	"github.com/sluice-agent/sluice/channel/internal/boltfile"
	"github.com/sluice-agent/sluice/channel/internal/checkpoint"
	"github.com/sluice-agent/sluice/component"
	"github.com/sluice-agent/sluice/internal/disk"
	"github.com/sluice-agent/sluice/internal/wire"
)

// freshLimit bounds the blocks that are kept in memory after they are stored,
// which spares a sink that keeps up from reading them back.
const freshLimit = 4 << 20

type store struct {
	settings
	env      *component.Env
	id       string
	locks    []io.Closer
	stopping atomic.Bool
	spares   spares

	// checkpointMu guards checkpoint, and is taken before mu.
	checkpointMu sync.Mutex
	checkpoint   *checkpoint.File
	// saving waits for endTimer's function.
	saving sync.WaitGroup

	// Append's own.
	writer     *boltfile.DB // that of active, or nil if a new segment is due
	writerSize int64
	dirTurn    int
	scratch    sync.Pool

	// Read's own: the segment that it has open.
	reading *segment

	mu       sync.Mutex
	segments []*segment
	active   *segment
	// state is that of the newest segment: all cursors. Only Append changes it.
	state      boltfile.State
	end        uint64
	savedEnd   uint64      // the end that the checkpoint has
	endTimer   *time.Timer // set while a save of it is due
	delivered  channel.Set
	fresh      []channel.Block
	freshBytes int
	// freshEnd is the end of what has been read, or is in fresh. A sink that is
	// further behind gains nothing from fresh blocks.
	freshEnd uint64
}

var _ channel.Store = (*store)(nil)

func (s *store) Append(entries []channel.Entry) error {
	defer s.keepEndCurrent()
	end := entries[len(entries)-1].End()
	size := 0
	for _, e := range entries {
		size += e.Size()
	}
	if err := s.prepareWriter(size); err != nil {
		return err
	}
	buffer, _ := s.scratch.Get().(*[]byte)
	if buffer == nil {
		buffer = new([]byte)
	}
	defer s.scratch.Put(buffer)
	*buffer = slices.Grow((*buffer)[:0], size)

	var firsts []uint64
	var records [][]byte
	changes := boltfile.State{endKey: wire.AppendUint(nil, end)}
	for _, e := range entries {
		changes.SetCursors(e.Cursors)
		if e.Len() > 0 {
			start := len(*buffer)
			*buffer = appendRecord(*buffer, s.id, e.Block)
			firsts, records = append(firsts, e.First), append(records, (*buffer)[start:])
		}
	}
	written, err := appendRecords(s.writer, firsts, records, changes)
	if err != nil {
		s.spares.drop()
		path := s.writer.Path()
		if errors.Is(err, boltfile.ErrDamaged) {
			s.writer = nil
		}
		return fmt.Errorf("append to %s: %w", path, err)
	}
	if s.writerSize = written; written >= s.segmentSize {
		s.spares.noteFull()
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	s.state.Apply(changes)
	s.end = end
	for _, e := range entries {
		if e.Len() > 0 && s.freshBytes < freshLimit && e.First == s.freshEnd {
			e.Slab.Hold()
			s.freshEnd = e.End()
			s.fresh = append(s.fresh, e.Block)
			s.freshBytes += e.Size()
		}
	}
	return nil
}

// prepareWriter makes sure that there is a segment to append to, and that size
// bytes of events leave enough of the disk free.
func (s *store) prepareWriter(size int) error {
	s.mu.Lock()
	active := s.active
	s.mu.Unlock()
	// A segment that is damaged, or was deleted under us, must not get more.
	if s.writer != nil && !active.writable() {
		s.writer = nil
	}
	if s.writer == nil || s.writerSize >= s.segmentSize && s.end > active.first {
		if err := s.roll(); err != nil {
			return err
		}
	}
	if size == 0 || s.stopping.Load() {
		return nil
	}
	dir := filepath.Dir(s.writer.Path())
	free, err := disk.Free(dir)
	if err != nil || free-int64(size) >= s.minimumFree {
		return err
	}
	// The next try starts a new segment, so that this one's space comes back
	// once it is delivered, or so that the next folder gets its turn.
	s.writerSize = s.segmentSize
	s.spares.drop()
	return fmt.Errorf("%s would have less than minimumRequiredSpace (%d bytes) free: make room on that disk or lower the setting", dir, s.minimumFree)
}

// roll starts a new segment, which gets all cursors.
func (s *store) roll() error {
	s.mu.Lock()
	next := &segment{id: s.id, first: s.end}
	state := maps.Clone(s.state)
	var previous *segment
	if n := len(s.segments); n > 0 {
		previous = s.segments[n-1]
	}
	s.mu.Unlock()
	state[endKey] = wire.AppendUint(nil, next.first)

	// A segment without events is replaced, as its successor has the same name.
	replaces := previous != nil && previous.first == next.first
	if replaces {
		next.path = previous.path
	} else {
		next.path = s.segmentPath(next.first)
	}
	// Whatever happens, a file of that name may now exist, and would hide
	// later appends to the previous segment.
	s.writer = nil
	if err := disk.MakeDir(filepath.Dir(next.path), 0o700); err != nil {
		return err
	}
	db, err := boltfile.Create(next.path, state, s.spares.reuse)
	if err != nil {
		return err
	}
	next.db, s.writer, s.writerSize = db, db, 0

	s.mu.Lock()
	if replaces {
		s.segments = s.segments[:len(s.segments)-1]
	}
	s.segments, s.active = append(s.segments, next), next
	s.mu.Unlock()
	if previous != nil {
		err = previous.close()
	}
	s.trim()
	return err
}

func (s *segment) writable() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, err := os.Stat(s.path)
	return !s.damaged && !errors.Is(err, fs.ErrNotExist)
}

func (s *store) Read(n uint64) (channel.Block, error) {
	s.mu.Lock()
	for len(s.fresh) > 0 && s.fresh[0].First <= n {
		block := s.fresh[0]
		s.fresh[0] = channel.Block{}
		s.fresh = s.fresh[1:]
		s.freshBytes -= block.Size()
		if n < block.End() {
			s.mu.Unlock()
			return block, nil
		}
	}
	i := sort.Search(len(s.segments), func(i int) bool { return s.segments[i].first > n })
	seg, end := s.segments[i-1], s.end
	if i < len(s.segments) {
		end = s.segments[i].first
	}
	// The newest is closed when it is succeeded; it may be in use for writing.
	previous := s.reading
	leaving := previous != nil && previous != seg && previous != s.segments[len(s.segments)-1]
	s.mu.Unlock()

	s.reading = seg
	if leaving {
		if err := previous.close(); err != nil {
			return channel.Block{}, err
		}
	}
	block, err := s.readSegment(seg, n, end)
	if errors.Is(err, fs.ErrNotExist) {
		return channel.Block{First: end}, nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.freshEnd = max(s.freshEnd, block.End())
	return block, err
}

func (s *store) readSegment(seg *segment, n, end uint64) (channel.Block, error) {
	seg.mu.Lock()
	defer seg.mu.Unlock()
	// One that is still being appended to may have grown since it was scanned.
	if last := len(seg.salvaged) - 1; seg.damaged && last >= 0 && n < seg.salvaged[last].events.To {
		return seg.readSalvaged(n, end)
	}
	err := fmt.Errorf("%w: event %d is not in it", boltfile.ErrDamaged, n)
	if !seg.damaged {
		var block channel.Block
		if block, err = seg.read(n, end); !errors.Is(err, boltfile.ErrDamaged) {
			return block, err
		}
	}
	if err := seg.salvage(s.env, err); err != nil {
		return channel.Block{}, err
	}
	return seg.readSalvaged(n, end)
}

func (s *store) Cursors(owner string) []channel.Cursor {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.state.Cursors(owner)
}

func (s *store) Memory() int { return 0 }

func (s *store) Stopping() { s.stopping.Store(true) }

func (s *store) Close() error {
	s.spares.drop()
	var err error
	if s.checkpoint != nil {
		err = s.closeCheckpoint()
	}
	for _, seg := range s.segments {
		err = errors.Join(err, seg.close())
	}
	for _, lock := range s.locks {
		err = errors.Join(err, lock.Close())
	}
	return err
}

package file

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"unsafe"

	"go.etcd.io/bbolt"

	"github.com/sluice-agent/sluice/channel"
	"github.com/sluice-agent/sluice/channel/internal/boltfile"
	"github.com/sluice-agent/sluice/event"
	"github.com/sluice-agent/sluice/internal/disk"
	"github.com/sluice-agent/sluice/internal/wire"
)

var (
	eventsBucket = []byte("events")
	recordKey    = []byte("r")
)

// A segment is one file of events: those from first up to the next segment's.
// Only the run that created it writes to it.
type segment struct {
	id    string
	first uint64
	// hollow says that it is delivered, and its file empty. The store's lock guards it.
	hollow bool

	// mu is held to read, open and close. Appends need only the database.
	mu sync.Mutex
	// path is empty once the file is removed.
	path string
	db   *boltfile.DB
	// salvaged, once the segment has proved damaged, locates the intact records.
	salvaged []location
	damaged  bool
}

func eventKey(n uint64) []byte {
	return binary.BigEndian.AppendUint64(nil, n)
}

// appendRecords stores records, keyed by their first events, and changes to the state.
func appendRecords(db *boltfile.DB, firsts []uint64, records [][]byte, changes boltfile.State) (size int64, err error) {
	err = db.Update(func(tx *bbolt.Tx) error {
		size = tx.Size()
		events, err := tx.CreateBucketIfNotExists(eventsBucket)
		if err != nil {
			return err
		}
		events.FillPercent = 1 // keys only rise
		for i, record := range records {
			// In a bucket of its own, a large record is not rewritten with its neighbours.
			own, err := events.CreateBucketIfNotExists(eventKey(firsts[i]))
			if err != nil {
				return err
			}
			if err := own.Put(recordKey, record); err != nil {
				return err
			}
			size += int64(len(record))
		}
		return boltfile.Put(tx, changes)
	})
	return size, err
}

// open prepares the segment for reading. The caller holds s.mu.
func (s *segment) open() (err error) {
	if s.db == nil {
		s.db, err = boltfile.OpenReadOnly(s.path)
	}
	return err
}

// load returns the segment's state and the number after its last event. The
// caller holds s.mu.
func (s *segment) load() (boltfile.State, uint64, error) {
	if err := s.open(); err != nil {
		return nil, 0, err
	}
	state, err := s.db.Load()
	if err != nil {
		return nil, 0, err
	}
	r := wire.NewReader(state[endKey])
	end := r.Uint()
	if r.Err() != nil {
		return nil, 0, fmt.Errorf("%s is %w: its end is missing", s.path, boltfile.ErrDamaged)
	}
	return state, end, nil
}

// read returns the block that holds event n, or ErrDamaged. The next segment
// starts at event next. The caller holds s.mu.
func (s *segment) read(n, next uint64) (channel.Block, error) {
	if err := s.open(); err != nil {
		return channel.Block{}, err
	}
	var data []byte
	var slab *event.Slab
	err := s.db.View(func(tx *bbolt.Tx) (err error) {
		data, slab, err = s.copyOut(findRecord(tx, n), tx.Size())
		return err
	})
	if err != nil {
		return channel.Block{}, err
	}
	block, _, err := decodeRecord(data, s.id)
	if err == nil && block.First <= n && n < block.End() {
		block.Slab = slab
		return block, nil
	}
	if _, end, err := s.load(); err == nil && end <= n { // this file is whole, and the one after it missing
		return channel.Block{First: next}, nil
	}
	return channel.Block{}, fmt.Errorf("%w: no intact record holds event %d", boltfile.ErrDamaged, n)
}

// findRecord returns the last record that starts at or before event n, or nil.
func findRecord(tx *bbolt.Tx, n uint64) []byte {
	events := tx.Bucket(eventsBucket)
	if events == nil {
		return nil
	}
	cursor := events.Cursor()
	key, _ := cursor.Seek(eventKey(n + 1))
	if key == nil {
		key, _ = cursor.Last()
	} else {
		key, _ = cursor.Prev()
	}
	if own := events.Bucket(key); own != nil {
		return own.Get(recordKey)
	}
	return nil
}

// copyOut copies a value that bbolt returned. A large one is read from the file
// and not through bbolt's memory map, whose pages would count as the agent's
// memory and come from a cold disk one at a time.
func (s *segment) copyOut(value []byte, fileSize int64) ([]byte, *event.Slab, error) {
	if int64(len(value)) > fileSize {
		return nil, nil, fmt.Errorf("%w: a record is longer than the file", boltfile.ErrDamaged)
	}
	offset := uintptr(unsafe.Pointer(unsafe.SliceData(value))) - s.db.Info().Data
	if offset >= uintptr(fileSize) { // bbolt made its own copy of a small one
		return append([]byte(nil), value...), nil, nil
	}
	data, slab := event.NewSlab(len(value))
	return data, slab, boltfile.ReadAt(s.db.File, data, int64(offset))
}

// close frees the descriptors. The segment can be read again later.
func (s *segment) close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	db := s.db
	if s.db = nil; db == nil {
		return nil
	}
	return db.Close()
}

// remove closes the segment and hands its file to discard.
func (s *segment) remove(discard func(path string) error) error {
	err := s.close()
	s.mu.Lock()
	defer s.mu.Unlock()
	path := s.path
	s.path = ""
	return errors.Join(err, discard(path))
}

// hollowOut leaves an empty file in the segment's place.
func (s *segment) hollowOut() error {
	if err := s.close(); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.path == "" {
		return nil
	}
	hollow := strings.TrimSuffix(s.path, segmentSuffix) + hollowSuffix
	if err := os.Rename(s.path, hollow); err != nil {
		return err
	}
	s.path = hollow
	// Truncating would also empty the second name of a damaged one.
	return disk.WriteFile(hollow, strings.NewReader(""))
}

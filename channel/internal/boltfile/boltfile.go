// Package boltfile adds to bbolt what a channel needs in order to trust it:
// atomic creation, checksummed values, and errors in place of panics.
package boltfile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"runtime/debug"
	"slices"
	"syscall"
	"time"

	"go.etcd.io/bbolt"

	"github.com/sluice-agent/sluice/internal/disk"
)

// Version is the format of all files that this build writes.
const Version = 1

// ErrDamaged reports a file whose content is not what was written.
var ErrDamaged = errors.New("damaged")

// Castagnoli is the table of the checksum that guards all stored values.
var Castagnoli = crc32.MakeTable(crc32.Castagnoli)

// mapSize is more than a file normally grows to, so that it is mapped once:
// mapping it again would wait for readers.
const mapSize = 64 << 20

const versionKey = "version"

var stateBucket = []byte("state")

// State is the small values of a file. In a change, nil is a removal.
type State map[string][]byte

// Create durably replaces path with a file that holds state. prepare, unless
// nil, may work on that file before it gets its name.
func Create(path string, state State, prepare func(temp string) error) (*bbolt.DB, error) {
	err := disk.Replace(path, func(temp string) error {
		db, err := Open(temp)
		if err != nil {
			return err
		}
		err = db.Update(func(tx *bbolt.Tx) error {
			return errors.Join(Put(tx, state), Put(tx, State{versionKey: {Version}}))
		})
		if err = errors.Join(err, db.Close()); err != nil || prepare == nil {
			return err
		}
		return prepare(temp)
	})
	if err != nil {
		return nil, err
	}
	return Open(path)
}

// Open opens a file for writing.
func Open(path string) (*bbolt.DB, error) {
	return open(path, bbolt.Options{})
}

// OpenReadOnly opens a file for reading.
func OpenReadOnly(path string) (*bbolt.DB, error) {
	return open(path, bbolt.Options{ReadOnly: true})
}

func open(path string, options bbolt.Options) (db *bbolt.DB, err error) {
	options.InitialMmapSize = mapSize
	options.FreelistType = bbolt.FreelistMapType
	options.NoStatistics = true
	options.Timeout = time.Second
	// The sync that ends each transaction covers the file's length too.
	options.NoGrowSync = true
	err = Guard(func() error {
		db, err = bbolt.Open(path, 0o600, &options)
		return err
	})
	// What the system refuses says nothing about the content.
	var errno syscall.Errno
	if err != nil && (!errors.As(err, &errno) || errno == syscall.EBADF) && !errors.Is(err, ErrDamaged) {
		err = fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return db, nil
}

// Guard runs f, and turns what bbolt does on meeting a bad page, a panic or a
// memory fault, into ErrDamaged.
func Guard(f func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: %v", ErrDamaged, cause)
		}
	}()
	return f()
}

// Put applies changes to the file's state.
func Put(tx *bbolt.Tx, changes State) error {
	bucket, err := tx.CreateBucketIfNotExists(stateBucket)
	if err != nil {
		return err
	}
	// bbolt inserts into a sorted slice, which is quadratic in any other order.
	keys := make([]string, 0, len(changes))
	for key := range changes {
		keys = append(keys, key)
	}
	slices.Sort(keys)
	for _, key := range keys {
		k := []byte(key)
		if value := changes[key]; value == nil {
			err = bucket.Delete(k)
		} else {
			err = bucket.Put(k, binary.BigEndian.AppendUint32(slices.Clip(value), checksum(k, value)))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Load returns the file's state, or ErrDamaged if any of it is wrong.
func Load(db *bbolt.DB) (State, error) {
	state := State{}
	err := Guard(func() error {
		return db.View(func(tx *bbolt.Tx) error {
			bucket := tx.Bucket(stateBucket)
			if bucket == nil {
				return fmt.Errorf("%w: its state is missing", ErrDamaged)
			}
			return bucket.ForEach(func(key, stored []byte) error {
				n := len(stored) - crc32.Size
				if n < 0 || binary.BigEndian.Uint32(stored[n:]) != checksum(key, stored[:n]) {
					return fmt.Errorf("%w: wrong checksum", ErrDamaged)
				}
				state[string(key)] = append([]byte{}, stored[:n]...)
				return nil
			})
		})
	})
	version := state[versionKey]
	delete(state, versionKey)
	if len(version) == 1 && version[0] != Version {
		err = fmt.Errorf("it has format version %d, and this sluice reads %d: use a newer sluice", version[0], Version)
	} else if len(version) != 1 && err == nil {
		err = fmt.Errorf("%w: its version is missing", ErrDamaged)
	}
	if err != nil {
		return nil, &fs.PathError{Op: "read", Path: db.Path(), Err: err}
	}
	return state, nil
}

func checksum(key, value []byte) uint32 {
	return crc32.Update(crc32.Checksum(key, Castagnoli), Castagnoli, value)
}

// Apply makes changes to s.
func (s State) Apply(changes State) {
	for key, value := range changes {
		if value == nil {
			delete(s, key)
		} else {
			s[key] = value
		}
	}
}

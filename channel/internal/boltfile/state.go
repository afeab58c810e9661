package boltfile

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io/fs"
	"maps"
	"slices"

	"go.etcd.io/bbolt"
)

// Version is the format of all files that this build writes.
const Version = 1

// Castagnoli is the table of the checksum that guards all stored values.
var Castagnoli = crc32.MakeTable(crc32.Castagnoli)

const versionKey = "version"

// Each value in stateBucket ends in a checksum. The bucket's sequence number is
// the sum of those, which shows when a value is missing.
var stateBucket = []byte("state")

// State is the small values of a file. In a change, nil is a removal.
type State map[string][]byte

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

// Put applies changes to the file's state.
func Put(tx *bbolt.Tx, changes State) error {
	bucket, err := tx.CreateBucketIfNotExists(stateBucket)
	if err != nil {
		return err
	}
	total := bucket.Sequence()
	// bbolt inserts into a sorted slice, which is quadratic in any other order.
	for _, name := range slices.Sorted(maps.Keys(changes)) {
		key := []byte(name)
		if old := bucket.Get(key); old != nil {
			_, sum, ok := unseal(key, old)
			if !ok {
				return errChecksum
			}
			total -= uint64(sum)
		}
		if value := changes[name]; value == nil {
			err = bucket.Delete(key)
		} else {
			sum := checksum(key, value)
			total += uint64(sum)
			err = bucket.Put(key, binary.BigEndian.AppendUint32(slices.Clip(value), sum))
		}
		if err != nil {
			return err
		}
	}
	return bucket.SetSequence(total)
}

var errChecksum = fmt.Errorf("%w: its state has a wrong checksum", ErrDamaged)

// Load returns the file's state, or ErrDamaged if any of it is wrong.
func (db *DB) Load() (State, error) {
	state := State{}
	err := db.View(func(tx *bbolt.Tx) error {
		bucket := tx.Bucket(stateBucket)
		if bucket == nil {
			return fmt.Errorf("%w: its state is missing", ErrDamaged)
		}
		// This comes first, as another version may store all else in another way.
		if version, _, ok := unseal([]byte(versionKey), bucket.Get([]byte(versionKey))); !ok || len(version) != 1 {
			return fmt.Errorf("%w: its version is missing", ErrDamaged)
		} else if version[0] != Version {
			return fmt.Errorf("it has format version %d, and this sluice reads %d: use a newer sluice", version[0], Version)
		}
		var total uint64
		err := bucket.ForEach(func(key, stored []byte) error {
			value, sum, ok := unseal(key, stored)
			if !ok {
				return errChecksum
			}
			total += uint64(sum)
			state[string(key)] = append([]byte{}, value...)
			return nil
		})
		if err == nil && total != bucket.Sequence() {
			return errChecksum
		}
		return err
	})
	if err != nil {
		return nil, &fs.PathError{Op: "read", Path: db.File.Name(), Err: err}
	}
	delete(state, versionKey)
	return state, nil
}

func unseal(key, stored []byte) (value []byte, sum uint32, ok bool) {
	n := len(stored) - crc32.Size
	if n < 0 {
		return nil, 0, false
	}
	value, sum = stored[:n], binary.BigEndian.Uint32(stored[n:])
	return value, sum, sum == checksum(key, value)
}

func checksum(key, value []byte) uint32 {
	return crc32.Update(crc32.Checksum(key, Castagnoli), Castagnoli, value)
}

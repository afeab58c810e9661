// Package boltfile adds to bbolt what a channel needs in order to trust it:
// atomic creation, checked pages and values, and errors in place of panics.
package boltfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"sync/atomic"
	"time"

	"go.etcd.io/bbolt"
	"golang.org/x/sys/unix"

	"github.com/sluice-agent/sluice/internal/disk"
)

// ErrDamaged reports a file whose content is not what was written.
var ErrDamaged = errors.New("damaged")

// mapSize is more than a file normally grows to, so that it is mapped once:
// mapping it again would wait for readers.
const mapSize = 64 << 20

// smallFile is the size up to which all of a file may stay mapped.
const smallFile = 2 << 20

// A DB is an open file. Where bbolt would panic or fault on it, its methods
// return ErrDamaged.
type DB struct {
	*bbolt.DB
	// File is the database's descriptor, for reading.
	File *os.File

	pageSize uint64
	// broken is set by a panic, which may have left bbolt's locks held.
	broken atomic.Bool
}

// Create durably replaces path with a file that holds state. prepare, unless
// nil, may work on that file before it gets its name.
func Create(path string, state State, prepare func(temp string) error) (*DB, error) {
	err := disk.Replace(path, func(temp string) error {
		file, err := os.OpenFile(temp, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		db, err := attach(file, bbolt.Options{})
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
	return open(path, os.O_RDWR)
}

// Open opens an existing file for writing.
func Open(path string) (*DB, error) {
	return openSynced(path, os.O_RDWR)
}

// OpenReadOnly opens a file for reading.
func OpenReadOnly(path string) (*DB, error) {
	return openSynced(path, os.O_RDONLY)
}

// openSynced makes what it finds durable. A process that was killed may have
// left the file's last transaction, or its name, only in the page cache.
func openSynced(path string, flag int) (*DB, error) {
	db, err := open(path, flag)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(db.File.Sync(), disk.SyncDir(filepath.Dir(path))); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

func open(path string, flag int) (*DB, error) {
	file, err := os.OpenFile(path, flag, 0)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err == nil {
		err = verify(file, info.Size())
	}
	if err != nil {
		return nil, errors.Join(&fs.PathError{Op: "open", Path: path, Err: err}, file.Close())
	}
	return attach(file, bbolt.Options{ReadOnly: flag == os.O_RDONLY})
}

// attach hands file to bbolt, which closes it from then on.
func attach(file *os.File, options bbolt.Options) (*DB, error) {
	options.OpenFile = func(string, int, fs.FileMode) (*os.File, error) { return file, nil }
	options.InitialMmapSize = mapSize
	options.FreelistType = bbolt.FreelistMapType
	options.NoStatistics = true
	options.Timeout = time.Second
	// The sync that ends each transaction covers the file's length too.
	options.NoGrowSync = true
	db := &DB{File: file}
	err := db.guard(func() (err error) {
		db.DB, err = bbolt.Open(file.Name(), 0o600, &options)
		return err
	})
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: file.Name(), Err: err}
	}
	db.pageSize = uint64(db.Info().PageSize)
	return db, nil
}

// Update runs f in a transaction that writes.
func (db *DB) Update(f func(*bbolt.Tx) error) error {
	return db.transact(db.DB.Update, f)
}

// View runs f in a transaction that reads.
func (db *DB) View(f func(*bbolt.Tx) error) error {
	return db.transact(db.DB.View, f)
}

func (db *DB) transact(run func(func(*bbolt.Tx) error) error, f func(*bbolt.Tx) error) error {
	if db.broken.Load() {
		return ErrDamaged
	}
	// On a file that was emptied while open, bbolt would panic under a lock that
	// a transaction in progress needs. That one may be writing either meta page.
	if _, err := readMeta(db.File, 0); err != nil {
		if _, err := readMeta(db.File, db.pageSize); err != nil {
			return err
		}
	}
	return db.guard(func() error {
		return run(func(tx *bbolt.Tx) error {
			db.unmapOldPages(tx)
			return f(tx)
		})
	})
}

// unmapOldPages is called in a transaction, which keeps the map in place. The
// system maps whole runs of a file's cached pages when bbolt touches one, and
// they would all count as the agent's memory.
func (db *DB) unmapOldPages(tx *bbolt.Tx) {
	if size := tx.Size(); size > smallFile {
		_, _, _ = unix.Syscall(unix.SYS_MADVISE, db.Info().Data, uintptr(size), unix.MADV_DONTNEED) // only advice
	}
}

func (db *DB) guard(f func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			db.broken.Store(true)
			err = fmt.Errorf("%w: %v", ErrDamaged, cause)
		}
	}()
	return f()
}

// Close closes the file.
func (db *DB) Close() error {
	if db.broken.Load() {
		go func() { _ = db.DB.Close() }() // it may wait for ever, and the damage is known
		return nil
	}
	return db.DB.Close()
}

// Package disk holds the steps that make the agent's own files durable and
// exclusive. What it creates is private to the user.
package disk

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// TempSuffix ends the name of a file that is still being built.
const TempSuffix = ".new"

// SyncDir makes the creations, renames and removals in dir durable.
func SyncDir(dir string) error {
	d, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(d.Sync(), d.Close())
}

// Foreign reports whether SyncDir failed because the folder is unreadable, or on
// a file system that takes no writes and no syncs. The agent did not make the
// entries of such a one.
func Foreign(err error) bool {
	return errors.Is(err, fs.ErrPermission) || errors.Is(err, unix.EINVAL) || errors.Is(err, unix.EROFS)
}

// MakeDir durably creates dir and any missing parents.
func MakeDir(dir string, mode fs.FileMode) error {
	parent := filepath.Dir(dir)
	if info, err := os.Stat(dir); err == nil && info.IsDir() {
		// An earlier call may have stopped short of syncing the last folder that it made.
		if err := SyncDir(parent); !Foreign(err) {
			return err
		}
		return nil
	}
	if parent != dir {
		if err := MakeDir(parent, mode); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(dir, mode); err != nil {
		return err
	}
	return SyncDir(parent)
}

// Replace has build make and sync a file under a temporary name, then durably
// moves it to path. After a crash, path is the old file or the whole new one.
func Replace(path string, build func(temp string) error) error {
	temp := path + TempSuffix
	if err := Remove(temp); err != nil {
		return err
	}
	if err := build(temp); err != nil {
		return errors.Join(err, Remove(temp))
	}
	if err := os.Rename(temp, path); err != nil {
		return err
	}
	return SyncDir(filepath.Dir(path))
}

// WriteFile atomically and durably replaces path with content.
func WriteFile(path string, content io.Reader) error {
	return Replace(path, func(temp string) error {
		f, err := os.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		_, err = io.Copy(f, content)
		return errors.Join(err, f.Sync(), f.Close())
	})
}

// Remove removes path if it is there.
func Remove(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// ErrLocked reports that another process holds a lock.
var ErrLocked = errors.New("in use by another agent")

// Lock takes the lock file at path, without waiting, until the result is
// closed or the process ends.
func Lock(path string) (io.Closer, error) {
	if err := MakeDir(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		if errors.Is(err, unix.EWOULDBLOCK) {
			err = ErrLocked
		}
		return nil, errors.Join(fmt.Errorf("lock %s: %w", path, err), f.Close())
	}
	return f, nil
}

// Free returns the bytes that an ordinary user can still write under dir.
func Free(dir string) (int64, error) {
	var st unix.Statfs_t
	if err := unix.Statfs(dir, &st); err != nil {
		return 0, &fs.PathError{Op: "statfs", Path: dir, Err: err}
	}
	return int64(st.Bavail) * int64(st.Bsize), nil //nolint:unconvert // the type of Bsize differs between systems
}

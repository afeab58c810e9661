package filesystem

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/sluice-agent/sluice/internal/disk"
)

// maxKnownDirs bounds the memory of local.durable. Forgetting only costs syncs.
const maxKnownDirs = 10000

type local struct {
	mu sync.Mutex
	// durable holds the folders whose own names are known to be on disk. That a
	// folder exists is not enough: whoever made it may not have synced it yet.
	durable map[string]bool
}

func newLocal() *local {
	return &local{durable: map[string]bool{}}
}

func (l *local) Create(path string) (File, error) {
	if err := l.makeParents(path); err != nil {
		return nil, localError("create", path, err)
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return nil, localError("create", path, err)
	}
	info, err := f.Stat()
	if err != nil {
		return nil, localError("create", path, cmp.Or(err, f.Close(), os.Remove(path)))
	}
	return &localFile{f: f, info: info}, nil
}

func (l *local) makeParents(path string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.durable) > maxKnownDirs {
		clear(l.durable)
	}
	return l.makeDir(filepath.Dir(path))
}

func (l *local) makeDir(dir string) error {
	parent := filepath.Dir(dir)
	_, err := os.Stat(dir)
	existed := err == nil
	if parent == dir || existed && l.durable[dir] {
		return nil
	}
	if err := l.makeDir(parent); err != nil {
		return err
	}
	if !existed {
		if err := os.Mkdir(dir, 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	if err := disk.SyncDir(parent); err != nil && (!existed || !disk.Foreign(err)) {
		return err
	}
	l.durable[dir] = true
	return nil
}

func (l *local) Stat(path string) (Info, error) {
	info, err := os.Lstat(path)
	if err != nil {
		return Info{}, localError("stat", path, err)
	}
	return Info{ID: inode(info), Size: info.Size()}, nil
}

func (l *local) Seal(_ context.Context, path string) (size int64, err error) {
	err = amend(path, func(_ *os.File, length int64) error {
		size = length
		return nil
	})
	return size, localError("seal", path, err)
}

func (l *local) Truncate(_ context.Context, path string, size int64) error {
	return localError("truncate", path, amend(path, func(f *os.File, length int64) error {
		if err := checkShrinks(length, size); err != nil {
			return err
		}
		return f.Truncate(size)
	}))
}

// amend opens an existing file, hands it to change with its length, and syncs it.
func amend(path string, change func(*os.File, int64) error) error {
	f, err := os.OpenFile(path, os.O_WRONLY|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return err
	}
	info, err := f.Stat()
	if err == nil {
		err = change(f, info.Size())
	}
	if err == nil {
		err = f.Sync()
	}
	return cmp.Or(err, f.Close())
}

func (l *local) Rename(from, to string) error {
	return localError("rename", from+" to "+localRoot+to, l.rename(from, to))
}

func (l *local) rename(from, to string) error {
	sameDir := filepath.Dir(from) == filepath.Dir(to)
	if !sameDir {
		if err := l.makeParents(to); err != nil {
			return err
		}
	}
	if err := renameExclusive(from, to); err != nil {
		return err
	}
	if err := disk.SyncDir(filepath.Dir(to)); err != nil || sameDir {
		return err
	}
	return disk.SyncDir(filepath.Dir(from))
}

// renameIfFree is for systems that cannot check and rename in one step.
func renameIfFree(from, to string) error {
	if _, err := os.Lstat(from); err != nil {
		return err
	}
	if _, err := os.Lstat(to); !errors.Is(err, fs.ErrNotExist) {
		return cmp.Or(err, fs.ErrExist)
	}
	return syscall.Rename(from, to)
}

func (l *local) Remove(path string) error {
	err := os.Remove(path)
	if err == nil {
		err = disk.SyncDir(filepath.Dir(path))
	}
	return localError("remove", path, err)
}

func (l *local) SyncName(path string) error {
	err := disk.SyncDir(filepath.Dir(path))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return localError("sync the folder of", path, err)
}

func (l *local) Close() error { return nil }

func inode(info fs.FileInfo) uint64 {
	return info.Sys().(*syscall.Stat_t).Ino
}

// localError names the operation and the URL, or returns nil for nil.
func localError(op, path string, err error) error {
	if err == nil {
		return nil
	}
	if e, ok := errors.AsType[*fs.PathError](err); ok && e.Path == path {
		err = e.Err
	}
	return fmt.Errorf("%s %s%s: %w", op, localRoot, path, err)
}

package filesystem

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/sluice-agent/sluice/internal/disk"
)

// writeBackBytes is how much is written before the disk is told to start on it,
// which leaves Sync little to wait for.
const writeBackBytes = 1 << 20

type localFile struct {
	f    *os.File
	info fs.FileInfo

	written, handedOver, synced int64
	nameSynced                  bool
	// err is the first failure. The kernel reports a lost write only once, so a
	// second sync would succeed.
	err error
}

func (f *localFile) ID() uint64 { return inode(f.info) }

func (f *localFile) Write(p []byte) (int, error) {
	start := f.written
	for piece := range slices.Chunk(p, writeBackBytes) {
		if f.err != nil {
			break
		}
		n, err := f.f.Write(piece)
		f.written += int64(n)
		f.err = localError("write", f.f.Name(), err)
		if pending := f.written - f.handedOver; pending >= writeBackBytes {
			startWriteBack(f.f, f.handedOver, pending)
			f.handedOver = f.written
		}
	}
	return int(f.written - start), f.err
}

func (f *localFile) Sync() error {
	if f.err == nil {
		f.err = localError("sync", f.f.Name(), f.sync())
	}
	return f.err
}

func (f *localFile) sync() error {
	if err := syncData(f.f); err != nil {
		return err
	}
	f.synced, f.handedOver = f.written, f.written
	if !f.nameSynced {
		if err := disk.SyncDir(filepath.Dir(f.f.Name())); err != nil {
			return err
		}
		f.nameSynced = true
	}
	info, err := os.Lstat(f.f.Name())
	if err != nil {
		return err
	}
	return checkSameFile(f.ID(), inode(info))
}

func (f *localFile) Close() error {
	err := f.err
	if f.synced < f.written {
		err = f.Sync()
	}
	return cmp.Or(err, localError("close", f.f.Name(), f.f.Close()))
}

func (f *localFile) Abort() {
	_ = f.f.Close() // whatever is not synced is already given up
}

package taildir

import (
	"encoding/json"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"syscall"
	"time"
	"unicode/utf8"

	"github.com/sluice-agent/sluice/internal/lines"
)

// An inode names a file whatever it is called. The zero value is no file.
type inode struct {
	Device uint64 `json:"dev"`
	Number uint64 `json:"ino"`
}

// A place is an inode number, which alone is not unique, at a path.
type place struct {
	path   string
	number uint64
}

func inodeOf(info fs.FileInfo) inode {
	st := info.Sys().(*syscall.Stat_t)
	return inode{uint64(st.Dev), st.Ino} //nolint:unconvert // Dev is narrower on some systems
}

func unlinked(info fs.FileInfo) bool {
	return info.Sys().(*syscall.Stat_t).Nlink == 0
}

// stored is what a file's cursor holds beside the position.
type stored struct {
	inode
	fingerprint
	// Path is where the file was last seen, and Name where a group last matched it.
	Path string `json:"path"`
	Name string `json:"name"`
	// Family, Since and Rotates restore the file's family.
	Family  string `json:"family"`
	Since   int64  `json:"since"`
	Rotates bool   `json:"rotates,omitempty"`
	// Cut is the position at which a line was last sent without its line end.
	Cut int64 `json:"cut,omitempty"`
	// Grew is when Seen last did, in epoch seconds.
	Grew int64 `json:"grew,omitempty"`
	// Packed is, for a rotation that gzip has packed, its time of last change in
	// epoch nanoseconds, and Length is that of its content.
	Packed int64 `json:"packed,omitempty"`
	Length int64 `json:"length,omitempty"`
	// Truncated says that the content went from under the inode.
	Truncated bool `json:"truncated,omitempty"`
}

// A file is one stream of lines. It outlives renames, and can move to another
// inode that holds the same content.
type file struct {
	stored
	id     string
	group  *group
	family *family
	// position is just past the last event that the channels have.
	position int64

	fd       *os.File // nil unless held open
	size     int64
	modified time.Time
	deleted  bool
	// extent is how long the content that was read is known to have been. Unlike
	// size, it says nothing of what has replaced that content.
	extent int64
	// changed is when size or modified was last seen to change.
	changed time.Time
	// found is when this run first saw the file; lost is when it lost it.
	found, lost time.Time
	// scan is the last scan that saw the file.
	scan int

	// unread says that there may be something to read now, and due when there
	// may be something later.
	unread bool
	due    time.Time
	// vetted says that the file is known to be no copy of another.
	vetted bool
	// ignored says that it is compressed, and cannot be read.
	ignored bool
	// latecomer says that its family was known before it, so it may be a copy.
	latecomer bool
	// owed is how far the file must be read before younger files of its family.
	owed int64
	// noLineEndBefore, if beyond position, says that an overlong line in that
	// charset starts there, and how far it has been searched for its end.
	noLineEndBefore int64
	charset         lines.Charset
	// stopAt is the size at the first look, beyond which a single pass does not read.
	stopAt  int64
	failure error
	// unsaved and forgotten ask for the cursor to be stored or removed.
	unsaved, forgotten bool
}

func (f *file) encode() []byte {
	f.Family, f.Since, f.Rotates = f.family.name, f.family.since, f.family.rotates
	return f.stored.encode()
}

// storedJSON carries the paths as bytes where they are not text, which JSON
// strings would not keep.
type storedJSON struct {
	stored
	Raw [][]byte `json:"raw,omitempty"`
}

func (s stored) encode() []byte {
	j := storedJSON{stored: s}
	if !utf8.ValidString(s.Path) || !utf8.ValidString(s.Name) || !utf8.ValidString(s.Family) {
		j.Raw = [][]byte{[]byte(s.Path), []byte(s.Name), []byte(s.Family)}
	}
	data, _ := json.Marshal(j) // nothing in it can fail to encode
	return data
}

func decodeStored(data []byte) (stored, error) {
	var j storedJSON
	err := json.Unmarshal(data, &j)
	if len(j.Raw) == 3 {
		j.Path, j.Name, j.Family = string(j.Raw[0]), string(j.Raw[1]), string(j.Raw[2])
	}
	return j.stored, err
}

// observe takes in the result of a stat.
func (f *file) observe(info fs.FileInfo, now time.Time) {
	if f.Packed != 0 {
		f.modified = info.ModTime()
		return
	}
	if f.modified.IsZero() {
		f.stopAt = info.Size()
	} else if info.Size() < f.size {
		// Its turn may be far off, and with nothing read would not show this.
		f.extent, f.family.rotates = max(f.extent, f.size), true
	}
	if info.Size() != f.size || !info.ModTime().Equal(f.modified) || unlinked(info) != f.deleted {
		f.size, f.modified, f.deleted = info.Size(), info.ModTime(), unlinked(info)
		f.changed, f.unread = now, true
	}
}

// remaining returns how many bytes of lines f is known to hold beyond its position.
func (f *file) remaining() int64 {
	if f.ignored || f.forgotten {
		return 0
	}
	return max(f.size-f.position, 0)
}

// errMoved reports that a file is not at its path any more.
var errMoved = errors.New("the file has moved")

// acquire opens f unless it is held open, and takes a fresh look at it.
func (t *tailer) acquire(f *file, now time.Time) error {
	if f.Packed != 0 {
		if f.fd != nil {
			return nil
		}
		return t.unpack(f)
	}
	if f.fd != nil {
		info, err := f.fd.Stat()
		if err == nil {
			f.observe(info, now)
		}
		return err
	}
	fd, info, err := openFile(f.Path)
	if err != nil {
		return err
	}
	f.fd = fd
	t.held++
	if inodeOf(info) != f.inode {
		t.close(f)
		return errMoved
	}
	f.observe(info, now)
	return nil
}

func openFile(path string) (*os.File, fs.FileInfo, error) {
	// Should the name have become a pipe, opening it must not wait.
	fd, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, errMoved
	} else if err != nil {
		return nil, nil, err
	}
	info, err := fd.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = errMoved
	}
	if err != nil {
		return nil, nil, errors.Join(err, fd.Close())
	}
	return fd, info, nil
}

// release keeps f open, so that it can be finished even if it is deleted, as
// long as there are descriptors to spare.
func (t *tailer) release(f *file) {
	if t.held > t.maxHeld && !f.deleted && f.Packed == 0 {
		t.close(f)
	}
}

func (t *tailer) close(f *file) {
	if f.fd == nil {
		return
	}
	if err := f.fd.Close(); err != nil {
		t.env.Warn("cannot close a tailed file", slog.Any("error", err))
	}
	f.fd = nil
	t.held--
}

package taildir

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/sluice-agent/sluice/internal/disk"
)

// A rotation that gzip has packed is a file of its family like any other, whose
// content is what it unpacks to. Mostly it is the heir of one that has been read
// to its end, and is never unpacked.
const packedSuffix = ".gz"

// errDamaged reports a packed file that no retry would unpack.
var errDamaged = errors.New("it is not a whole gzip file")

// describePacked notes what f, which is open and packed, holds, and closes it.
func (t *tailer) describePacked(f *file) error {
	defer t.close(f)
	// The last field is the length, modulo 4 GiB.
	last, err := readAt(f.fd, max(f.size-4, 0), 4)
	if len(last) == 4 {
		f.Length = int64(binary.LittleEndian.Uint32(last))
	}
	f.Packed, f.size = f.modified.UnixNano(), f.Length
	return err
}

// needsUnpacking reports whether a packed file may hold lines that are due now.
func (t *tailer) needsUnpacking(f *file, now time.Time) (bool, error) {
	if f.ignored || f.vetted {
		return f.remaining() > 0, nil
	}
	head, err := packedHead(f)
	if err != nil {
		return false, err
	}
	// What it was made from may not have been deleted, or read, yet.
	wait := !t.env.Once && now.Sub(f.found) < rewriteTime
	for _, old := range f.family.files {
		if old.startsLike(head) && uint32(old.Seen) == uint32(f.Length) && old.Seen >= old.size {
			if !old.gone() {
				t.lookAgain(f, now)
				return false, nil
			}
			f.fingerprint, f.size, f.Length = old.fingerprint, old.Seen, old.Seen
			t.move(old, f)
			return false, nil
		}
		wait = wait || old.unread && old.Packed == 0 && old.lost.IsZero() && (old.deleted || old.Path != f.family.name)
	}
	if wait {
		f.due = now.Add(rewriteTime / 20)
	}
	return !wait, nil
}

// openPacked returns f's content. The caller closes the file.
func openPacked(f *file) (*os.File, io.Reader, error) {
	fd, info, err := openFile(f.Path)
	if err != nil {
		return nil, nil, err
	}
	if inodeOf(info) != f.inode || info.ModTime().UnixNano() != f.Packed {
		return nil, nil, errors.Join(errMoved, fd.Close())
	}
	content, err := gzip.NewReader(fd)
	if err != nil {
		return nil, nil, errors.Join(asDamage(err), fd.Close())
	}
	return fd, content, nil
}

// asDamage tells the decoder's errors from the system's.
func asDamage(err error) error {
	if _, system := errors.AsType[*fs.PathError](err); err == nil || system {
		return err
	}
	return fmt.Errorf("%w: %w", errDamaged, err)
}

func packedHead(f *file) ([]byte, error) {
	fd, content, err := openPacked(f)
	if err != nil {
		return nil, err
	}
	head, err := io.ReadAll(io.LimitReader(content, edgeLength))
	return head, errors.Join(asDamage(err), fd.Close())
}

// unpack gives f a descriptor for a nameless file with its content.
func (t *tailer) unpack(f *file) (err error) {
	fd, content, err := openPacked(f)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, fd.Close()) }()
	// A channel may be on the same disk.
	free, err := disk.Free(t.env.StateDir)
	if err != nil {
		return err
	}
	errNoRoom := fmt.Errorf("unpacking it would take over half of the free space in %s", t.env.StateDir)
	if f.Length >= free/2 {
		return errNoRoom
	}
	temp, err := os.CreateTemp(t.env.StateDir, "unpacked-")
	if err != nil {
		return err
	}
	if err := os.Remove(temp.Name()); err != nil {
		return errors.Join(err, temp.Close())
	}
	length, err := io.Copy(temp, io.LimitReader(content, free/2))
	if err = asDamage(err); length == free/2 {
		f.Length, err = length, errNoRoom
	}
	if err != nil {
		return errors.Join(err, temp.Close())
	}
	f.fd, f.Length, f.size, f.stopAt = temp, length, length, length
	t.held++
	return nil
}

package taildir

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// rewriteTime is how long a new file that starts like a known one may take to
	// turn out to be that one, saved by an editor.
	rewriteTime = 2 * time.Second
	// copyTime is how long after a copy was made its original may be truncated.
	copyTime = 30 * time.Second
)

// A family is the files that have had one matched name, and their rotations.
type family struct {
	name  string
	files []*file
	// since is a time in epoch nanoseconds. Unknown rotations from before it
	// were not ours to read, or have been read and forgotten.
	since int64
	// rotates says that the name has been seen to change hands.
	rotates bool
	// scan is the scan that found the family.
	scan int
}

// join adds f to the tailer and to the named family.
func (t *tailer) join(f *file, name string, since int64) {
	if f.family = t.families[name]; f.family == nil {
		f.family = &family{name: name, since: since, scan: t.scans}
		t.families[name] = f.family
	}
	if n := len(f.family.files); n > 0 {
		older := f.family.files[n-1]
		older.owed = max(older.owed, older.size)
	}
	f.family.files = append(f.family.files, f)
	t.files = append(t.files, f)
}

// leaveName notes that f, or its content, is no longer at its path.
func (t *tailer) leaveName(f *file) {
	if f.Path == f.family.name {
		f.family.rotates = true
		f.owed = max(f.owed, f.size)
	}
}

// detach separates f from an inode that holds something else now. What f has
// read may yet turn up in another file.
func (t *tailer) detach(f *file, now time.Time) {
	t.leaveName(f)
	t.close(f)
	delete(t.byInode, f.inode)
	f.inode, f.Truncated, f.lost = inode{}, true, now
	f.size = max(f.extent, f.Seen)
	f.Packed, f.Length = 0, 0
	t.save(f)
	t.rescan = true
	for _, other := range f.family.files {
		other.unread = other.unread || !other.vetted
	}
}

func (t *tailer) drop(f *file) {
	t.close(f)
	if t.byInode[f.inode] == f {
		delete(t.byInode, f.inode)
	}
	f.forgotten = true
	t.save(f)
	if f.family.files = slices.DeleteFunc(f.family.files, func(other *file) bool { return other == f }); len(f.family.files) == 0 {
		delete(t.families, f.family.name)
	}
}

// gone reports whether nothing more will be written to f: it is deleted, or is
// the backup that an editor keeps under a name that no group matches.
func (f *file) gone() bool {
	return f.deleted || !f.lost.IsZero() || f.Path != f.Name && strings.HasSuffix(f.Path, "~")
}

func (y *family) mayHaveHeir() bool {
	return slices.ContainsFunc(y.files, func(f *file) bool {
		return !f.vetted && f.lost.IsZero() && (f.unread || !f.due.IsZero())
	})
}

// compressed lists how the files that rotation compresses begin.
var compressed = []string{"\x1f\x8b\x08", "\xfd7zXZ\x00", "\x28\xb5\x2f\xfd", "BZh91AY&SY"}

// vet decides about an open file before its first line is sent. It may be a
// known file in a new place, or a copy that is about to become that. vet then
// leaves it unvetted, with a time to look again if one is needed.
func (t *tailer) vet(f *file, now time.Time) error {
	head, err := readAt(f.fd, 0, edgeLength)
	if err != nil || len(head) == 0 {
		return err
	}
	if slices.ContainsFunc(compressed, func(magic string) bool { return bytes.HasPrefix(head, []byte(magic)) }) {
		if !f.ignored {
			t.env.Count("compressed files skipped", 1)
			t.env.Log.Warn("skipping a compressed file", "file", f.Path)
		}
		f.ignored = true
		return nil
	}
	f.ignored = false
	if f.Path != f.family.name && f.latecomer {
		if isCopy, err := t.holdIfCopy(f, now); isCopy || err != nil {
			return err
		}
	}
	wait := false
	for _, old := range f.family.files {
		gone := old.gone()
		// An editor may write the new file first, and delete the old one after.
		edited := f.Path == f.family.name && (gone || !rotationSuffix.MatchString(strings.TrimPrefix(old.Path, f.Path)))
		if old == f || !gone && !edited || !old.startsLike(head) {
			continue
		}
		if f.size >= old.Seen {
			if same, err := old.endsLike(f.fd); err != nil {
				return err
			} else if !same {
				continue
			}
		}
		if gone {
			if inherited, err := t.inherit(old, f); inherited || err != nil {
				return err
			}
		}
		wait = wait || edited && (!gone || f.size < old.Seen)
	}
	if due := f.changed.Add(rewriteTime); wait && now.Before(due) && now.Sub(f.found) < graceTime {
		f.due = now.Add(rewriteTime / 20)
		return nil
	}
	return t.skipHole(f, head)
}

// holdIfCopy reports whether f is a copy of the file that has its family's name.
func (t *tailer) holdIfCopy(f *file, now time.Time) (bool, error) {
	live := t.byPath[f.family.name]
	if live == nil || live == f || live.forgotten || !live.lost.IsZero() {
		return false, nil
	}
	if err := t.acquire(live, now); err != nil {
		return false, err
	}
	defer t.release(live)
	same, err := sameEdges(f.fd, live.fd, f.size)
	if err != nil {
		return false, err
	}
	if !same {
		// It may have been truncated an instant ago.
		if _, err = live.advance(live.fd, nil, 0); errors.Is(err, errReplaced) {
			t.detach(live, now)
			err = nil
		}
		return false, err
	}
	if due := f.modified.Add(copyTime); now.Before(due) && now.Sub(f.changed) < copyTime {
		if t.env.Once {
			t.env.Log.Warn("a file looks like a copy for a rotation that is under way, so it waits for the next run", "file", f.Path)
		}
		t.lookAgain(f, now)
		return true, nil
	}
	if f.Name == f.Path { // the operator's pattern asks for it
		return false, nil
	}
	original, err := takeFingerprint(live.fd, 0, f.size)
	if err != nil {
		return false, err
	}
	if p, err := takeFingerprint(f.fd, 0, f.size); err != nil || p != original {
		return false, err
	}
	t.save(f)
	return true, f.skipTo(f.size)
}

// inherit moves old, which is gone, to f if that holds what old has read.
func (t *tailer) inherit(old, f *file) (bool, error) {
	// A copy lacks what was written between the copy and the truncation. Only its
	// head can be compared, so its age must tell it from a later file's copy.
	shortCopy := f.size < old.Seen && old.Truncated && f.Path != f.family.name && f.modified.Unix() <= old.Grew+1
	if f.size < old.Seen && !shortCopy {
		return false, nil
	}
	seen := min(old.Seen, f.size)
	p, err := takeFingerprint(f.fd, min(old.Start, seen), seen)
	if err != nil || p != old.fingerprint && !shortCopy {
		return false, err
	}
	t.env.Log.Info("a new file holds what was read from an earlier one, so only the rest of it is read", "file", f.Path, "earlier", old.Path)
	f.fingerprint = p
	t.move(old, f)
	return true, nil
}

// move makes old go on in the place of f, and drops f.
func (t *tailer) move(old, f *file) {
	t.close(old)
	delete(t.byInode, old.inode)
	old.inode, old.fingerprint, old.Path, old.Name, old.group = f.inode, f.fingerprint, f.Path, f.Name, f.group
	old.Packed, old.Length = f.Packed, f.Length
	old.fd, f.fd = f.fd, nil
	old.size, old.owed, old.stopAt, old.modified, old.changed, old.scan = f.size, f.size, f.stopAt, f.modified, f.changed, f.scan
	old.deleted, old.Truncated, old.lost, old.unread = f.deleted, false, time.Time{}, true
	old.extent, old.noLineEndBefore = f.size, 0
	t.drop(f)
	t.byInode[old.inode], t.byPath[old.Path] = old, old
	t.save(old)
}

// skipHole vets f, starting it after any leading zero bytes. A writer that does
// not append leaves those when its file is truncated under it.
func (t *tailer) skipHole(f *file, head []byte) error {
	if !bytes.HasPrefix(head, make([]byte, 4)) {
		f.vetted = true
		return nil
	}
	offset, err := f.fd.Seek(0, unix.SEEK_DATA)
	if err != nil { // it is all hole, or the file system does not tell
		offset = 0
	}
	for {
		data, err := readAt(f.fd, offset, maxBlock)
		if err != nil || len(data) == 0 {
			return err
		}
		text := bytes.TrimLeft(data, "\x00")
		if offset += int64(len(data) - len(text)); len(text) > 0 {
			t.save(f)
			return f.skipTo(offset - offset%int64(len(t.charset.LineFeed())))
		}
	}
}

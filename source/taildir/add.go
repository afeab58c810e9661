package taildir

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// addUnknown starts to follow the new files, oldest first.
func (s *survey) addUnknown() {
	// A rotated name is the longer one, and the older file.
	slices.SortFunc(s.unknown, func(a, b sighting) int {
		return cmp.Or(a.modified.Compare(b.modified), cmp.Compare(len(b.path), len(a.path)), cmp.Compare(a.path, b.path))
	})
	for _, u := range s.unknown {
		switch err := s.add(u); {
		case errors.Is(err, errMoved):
			s.rescan = true
		case err != nil:
			s.problems[u.path] = err
		}
	}
	// What is left of the position file names files that are gone.
	if len(s.problems) == 0 && !s.rescan {
		s.imported, s.restored = nil, nil
	}
}

func (s *survey) add(u sighting) error {
	fd, info, err := openFile(u.path)
	if err != nil {
		return err
	}
	if s.recognise(u.path, info, u.group) {
		return fd.Close()
	}
	name := s.familyOf(u)
	s.lastID = max(s.lastID+1, s.now.UnixNano())
	f := &file{id: fmt.Sprintf("%016x", s.lastID), group: u.group, fd: fd, found: s.now, scan: s.scans}
	f.inode, f.Path, f.Name = inodeOf(info), u.path, u.path
	if u.group == nil {
		f.Name, f.group = name, s.groupOf(name)
	}
	s.held++
	f.observe(info, s.now)
	if u.group == nil && strings.HasSuffix(u.path, packedSuffix) {
		err = s.describePacked(f)
	} else {
		err = s.setStart(f, name)
	}
	if err != nil {
		s.close(f)
		return err
	}
	f.latecomer = s.families[name] != nil && s.families[name].scan != s.scans
	s.join(f, name, min(f.modified.UnixNano(), s.now.UnixNano()))
	if u.group == nil && !f.family.rotates {
		f.family.rotates, s.rescan = true, true
	}
	s.byInode[f.inode], s.byPath[f.Path] = f, f
	s.undeclared = true
	s.save(f)
	s.release(f)
	s.env.Log.Debug("following a file", "file", f.Path, "position", f.position)
	return nil
}

// familyOf names the family of a new file.
func (s *survey) familyOf(u sighting) string {
	if u.group == nil {
		return u.rotationOf
	}
	exists := func(name string) bool { return s.matched[name] || s.families[name] != nil }
	if name := s.rotatedFrom(u.path, "", exists); name != u.path || s.families[name] != nil {
		return name
	}
	if family := s.vacated[u.path]; family != nil {
		return family.name
	}
	return s.rotatedFrom(u.path, filepath.Ext(u.path), exists)
}

// importedAs finds the position file's entry for a file, which may have been
// rotated since.
func (s *survey) importedAs(file inode, path, family string) (place, bool) {
	for _, key := range []place{{path, file.Number}, {family, file.Number}} {
		if _, ok := s.imported[key]; ok {
			return key, true
		}
	}
	return place{}, false
}

// setStart sets where a new file of the named family is first read.
func (s *survey) setStart(f *file, family string) error {
	if key, ok := s.importedAs(f.inode, f.Path, family); ok {
		offset := s.imported[key]
		delete(s.imported, key)
		if offset > f.size {
			return nil
		}
		return f.skipTo(offset)
	}
	if !s.skipping {
		return nil
	}
	// A line that is half written is sent whole.
	from := max(f.size-int64(maxBlock)/32, 0)
	last, err := readAt(f.fd, from, int(f.size-from))
	if err != nil {
		return err
	}
	head, err := readAt(f.fd, 0, edgeLength)
	if err != nil {
		return err
	}
	charset, _ := s.charset.ForFile(head)
	if i := strings.LastIndex(string(last), charset.LineFeed()); i >= 0 {
		return f.skipTo(from + int64(i+len(charset.LineFeed())))
	} else if from > 0 {
		return f.skipTo(f.size)
	}
	return nil
}

// skipTo starts a file that has not been read at offset.
func (f *file) skipTo(offset int64) error {
	p, err := takeFingerprint(f.fd, offset, offset)
	if err == nil {
		f.fingerprint, f.position, f.vetted = p, offset, offset > 0
	}
	return err
}

package taildir

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const (
	minPoll = 250 * time.Millisecond
	// Scans are spaced by multiples of what they cost, so that many files make
	// them rarer and not the agent busier.
	pollSpacing   = 250
	rescanSpacing = 4
	// graceTime is how long a file that has gone may turn up again, and how long
	// a deleted one's last line waits for its end.
	graceTime = 5 * time.Second
)

var errNoFolder = errors.New("the folder does not exist yet")

func (t *tailer) nextScan() time.Time {
	switch {
	case t.rescan:
		return t.lastScan.Add(rescanSpacing * t.scanCost)
	case t.env.Once:
		return time.Now().Add(time.Hour)
	}
	return t.lastScan.Add(min(max(minPoll, pollSpacing*t.scanCost), t.maxPoll))
}

// A sighting is an unknown file.
type sighting struct {
	path     string
	group    *group // nil if it is only a rotation of a matched name
	modified time.Time
}

// A survey is the state of one scan.
type survey struct {
	*tailer
	now time.Time
	// matched holds the paths that a group matches; others, by folder, the rest.
	matched map[string]bool
	others  map[string][]string
	unknown []sighting
	// vacated holds the paths at which a known file has just been missed.
	vacated  map[string]*family
	problems map[string]error
}

// scan brings the known files in line with the folders.
func (t *tailer) scan(now time.Time) {
	t.scans++
	t.rescan = false
	t.byPath = make(map[string]*file, len(t.byPath))
	s := &survey{
		tailer: t, now: now, matched: make(map[string]bool, len(t.byInode)),
		others: map[string][]string{}, vacated: map[string]*family{}, problems: map[string]error{},
	}
	s.listFolders()
	s.followMoved()
	s.findRotated()
	s.addUnknown()
	t.sweep(now)

	for path, problem := range s.problems {
		if old := t.problems[path]; old == nil || old.Error() != problem.Error() {
			t.env.Log.Warn("cannot read a path; will keep trying", "path", path, "error", problem)
		}
	}
	t.problems = s.problems
	t.lastScan = time.Now()
	t.scanCost = t.lastScan.Sub(now)
}

func (s *survey) listFolders() {
	var dirs []string
	groups := map[string][]*group{}
	for _, g := range s.groups {
		found, err := g.dirs()
		if err != nil {
			s.problems[g.dir] = err
		}
		for _, dir := range found {
			if groups[dir] == nil {
				dirs = append(dirs, dir)
			}
			groups[dir] = append(groups[dir], g)
		}
	}
	for _, dir := range dirs {
		entries, err := os.ReadDir(dir)
		if errors.Is(err, fs.ErrNotExist) {
			err = errNoFolder
		}
		if err != nil {
			s.problems[dir] = err
			continue
		}
		s.hints.watch(dir)
		for _, entry := range entries {
			path := filepath.Join(dir, entry.Name())
			i := slices.IndexFunc(groups[dir], func(g *group) bool { return g.name.MatchString(entry.Name()) })
			switch {
			case entry.IsDir() || s.positions.owns(path):
			case i < 0:
				s.others[dir] = append(s.others[dir], path)
			default:
				s.matched[path] = true
				if info := s.stat(path); info != nil && !s.recognise(path, info, groups[dir][i]) {
					s.unknown = append(s.unknown, sighting{path, groups[dir][i], info.ModTime()})
				}
			}
		}
	}
}

// stat returns nil unless path is a regular file.
func (s *survey) stat(path string) fs.FileInfo {
	info, err := os.Stat(path)
	if err != nil && s.matched[path] && !errors.Is(err, fs.ErrNotExist) {
		s.problems[path] = err
	}
	if err != nil || !info.Mode().IsRegular() {
		return nil
	}
	return info
}

// leadsTo returns nil unless path is a name of f.
func (s *survey) leadsTo(path string, f *file) fs.FileInfo {
	if info := s.stat(path); info != nil && inodeOf(info) == f.inode {
		return info
	}
	return nil
}

// recognise updates the known file at path, if there is one. g is the group
// that matches path, or nil.
func (s *survey) recognise(path string, info fs.FileInfo, g *group) bool {
	f := s.byInode[inodeOf(info)]
	if f == nil {
		if f = s.remounted(path, inodeOf(info)); f == nil {
			return false
		}
	}
	if f.scan == s.scans || f.Path != path && s.leadsTo(f.Path, f) != nil { // a second link
		s.byPath[path] = f
		return true
	}
	if f.Path != path {
		// With nothing read, only the name tells a rename from a reused inode.
		if f.Seen == 0 && f.fd == nil && !strings.HasPrefix(path, f.family.name) {
			if g == nil || info.Size() < f.size {
				f.extent = f.size // else it is most likely read under its new name
			}
			s.detach(f, s.now)
			return false
		}
		s.leaveName(f)
		f.Path, f.unread = path, true
		if g != nil {
			f.Name = path
		}
		s.save(f)
	}
	if !f.lost.IsZero() {
		f.lost, f.unread = time.Time{}, true
	}
	f.scan, f.group, s.byPath[path] = s.scans, cmp.Or(g, f.group), f
	f.observe(info, s.now)
	return true
}

// remounted returns the file of an earlier run that had this inode number in
// this folder, as device numbers need not outlast a reboot. The fingerprint has
// the last word, as always.
func (s *survey) remounted(path string, now inode) *file {
	f := s.restored[place{filepath.Dir(path), now.Number}]
	if f == nil || f.scan != 0 || s.byInode[f.inode] != f {
		return nil
	}
	delete(s.byInode, f.inode)
	f.inode, s.byInode[now] = now, f
	s.save(f)
	return f
}

// followMoved finds the known files that are not under a matched name.
func (s *survey) followMoved() {
	searched := map[string]bool{}
	for _, f := range s.files {
		if f.scan == s.scans || f.forgotten || f.inode == (inode{}) {
			continue
		}
		if info := s.leadsTo(f.Path, f); info != nil {
			s.recognise(f.Path, info, nil)
			continue
		}
		dir := filepath.Dir(f.Path)
		if f.fd == nil && (s.problems[dir] != nil || s.problems[f.Path] != nil) {
			continue // out of sight, as on a disk that is not mounted, is not gone
		}
		s.leaveName(f)
		if f.fd != nil {
			f.failure = s.acquire(f, s.now)
		}
		if !f.deleted && !searched[dir] {
			searched[dir] = true
			for _, path := range s.others[dir] {
				if info := s.stat(path); info != nil {
					s.recognise(path, info, nil)
				}
			}
		}
		if f.scan != s.scans {
			s.vacated[f.Path] = f.family
			if f.fd == nil && f.lost.IsZero() {
				f.lost = s.now
			}
		}
	}
}

// findRotated finds files that had a matched name only between two scans, or
// while the agent was stopped, and copies made before a truncation.
func (s *survey) findRotated() {
	isFamily := func(name string) bool {
		family := s.families[name]
		return family != nil && family.rotates || len(s.imported) > 0
	}
	for _, paths := range s.others {
		for _, path := range paths {
			name := s.rotatedFrom(path, "", isFamily)
			if name == path || s.byPath[path] != nil {
				continue
			}
			info := s.stat(path)
			if info == nil || s.recognise(path, info, nil) {
				continue
			}
			family := s.families[name]
			_, imported := s.importedAs(inodeOf(info), path, name)
			if imported || family != nil && family.rotates && info.ModTime().UnixNano() >= family.since {
				s.unknown = append(s.unknown, sighting{path, nil, info.ModTime()})
			}
		}
	}
}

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
	if err := s.setStart(f, name); err != nil {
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
	exists := func(name string) bool { return u.group == nil || s.matched[name] || s.families[name] != nil }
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

// sweep closes files that are quiet and forgets those that are gone.
func (t *tailer) sweep(now time.Time) {
	var heldBytes int64
	for _, f := range t.files {
		quiet := now.Sub(f.changed)
		done := !f.unread && f.due.IsZero() && f != t.putting
		switch {
		case f.forgotten:
		case !f.lost.IsZero():
			if now.Sub(f.lost) > graceTime && f != t.putting && !f.family.mayHaveHeir() {
				t.forget(f)
			}
		case f.fd == nil:
			// Its turn may be long in coming, and reports any failure.
			if f.unread && f.remaining() > 0 && t.held < t.maxHeld {
				_ = t.acquire(f, now)
			}
		case f.deleted && !done:
			heldBytes += f.remaining()
		case done && (quiet > t.idleTimeout || quiet > graceTime && t.held > t.maxHeld/2 || !f.deleted && t.held >= t.maxHeld):
			t.close(f)
		}
	}
	if heldBytes > maxBlock {
		t.env.Warn("deleted files are held open until the channels have room for the rest of them", slog.Int64("unread_bytes", heldBytes))
	}
}

// forget drops a file that is gone for good.
func (t *tailer) forget(f *file) {
	if f.remaining() > 0 {
		t.reportUnread(f)
	} else if f.scan == 0 || f.extent == 0 && f.Seen > 0 { // this run has not met what was read
		// An old rotation is expected to go.
		level := slog.LevelInfo
		if f.Path == f.family.name {
			level = slog.LevelWarn
		}
		t.env.Log.Log(context.Background(), level, "a file went while the agent was stopped; if it had grown meanwhile, that was not read",
			"file", f.Path, "position", f.position)
	}
	t.drop(f)
	// Should it be unpacked or restored one day, it is no new rotation.
	if y := f.family; len(y.files) > 0 && len(t.problems) == 0 && !f.modified.IsZero() && !f.Truncated {
		y.since = max(y.since, min(f.modified.UnixNano()+1, f.lost.UnixNano()))
		t.save(y.files[len(y.files)-1])
	}
}

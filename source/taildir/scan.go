package taildir

import (
	"cmp"
	"errors"
	"io/fs"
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
	modified time.Time
	// Either a group matches it, or it is only the rotation of a matched name.
	group      *group
	rotationOf string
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
			case i < 0 || s.isPackedRotation(path):
				s.others[dir] = append(s.others[dir], path)
			default:
				s.matched[path] = true
				if info := s.stat(path); info != nil && !s.recognise(path, info, groups[dir][i]) {
					s.unknown = append(s.unknown, sighting{path: path, modified: info.ModTime(), group: groups[dir][i]})
				}
			}
		}
	}
}

func (s *survey) isPackedRotation(path string) bool {
	plain, packed := strings.CutSuffix(path, packedSuffix)
	return packed && s.rotatedFrom(plain, "", func(string) bool { return true }) != plain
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
	// Short of unpacking it, this is what tells a packed file from a reused inode.
	if f.Packed != 0 && (f.Packed != info.ModTime().UnixNano() || g != nil) {
		if f != s.putting {
			s.detach(f, s.now)
		}
		return f == s.putting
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
			plain, packed := strings.CutSuffix(path, packedSuffix)
			name := s.rotatedFrom(plain, "", isFamily)
			// While the plain file is there, packing may be under way.
			if name == plain || s.byPath[path] != nil || packed && s.stat(plain) != nil {
				continue
			}
			info := s.stat(path)
			if info == nil || s.recognise(path, info, nil) {
				continue
			}
			family := s.families[name]
			_, imported := s.importedAs(inodeOf(info), path, name)
			if imported && !packed || family != nil && family.rotates && info.ModTime().UnixNano() >= family.since {
				s.unknown = append(s.unknown, sighting{path: path, modified: info.ModTime(), rotationOf: name})
			}
		}
	}
}

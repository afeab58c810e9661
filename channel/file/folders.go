package file

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-agent/sluice/internal/disk"
)

const (
	checkpointName = "checkpoint.db"
	lockName       = "sluice.lock"
	segmentSuffix  = ".db"
	hollowSuffix   = ".delivered"
)

var (
	segmentName  = regexp.MustCompile(`^events-([a-z2-7]{12})-(\d{19})(\.db|\.delivered)$`)
	flumeLogName = regexp.MustCompile(`^log-\d+$`)
)

func (s *store) segmentPath(first uint64) string {
	s.dirTurn++
	return filepath.Join(s.dataDirs[s.dirTurn%len(s.dataDirs)], fmt.Sprintf("events-%s-%019d%s", s.id, first, segmentSuffix))
}

// parseSegment returns nil if path is not that of a segment.
func parseSegment(path string) *segment {
	match := segmentName.FindStringSubmatch(filepath.Base(path))
	if match == nil {
		return nil
	}
	first, _ := strconv.ParseUint(match[2], 10, 64) // 19 digits always fit
	return &segment{path: path, id: match[1], first: first, hollow: match[3] == hollowSuffix}
}

// list returns the paths of all that is in the folders.
func list(dirs ...string) ([]string, error) {
	var paths []string
	for _, dir := range dirs {
		entries, err := os.ReadDir(dir)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		for _, entry := range entries {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths, nil
}

func (s *store) refuseFlume() error {
	paths, err := list(s.dataDirs...)
	for _, path := range paths {
		if flumeLogName.MatchString(filepath.Base(path)) {
			return fmt.Errorf("%s belongs to a Flume file channel and may hold undelivered events: "+
				"let Flume drain it, then move the folder aside; or set other dataDirs", path)
		}
	}
	return err
}

func (s *store) lock() error {
	dirs := append([]string{s.checkpointDir}, s.dataDirs...)
	slices.Sort(dirs)
	for _, dir := range slices.Compact(dirs) {
		lock, err := disk.Lock(filepath.Join(dir, lockName))
		if errors.Is(err, disk.ErrLocked) {
			return fmt.Errorf("%w: stop that agent, or give this channel its own checkpointDir and dataDirs", err)
		} else if err != nil {
			return err
		}
		s.locks = append(s.locks, lock)
	}
	return nil
}

func (s *store) listSegments() error {
	paths, err := list(s.dataDirs...)
	if err != nil {
		return err
	}
	for _, path := range paths {
		name, unfinished := strings.CutSuffix(path, disk.TempSuffix)
		if seg := parseSegment(name); seg != nil && !unfinished {
			s.segments = append(s.segments, seg)
		} else if seg != nil {
			if err := os.Remove(path); err != nil {
				return err
			}
		}
	}
	for _, seg := range s.segments {
		if other := s.segments[0]; seg.id != other.id {
			return fmt.Errorf("%s and %s belong to different channels: move the files of one of them "+
				"to folders of their own, and drain those with a second channel", other.path, seg.path)
		}
	}
	// A segment that was restored beside its hollow twin comes second, and so counts.
	slices.SortFunc(s.segments, func(a, b *segment) int {
		return cmp.Or(cmp.Compare(a.first, b.first), cmp.Compare(filepath.Ext(b.path), filepath.Ext(a.path)))
	})
	// The newest must be a real one. It is hollow only if later ones were removed.
	for n := len(s.segments); n > 0 && s.segments[n-1].hollow; n-- {
		if err := s.segments[n-1].remove(disk.Remove); err != nil {
			return err
		}
		s.segments = s.segments[:n-1]
	}
	return nil
}

// refuseLeftBehind fails if folders that were among dataDirs in the last run
// hold segments of channel id that the present ones lack.
func (s *store) refuseLeftBehind(id string, former []string) error {
	for _, dir := range former {
		if slices.Contains(s.dataDirs, dir) {
			continue
		}
		paths, _ := list(dir) // a disk that has died must not stop the start; its events are reported as lost
		for _, path := range paths {
			left := parseSegment(path)
			if left == nil || left.id != id ||
				slices.ContainsFunc(s.segments, func(seg *segment) bool { return seg.id == id && seg.first == left.first }) {
				continue
			}
			return fmt.Errorf("dataDirs no longer names %s, which holds data of this channel: "+
				"move the files events-%s-* from there to %s, or delete them to give up their events", dir, id, s.dataDirs[0])
		}
	}
	return nil
}

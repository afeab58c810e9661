// Package taildir is the source that follows growing and rotating files.
//
// One goroutine owns all state. It looks at the folders (scan.go), takes on new
// files (add.go), decides whether they are known ones in a new place (family.go,
// packed.go), reads a block of each file in turn (read.go) and lets go of quiet
// and deleted ones (sweep.go). Notifications only tell it when to look. Flume's
// position file is kept beside the channels' cursors (positions.go).
package taildir

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/sluice-agent/sluice/conf"
	"github.com/sluice-agent/sluice/event"
	"github.com/sluice-agent/sluice/internal/lines"
	"github.com/sluice-agent/sluice/source"
)

func init() {
	source.Types.Register(conf.Type[source.Open]{
		Name:      "taildir",
		Class:     "org.apache.flume.source.taildir.TaildirSource",
		Help:      "Follows files as they grow and are rotated, one event per line.",
		Configure: func(s *conf.Section) source.Open { return configure(s).open },
	})
}

type settings struct {
	groups          []*group
	positionFile    string
	publishInterval time.Duration
	skipToEnd       bool
	pathHeader      string // "" for none
	offsetHeader    bool
	idleTimeout     time.Duration
	partialTimeout  time.Duration // 0 for never
	maxPoll         time.Duration
	maxLine         int
	charset         lines.Charset
	multiline       *multiline // nil if off
}

func configure(s *conf.Section) *settings {
	c := &settings{groups: configureGroups(s)}
	c.positionFile = s.Path("positionFile", "~/.flume/taildir_position.json",
		"Flume's JSON file of positions, imported at first start and kept current. Delete or edit it, with the agent stopped, to read again.")
	s.Claim("positionFile", "the position file "+c.positionFile, "give each taildir source its own positionFile")
	c.publishInterval = s.Duration("writePosInterval", 3000, time.Millisecond, "How often the position file is brought up to date.", conf.AtLeast(1))
	c.skipToEnd = s.Bool("skipToEnd", false, "At a start without any positions, skip what the files already hold.")
	withPath := s.Bool("fileHeader", false, "Add the file's absolute path as a header.")
	if key := s.String("fileHeaderKey", "file", "Name of that header."); withPath {
		c.pathHeader = key
	}
	c.offsetHeader = s.Bool("byteOffsetHeader", false, "Add the offset of the event's first byte as the header `byteoffset`.")
	c.idleTimeout = s.Duration("idleTimeout", 120000, time.Millisecond, "How long a file that does not grow is held open.", conf.AtLeast(0))
	c.partialTimeout = s.Duration("partialLineTimeout", -1, time.Millisecond,
		"How long a last line without a line end waits before it is sent; 0 is until the file is deleted, -1 is `idleTimeout`, but at least 5 s.", conf.AtLeast(-1))
	if c.partialTimeout < 0 {
		c.partialTimeout = max(c.idleTimeout, graceTime)
	}
	c.maxPoll = s.Duration("maxBackoffSleep", 5000, time.Millisecond,
		"Longest wait between looks at the folders. The wait is 250 ms unless there are very many files.", conf.AtLeast(1))
	c.maxLine = lines.MaxLength(s)
	var err error
	if c.charset, err = lines.LookupCharset(s.String("inputCharset", "UTF-8",
		"Charset of files without a byte order mark. Lines are converted to UTF-8; with UTF-8 they are passed on untouched.")); err != nil {
		s.Errorf("inputCharset", "inputCharset: %v", err)
	}
	c.multiline = configureMultiline(s)
	s.Unused("Files are read a block at a time, in turns.", "batchSize", "maxBatchCount")
	s.Unused("Changes are noticed at once.", "backoffSleepIncrement", "cachePatternMatching")
	return c
}

func configureGroups(s *conf.Section) []*group {
	names := s.Names("filegroups", "Names of the file groups.", conf.Required())
	patterns := s.Prefixed("filegroups.", "<group>",
		"A folder, where `*` and `**` are wildcards, then a Java regex for the whole file name.")
	headers := s.Prefixed("headers.", "<group>.<header>", "A fixed header for that group's events.")
	var groups []*group
	for _, name := range names {
		key := "filegroups." + name
		if patterns[name] == "" {
			s.Warnf("filegroups", "file group %s has no path and is ignored; set %s", name, key)
			continue
		}
		if g := configureGroup(s, key, patterns[name]); g != nil {
			for header, value := range headers {
				if header, ok := strings.CutPrefix(header, name+"."); ok {
					g.headers = append(g.headers, event.Header{Name: header, Value: value})
				}
			}
			slices.SortFunc(g.headers, func(a, b event.Header) int { return strings.Compare(a.Name, b.Name) })
			groups = append(groups, g)
		}
	}
	for name := range patterns {
		if !slices.Contains(names, name) {
			s.Warnf("filegroups."+name, "file group %s is not read; add it to filegroups", name)
		}
	}
	for key := range headers {
		if !slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(key, name+".") }) {
			s.Warnf("headers."+key, "headers.%s belongs to no file group; write headers.<group>.<header>", key)
		}
	}
	if len(names) > 0 && !slices.ContainsFunc(names, func(name string) bool { return patterns[name] != "" }) {
		s.Errorf("filegroups", "no file group has a path; set filegroups.%s", names[0])
	}
	return groups
}

// starAfterText finds what is most likely a shell wildcard in a regex.
var starAfterText = regexp.MustCompile(`(^|[^\\])[\w-]\*`)

func configureGroup(s *conf.Section, key, pattern string) *group {
	slash := strings.LastIndexByte(pattern, '/')
	dir, name := pattern[:slash+1], pattern[slash+1:]
	if name == "" {
		s.Errorf(key, "%s names only a folder; write %s.* to read all files in it", key, pattern)
		return nil
	}
	g, err := newGroup(s.Abs(key, cmp.Or(dir, ".")), name)
	switch {
	case err != nil && strings.HasPrefix(name, "*"):
		s.Errorf(key, "%s: the file name %s is a regex, not a wildcard; write %s", key, name, asRegex(name))
	case err != nil:
		s.Errorf(key, "%s: the file name is not a usable regex: %v", key, err)
	case starAfterText.MatchString(name):
		s.Warnf(key, "%s: in the regex %s, * repeats the character before it; for any text write %s", key, name, asRegex(name))
	}
	if err != nil {
		return nil
	}
	if strings.Contains(dir, "/.*") {
		s.Warnf(key, "%s: the folder part is not a regex, so .* matches only hidden folders; write * or **", key)
	} else if info, err := os.Stat(filepath.Join(g.dir, name)); err == nil && info.IsDir() {
		s.Warnf(key, "%s names a folder; write %s/.* to read the files in it", key, pattern)
	} else if _, err := os.Stat(g.dir); err != nil && !g.wild && !s.Host.Starting {
		s.Warnf(key, "%s: the folder %s is not on this machine; the agent would wait for it", key, g.dir)
	}
	return g
}

// asRegex spells a shell wildcard as a regex in a properties file.
func asRegex(wildcard string) string {
	return strings.NewReplacer(".*", ".*", ".", `\\.`, "*", ".*", "?", ".").Replace(wildcard)
}

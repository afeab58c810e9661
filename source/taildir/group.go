package taildir

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/sluice-agent/sluice/event"
	"github.com/sluice-agent/sluice/internal/javaregex"
)

// A group is one of the operator's file patterns.
type group struct {
	dir     string // if wild, a doublestar pattern
	wild    bool
	name    *javaregex.Regexp
	headers []event.Header
}

// literalButStars escapes what doublestar would read as a pattern and Flume as a name.
var literalButStars = strings.NewReplacer(`\`, `\\`, "?", `\?`, "[", `\[`, "]", `\]`, "{", `\{`, "}", `\}`)

func newGroup(dir, name string) (*group, error) {
	pattern, err := javaregex.CompileFull(name)
	if err != nil {
		return nil, err
	}
	g := &group{dir: dir, wild: strings.Contains(dir, "*"), name: pattern}
	if g.wild {
		g.dir = literalButStars.Replace(dir)
	}
	return g, nil
}

// dirs returns the folders that the group covers now.
func (g *group) dirs() ([]string, error) {
	if !g.wild {
		return []string{g.dir}, nil
	}
	// Under **, a link back up the tree would never end.
	var options []doublestar.GlobOption
	deep := strings.Contains(g.dir, "**")
	if deep {
		options = append(options, doublestar.WithNoFollow())
	}
	base, pattern := doublestar.SplitPattern(g.dir)
	var dirs []string
	err := doublestar.GlobWalk(os.DirFS(base), pattern, func(name string, entry fs.DirEntry) error {
		if entry.IsDir() || !deep && entry.Type() == fs.ModeSymlink {
			dir := filepath.Join(base, name)
			if info, err := os.Stat(dir); err == nil && info.IsDir() {
				dirs = append(dirs, dir)
			}
		}
		return nil
	}, options...)
	return dirs, err
}

func (g *group) matches(path string) bool {
	dir := filepath.Dir(path)
	if g.wild && !doublestar.MatchUnvalidated(g.dir, dir) || !g.wild && g.dir != dir {
		return false
	}
	return g.name.MatchString(filepath.Base(path))
}

// groupOf returns the first group that matches path, or nil.
func (c *settings) groupOf(path string) *group {
	for _, g := range c.groups {
		if g.matches(path) {
			return g
		}
	}
	return nil
}

// rotationSuffix finds what rotation adds to a name: .1, -20240305, .2024-03-05_07.
var rotationSuffix = regexp.MustCompile(`^[._-]\d[\d._:T-]*$`)

// rotatedFrom returns the matched name that path looks like a rotation of, or
// else path. Rotation has left extension, which may be empty, at the end of the
// name. exists says whether a name is in use.
func (c *settings) rotatedFrom(path, extension string, exists func(string) bool) string {
	stem := strings.TrimSuffix(path, extension)
	if last := stem[len(stem)-1]; last < '0' || last > '9' {
		return path
	}
	// The shortest name wins, so that a.log.1.2 and a.log.1 are of one family.
	dir := len(filepath.Dir(path))
	for at := max(len(strings.TrimRight(stem, "0123456789._:T-")), dir+2); at < len(stem); at++ {
		if name := stem[:at] + extension; exists(name) && rotationSuffix.MatchString(stem[at:]) && c.groupOf(name) != nil {
			return name
		}
	}
	return path
}

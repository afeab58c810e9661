package conf

import (
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
)

// Section holds the keys of one component. Reading a key also declares it:
// parsing, "did you mean" and the reference all come from that one call. So a
// component reads every key it knows, whatever the other keys say.
//
// A bad value is recorded as a problem of the File, and the default is returned.
type Section struct {
	Kind string // "source", "channel", "sink" or "interceptor"
	Name string
	Host Host

	scope    *scope
	prefix   string // of its keys in the file
	label    string // how messages name it
	start    place  // of its first key
	values   map[string]*entry
	sorted   []string // the keys of values, once needed
	typeName string

	docs     []KeyDoc
	declared map[string][]string // key to its old names
	known    []string            // what "did you mean" offers
	secrets  map[string]bool
	read     map[string]bool
	paths    []Path
	origins  []Origin
	feeders  []*Section // of a sink: the sources of its channel
}

func (a *scope) newSection(kind, name, prefix string, start place) *Section {
	return &Section{
		Kind: kind, Name: name, Host: a.file.host,
		scope: a, prefix: prefix, label: kind + " " + plain(name), start: start,
		values: map[string]*entry{}, declared: map[string][]string{}, secrets: map[string]bool{}, read: map[string]bool{},
	}
}

// Type returns the canonical name of the section's type, once it is configured.
func (s *Section) Type() string { return s.typeName }

// Has reports whether the key has a value, under its name or, once declared, an old name.
func (s *Section) Has(name string) bool {
	_, e := s.find(name)
	return e != nil && e.value != ""
}

// find returns the entry that sets a key, and the name it goes by there. An entry
// with an empty value is returned only if there is no other.
func (s *Section) find(name string) (key string, found *entry) {
	key = name
	for _, candidate := range append([]string{name}, s.declared[name]...) {
		e := s.values[candidate]
		if e == nil {
			continue
		}
		s.scope.file.expand(e, 0)
		if found == nil || found.value == "" && e.value != "" {
			key, found = candidate, e
		}
	}
	return key, found
}

// under returns the section's keys that start with prefix, sorted.
func (s *Section) under(prefix string) []string {
	if s.sorted == nil {
		s.sorted = slices.Sorted(maps.Keys(s.values))
	}
	from, _ := slices.BinarySearch(s.sorted, prefix)
	rest := s.sorted[from:]
	count, _ := slices.BinarySearchFunc(rest, prefix, func(key, prefix string) int {
		if strings.HasPrefix(key, prefix) {
			return -1
		}
		return 1
	})
	return rest[:count]
}

func (s *Section) placeOf(key string) place {
	for _, name := range []string{key, "type"} {
		if _, e := s.find(name); e != nil {
			return e.place
		}
	}
	return s.start
}

func (s *Section) report(at place, severity Severity, format string, args ...any) {
	s.scope.problems = append(s.scope.problems, at.problem(severity, "%s: %s", s.label, fmt.Sprintf(format, args...)))
}

const hidden = "(hidden)"

func (s *Section) reportKey(key string, severity Severity, format string, args []any) {
	if name, e := s.find(key); e != nil && e.value != "" {
		if e.incomplete() && !s.Host.Starting && !mayStayLiteral(name) {
			// The value is not final here; the unset variable has its own warning.
			severity = Warning
		}
		if e.secret {
			args = withoutSecret(args, e.value)
		}
	}
	s.report(s.placeOf(key), severity, format, args...)
}

func withoutSecret(args []any, secret string) []any {
	args = slices.Clone(args)
	for i, arg := range args {
		text := fmt.Sprint(arg)
		if len(text) < len(secret) {
			continue
		}
		quoted := fmt.Sprintf("%q", secret) // as an error may hold it
		if safe := strings.NewReplacer(secret, hidden, quoted[1:len(quoted)-1], hidden).Replace(text); safe != text {
			args[i] = safe
		}
	}
	return args
}

// Errorf records an error at the line of key, or of the section's type if key is
// not set. The value of a secret key is hidden wherever it occurs in args.
func (s *Section) Errorf(key, format string, args ...any) { s.reportKey(key, Error, format, args) }

// Warnf is Errorf for a mistake that does not break the flow.
func (s *Section) Warnf(key, format string, args ...any) { s.reportKey(key, Warning, format, args) }

// HostErrorf is Errorf for what only the machine that runs the agent can know:
// it is a warning unless the agent is starting.
func (s *Section) HostErrorf(key, format string, args ...any) {
	s.reportKey(key, s.Host.severity(), format, args)
}

// Path is a local path that a component uses, and the key that gave it.
type Path struct{ Key, Abs string }

var (
	drivePath = regexp.MustCompile(`^[A-Za-z]:[\\/]`)
	shellPath = regexp.MustCompile(`^(~/|~$|\$[A-Za-z_])`)
)

// Abs makes path absolute against the working directory, as Flume does, and
// remembers it for Paths. An empty path stays empty.
func (s *Section) Abs(key, path string) string {
	if path == "" {
		return ""
	}
	abs, err := filepath.Abs(path)
	switch {
	case err != nil:
		s.HostErrorf(key, "%s: the working directory is unusable (%v); give an absolute path", key, err)
		return path
	case runtime.GOOS != "windows" && drivePath.MatchString(path):
		s.HostErrorf(key, "%s is the Windows path %s, and this machine does not run Windows; give a path on this machine", key, clip(path))
	case shellPath.MatchString(path):
		s.Warnf(key, "%s means %s, because ~ and $NAME are not expanded; write ${env:HOME} or ${env:NAME}", key, clip(abs))
	}
	s.paths = append(s.paths, Path{key, abs})
	return abs
}

// Paths returns what Abs has resolved, in order.
func (s *Section) Paths() []Path { return s.paths }

type claim struct {
	section *Section
	at      place
}

// Claim records that the section needs a resource, such as "the folder /x", to
// itself. It is an error if another section of the agent has claimed it.
func (s *Section) Claim(key, resource, cure string) {
	first, taken := s.scope.claims[resource]
	if !taken {
		s.scope.claims[resource] = claim{s, s.placeOf(key)}
	} else if first.section != s {
		s.Errorf(key, "%s is also used by %s (%s); %s", resource, first.section.label, first.at, cure)
	}
}

func (s *Section) unknownKeys(sp *speller) []Problem {
	var problems []Problem
	for _, key := range s.under("") {
		if !s.read[key] {
			problems = append(problems, s.values[key].problem(Warning, "%s: unknown key %s is ignored%s", s.label, plain(key), sp.hint(key, s.known)))
		}
	}
	return problems
}

package conf

import (
	"fmt"
	"os"
	"os/user"
	"regexp"
	"slices"
	"strings"
	"time"
)

const (
	maxNesting  = 32       // of references, within a value or from key to key
	maxExpanded = 16 << 20 // bytes put in place of references, over all values
)

// expansion is an entry's value after ${...} substitution.
type expansion struct {
	started, finished bool
	value             string
	unset             []string // the references that were left as written
	inheritsUnset     bool     // a key that it uses has such references
	failure           string   // why the value cannot be had at all
	uses              []*entry
	referenced        bool
	secret            bool
}

var (
	secretName  = regexp.MustCompile(`(?i)pass(w|phrase|code)|(^|[._-])pass$|pwd|secret|token|credential|jaas\.config|(api|access|private|account|consumer)[._-]?key`)
	secretValue = regexp.MustCompile(`(?i)(password|passwd|pwd|secret|token)\s*[=:]|://[^/\s]*:[^/\s]*@`)
)

// incomplete reports whether the value still holds a reference to something unset.
func (e *entry) incomplete() bool { return len(e.unset) > 0 || e.inheritsUnset }

// expand works out e.value, once.
func (f *File) expand(e *entry, depth int) {
	if e.started {
		return
	}
	e.started = true
	e.value = e.text
	if strings.Contains(e.text, "${") {
		if value := f.substitute(e, depth); e.failure == "" {
			e.value = trim(value)
		}
	}
	name := e.key
	if key := splitKey(e.key); key.valid() {
		name = key.rest
	}
	e.secret = e.secret || secretName.MatchString(name) || strings.ContainsAny(e.value, "=:") && secretValue.MatchString(e.value)
	e.finished = true
}

func (f *File) substitute(e *entry, depth int) string {
	type opening struct{ offset, unset int }
	var open []opening
	var out []byte
	for rest := e.text; rest != "" && e.failure == ""; {
		switch {
		case strings.HasPrefix(rest, "$${"):
			out, rest = append(out, "${"...), rest[3:]
		case strings.HasPrefix(rest, "${"):
			if open = append(open, opening{len(out), len(e.unset)}); len(open) > maxNesting {
				e.failure = fmt.Sprintf("references are nested more than %d deep", maxNesting)
			}
			out, rest = append(out, "${"...), rest[2:]
		case rest[0] == '}' && len(open) > 0:
			inner := open[len(open)-1]
			open, rest = open[:len(open)-1], rest[1:]
			name, fallback, hasFallback := strings.Cut(string(out[inner.offset+2:]), ":-")
			value, found := f.lookup(e, name, depth)
			switch {
			case found:
				e.unset = e.unset[:inner.unset] // those of an unused fallback
			case hasFallback:
				value = fallback
			default:
				e.unset = append(e.unset, name)
				value = "${" + name + "}"
			}
			if f.expanded += len(value); f.expanded > maxExpanded {
				e.failure = fmt.Sprintf("references expand to more than %d MiB in all", maxExpanded>>20)
				return ""
			}
			out = append(out[:inner.offset], value...)
		default:
			out, rest = append(out, rest[0]), rest[1:]
		}
	}
	return string(out)
}

func (f *File) lookup(e *entry, name string, depth int) (string, bool) {
	e.secret = e.secret || secretName.MatchString(name)
	if prefix, rest, found := strings.Cut(name, ":"); found {
		switch strings.ToLower(prefix) {
		case "env":
			return os.LookupEnv(rest)
		case "sys":
			return f.host.property(rest)
		case "date":
			date, ok := formatDate(f.loaded, rest)
			if !ok {
				e.failure = "a ${date:...} pattern can hold only yyyy, yy, MM, dd, HH, mm, ss and punctuation"
			}
			return date, true
		}
	}
	if other := f.byKey[name]; other != nil {
		other.referenced = true
		switch {
		case other.started && !other.finished:
			e.failure = fmt.Sprintf("${%s} refers back to itself; break the cycle", plain(name))
		case !other.started && depth == maxNesting:
			e.failure = fmt.Sprintf("references lead through more than %d keys", maxNesting)
		default:
			f.expand(other, depth+1)
			e.failure = other.failure
			e.inheritsUnset = e.inheritsUnset || other.incomplete()
			e.secret = e.secret || other.secret
			e.uses = append(e.uses, other)
		}
		return other.value, true
	}
	if strings.HasSuffix(f.host.Properties["propertiesImplementation"], ".EnvVarResolverProperties") {
		return os.LookupEnv(name)
	}
	return "", false
}

// property returns a -D option, or else what a JVM would say of this machine.
func (h Host) property(name string) (string, bool) {
	if value, ok := h.Properties[name]; ok {
		return value, true
	}
	switch name {
	case "user.home":
		dir, err := os.UserHomeDir()
		return dir, err == nil
	case "user.dir":
		dir, err := os.Getwd()
		return dir, err == nil
	case "user.name":
		if u, err := user.Current(); err == nil {
			return u.Username, true
		}
	case "java.io.tmpdir":
		return os.TempDir(), true
	}
	return "", false
}

var (
	dateField   = regexp.MustCompile(`y+|M+|d+|H+|m+|s+|[A-Za-z']`)
	dateLayouts = map[string]string{"yyyy": "2006", "yy": "06", "MM": "01", "dd": "02", "HH": "15", "mm": "04", "ss": "05"}
)

func formatDate(t time.Time, pattern string) (string, bool) {
	ok := true
	date := dateField.ReplaceAllStringFunc(pattern, func(field string) string {
		layout, known := dateLayouts[field]
		ok = ok && known
		return t.Format(layout)
	})
	return date, ok
}

// mayStayLiteral reports whether ${name} means something in the value of key after
// substitution: a variable of the shell, or a named group.
func mayStayLiteral(key string) bool { return key == "command" || key == "replaceString" }

// visit keeps a use where an unset reference is harmless from hiding one where it is not.
type visit struct {
	entry   *entry
	literal bool
}

// reportExpansion records what went wrong in the value of key, or of a variable
// it uses. Each entry is reported once for an agent.
func (s *Section) reportExpansion(key string, e *entry) {
	v := visit{e, mayStayLiteral(key)}
	if s.scope.reported[v] {
		return
	}
	s.scope.reported[v] = true
	s.scope.problems = append(s.scope.problems, e.notes...)
	if e.failure != "" {
		s.report(e.place, Error, "%s: %s", plain(key), e.failure)
		return
	}
	for _, name := range e.unset {
		s.reportUnset(key, e, name)
	}
	for _, other := range e.uses {
		s.reportExpansion(key, other)
	}
}

func (s *Section) reportUnset(key string, e *entry, name string) {
	severity := s.Host.severity()
	prefix, rest, _ := strings.Cut(name, ":")
	prefix = strings.ToLower(prefix)
	filter, _, isFilter := strings.Cut(name, "[")
	var cure string
	switch {
	case isFilter && s.scope.filters[filter]:
		s.report(e.place, Error, "%s uses config filter %s, and this version of sluice does not support config filters; pass the value as ${env:NAME}", plain(key), plain(filter))
		return
	case prefix == "env" && rest != "":
		cure = "set that environment variable"
	case prefix == "sys" && rest != "":
		cure = "pass it with -D"
	case prefix == "java" && rest != "":
		cure = "sluice runs no Java, so write the value out"
	case key == "replaceString", key == "command" && s.values["shell"] != nil:
		return
	case key == "command":
		severity, cure = Warning, "it reaches the command as written; set shell, or write ${env:NAME} for an environment variable"
	default:
		cure = "define it as a key, or write ${env:NAME} for an environment variable"
	}
	reference := "${" + plain(name) + "}"
	// In a password, what looks like a reference may be part of the secret.
	if (s.secrets[key] || secretName.MatchString(key)) && !slices.Contains([]string{"env", "sys"}, prefix) {
		reference = "a ${...} reference"
	}
	s.report(e.place, severity, "%s: %s is not set; %s ($${ gives a literal ${)", plain(key), reference, cure)
}

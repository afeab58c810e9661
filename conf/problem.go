package conf

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Severity says whether a problem stops the agent from starting.
type Severity int

// A Warning is harmless to the flow of events; an Error would break it.
const (
	Warning Severity = iota
	Error
)

func (s Severity) String() string {
	if s == Error {
		return "error"
	}
	return "warning"
}

// Problem is one mistake in a configuration. Line is 0 if it concerns the whole file.
type Problem struct {
	File     string
	Line     int
	Severity Severity
	Message  string
}

func (p Problem) String() string {
	return fmt.Sprintf("%s: %s: %s", place{p.File, p.Line}, p.Severity, p.Message)
}

type place struct {
	file string
	line int
}

func (p place) String() string {
	if p.line == 0 {
		return p.file
	}
	return fmt.Sprintf("%s:%d", p.file, p.line)
}

func (p place) problem(severity Severity, format string, args ...any) Problem {
	return Problem{p.file, p.line, severity, fmt.Sprintf(format, args...)}
}

// Problems returns the errors and warnings of the file and of the agents that
// were asked for, in file order. Call it once the components are configured:
// only then is it known which keys nothing reads.
func (f *File) Problems() []Problem {
	speller := newSpeller()
	all := slices.Concat(f.problems, f.strayProblems(speller))
	for _, a := range f.scopes {
		if !a.asked {
			continue
		}
		all = append(all, a.problems...)
		for _, s := range a.configured {
			all = append(all, s.unknownKeys(speller)...)
		}
	}
	seen := make(map[Problem]bool, len(all))
	all = slices.DeleteFunc(all, func(p Problem) bool {
		repeated := seen[p]
		seen[p] = true
		return repeated
	})
	slices.SortStableFunc(all, func(a, b Problem) int {
		return cmp.Or(
			cmp.Compare(slices.Index(f.paths, a.File), slices.Index(f.paths, b.File)),
			cmp.Compare(a.Line, b.Line),
			cmp.Compare(b.Severity, a.Severity))
	})
	return all
}

// clip keeps a message short however long the user's text is.
func clip(text string) string {
	const most = 120
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most], "") + "..."
}

// plain is for names, which messages show without quotes unless they would not print.
func plain(name string) string {
	name = clip(name)
	if quoted := fmt.Sprintf("%q", name); name == "" || len(quoted) != len(name)+2 {
		return quoted
	}
	return name
}

func enumerate(names []string) string {
	const most = 20
	if len(names) == 0 {
		return "none"
	}
	var shown []string
	for _, name := range names[:min(len(names), most)] {
		shown = append(shown, plain(name))
	}
	if len(names) > most {
		shown = append(shown, fmt.Sprintf("and %d more", len(names)-most))
	}
	return strings.Join(shown, ", ")
}

func quote(value string) string { return fmt.Sprintf("%q", clip(value)) }

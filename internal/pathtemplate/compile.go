// Package pathtemplate expands Flume's % escapes: the event's time, its headers
// and the agent's host.
package pathtemplate

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/sluice-agent/sluice/internal/hostname"
)

// Options say how a template is expanded.
type Options struct {
	// Zone is the zone of the time escapes; nil is the host's.
	Zone *time.Location
	// RoundUnit is 0 for no rounding, or time.Second, time.Minute or time.Hour.
	// That field of the time is rounded down to a multiple of RoundValue.
	RoundUnit  time.Duration
	RoundValue int
	// LocalTime takes the time from the clock instead of the timestamp header.
	LocalTime bool
	// Path says that the text is a path without a scheme, whose last segment is
	// the start of a file name. The result then has no empty, "." or ".."
	// folders, stays below the folder that the text starts with, and is a name
	// that HDFS and Linux accept even with 64 more bytes on its last segment.
	Path bool
}

// A Template is compiled text. It is safe for concurrent use.
type Template struct {
	opts    Options
	parts   []part
	headers []string // the names that %{…} uses
	// step is the span of the finest time escape, or 0 if there is none.
	step time.Duration
	// fixed is the length of the leading folders that hold no escape.
	fixed int
}

type partKind int

const (
	literalPart partKind = iota
	timePart
	headerPart
	hostPart
)

type part struct {
	kind   partKind
	text   string // the literal text, or the header's name
	letter byte   // of a time escape
	host   func() (string, error)
}

// escape also matches an opening bracket that starts no valid escape, to warn of it.
var escape = regexp.MustCompile(`%(?:[\w%]|\{[\w.-]+\}|\[\w+\]|[{\[])`)

var hostEscapes = map[string]func() (string, error){
	"localhost": func() (string, error) { return hostname.Name(), nil },
	"ip":        hostname.IP,
	"fqdn":      hostname.FQDN,
}

// spelledOut gives the cure for strftime escapes that Flume lacks.
var spelledOut = map[string]string{"%F": "%Y-%m-%d", "%T": "%H%M%S", "%R": "%H%M", "%h": "%b", "%i": "%M"}

// Compile parses text. The warnings are about escapes that do not do what they
// seem to. It does no look-ups.
func Compile(text string, o Options) (t *Template, warnings []string, err error) {
	if err := checkRounding(o); err != nil {
		return nil, nil, err
	}
	if o.Zone == nil {
		o.Zone = time.Local
	}
	t = &Template{opts: o}
	if o.Path {
		text = cleanFolders(text)
		plain, _, _ := strings.Cut(text, "%")
		t.fixed = strings.LastIndexByte(plain, '/') + 1
	}
	end := 0
	for _, m := range escape.FindAllStringIndex(text, -1) {
		t.addLiteral(text[end:m[0]])
		end = m[1]
		warning, err := t.addEscape(text[m[0]:end])
		if err != nil {
			return nil, nil, err
		}
		if warning != "" && !slices.Contains(warnings, warning) {
			warnings = append(warnings, warning)
		}
	}
	t.addLiteral(text[end:])
	return t, warnings, nil
}

func checkRounding(o Options) error {
	if o.RoundUnit == 0 {
		return nil
	}
	if o.RoundUnit != time.Second && o.RoundUnit != time.Minute && o.RoundUnit != time.Hour {
		return fmt.Errorf("cannot round to units of %v; use second, minute or hour", o.RoundUnit)
	}
	if limit := int(parentUnit(o.RoundUnit) / o.RoundUnit); o.RoundValue < 1 || o.RoundValue > limit {
		return fmt.Errorf("roundValue is %d; for this roundUnit it must be from 1 to %d", o.RoundValue, limit)
	}
	return nil
}

// cleanFolders resolves the "." and ".." folders that the user wrote, so that
// any in an expansion are known to come from a value.
func cleanFolders(text string) string {
	dir, name := path.Split(text)
	if dir == "" {
		return name
	}
	return strings.TrimSuffix(path.Clean(dir), "/") + "/" + name
}

func (t *Template) addLiteral(text string) {
	if text != "" {
		t.parts = append(t.parts, part{kind: literalPart, text: text})
	}
}

func (t *Template) addEscape(e string) (warning string, err error) {
	switch {
	case e == "%%":
		t.addLiteral("%")
	case e == "%{":
		t.addLiteral(e)
		return "%{ is left as written; a header is written %{name}, with only letters, digits, _, . and - in the name", nil
	case e == "%[":
		t.addLiteral(e)
		return "%[ is left as written; the host escapes are %[localhost], %[IP] and %[FQDN]", nil
	case e[1] == '{':
		name := e[2 : len(e)-1]
		t.parts = append(t.parts, part{kind: headerPart, text: name})
		t.headers = append(t.headers, name)
	case e[1] == '[':
		host := hostEscapes[strings.ToLower(e[2:len(e)-1])]
		if host == nil {
			return "", fmt.Errorf("unknown escape %s; use %%[localhost], %%[IP] or %%[FQDN], or %%{name} for a header", e)
		}
		t.parts = append(t.parts, part{kind: hostPart, host: host})
	case timeEscapes[e[1]].step != 0:
		t.parts = append(t.parts, part{kind: timePart, letter: e[1]})
		if step := timeEscapes[e[1]].step; t.step == 0 || step < t.step {
			t.step = step
		}
	case spelledOut[e] != "":
		return fmt.Sprintf("%s is not an escape and expands to nothing; write %s", e, spelledOut[e]), nil
	default:
		return fmt.Sprintf("%s is not an escape and expands to nothing; write %%%% for a percent sign", e), nil
	}
	return "", nil
}

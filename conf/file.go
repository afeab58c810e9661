// Package conf turns Flume properties files into a validated graph of sources,
// channels and sinks, and is how a component declares and reads its keys.
//
// Mistakes never stop the reading. They are collected with their file and line,
// so that the user sees all of them at once: Load the files, ask for an Agent,
// Configure each section through a Registry, and then look at Problems.
// Nothing here is safe for concurrent use.
package conf

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxFileSize is the size in bytes of the largest file that Load reads.
const MaxFileSize = 4 << 20

// Host is what the command line says about this machine.
type Host struct {
	ConfDir    string
	Properties map[string]string // -Dkey=value
	Starting   bool              // false if the configuration is only being checked
}

// severity is that of a problem which may not exist on the machine that runs the agent.
func (h Host) severity() Severity {
	if h.Starting {
		return Error
	}
	return Warning
}

// File is the merged content of one or more properties files.
type File struct {
	paths    []string
	host     Host
	loaded   time.Time
	entries  []*entry // in order, overridden ones included
	byKey    map[string]*entry
	scopes   []*scope
	byAgent  map[string]*scope
	problems []Problem // those that belong to no agent
	speller  *speller
	expanded int // bytes that substitution has produced
}

// scope is everything under one agent's name.
type scope struct {
	name       string
	file       *File
	entries    []*entry
	real       bool // it lists sources, channels or sinks
	asked      bool
	agent      *Agent
	problems   []Problem
	configured []*Section
	claims     map[string]claim
	reported   map[visit]bool
	filters    map[string]bool // the config filters that are listed
}

// Load reads the files; later ones override earlier ones key by key. It fails
// only if a file is unreadable or larger than MaxFileSize.
func Load(paths []string, host Host) (*File, error) {
	if len(paths) == 0 {
		return nil, errors.New("no configuration file is given")
	}
	f := newFile(host)
	for _, path := range paths {
		text, err := readText(path)
		if err != nil {
			return nil, fmt.Errorf("read the configuration: %w", err)
		}
		f.add(path, text)
	}
	f.groupByAgent()
	return f, nil
}

func newFile(host Host) *File {
	return &File{host: host, loaded: time.Now(), byKey: map[string]*entry{}, byAgent: map[string]*scope{}, speller: newSpeller()}
}

func readText(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	data, err := io.ReadAll(io.LimitReader(file, MaxFileSize+1))
	if err := errors.Join(err, file.Close()); err != nil {
		return "", err
	}
	if len(data) > MaxFileSize {
		return "", fmt.Errorf("%s is larger than the limit of %d MiB; is it the right file?", path, MaxFileSize>>20)
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	return string(data), nil
}

func (f *File) add(path, text string) {
	f.paths = append(f.paths, path)
	if strings.Count(text, "\x00") > len(text)/8 {
		f.problems = append(f.problems, place{file: path}.problem(Error, "this is not text, or is UTF-16 without a byte order mark; save it as UTF-8"))
		return
	}
	for e := range parse(path, text) {
		if earlier := f.byKey[e.key]; earlier != nil && earlier.file == path {
			// What was wrong with the earlier value no longer matters, except that it too replaced one.
			e.repeats = append(earlier.repeats, e.problem(Warning, "%s is also set on line %d; this later value replaces that one", plain(e.key), earlier.line))
		}
		f.entries = append(f.entries, e)
		f.byKey[e.key] = e
	}
}

func (f *File) groupByAgent() {
	for _, e := range f.entries {
		current := f.byKey[e.key] == e
		if current {
			e.notes = append(e.notes, e.repeats...)
		}
		key := splitKey(e.key)
		if !key.valid() {
			continue
		}
		a := f.byAgent[key.agent]
		if a == nil {
			a = &scope{name: key.agent, file: f}
			f.byAgent[key.agent] = a
			f.scopes = append(f.scopes, a)
		}
		if current {
			a.entries = append(a.entries, e)
		}
		// A list without a sign may be prose ("a1.sources names the sources"), unless it has members.
		if list := f.byKey[key.agent+"."+key.list]; list != nil && slices.Contains(flowLists, key.list) {
			a.real = a.real || !list.afterBlanks || key.name != ""
		}
	}
}

// Agents returns the names of the agents in the order of their first key.
func (f *File) Agents() []string {
	var names []string
	for _, a := range f.scopes {
		if a.real {
			names = append(names, a.name)
		}
	}
	return names
}

// Agent returns the validated graph of one agent, or records an error and
// returns nil if there is no such agent. Components with mistakes stay in the
// graph, so that their own keys are checked too; it is fit to run only if
// Problems holds no error.
func (f *File) Agent(name string) *Agent {
	a := f.byAgent[name]
	if a == nil || !a.real {
		// A file without any agent is reported by Problems.
		if agents := f.Agents(); len(agents) > 0 {
			f.problems = append(f.problems, place{file: f.paths[0]}.problem(Error,
				"there is no agent named %s (agents found: %s)%s", plain(name), enumerate(agents), f.speller.hint(name, agents)))
		}
		return nil
	}
	if !a.asked {
		a.asked = true
		a.agent = a.build()
		a.agent.linkFeeders()
	}
	return a.agent
}

var (
	flowLists = []string{"sources", "channels", "sinks"}
	allLists  = []string{"sources", "channels", "sinks", "sinkgroups", "configfilters"}
)

// keyParts is agent.list, or agent.list.name.rest.
type keyParts struct{ agent, list, name, rest string }

func splitKey(key string) (k keyParts) {
	k.agent, key, _ = strings.Cut(key, ".")
	k.list, key, _ = strings.Cut(key, ".")
	k.name, k.rest, _ = strings.Cut(key, ".")
	return k
}

func (k keyParts) valid() bool { return k.agent != "" && slices.Contains(allLists, k.list) }

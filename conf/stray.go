package conf

import (
	"strings"
	"unicode/utf8"
)

// strayProblems reports the lines that belong to no agent.
func (f *File) strayProblems(sp *speller) []Problem {
	var problems []Problem
	agents := f.Agents()
	if len(agents) == 0 {
		problems = append(problems, place{file: f.paths[0]}.problem(Error,
			"no agent is defined; an agent lists its components, as in a1.sources = r1, a1.channels = c1 and a1.sinks = k1"))
	}
	for _, a := range f.scopes {
		switch {
		case a.real:
		case strings.ContainsRune(a.name, utf8.RuneError):
			// Most likely a real agent's key behind a blank in another encoding.
			for _, e := range a.entries {
				problems = append(problems, e.notes...)
			}
		default:
			problems = append(problems, a.entries[0].problem(Warning,
				"the keys that start with %s. are ignored, because no agent of that name lists any components%s", plain(a.name), sp.hint(a.name, agents)))
		}
	}

	// Prose comes in paragraphs, which get one warning each. Its text is never
	// shown, as it may be the second half of a password.
	var first, last *entry
	endRun := func() {
		switch {
		case first == nil:
		case first.line == last.line:
			problems = append(problems, first.problem(Warning, "this line is not a setting of any agent and is ignored; start it with # to make it a comment"))
		default:
			problems = append(problems, first.problem(Warning, "lines %d to %d are not settings of any agent and are ignored; start them with # to make them comments", first.line, last.line))
		}
		first = nil
	}
	variables := f.variableNames()
	for _, e := range f.entries {
		key := splitKey(e.key)
		meant := key.valid() || e.referenced || variables[e.key]
		if meant || first != nil && first.file != e.file {
			endRun()
		}
		if meant {
			continue
		}
		if a := f.byAgent[key.agent]; a != nil && a.real && key.list != "" {
			endRun()
			if a.asked {
				problems = append(problems, e.problem(Warning, "unknown key %s is ignored%s", plain(e.key), didYouMean(key.respelled(sp, e.key))))
			}
			continue
		}
		if first == nil {
			first = e
		}
		last = e
	}
	endRun()
	return problems
}

// respelled corrects the second part of a key such as a1.sink.k1.type.
func (k keyParts) respelled(sp *speller, key string) string {
	list := sp.closest(k.list, allLists)
	if list == "" {
		return ""
	}
	return k.agent + "." + list + key[len(k.agent)+1+len(k.list):]
}

// variableNames returns the names in plain ${name} references anywhere in the
// file, since the agent that uses a variable may not have been asked for.
func (f *File) variableNames() map[string]bool {
	names := map[string]bool{}
	for _, e := range f.entries {
		for _, part := range strings.Split(e.text, "${")[1:] {
			name, _, _ := strings.Cut(part, "}")
			name, _, _ = strings.Cut(name, ":-")
			names[name] = true
		}
	}
	return names
}

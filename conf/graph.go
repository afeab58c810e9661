package conf

import (
	"slices"
	"strings"
)

// Agent is the graph of one agent, with its components in the order they are listed.
type Agent struct {
	Name     string
	Sources  []*Source
	Channels []*Section
	Sinks    []*Sink
}

// Source is a source and where its events go. Every name in it is in Agent.Channels.
type Source struct {
	*Section
	Channels     []string // all of them, optional ones included
	Optional     []string
	Interceptors []*Section
}

// Sink is a sink and the channel it takes from, which is "" if that is in error.
type Sink struct {
	*Section
	Channel string
}

// family is the sections of one kind, whether listed or not.
type family struct {
	kind   string
	list   string // the key that lists them
	names  []string
	byName map[string]*Section
}

func newFamily(list string) *family {
	return &family{kind: strings.TrimSuffix(list, "s"), list: list, byName: map[string]*Section{}}
}

func (m *family) has(name string) bool { return m.byName[name] != nil }

// add files an entry under the section that owner calls name.
func (m *family) add(owner *Section, name, key string, e *entry) {
	s := m.byName[name]
	if s == nil {
		s = owner.scope.newSection(m.kind, name, owner.prefix+m.list+"."+name+".", e.place)
		m.byName[name] = s
		m.names = append(m.names, name)
	}
	s.values[key] = e
}

// listed returns the names in owner's list, and the sections that the list leaves out.
func (m *family) listed(owner *Section) (names, unlisted []string) {
	names = owner.names(m.list, "", nil, m.has)
	inList, keyless := setOf(names), slices.DeleteFunc(slices.Clone(names), m.has)
	for _, name := range m.names {
		if !inList[name] {
			unlisted = append(unlisted, name)
			s := m.byName[name]
			s.report(s.start, Warning, "its keys are ignored, because it is not listed in %s%s",
				plain(owner.prefix+m.list), owner.scope.file.speller.hint(name, keyless))
		}
	}
	return names, unlisted
}

// members returns the sections that are both listed and configured.
func (m *family) members(owner *Section) []*Section {
	names, unlisted := m.listed(owner)
	noneLeft := !slices.ContainsFunc(names, m.has)
	var sections []*Section
	for _, name := range names {
		if s := m.byName[name]; s != nil {
			sections = append(sections, s)
			continue
		}
		// A leftover name is harmless, but not one that stands for something else.
		// k2 beside k3 is another component, not a slip.
		meant := owner.scope.file.speller.closest(name, unlisted)
		slip := meant != "" && m.byName[meant].Has("type") && strings.TrimRight(meant, digits) != strings.TrimRight(name, digits)
		if slip || m.kind == "interceptor" || noneLeft && slices.Contains(flowLists, m.list) {
			if meant == "" && len(unlisted) == 1 {
				meant = unlisted[0]
			}
			owner.Errorf(m.list, "%s %s is listed, but has no keys; add %s.type or take it off the list%s",
				m.kind, plain(name), plain(clip(owner.prefix)+m.list+"."+clip(name)), didYouMean(meant))
		} else {
			owner.Warnf(m.list, "%s %s is listed, but has no keys, and is left out", m.kind, plain(name))
		}
	}
	return sections
}

const digits = "0123456789"

func setOf(names []string) map[string]bool {
	set := make(map[string]bool, len(names))
	for _, name := range names {
		set[name] = true
	}
	return set
}

// wiring checks the channel names that sources and sinks give.
type wiring struct {
	root         *Section
	all          *family
	names        []string // of the usable channels
	usable       map[string]bool
	fed, drained map[string]bool
	broken       bool
}

func (a *scope) build() *Agent {
	a.claims, a.reported = map[string]claim{}, map[visit]bool{}
	root := a.newSection("agent", a.name, a.name+".", a.entries[0].place)
	families := map[string]*family{}
	for _, list := range allLists {
		families[list] = newFamily(list)
	}
	for _, e := range a.entries {
		a.problems = append(a.problems, e.notes...)
		switch key := splitKey(e.key); {
		case e.key == root.prefix+key.list:
			root.values[key.list] = e
		case key.name == "" || key.rest == "":
			root.report(e.place, Warning, "unknown key %s is ignored; a component's key has the form %s%s.NAME.KEY", plain(e.key), clip(root.prefix), key.list)
		default:
			families[key.list].add(root, key.name, key.rest, e)
		}
	}

	filters, _ := families["configfilters"].listed(root)
	a.filters = setOf(filters)
	for _, group := range families["sinkgroups"].members(root) {
		group.Errorf("sinks", "this version of sluice does not support sink groups; without %ssinkgroups, sinks on one channel share its events", clip(root.prefix))
	}

	w := &wiring{root: root, all: families["channels"], fed: map[string]bool{}, drained: map[string]bool{}}
	channels := w.all.members(root)
	for _, s := range channels {
		w.names = append(w.names, s.Name)
	}
	w.usable = setOf(w.names)

	agent := &Agent{Name: a.name}
	for _, s := range families["sources"].members(root) {
		agent.Sources = append(agent.Sources, w.source(s))
	}
	for _, s := range families["sinks"].members(root) {
		agent.Sinks = append(agent.Sinks, w.sink(s))
	}
	agent.Channels = slices.DeleteFunc(channels, func(s *Section) bool { return !w.keep(s) })
	if len(agent.Sources)+len(agent.Sinks) == 0 {
		root.Errorf("sources", "there is no source and no sink; list them in %[1]ssources and %[1]ssinks", clip(root.prefix))
	}
	return agent
}

func (w *wiring) source(s *Section) *Source {
	source := &Source{Section: s}
	names := s.names("channels", "", []Option{Required()}, w.all.has)
	w.broken = w.broken || len(names) == 0
	for _, name := range names {
		if w.check(s, "channels", name) {
			source.Channels = append(source.Channels, name)
			w.fed[name] = true
		}
	}

	if selector, ok := s.lookup(KeyDoc{Name: "selector.type"}, nil); ok {
		supported := []typeName{{"replicating", flumePackage + "channel.ReplicatingChannelSelector"}}
		if !supported[0].matches(token(selector.value)) {
			s.reportUnknownType("selector", selector, supported)
			s.markRead("selector.")
		}
	}
	own := setOf(names)
	for _, name := range s.names("selector.optional", "", nil, w.all.has) {
		if !own[name] {
			s.Errorf("selector.optional", "selector.optional names %s, which is not among this source's channels (%s); add it there or remove it here", plain(name), enumerate(names))
		} else if w.usable[name] {
			source.Optional = append(source.Optional, name)
		}
	}

	interceptors := newFamily("interceptors")
	for _, key := range s.under("interceptors.") {
		if name, rest, _ := strings.Cut(strings.TrimPrefix(key, "interceptors."), "."); name != "" && rest != "" {
			interceptors.add(s, name, rest, s.values[key])
			interceptors.byName[name].label = "interceptor " + plain(name) + " of " + s.label
			s.read[key] = true
		}
	}
	source.Interceptors = interceptors.members(s)
	s.known = append(s.known, "interceptors.")
	return source
}

func (w *wiring) sink(s *Section) *Sink {
	v, ok := s.lookup(KeyDoc{Name: "channel"}, []Option{Required()})
	switch {
	case !ok:
		w.broken = true
	case !w.all.has(v.value) && (cause(v.value) != "" || strings.ContainsAny(token(v.value), " \t,")):
		w.broken = true
		s.reject(v, "the name of one channel", "a sink takes from a single channel, so add a sink for each")
	case w.check(s, "channel", withoutInvisible(v.value)):
		name := withoutInvisible(v.value)
		w.drained[name] = true
		return &Sink{Section: s, Channel: name}
	}
	return &Sink{Section: s}
}

// check reports whether name is a usable channel, and records an error if not.
func (w *wiring) check(s *Section, key, name string) bool {
	if w.usable[name] {
		return true
	}
	w.broken = true
	if w.all.has(name) {
		s.Errorf(key, "channel %s is not listed in %schannels; add it there", plain(name), clip(w.root.prefix))
	} else {
		s.Errorf(key, "channel %s is not configured (channels: %s)%s", plain(name), enumerate(w.names), s.scope.file.speller.hint(name, w.names))
	}
	return false
}

// keep reports whether a channel is part of the graph, and warns of loose ends.
func (w *wiring) keep(s *Section) bool {
	fed, drained := w.fed[s.Name], w.drained[s.Name]
	_, typ := s.find("type")
	switch {
	case w.broken: // loose ends follow from an error that is already reported
	case !fed && !drained:
		s.Warnf("type", "no source or sink uses it, so it is left out")
		return false
	case typ != nil && strings.Contains(strings.ToLower(typ.value), "kafka"): // its other end is outside the agent
	case !drained:
		s.Warnf("type", "no sink takes from it, so it will fill up; add a sink or take it out of its sources' channels")
	case !fed:
		s.Warnf("type", "no source writes to it, so its sinks get only what it already holds")
	}
	return true
}

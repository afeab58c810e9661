package conf

import (
	"fmt"
	"slices"
	"strings"
)

// Type describes one type of component.
type Type[T any] struct {
	Name  string // the alias, matched in any case
	Class string // Flume's Java class in full, if it has one
	Help  string
	// Configure reads the section's keys. It must read all that it knows, have no
	// effect outside the section, and cope with missing keys: it also runs to
	// check a file, and on an empty section to make the reference.
	Configure func(*Section) T
}

// Registry holds the types of one kind of component. The zero value is ready to use.
type Registry[T any] struct{ types []Type[T] }

// Register adds a type. It panics if the name or class is taken.
func (r *Registry[T]) Register(t Type[T]) {
	for _, other := range r.names() {
		if other.matches(t.Name) || other.matches(t.Class) {
			panic(fmt.Sprintf("conf: type %s is registered twice", t.Name))
		}
	}
	r.types = append(r.types, t)
	slices.SortFunc(r.types, func(a, b Type[T]) int { return strings.Compare(a.Name, b.Name) })
}

func (r *Registry[T]) names() []typeName {
	names := make([]typeName, len(r.types))
	for i, t := range r.types {
		names[i] = typeName{t.Name, t.Class}
	}
	return names
}

// Configure runs the Configure function of the section's type. If the type is
// missing or unknown, it records that and returns false.
func (r *Registry[T]) Configure(s *Section) (value T, ok bool) {
	v, ok := s.lookup(KeyDoc{Name: "type"}, []Option{Required()})
	if !ok {
		return value, false
	}
	names, word := r.names(), token(v.value)
	i := slices.IndexFunc(names, func(n typeName) bool { return n.matches(word) })
	if i < 0 {
		s.reportUnknownType(s.Kind, v, names)
		return value, false
	}
	s.typeName = r.types[i].Name
	s.scope.configured = append(s.scope.configured, s)
	return r.types[i].Configure(s), true
}

// TypeDoc is the reference entry of one type. Keys leaves out those that every
// component of its kind has: type, channel, channels, selector and interceptors.
type TypeDoc struct {
	Name, Class, Help string
	Keys              []KeyDoc
}

// Reference describes the registered types, sorted by name.
func (r *Registry[T]) Reference() []TypeDoc {
	var docs []TypeDoc
	for _, t := range r.types {
		empty := &scope{file: newFile(Host{}), claims: map[string]claim{}}
		s := empty.newSection("", "<name>", "", place{})
		s.typeName = t.Name
		t.Configure(s)
		docs = append(docs, TypeDoc{t.Name, t.Class, t.Help, s.docs})
	}
	return docs
}

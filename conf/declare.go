package conf

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
)

// KeyDoc is the declaration of one key.
type KeyDoc struct {
	Name     string // for a family of keys, with a placeholder: "headers.<name>"
	OldNames []string
	Type     string // "string", "integer", "boolean", "choice", "names", or a unit such as "seconds"
	Default  string
	Help     string // for an unused or refused key, the reason
	Choices  []string
	Min, Max int // math.MinInt and math.MaxInt where there is no bound
	Required bool
	Secret   bool
	Lenient  bool
	Unused   bool // accepted, with no effect
	Refused  bool // an error if set
}

// Option adds to the declaration of a key.
type Option func(*KeyDoc)

// Required makes it an error to leave the key out.
func Required() Option { return func(k *KeyDoc) { k.Required = true } }

// Old gives the key's names in earlier versions of Flume. The current name wins over them.
func Old(names ...string) Option {
	return func(k *KeyDoc) { k.OldNames = append(k.OldNames, names...) }
}

// Range bounds a number, both ends included.
func Range(min, max int) Option { return func(k *KeyDoc) { k.Min, k.Max = min, max } }

// AtLeast bounds a number from below.
func AtLeast(min int) Option { return func(k *KeyDoc) { k.Min = min } }

// Secret keeps the value out of all messages.
func Secret() Option { return func(k *KeyDoc) { k.Secret = true } }

// Lenient makes a bad value a warning, and the default applies.
func Lenient() Option { return func(k *KeyDoc) { k.Lenient = true } }

func (s *Section) declare(doc KeyDoc, opts ...Option) KeyDoc {
	doc.Min, doc.Max = math.MinInt, math.MaxInt
	for _, opt := range opts {
		opt(&doc)
	}
	doc.Secret = doc.Secret || secretName.MatchString(doc.Name) && doc.Type == "string"
	if _, again := s.declared[doc.Name]; !again {
		s.docs = append(s.docs, doc)
		s.declared[doc.Name] = doc.OldNames
		if !doc.Refused {
			name, _, _ := strings.Cut(doc.Name, "<")
			s.known = append(append(s.known, name), doc.OldNames...)
		}
	}
	return doc
}

// setting is a declared key and what the file says about it.
type setting struct {
	KeyDoc
	*entry
	written string // the name it goes by in the file
}

// shown is the value as a message may print it.
func (v setting) shown() string {
	if v.secret {
		return hidden
	}
	return quote(v.value)
}

// lookup declares a key and reports whether it has a value.
func (s *Section) lookup(doc KeyDoc, opts []Option) (setting, bool) {
	doc = s.declare(doc, opts...)
	written, e := s.find(doc.Name)
	for _, name := range append([]string{doc.Name}, doc.OldNames...) {
		other := s.values[name]
		if other == nil {
			continue
		}
		s.read[name] = true
		if doc.Secret {
			s.secrets[name], other.secret = true, true
		}
		if other != e && other.value != "" && other.value != e.value {
			s.report(other.place, Warning, "%s is ignored, because %s is set too (%s); remove one of them", name, written, e.place)
		}
	}
	if e != nil {
		s.reportExpansion(written, e)
		if e.value != "" {
			return setting{doc, e, written}, true
		}
	}
	switch {
	case e != nil && doc.Required:
		s.report(e.place, Error, "%s is required, and its value is empty%s", written, whyEmpty(e))
	case e != nil:
		s.report(e.place, Warning, "%s is empty%s, so %s", written, whyEmpty(e), effective(doc))
	case doc.Required:
		s.reportMissing(doc.Name)
	}
	return setting{}, false
}

func whyEmpty(e *entry) string {
	if e.trimmedAway {
		return " (blanks and control characters are trimmed, even when escaped)"
	}
	return ""
}

func effective(doc KeyDoc) string {
	if doc.Default == "" || doc.Secret {
		return "it counts as not set"
	}
	return "the default of " + quote(doc.Default) + " applies"
}

func (s *Section) reportMissing(name string) {
	at, cure := s.placeOf(name), "add "+plain(s.prefix+name)+" = ..."
	if similar := s.scope.file.speller.closest(name, s.under("")); similar != "" && !s.read[similar] && difference(similar, name) < 3 {
		cure += fmt.Sprintf(" (or is %s at %s meant to be it?)", plain(similar), s.values[similar].place)
	}
	s.report(at, Error, "%s is required; %s", name, cure)
}

// reject records that a value is not what its key needs.
func (s *Section) reject(v setting, need, cure string) {
	if v.failure != "" || v.incomplete() {
		return // the reference is the cause, and is reported
	}
	if cure = cmp.Or(cause(v.value), cure); cure != "" {
		cure = "; " + cure
	}
	if v.Lenient {
		s.report(v.place, Warning, "%s is %s, which is not %s, so %s%s", v.written, v.shown(), need, effective(v.KeyDoc), cure)
		return
	}
	s.report(v.place, Error, "%s is %s, but must be %s%s", v.written, v.shown(), need, cure)
}

// Unused accepts Flume keys that have no effect here. A name that ends in a dot covers all keys under it.
func (s *Section) Unused(reason string, names ...string) {
	for _, name := range names {
		s.declare(KeyDoc{Name: name, Help: reason, Unused: true})
		s.markRead(name)
	}
}

// Refused declares keys that cannot be honoured: setting one is an error. A name
// that ends in a dot covers all keys under it.
func (s *Section) Refused(reason string, names ...string) {
	for _, name := range names {
		s.declare(KeyDoc{Name: name, Help: reason, Refused: true})
		for _, key := range s.markRead(name) {
			if s.Has(key) {
				s.report(s.placeOf(key), Error, "%s is not supported: %s", plain(key), reason)
			}
		}
	}
}

// markRead exempts a key, or all under a prefix, from the unknown key warning, and returns those that are set.
func (s *Section) markRead(name string) []string {
	keys := s.under(name)
	if !strings.HasSuffix(name, ".") {
		keys = keys[:min(1, len(keys))]
		if !slices.Contains(keys, name) {
			return nil
		}
	}
	for _, key := range keys {
		s.read[key] = true
	}
	return keys
}

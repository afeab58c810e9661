package conf

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// String reads a key as text.
func (s *Section) String(name, def, help string, opts ...Option) string {
	v, ok := s.lookup(KeyDoc{Name: name, Type: "string", Default: def, Help: help}, opts)
	if !ok {
		return def
	}
	s.lintText(v.written, v.entry)
	return v.value
}

// lintText warns of text that is taken as written, as in Flume, but was probably not meant to be.
func (s *Section) lintText(key string, e *entry) {
	if slices.Contains(textKeys, lastPart(key)) {
		if i := commentStart(e.text); i >= 0 && strings.HasPrefix(e.text[i:], "# ") {
			s.report(e.place, Warning, "%s: %s", plain(key), commentCause)
		}
		return
	}
	if commentStart(e.text) >= 0 {
		s.report(e.place, Warning, "%s: %s", plain(key), commentCause)
	} else if isQuoted(e.text) {
		s.report(e.place, Warning, "%s: %s unless they are meant", plain(key), quotesCause)
	}
	if i := strings.IndexFunc(e.text, isOddBlank); i >= 0 {
		r, _ := utf8.DecodeRuneInString(e.text[i:])
		s.report(e.place, Warning, "%s holds the invisible or unusual blank %U, which is kept; retype the value unless it is meant", plain(key), r)
	}
}

// Int reads a key as a whole number.
func (s *Section) Int(name string, def int, help string, opts ...Option) int {
	return s.number(KeyDoc{Name: name, Type: "integer", Help: help}, def, "a whole number", opts)
}

// longest stands for any longer time, which configurations use to say "never".
// It leaves room to add it to the present, or to double it.
const longest = 100 * 365 * 24 * time.Hour

var unitNames = map[time.Duration]string{time.Millisecond: "milliseconds", time.Second: "seconds", time.Minute: "minutes", time.Hour: "hours"}

// Duration reads a key as a whole number of units, in which def and any bounds
// are given too. More than a hundred years counts as a hundred years.
func (s *Section) Duration(name string, def int, unit time.Duration, help string, opts ...Option) time.Duration {
	units, ok := unitNames[unit]
	if !ok {
		units = "units of " + unit.String()
	}
	n := time.Duration(s.number(KeyDoc{Name: name, Type: units, Help: help}, def, "a whole number of "+units, opts))
	return max(-longest/unit, min(n, longest/unit)) * unit
}

func (s *Section) number(doc KeyDoc, def int, need string, opts []Option) int {
	doc.Default = strconv.Itoa(def)
	v, ok := s.lookup(doc, opts)
	if !ok {
		return def
	}
	n, err := strconv.Atoi(token(v.value))
	switch {
	case err != nil && !errors.Is(err, strconv.ErrRange):
		s.reject(v, need, "write digits only, with no unit, separator or arithmetic")
	case err == nil && n >= v.Min && n <= v.Max:
		return n
	case n < v.Min && v.Max == math.MaxInt:
		s.reject(v, fmt.Sprintf("at least %d", v.Min), "")
	default:
		s.reject(v, fmt.Sprintf("from %d to %d", v.Min, v.Max), "")
	}
	return def
}

// Bool reads a key as Flume does: anything but "true", in any case, is false.
func (s *Section) Bool(name string, def bool, help string, opts ...Option) bool {
	v, ok := s.lookup(KeyDoc{Name: name, Type: "boolean", Default: strconv.FormatBool(def), Help: help}, opts)
	if !ok {
		return def
	}
	word := strings.ToLower(token(v.value))
	if word != "true" && word != "false" {
		cure := cause(v.value)
		if cure == "" {
			cure = "write true or false"
		}
		s.report(v.place, Warning, "%s is %s, which counts as false; %s", v.written, v.shown(), cure)
	}
	return word == "true"
}

// Choice reads a key that takes one of a few words, in any case, and returns it as spelled in choices.
func (s *Section) Choice(name, def string, choices []string, help string, opts ...Option) string {
	v, ok := s.lookup(KeyDoc{Name: name, Type: "choice", Default: def, Choices: choices, Help: help}, opts)
	if !ok {
		return def
	}
	word := token(v.value)
	for _, choice := range choices {
		if strings.EqualFold(word, choice) {
			return choice
		}
	}
	s.reject(v, "one of "+enumerate(choices), strings.TrimPrefix(s.scope.file.speller.hint(word, choices), "; "))
	return def
}

// Names reads a list of names, separated by blanks or commas, without repeats.
func (s *Section) Names(name, help string, opts ...Option) []string {
	return s.names(name, help, opts, func(word string) bool {
		return s.values[name+"."+word] != nil || len(s.under(name+"."+word+".")) > 0
	})
}

// names reads a list. Flume takes the words of a trailing comment for names, and
// skips those that name nothing; exists tells them apart.
func (s *Section) names(name, help string, opts []Option, exists func(string) bool) []string {
	v, ok := s.lookup(KeyDoc{Name: name, Type: "names", Help: help}, opts)
	if !ok {
		return nil
	}
	var names []string
	seen := map[string]bool{}
	inComment := false
	for _, field := range strings.FieldsFunc(withoutInvisible(v.value), unicode.IsSpace) {
		words := []string{field}
		if !exists(field) {
			before, _, hasComment := strings.Cut(strings.ReplaceAll(field, "＃", "#"), "#")
			if inComment || strings.HasPrefix(field, "//") {
				before, hasComment = "", true
			}
			inComment = hasComment
			words = strings.FieldsFunc(before, func(r rune) bool { return strings.ContainsRune(",，、;；", r) })
		}
		for _, word := range words {
			if !seen[word] {
				seen[word] = true
				names = append(names, word)
			}
		}
	}
	if inComment {
		s.report(v.place, Warning, "%s: %s", v.written, commentCause)
	}
	if len(names) == 0 && v.Required {
		s.report(v.place, Error, "%s is required, and holds no name", v.written)
	}
	return names
}

// Prefixed reads all keys under a prefix such as "headers.", and returns them
// without it. The placeholder stands for the rest of the key in the reference.
func (s *Section) Prefixed(prefix, placeholder, help string) map[string]string {
	if !strings.HasPrefix(placeholder, "<") {
		placeholder = "<" + placeholder + ">"
	}
	s.declare(KeyDoc{Name: prefix + placeholder, Type: "string", Help: help})
	values := map[string]string{}
	for _, key := range s.under(prefix) {
		if key == prefix {
			continue
		}
		e, fresh := s.values[key], !s.read[key]
		s.read[key] = true
		s.scope.file.expand(e, 0)
		s.reportExpansion(key, e)
		if e.value != "" {
			values[key[len(prefix):]] = e.value
			s.lintText(key, e)
		} else if fresh {
			s.report(e.place, Warning, "%s is empty%s, so it counts as not set", plain(key), whyEmpty(e))
		}
	}
	return values
}

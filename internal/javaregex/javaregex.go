// Package javaregex matches regular expressions that were written for Java,
// with the meaning that they have there.
package javaregex

import (
	"fmt"
	"regexp"
	"time"

	"github.com/dlclark/regexp2/v2"
)

const matchTimeout = 100 * time.Millisecond

// A Regexp is a compiled pattern. It is safe for concurrent use.
type Regexp struct {
	pattern string
	// One of these is set: backtracking only for what linear cannot express.
	linear       *regexp.Regexp
	backtracking *regexp2.Regexp
}

// CompileFull compiles a pattern that must match the whole of a string, as in
// Java's Matcher.matches. It refuses syntax that it cannot give Java's meaning.
func CompileFull(pattern string) (*Regexp, error) {
	re := &Regexp{pattern: pattern}
	expr, err := translate(pattern)
	if err == nil {
		expr = `\A(?:` + expr + `)\z`
		if re.linear, err = regexp.Compile(expr); err != nil {
			re.backtracking, err = regexp2.Compile(expr, regexp2.RE2)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("regular expression `%s`: %w", pattern, err)
	}
	if re.backtracking != nil {
		re.backtracking.MatchTimeout = matchTimeout
	}
	return re, nil
}

// Match reports whether s matches. The error is for a pattern with look-around,
// back-references or possessives that backtracks too much on s.
func (re *Regexp) Match(s string) (bool, error) {
	if re.linear != nil {
		return re.linear.MatchString(s), nil
	}
	ok, err := re.backtracking.MatchString(s)
	if err != nil {
		return false, fmt.Errorf("regular expression `%s` backtracks too much on %q; remove its nested repeats", re.pattern, s)
	}
	return ok, nil
}

// MatchString is Match, with an error counted as no match.
func (re *Regexp) MatchString(s string) bool {
	ok, _ := re.Match(s)
	return ok
}

// String returns the pattern as it was written.
func (re *Regexp) String() string { return re.pattern }

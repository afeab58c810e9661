package javaregex

import (
	"slices"
	"testing"
)

func TestSubmatch(t *testing.T) {
	const text = "日\xff=v"
	want := []int{0, 6, 0, 4, -1, -1, 5, 6}
	// The look-ahead needs the other engine.
	for _, pattern := range []string{`(?<key>.*?)(x)?=(\w)`, `(?<key>.*?)(x)?=(?!x)(\w)`} {
		re, err := CompileFull(pattern)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := re.Submatch([]byte(text)); err != nil || !slices.Equal(got, want) || re.Groups() != 3 {
			t.Errorf("%s has %d groups, at %v (%v); want 3, at %v", pattern, re.Groups(), got, err, want)
		}
		if got, err := re.Submatch([]byte(text + "!")); got != nil || err != nil {
			t.Errorf("%s matches a part of the text: %v, %v", pattern, got, err)
		}
	}
}

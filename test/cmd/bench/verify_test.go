package main

import (
	"strings"
	"testing"
)

func TestCheckerAcceptsOnlyEachLineOnce(t *testing.T) {
	in := newInput(t.TempDir())
	span := func(from, to int) string { return string(in.span(from, to)) }
	for _, test := range []struct{ name, output, want string }{
		{"in order", span(0, 3), ""},
		{"reordered", span(2, 3) + span(0, 2), ""},
		{"empty", "", "lacks 3 of 3"},
		{"lost", span(0, 1) + span(2, 3), "the first being line 1"},
		{"repeated", span(0, 3) + span(1, 2), "repeats line 1"},
		{"altered", strings.Replace(span(0, 3), "HTTP", "HTTQ", 1), "input has not"},
		{"beyond the input", span(0, 4), "input has not"},
		{"blank line", span(0, 3) + "\n", "input has not"},
		{"carriage return", strings.ReplaceAll(span(0, 3), "\n", "\r\n"), "input has not"},
		{"torn", strings.TrimSuffix(span(0, 3), "\n"), "unfinished line"},
	} {
		t.Run(test.name, func(t *testing.T) {
			c := newChecker(in, 3)
			err := c.addFile(strings.NewReader(test.output))
			if err == nil {
				err = c.complete()
			}
			if (err == nil) != (test.want == "") || err != nil && !strings.Contains(err.Error(), test.want) {
				t.Errorf("got error %v, want %q", err, test.want)
			}
		})
	}
}

//go:build integration

package javaregex

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
)

// Whatever pattern is accepted must be valid in Java, and match as it does there.
func TestAgainstJava(t *testing.T) {
	tokens := strings.Fields(`a a b A é 1 - . . * + ? *+ ?? {2} {1,2} { } | ( ( ) ) ) (?: (?i) (?s) (?i: (?= (?! (?<= (?> (?<n> \k<n> \1
		[ [ [^ ] ] ] a-z : & ^ $ \d \D \w \W \s \S \h \v \. \- \\ \n \r \Q \E \A \z \Z \p{Alpha} \P{Punct} \pL \P{Lu} \x41`)
	letters := strings.Split("aaabAé1-.:]É \n\r", "")
	r := rand.New(rand.NewPCG(1, 2))
	draw := func(from []string, most int) (text string) {
		for range r.IntN(most + 1) {
			text += from[r.IntN(len(from))]
		}
		return text
	}
	var input strings.Builder
	var asked, ours []string
	ask := func(re *Regexp, s string) {
		fmt.Fprintf(&input, "%x %x\n", re.pattern, s)
		asked, ours = append(asked, fmt.Sprintf("`%s` on %q", re, s)), append(ours, strconv.FormatBool(re.MatchString(s)))
	}
	for _, c := range cases {
		// Java 19 changed what \b means for letters outside ASCII.
		if re, err := CompileFull(c.pattern); err == nil && !strings.Contains(c.pattern, `\b`) {
			ask(re, c.yes)
			ask(re, c.no)
		}
	}
	for range 40000 {
		if re, err := CompileFull(draw([]string{"[", "[^", "("}, 1) + draw(tokens, 6) + draw([]string{"]", ")", "*"}, 2)); err == nil {
			for range 20 {
				ask(re, draw(letters, 3))
			}
		}
	}

	java := exec.CommandContext(t.Context(), "java", "testdata/Matches.java")
	java.Stdin, java.Stderr = strings.NewReader(input.String()), os.Stderr
	out, err := java.Output()
	answers := strings.Fields(string(out))
	if err != nil || len(answers) != len(ours) {
		t.Fatalf("%d answers to %d questions: %v", len(answers), len(ours), err)
	}
	t.Logf("%d comparisons, of which %d match", len(answers), strings.Count(string(out), "true"))
	for i, want := range answers {
		if ours[i] != want {
			t.Errorf("%s: got %s, Java gives %s", asked[i], ours[i], want)
		}
	}
}

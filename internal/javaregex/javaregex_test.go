package javaregex

import (
	"strings"
	"testing"
)

// cases give, for a pattern, a string that Java matches and one that it does not.
var cases = []struct{ pattern, yes, no string }{
	{`.*\.log`, "日志.log", "a.log.1"},
	{`a|b`, "b", "ab"},
	{`^a.c$`, "abc", "a\rc"},
	{`(?s)a.c`, "a\u2028c", "ac"},
	{`a$\r`, "a\r", "a"},
	{`\Qa.\d\E+`, `a.\dd`, "ab1"},
	{`[\Q^]\E-]+\Q*`, "^]-*", "a*"},
	{`\p{Alpha}\p{Punct}\P{Digit}`, "a$é", "é$a"},
	{`\p{IsHan}\pL\p{Lu}`, "日éÉ", "日éé"},
	{`\d\w\s\h[^\S]`, "1_\v\u00a0 ", "١_\v  "},
	{`[a-c[x-z]]`, "y", "y]"},
	{`[[:digit:]]`, ":", "1"},
	{`[]a]}`, "]}", "b}"},
	{`(?i)[^k]é(?-i:a)B`, "\u212aéab", "xÉab"},
	{`((?i)a)a`, "Aa", "AA"},
	{`\x41\u0042\0103\uD83D\uDE00\t`, "ABC😀\t", "ABC"},
	{`(?<day>\d{2})-(x)\k<day>\2`, "01-x01x", "01-x02x"},
	{`(a)\11`, "aa1", "a\t"},
	{`(?!.*\.gz$).*(?<!~)`, "a.log", "a.gz"},
	{`a*+b|a++a`, "aab", "aa"},
	{`.\b.`, "é.", "éa"},
	{`a{1001}`, strings.Repeat("a", 1001), "a"},
}

func TestJavaMeaning(t *testing.T) {
	for _, c := range cases {
		re, err := CompileFull(c.pattern)
		if err != nil {
			t.Error(err)
		} else if !re.MatchString(c.yes) || re.MatchString(c.no) {
			t.Errorf("%s: got %v for %q and %v for %q", c.pattern, re.MatchString(c.yes), c.yes, re.MatchString(c.no), c.no)
		}
	}
}

func TestOrdinaryPatternsNeedNoBacktracking(t *testing.T) {
	if re, err := CompileFull(`(?i)^(?<n>\p{Alpha}+)[-_]\d{4}\Q.log\E.*?$`); err != nil || re.linear == nil {
		t.Errorf("got %+v, %v", re, err)
	}
}

func TestRefusals(t *testing.T) {
	for pattern, want := range map[string]string{
		`*.log`: "not a glob", `a**`: "nothing to repeat", `a{b}`: `\{`, `a{2,1}`: "wrong way",
		`(a`: "never closed", `a)|(b`: "closes no group", `[a`: "never closed", `[z-a]`: "upwards", `a\`: "backslash",
		`[a-z&&[^b]]`: "not supported", `(?x)a`: "not supported", `(?P<n>a)`: "not supported",
		`\y`: "not supported", `\p{InGreek}`: "not supported", `\1`: "no group",
	} {
		if _, err := CompileFull(pattern); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), pattern) {
			t.Errorf("%s: got %v, want %q", pattern, err, want)
		}
	}
}

func TestRunawayMatchIsAnError(t *testing.T) {
	re, err := CompileFull(`(?=a)(a|aa|.a?)*\1b`)
	if err != nil {
		t.Fatal(err)
	}
	if ok, err := re.Match(strings.Repeat("a", 200) + "cb"); ok || err == nil {
		t.Errorf("got %v, %v", ok, err)
	}
}

// Both engines must read a translation alike. A look-ahead that always holds
// sends a pattern to the backtracking one.
func FuzzEnginesAgree(f *testing.F) {
	for _, c := range cases {
		f.Add(c.pattern, c.yes)
	}
	f.Fuzz(func(t *testing.T, pattern, s string) {
		re, err := CompileFull(pattern)
		if err != nil || re.linear == nil {
			return
		}
		forced, err := CompileFull("(?=)" + pattern)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := forced.Match(s); err == nil && got != re.MatchString(s) {
			t.Errorf("%s on %q: backtracking gives %v", pattern, s, got)
		}
	})
}

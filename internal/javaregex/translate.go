package javaregex

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

const (
	lineEnds = `\n\r\x{85}\x{2028}\x{2029}`
	// endOfText is Java's $, which also matches before a final line end.
	endOfText = `(?:\z|(?=\r\n\z)|(?!(?<=\r)\n)(?=[` + lineEnds + `]\z))`
	// wordChar is what Java's \b looks for, which is more than its \w.
	wordChar     = `[\p{L}\p{Nd}_]`
	wordBoundary = `(?:(?<=` + wordChar + `)(?!` + wordChar + `)|(?<!` + wordChar + `)(?=` + wordChar + `))`
)

// anchors are the escapes that mean something only outside a class.
var anchors = map[string]string{
	`\A`: `(?:\A)`, `\G`: `(?:\A)`, `\z`: `(?:\z)`, `\Z`: endOfText,
	`\b`: wordBoundary, `\B`: `(?!` + wordBoundary + `)`,
}

var (
	quotation     = regexp.MustCompile(`(?s)\\Q(.*?)(?:\\E|\z)|\\.`)
	quantifier    = regexp.MustCompile(`^(?:[*+?]|\{(0|[1-9]\d{0,4})(?:,(0|[1-9]\d{0,4})?)?\})[?+]?`)
	plainGroup    = regexp.MustCompile(`^\(\?(?:[=!>]|<[=!])`)
	flagGroup     = regexp.MustCompile(`^\(\?([is]*)(?:-([is]*))?([:)])`)
	captureGroup  = regexp.MustCompile(`^\((?:\?<([A-Za-z][A-Za-z0-9]*)>)?`)
	backReference = regexp.MustCompile(`^\\(?:([1-9])|k<(\w+)>)`)
	anchor        = regexp.MustCompile(`^\\[AGzZbB]`)
)

type flags struct{ ignoreCase, dotAll bool }

// A translator rewrites Java's syntax as what regexp and regexp2 both read the
// same way. It applies the flags itself, as Java folds the case of ASCII only.
type translator struct {
	rest   string // what is still to be read
	flags  flags
	outer  []flags // of the groups that are open
	groups int
	names  map[string]int
}

func translate(pattern string) (string, error) {
	t := &translator{rest: unquote(pattern), names: map[string]int{}}
	var out strings.Builder
	for t.rest != "" {
		text, repeatable, err := t.next()
		if err != nil {
			return "", err
		}
		out.WriteString(text)
		if !repeatable {
			continue
		}
		if m := t.take(quantifier); m != nil {
			least, _ := strconv.Atoi(m[1])
			if most, err := strconv.Atoi(m[2]); err == nil && most < least {
				return "", fmt.Errorf("the counts in %s are the wrong way round", m[0])
			}
			out.WriteString(m[0])
		}
	}
	if len(t.outer) > 0 {
		return "", errors.New(`a ( is never closed; write \( for the character itself`)
	}
	return out.String(), nil
}

// unquote replaces \Q…\E by the codes of the characters in between.
func unquote(pattern string) string {
	return quotation.ReplaceAllStringFunc(pattern, func(match string) string {
		if !strings.HasPrefix(match, `\Q`) {
			return match
		}
		var out strings.Builder
		for _, r := range quotation.FindStringSubmatch(match)[1] {
			out.WriteString(code(r))
		}
		return out.String()
	})
}

// take consumes what re matches, and returns its submatches or nil.
func (t *translator) take(re *regexp.Regexp) []string {
	m := re.FindStringSubmatch(t.rest)
	if m != nil {
		t.rest = t.rest[len(m[0]):]
	}
	return m
}

func (t *translator) skip(prefix string) (found bool) {
	t.rest, found = strings.CutPrefix(t.rest, prefix)
	return found
}

// next translates one element, and says whether a quantifier may follow it.
func (t *translator) next() (text string, repeatable bool, err error) {
	switch c := t.rest[0]; {
	case c == '*' || c == '+' || c == '?':
		return "", false, fmt.Errorf("%c has nothing to repeat; this is not a glob, so write .* for any text and . for any character", c)
	case c == '{':
		return "", false, errors.New(`{ does not start a count such as {2} or {1,3}; write \{ for the character itself`)
	case c == '(':
		text, err = t.openGroup()
		return text, false, err
	case t.skip(")"):
		if len(t.outer) == 0 {
			return "", false, errors.New(`a ) closes no group; write \) for the character itself`)
		}
		t.flags, t.outer = t.outer[len(t.outer)-1], t.outer[:len(t.outer)-1]
		return ")", true, nil
	case t.skip("|"):
		return "|", false, nil
	case t.skip("^"):
		return anchors[`\A`], true, nil
	case t.skip("$"):
		if t.rest == "" || t.rest[0] == '|' && len(t.outer) == 0 {
			return "", false, nil // the match must end here anyway
		}
		return endOfText, true, nil
	case t.skip("."):
		if t.flags.dotAll {
			return `(?s:.)`, true, nil
		}
		return `[^` + lineEnds + `]`, true, nil
	case t.skip("["):
		text, err = t.class()
		return text, true, err
	}
	if m := t.take(anchor); m != nil {
		return anchors[m[0]], true, nil
	}
	if m := t.take(backReference); m != nil {
		text, err = t.reference(m[1], m[2])
		return text, true, err
	}
	set, r, err := t.character()
	if set == "" {
		set = t.span(r, r)
	}
	return "[" + set + "]", true, err
}

func (t *translator) openGroup() (string, error) {
	before := t.flags
	text := "("
	if m := t.take(flagGroup); m != nil {
		set := func(flag *bool, letter string) {
			*flag = (*flag || strings.Contains(m[1], letter)) && !strings.Contains(m[2], letter)
		}
		set(&t.flags.ignoreCase, "i")
		set(&t.flags.dotAll, "s")
		if m[3] == ")" {
			return "", nil
		}
		text = "(?:"
	} else if m := t.take(plainGroup); m != nil {
		text = m[0]
	} else {
		name := t.take(captureGroup)[1]
		if name == "" && strings.HasPrefix(t.rest, "?") {
			return "", fmt.Errorf("the group that starts (%.3s is not supported; the only flags are i and s", t.rest)
		}
		if name != "" && t.names[name] != 0 {
			return "", fmt.Errorf("two groups are named %s", name)
		}
		t.groups++
		t.names[name] = t.groups
	}
	t.outer = append(t.outer, before)
	return text, nil
}

// reference translates a back-reference by first digit or by name.
func (t *translator) reference(digit, name string) (string, error) {
	n := t.names[name]
	if name == "" {
		// Further digits belong to the number while there is such a group.
		n = int(digit[0] - '0')
		for t.rest != "" && t.rest[0]-'0' <= 9 && n*10+int(t.rest[0]-'0') <= t.groups {
			n, t.rest = n*10+int(t.rest[0]-'0'), t.rest[1:]
		}
	}
	if n == 0 || n > t.groups {
		return "", fmt.Errorf("there is no group %s%s before the reference to it", digit, name)
	}
	if t.flags.ignoreCase {
		return "", errors.New("a back-reference under (?i) is not supported")
	}
	return fmt.Sprintf(`\k<%d>`, n), nil
}

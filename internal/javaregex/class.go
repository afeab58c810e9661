package javaregex

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// sets are the escapes for sets of characters, as the inside of a class.
var sets = map[rune]string{
	'd': `[:digit:]`, 'D': `[:^digit:]`,
	's': `[:space:]`, 'S': `[:^space:]`,
	'w': `[:word:]`, 'W': `[:^word:]`,
	'h': `\t\x{20}\x{a0}\x{1680}\x{180e}\x{2000}-\x{200a}\x{202f}\x{205f}\x{3000}`,
	'v': `\x{b}\f` + lineEnds,
}

var controls = map[rune]rune{'t': '\t', 'n': '\n', 'r': '\r', 'f': '\f', 'a': '\a', 'e': 0x1b}

var (
	hexCode   = regexp.MustCompile(`^\\(?:x([[:xdigit:]]{2})|x\{([[:xdigit:]]{1,6})\}|u([[:xdigit:]]{4}))`)
	lowHalf   = regexp.MustCompile(`^\\u([dD][c-fC-F][[:xdigit:]]{2})`)
	octalCode = regexp.MustCompile(`^\\0([0-3][0-7]{2}|[0-7]{1,2})`)
	property  = regexp.MustCompile(`^\\([pP])(?:([A-Z])|\{([^}]*)\})`)
	posixName = regexp.MustCompile(`^(?:Lower|Upper|ASCII|Alpha|Digit|Alnum|Punct|Graph|Print|Blank|Cntrl|XDigit|Space)$`)
)

// class translates a class whose [ has been read.
func (t *translator) class() (string, error) {
	var out strings.Builder
	out.WriteByte('[')
	negated := t.skip("^")
	if negated {
		out.WriteByte('^')
	}
	// A class inside a class adds to it. A ] that comes first is a character.
	for depth, first := 1, true; depth > 0; {
		switch {
		case t.rest == "":
			return "", errors.New(`a [ is never closed; write \[ for the character itself`)
		case strings.HasPrefix(t.rest, "&&"), strings.HasPrefix(t.rest, "[^"), negated && t.rest[0] == '[':
			return "", errors.New("&& and nested classes with ^ are not supported; list the characters, or use look-ahead")
		case t.skip("["):
			depth, first = depth+1, true
		case !first && t.skip("]"):
			depth--
		default:
			item, err := t.classItem()
			if err != nil {
				return "", err
			}
			out.WriteString(item)
			first = false
		}
	}
	return out.String() + "]", nil
}

func (t *translator) classItem() (string, error) {
	set, lo, err := t.character()
	if set != "" || err != nil {
		return set, err
	}
	hi := lo
	if len(t.rest) > 1 && t.rest[1] != ']' && t.rest[1] != '[' && t.skip("-") {
		if set, hi, err = t.character(); err != nil {
			return "", err
		}
		if set != "" || hi < lo {
			return "", fmt.Errorf(`the range that starts %c- does not go upwards; write \- for a hyphen`, lo)
		}
	}
	return t.span(lo, hi), nil
}

// character reads one character or escape. It returns a set, as the inside of a
// class, or else a single character.
func (t *translator) character() (set string, r rune, err error) {
	if m := t.take(property); m != nil {
		set, err = t.property(m[1], m[2]+m[3])
		return set, 0, err
	}
	if m := t.take(octalCode); m != nil {
		return "", number(m[1], 8), nil
	}
	if m := t.take(hexCode); m != nil {
		r = number(cmp.Or(m[1], m[2], m[3]), 16)
		if m[3] != "" && r >= 0xd800 && r < 0xdc00 {
			if low := t.take(lowHalf); low != nil {
				r = utf16.DecodeRune(r, number(low[1], 16))
			}
		}
		if !utf8.ValidRune(r) {
			return "", 0, fmt.Errorf("%s is not a character", m[0])
		}
		return "", r, nil
	}
	escaped := t.skip(`\`)
	r, size := utf8.DecodeRuneInString(t.rest)
	t.rest = t.rest[size:]
	switch {
	case size == 0:
		return "", 0, errors.New(`it ends in a backslash; write \\ for the character itself`)
	case !escaped || r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r):
		return "", r, nil
	case sets[r] == "" && controls[r] == 0:
		return "", 0, fmt.Errorf(`the escape \%c is incomplete or not supported here`, r)
	}
	return sets[r], controls[r], nil
}

// property translates \p{name}, or \P{name} if letter is P.
func (t *translator) property(letter, name string) (string, error) {
	short, prefixed := strings.CutPrefix(name, "Is")
	switch {
	case t.flags.ignoreCase && strings.Contains(" Lower Upper Lu Ll Lt ", " "+short+" "):
		return "", fmt.Errorf(`\p{%s} under (?i) differs between Java versions; write \p{Alpha} or \p{L}`, name)
	case posixName.MatchString(name) && letter == "P":
		return "[:^" + strings.ToLower(name) + ":]", nil
	case posixName.MatchString(name):
		return "[:" + strings.ToLower(name) + ":]", nil
	case unicode.Categories[short] != nil, prefixed && unicode.Scripts[short] != nil:
		return `\` + letter + "{" + short + "}", nil
	}
	return "", fmt.Errorf(`\p{%s} is not supported; use a POSIX name (Alpha), a category (Lu) or a script (IsHan)`, name)
}

// span returns the characters lo to hi as the inside of a class, with the other
// case of ASCII letters if case is ignored.
func (t *translator) span(lo, hi rune) string {
	text := code(lo) + "-" + code(hi)
	for _, a := range "aA" {
		if from, to := max(lo, a), min(hi, a+25); t.flags.ignoreCase && from <= to {
			text += code(from^0x20) + "-" + code(to^0x20)
		}
	}
	return text
}

func code(r rune) string {
	return fmt.Sprintf(`\x{%x}`, r)
}

// number converts digits that a pattern has already checked.
func number(digits string, base int) rune {
	n, _ := strconv.ParseInt(digits, base, 32)
	return rune(n)
}

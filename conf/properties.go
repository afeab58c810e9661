package conf

import (
	"iter"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/magiconair/properties"
)

// This file reads the format of java.util.Properties. Lines are joined and split
// here, because the library gives no line numbers and breaks on a continuation
// before CRLF. What is accepted beyond that format is in pasted.go.

// entry is one key and its value.
type entry struct {
	place
	key     string
	text    string    // the value, unescaped; see expansion for what components get
	notes   []Problem // about how it was written; they count only if the entry is used
	repeats []Problem // one for each time the key was set again
	// afterBlanks is set if the line has neither "=" nor ":" after the key.
	afterBlanks bool
	// trimmedAway is set if the value was nothing but escaped blanks or control characters.
	trimmedAway bool
	expansion
}

func (e *entry) note(severity Severity, format string, args ...any) {
	e.notes = append(e.notes, e.problem(severity, format, args...))
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// parse yields the entries of a file in order, repeated keys included.
func parse(file, text string) iter.Seq[*entry] {
	return func(yield func(*entry) bool) {
		lines := strings.Split(lineEnds.Replace(text), "\n")
		for i := 0; i < len(lines); {
			e := &entry{place: place{file, i + 1}}
			line, used := e.joinLines(lines[i:])
			i += used
			if line == "" {
				continue
			}
			pairs := splitPairs(line)
			if len(pairs) > 1 {
				e.note(Warning, "%d settings are run together on this line and were read one by one; put each on its own line", len(pairs))
			}
			for _, pair := range pairs {
				e.readPair(pair)
				if !yield(e) {
					return
				}
				e = &entry{place: e.place}
			}
		}
	}
}

// joinLines returns the logical line that starts at lines[0], or "" for a blank
// line or a comment, and how many lines it takes up.
func (e *entry) joinLines(lines []string) (string, int) {
	line := withoutMargin(lines[0])
	if line == "" || isComment(line) {
		return "", 1
	}
	var joined strings.Builder
	for used := 1; ; used++ {
		next := ""
		if used < len(lines) {
			next = strings.TrimLeftFunc(lines[used], isBlank)
		}
		bare := strings.TrimRightFunc(line, isBlank)
		backslashes := len(bare) - len(strings.TrimRight(bare, `\`))
		continues := backslashes%2 == 1
		switch {
		case !continues:
		case isSetting(withoutMargin(next)):
			continues = false
			if bare == line {
				e.note(Warning, "the backslash at the end of the line is ignored, since the next line is a setting of its own; remove it")
				line = bare[:len(bare)-1]
			}
		case bare != line:
			continues = next != "" && !isComment(next) && !startsPair(next) && isSetting(withoutMargin(lines[0][:min(len(lines[0]), 1024)]))
			if continues && len(e.notes) == 0 {
				e.note(Warning, "blanks follow the backslash at the end of the line; the next line is joined all the same; remove the blanks")
			}
		}
		if !continues {
			joined.WriteString(line)
			return joined.String(), min(used, len(lines))
		}
		joined.WriteString(bare[:len(bare)-1])
		line = next
		if joined.Len() == 0 && isComment(line) {
			return "", used + 1
		}
	}
}

func isComment(line string) bool {
	return strings.HasPrefix(line, "#") || strings.HasPrefix(line, "!")
}

// cutPair splits a logical line at the first separator that is not escaped.
func cutPair(line string) (key, value string, hasSign bool) {
	end, escaped := len(line), false
	for i, r := range line {
		if !escaped && (isSign(r) || isBlank(r) && !isInvisible(r)) {
			end = i
			break
		}
		escaped = !escaped && r == '\\'
	}
	key, value = line[:end], line[end:]
	rest := strings.TrimLeftFunc(value, isBlank)
	if r, size := utf8.DecodeRuneInString(rest); isSign(r) {
		return key, rest[size:], true
	}
	return key, value, false
}

func (e *entry) readPair(line string) {
	rawKey, raw, hasSign := cutPair(line)
	e.afterBlanks = !hasSign
	// Invalid bytes match RuneError too.
	if strings.ContainsRune(line, utf8.RuneError) || strings.ContainsRune(line, 0) {
		e.note(Error, "this line is not valid UTF-8 text; save the file as UTF-8")
	}
	key, keyFlaw := unescape(cleanKey(rawKey))
	e.key = trim(key)
	raw = e.cleanValue(raw)
	if isWindowsPath(raw) {
		e.text = raw
		e.note(Warning, `%s is read as a Windows path, with its backslashes kept; write / or \\ to say so`, plain(e.key))
		return
	}
	value, flaw := unescape(raw)
	e.text = trim(value)
	e.trimmedAway = e.text == "" && raw != ""
	switch {
	case flaw == badUnicode || keyFlaw == badUnicode:
		e.note(Error, `\u must be followed by four hexadecimal digits; write \\u for a backslash and a u`)
	case flaw == lostBackslash || drivePrefix.MatchString(raw):
		e.note(Warning, `a single backslash in the value of %s is an escape and vanishes (\d gives d); write \\ to keep one`, plain(e.key))
	case e.text != value && e.text != "" && strings.ContainsFunc(value, unicode.IsControl):
		e.note(Warning, "%s loses the control characters at the ends of its value, as in Flume", plain(e.key))
	}
}

// drivePrefix finds a Windows path inside a longer value, where C:\temp holds a tab.
var drivePrefix = regexp.MustCompile(`(^|[ "'=,])[A-Za-z]:\\[a-z]{2}`)

// trim is Java's String.trim, which Flume applies to every key and value.
func trim(s string) string {
	return strings.TrimFunc(s, func(r rune) bool { return r <= ' ' })
}

type escapeFlaw int

const (
	noFlaw escapeFlaw = iota
	lostBackslash
	badUnicode
)

// escape finds each escape, taking a surrogate pair as one.
var escape = regexp.MustCompile(`(?s)\\(u[dD][89abAB][[:xdigit:]]{2}\\u[dD][c-fC-F][[:xdigit:]]{2}|.?)`)

// unescape decodes a key or a value with the properties library, after mending
// the two things that it reads unlike Java: surrogate pairs and a final backslash.
func unescape(raw string) (string, escapeFlaw) {
	if !strings.Contains(raw, `\`) {
		return raw, noFlaw
	}
	flaw := noFlaw
	mended := escape.ReplaceAllStringFunc(raw, func(e string) string {
		switch {
		case e == `\`:
			return ""
		case len(e) == len(`\uD83D\uDE00`):
			high, _ := strconv.ParseUint(e[2:6], 16, 16) // the pattern has checked both
			low, _ := strconv.ParseUint(e[8:], 16, 16)
			return string(utf16.DecodeRune(rune(high), rune(low)))
		case !strings.Contains(`tnrfu\ =:#!"'`, e[1:]):
			flaw = lostBackslash
		}
		return e
	})
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	// The x keeps the library from taking leading blanks for part of the separator.
	decoded, err := loader.LoadBytes([]byte("k=x" + mended))
	if err != nil {
		return raw, badUnicode
	}
	return decoded.GetString("k", "x")[1:], flaw
}

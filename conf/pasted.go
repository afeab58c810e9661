package conf

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/width"
)

// Web pages, word processors and input methods damage a configuration in a few
// typical ways. The repairs here apply only where Flume could have made no use
// of the text as it stands.

func isInvisible(r rune) bool { return r > unicode.MaxASCII && unicode.Is(unicode.Cf, r) }

func isBlank(r rune) bool { return unicode.IsSpace(r) || isInvisible(r) }

func isOddBlank(r rune) bool { return r > unicode.MaxASCII && isBlank(r) }

func isSign(r rune) bool { return r == '=' || r == ':' || r == '＝' || r == '：' }

// token cleans a value that can only be a number or a word from a fixed set.
func token(s string) string {
	return strings.TrimSpace(width.Fold.String(withoutInvisible(s)))
}

func withoutInvisible(s string) string {
	return strings.Map(func(r rune) rune {
		if isInvisible(r) {
			return -1
		}
		return r
	}, s)
}

var wideDots = strings.NewReplacer("．", ".", "。", ".")

func cleanKey(key string) string { return wideDots.Replace(withoutInvisible(key)) }

// isSetting reports whether a line starts with a key of some agent.
func isSetting(line string) bool {
	key, _, _ := cutPair(line)
	return splitKey(cleanKey(key)).valid()
}

// startsPair reports whether a line reads as "key = value" rather than as the rest of a value.
func startsPair(line string) bool {
	key, value, hasSign := cutPair(line)
	return hasSign && strings.HasPrefix(strings.TrimLeftFunc(line[len(key):], isBlank), "=") &&
		(strings.HasPrefix(value, " ") || strings.Contains(key, "."))
}

// withoutMargin removes the indentation, and the line number that comes along
// when a listing is copied from a web page.
func withoutMargin(line string) string {
	line = strings.TrimLeftFunc(line, isBlank)
	afterDigits := strings.TrimLeft(line, "0123456789")
	if afterDigits == line {
		return line
	}
	afterNumber := strings.TrimPrefix(afterDigits, ".")
	rest := strings.TrimLeftFunc(afterNumber, isBlank)
	if rest == "" || rest != afterNumber && (isComment(rest) || isSetting(rest)) {
		return rest
	}
	return line
}

// splitPairs undoes the loss of line ends: "a1.sources = r1 a1.sinks = k1" is two
// settings. Only a key of the same agent, with "=" after it, starts a new one,
// and never in quotes or after a "#".
func splitPairs(line string) []string {
	key, value, _ := cutPair(line)
	first := splitKey(cleanKey(key))
	if !first.valid() {
		return []string{line}
	}
	var pairs []string
	var quote rune
	start, offset, afterBlank := 0, len(line)-len(value), false
	for i, r := range value {
		switch {
		case quote != 0:
			if r == quote {
				quote = 0
			}
		case r == '"' || r == '\'':
			quote = r
		case afterBlank && r == '#':
			return append(pairs, line[start:])
		case afterBlank && !isBlank(r):
			key, _, _ := cutPair(value[i:])
			next := splitKey(cleanKey(key))
			if next.valid() && next.agent == first.agent {
				after := strings.TrimLeftFunc(value[i+len(key):], isBlank)
				if strings.HasPrefix(after, "=") || strings.HasPrefix(after, "＝") {
					pairs = append(pairs, line[start:offset+i])
					start = offset + i
				}
			}
		}
		afterBlank = unicode.IsSpace(r) && (i == 0 || value[i-1] != '\\')
	}
	return append(pairs, line[start:])
}

// textKeys hold text to find in events or put into them, where any character may be meant.
var textKeys = []string{"regex", "searchPattern", "replaceString", "delimiter"}

// cleanValue removes the blanks around a value that is still escaped.
func (e *entry) cleanValue(raw string) string {
	raw = strings.Trim(raw, " \t\f")
	name := lastPart(e.key)
	cleaned := strings.TrimFunc(raw, isBlank)
	if slices.Contains(textKeys, name) && cleaned != raw {
		if cleaned == "" {
			return raw
		}
		e.note(Warning, `the unusual blanks around the value of %s are ignored; write them as \uXXXX if they are meant`, plain(e.key))
	}
	if program, _, _ := strings.Cut(cleaned, " "); name == "command" && strings.ContainsFunc(program, isOddBlank) {
		// No program has such a name, so the command's spaces were replaced.
		return strings.Map(func(r rune) rune {
			if isOddBlank(r) {
				return ' '
			}
			return r
		}, withoutInvisible(cleaned))
	}
	return cleaned
}

var windowsPath = regexp.MustCompile(`^(file:/*)?[A-Za-z]:\\[^\\]`)

// isWindowsPath reports whether raw is a path such as C:\logs\new, typed with no thought of escapes.
func isWindowsPath(raw string) bool {
	return windowsPath.MatchString(raw) && !strings.Contains(raw, `\\`) &&
		len(strings.Trim(raw[strings.IndexByte(raw, '\\'):], `\tnr`)) > 0
}

// commentStart returns where a value seems to go on as a comment, or -1.
func commentStart(value string) int {
	var quote rune
	afterBlank := false
	for i, r := range value {
		switch {
		case quote != 0:
			if r == quote {
				quote = 0
			}
		case r == '"' || r == '\'':
			quote = r
		case afterBlank && (r == '#' || r == '＃' || strings.HasPrefix(value[i:], "//")):
			return i
		}
		afterBlank = isBlank(r)
	}
	return -1
}

func isQuoted(value string) bool {
	const quotes = `"'“”‘’`
	inner := strings.Trim(value, quotes)
	return !strings.HasPrefix(value, inner) && !strings.HasSuffix(value, inner) && !strings.ContainsAny(inner, quotes)
}

const (
	commentCause = "a comment after a value is part of the value; move it to a line of its own"
	quotesCause  = "quotes are part of the value; remove them"
)

// cause explains why a value that should be one word or number is not, if it can.
func cause(value string) string {
	switch {
	case strings.ContainsAny(value, "#＃") || commentStart(value) >= 0:
		return commentCause
	case isQuoted(value):
		return quotesCause
	case strings.HasSuffix(token(value), ";"):
		return "the semicolon is part of the value; remove it"
	}
	return ""
}

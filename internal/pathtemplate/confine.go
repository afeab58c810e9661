package pathtemplate

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// The limits are the lower of those of HDFS and Linux.
const (
	maxSegment = 255
	maxPath    = 4095
	maxDepth   = 1000
	// nameRoom is left free at the end, for the rest of the file's name.
	nameRoom = 64
	// maxFlatValue is what is kept of each value in a path that is too long.
	maxFlatValue = 64
)

// escapeValue percent-encodes the bytes that no name may hold.
func escapeValue(value string) string {
	const hex = "0123456789ABCDEF"
	var out []byte
	done := 0
	for i := 0; i < len(value); {
		r, n := utf8.DecodeRuneInString(value[i:])
		if r == ':' || unicode.IsControl(r) || r == utf8.RuneError && n == 1 {
			out = append(out, value[done:i]...)
			for _, c := range []byte(value[i : i+n]) {
				out = append(out, '%', hex[c>>4], hex[c&15])
			}
			done = i + n
		}
		i += n
	}
	if out == nil {
		return value
	}
	return string(out) + value[done:]
}

// confine drops the empty folders that follow the first fixed bytes of path, and
// renames segments that are special or too long. It reports a renaming.
func confine(path []byte, fixed int) (_ []byte, escaped bool) {
	var space [256]byte
	rest := append(space[:0], path[fixed:]...)
	path = path[:fixed]
	for {
		segment, after, isFolder := bytes.Cut(rest, []byte("/"))
		limit := maxSegment
		if !isFolder {
			limit -= nameRoom
		}
		switch {
		case isSpecial(segment):
			path, escaped = append(path, strings.ReplaceAll(string(segment), ".", "%2E")...), true
		case len(segment) > limit:
			path, escaped = append(path, shorten(string(segment), limit)...), true
		default:
			path = append(path, segment...)
		}
		if !isFolder {
			return path, escaped
		}
		if len(segment) > 0 {
			path = append(path, '/')
		}
		rest = after
	}
}

func isSpecial(segment []byte) bool {
	switch string(segment) {
	case ".", "..", ".snapshot", ".reserved":
		return true
	}
	return false
}

func fits(path []byte) bool {
	return len(path) <= maxPath-nameRoom && bytes.Count(path, []byte("/")) < maxDepth
}

// flatten makes a value short and part of a single segment.
func flatten(value string) string {
	return shorten(strings.ReplaceAll(value, "/", "%2F"), maxFlatValue)
}

// shorten cuts text to limit bytes, ending it in a hash of the whole so that
// different texts stay different.
func shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	sum := sha256.Sum256([]byte(text))
	tail := fmt.Sprintf("~%x", sum[:8])
	return strings.ToValidUTF8(text[:limit-len(tail)], "") + tail
}

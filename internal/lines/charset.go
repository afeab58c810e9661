package lines

import (
	"bytes"
	"fmt"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/sluice-agent/sluice/event"
)

// A Charset says how lines are written. The zero value passes bytes on as they
// are, which is right for UTF-8; any other converts them to UTF-8.
type Charset struct {
	encoding encoding.Encoding
	// wideLineFeed is set for UTF-16, where a line feed is two bytes.
	wideLineFeed string
}

var (
	utf16LE = Charset{unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), "\n\x00"}
	utf16BE = Charset{unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM), "\x00\n"}
)

// LookupCharset finds a charset by a name such as GBK or UTF-16LE.
func LookupCharset(name string) (Charset, error) {
	enc, err := htmlindex.Get(name)
	if err != nil || enc == encoding.Replacement {
		return Charset{}, fmt.Errorf("%q is not a known charset; use a name such as UTF-8, GBK, Shift_JIS, ISO-8859-1 or UTF-16LE", name)
	}
	switch canonical, _ := htmlindex.Name(enc); strings.ToLower(canonical) { // it has a name, having been found by one
	case "utf-8":
		return Charset{}, nil
	case "utf-16le":
		return utf16LE, nil
	case "utf-16be":
		return utf16BE, nil
	}
	return Charset{encoding: enc}, nil
}

// ForFile returns the charset of a file that starts with head, where a byte
// order mark overrides c, and the length of that mark.
func (c Charset) ForFile(head []byte) (Charset, int) {
	for mark, charset := range map[string]Charset{"\xef\xbb\xbf": {}, "\xff\xfe": utf16LE, "\xfe\xff": utf16BE} {
		if bytes.HasPrefix(head, []byte(mark)) {
			return charset, len(mark)
		}
	}
	return c, 0
}

// LineFeed returns the bytes that end a line.
func (c Charset) LineFeed() string {
	if c.wideLineFeed != "" {
		return c.wideLineFeed
	}
	return "\n"
}

// CarriageReturn returns the bytes that are dropped before a line feed.
func (c Charset) CarriageReturn() string {
	return strings.Replace(c.LineFeed(), "\n", "\r", 1)
}

// LineEnd returns the length of the first line of data with its line feed, or
// -1 if it has none. data starts at a character.
func (c Charset) LineEnd(data []byte) int {
	lineFeed := []byte(c.LineFeed())
	for at := 0; ; at++ {
		i := bytes.Index(data[at:], lineFeed)
		if i < 0 {
			return -1
		}
		if at += i; at%len(lineFeed) == 0 {
			return at + len(lineFeed)
		}
	}
}

// Split is the package's Split for lines in this charset. Bytes that are not
// valid in it become U+FFFD.
func (c Charset) Split(data []byte, start int64, limit int) (*event.Batch, int, error) {
	if c.encoding == nil {
		b, read := Split(data, start, limit)
		return b, read, nil
	}
	b, read := &event.Batch{Data: make([]byte, 0, len(data)+len(data)/2), Bounds: []uint32{0}}, 0
	decoder, carriageReturn := c.encoding.NewDecoder(), []byte(c.CarriageReturn())
	for b.Len() < maxEvents {
		end := c.LineEnd(data[read:])
		if end < 0 {
			break
		}
		line := bytes.TrimSuffix(data[read:read+end-len(c.LineFeed())], carriageReturn)
		if len(line) > limit {
			break
		}
		text, _, err := transform.Append(decoder, b.Data, line)
		if err != nil {
			return nil, 0, err
		}
		read += end
		b.Data = append(text, '\n')
		b.Bounds, b.Positions = append(b.Bounds, uint32(len(b.Data))), append(b.Positions, start+int64(read))
	}
	return b, read, nil
}

package lines

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-agent/sluice/event"
)

const start = 1000

// wantLines checks a split of text, once encoded, against a plain one.
func wantLines(t *testing.T, b *event.Batch, read int, text string, limit int, encode func(string) string) {
	t.Helper()
	var want []string
	var positions []int64
	wantRead := 0
	for line := range strings.Lines(text) {
		body, whole := strings.CutSuffix(line, "\n")
		if body = strings.TrimSuffix(body, "\r"); !whole || len(encode(body)) > limit || len(want) == maxEvents {
			break
		}
		wantRead += len(encode(line))
		want, positions = append(want, body), append(positions, start+int64(wantRead))
	}
	var got []string
	for i := range b.Len() {
		got = append(got, string(b.Body(i)))
	}
	if !slices.Equal(got, want) || !slices.Equal(b.Positions, positions) || read != wantRead {
		t.Fatalf("got %q at %v of %d bytes, want %q at %v of %d", got, b.Positions, read, want, positions, wantRead)
	}
	if len(want) > 0 && string(b.Lines()) != strings.Join(want, "\n")+"\n" {
		t.Fatalf("the lines are %q", b.Lines())
	}
}

func FuzzSplit(f *testing.F) {
	f.Add("a\r\n\nb\rc\r\r\n\xff\nrest", uint8(9))
	f.Add("abc\r\nabcd\nx\n", uint8(3))
	f.Add("", uint8(0))
	f.Fuzz(func(t *testing.T, text string, limit uint8) {
		data := []byte(text)
		b, read := Split(data, start, int(limit))
		wantLines(t, b, read, text, int(limit), func(s string) string { return s })
		if string(data[read:]) != text[read:] {
			t.Fatalf("the rest became %q", data[read:])
		}
	})
}

func lookUp(t *testing.T, name string) Charset {
	c, err := LookupCharset(name)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func FuzzCharsetSplit(f *testing.F) {
	// In UTF-16 these hold the bytes of a line feed, but not as a character.
	f.Add("ਅ一ਅ上\r\n\n😀\nrest", uint8(99))
	f.Add("ab\r\nabc\n", uint8(4))
	f.Add("\x81\n\x00\xd8\n\x00", uint8(9))
	f.Fuzz(func(t *testing.T, text string, limit uint8) {
		for _, name := range []string{"UTF-16LE", "UTF-16BE", "GBK", "Shift_JIS", "ISO-8859-1"} {
			c := lookUp(t, name)
			if b, read, err := c.Split([]byte(text), start, int(limit)); err != nil || b.Len() > 0 && b.Positions[b.Len()-1] != start+int64(read) {
				t.Fatalf("%s: any bytes must split, but got %v after %d", name, err, read)
			}
			encode := func(s string) string {
				encoded, _ := c.encoding.NewEncoder().String(s) // then it does not decode to s
				return encoded
			}
			if back, err := c.encoding.NewDecoder().String(encode(text)); err != nil || back != text {
				continue
			}
			b, read, err := c.Split([]byte(encode(text)), start, int(limit))
			if err != nil {
				t.Fatal(err)
			}
			wantLines(t, b, read, text, int(limit), encode)
		}
	})
}

func TestBatchOfShortLinesIsBounded(t *testing.T) {
	for _, name := range []string{"UTF-8", "GBK"} {
		if b, read, err := lookUp(t, name).Split(bytes.Repeat([]byte("\n"), 2*maxEvents), 0, 1); err != nil || b.Len() != maxEvents || read != maxEvents {
			t.Errorf("%s: read %d bytes, %v", name, read, err)
		}
	}
}

func TestNoAllocationPerLine(t *testing.T) {
	data := bytes.Repeat([]byte("GET /index.html\n"), 10000)
	for _, name := range []string{"UTF-8", "GBK"} {
		c := lookUp(t, name)
		if n := testing.AllocsPerRun(3, func() {
			if _, _, err := c.Split(data, 0, 100); err != nil {
				t.Fatal(err)
			}
		}); n > 100 {
			t.Errorf("%s: %v allocations for 10,000 lines", name, n)
		}
	}
}

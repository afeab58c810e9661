package taildir

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-agent/sluice/internal/lines"
)

func FuzzParsePositions(f *testing.F) {
	f.Add(`[{"inode":1835021,"pos":4096,"file":"/a\u003d.log"},{"inode":-2,"pos":0,"file":"/b"}]`)
	f.Add("\xef\xbb\xbf [ ]\r\n")
	f.Add(`[{"inode":1,"pos":-1,"file":"/a"}]`)
	f.Add(`[null]`)
	f.Fuzz(func(t *testing.T, content string) {
		entries, _ := parsePositions([]byte(content)) // those before an error must be sound too
		for _, e := range entries {
			if e.Inode == 0 || e.Position < 0 || e.File == "" {
				t.Fatalf("accepted %+v", e)
			}
		}
		if len(entries) == 0 || len(entries) > 10 {
			return
		}
		whole, err := json.Marshal(entries)
		must(t, err)
		// Wherever it is cut, that is noticed, and no entry is altered.
		for n := 1; n <= len(whole); n++ {
			got, err := parsePositions(whole[:n])
			if !slices.Equal(got, entries[:len(got)]) || n < len(whole) && !errors.Is(err, io.ErrUnexpectedEOF) || n == len(whole) && (err != nil || len(got) < len(entries)) {
				t.Fatalf("%s gave %v, %v", whole[:n], got, err)
			}
		}
	})
}

func FuzzDecodeStored(f *testing.F) {
	f.Add([]byte(`{"dev":1,"ino":18446744073709551615,"seen":5,"path":"/a","truncated":true}`), "/caf\xe9.log", "/b")
	f.Add([]byte(`{"raw":["AA=="]}`), "/\xe6\x97", "\xa5")
	f.Fuzz(func(t *testing.T, data []byte, path, name string) {
		s, _ := decodeStored(data) // whatever it makes of that
		s.Path, s.Name = path, name
		if got, err := decodeStored(s.encode()); err != nil || got != s {
			t.Fatalf("%+v came back as %+v, %v", s, got, err)
		}
	})
}

func FuzzJoin(f *testing.F) {
	f.Add("E a\n b\n c\nE d\n e\n", uint8(9), uint8(99), true)
	f.Add(" a\r\n b\n c\n\nE\n", uint8(1), uint8(99), false)
	f.Add("E a\n b\n c\n", uint8(9), uint8(6), false)
	f.Add("E a\n b\n", uint8(9), uint8(99), false)
	f.Fuzz(func(t *testing.T, text string, moreLines, maxBytes uint8, closed bool) {
		m := &multiline{pattern: regexp.MustCompile(`^ `), maxLines: 1 + int(moreLines)}
		b, _ := lines.Split([]byte(text), 0, int(maxBytes))
		var want []string
		var ends []int64
		for i := range b.Len() {
			line, last := string(b.Body(i)), len(want)-1
			if last >= 0 && strings.HasPrefix(line, " ") && strings.Count(want[last], "\n") < int(moreLines) && len(want[last])+1+len(line) <= int(maxBytes) {
				want[last], ends[last] = want[last]+"\n"+line, b.Positions[i]
			} else {
				want, ends = append(want, line), append(ends, b.Positions[i])
			}
		}
		if !closed && len(want) > 0 {
			want, ends = want[:len(want)-1], ends[:len(want)-1]
		}
		bounds := slices.Clone(b.Bounds)
		if !m.join(b, int(maxBytes), closed) {
			if len(want) > 0 || !slices.Equal(b.Bounds, bounds) {
				t.Fatalf("no events and the bounds %v; want %q", b.Bounds, want)
			}
			return
		}
		var got []string
		for i := range b.Len() {
			got = append(got, string(b.Body(i)))
		}
		if !slices.Equal(got, want) || !slices.Equal(b.Positions, ends) {
			t.Fatalf("got %q at %v, want %q at %v", got, b.Positions, want, ends)
		}
	})
}

// However a file is cut into reads, which may overlap, its fingerprint is the same.
func FuzzFingerprint(f *testing.F) {
	f.Add(bytes.Repeat([]byte("0123456"), 100), uint16(100), uint16(30))
	f.Add([]byte("a"), uint16(0), uint16(9))
	f.Fuzz(func(t *testing.T, content []byte, step, overlap uint16) {
		var p fingerprint
		r, size := bytes.NewReader(content), int64(len(content))
		for p.Seen < size {
			from := max(p.Seen-int64(overlap), 0)
			_, err := p.advance(r, content[from:min(p.Seen+1+int64(step), size)], from)
			must(t, err)
		}
		if want, err := takeFingerprint(r, 0, size); err != nil || p != want {
			t.Fatalf("got %+v, want %+v, %v", p, want, err)
		}
	})
}

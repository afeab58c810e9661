package channel_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-agent/sluice/channel"
)

// harm damages data, mostly where bbolt keeps its own numbers.
func harm(random *rand.Rand, data []byte) []byte {
	const page = 4096
	data = bytes.Clone(data)
	used := (len(bytes.TrimRight(data, "\x00")) + page - 1) / page
	start := random.IntN(used) * page
	switch random.IntN(8) {
	case 0:
		return data[:start+random.IntN(2)*random.IntN(page)]
	case 1:
		clear(data[start : start+page])
	case 2:
		clear(data[start:])
	case 3, 4:
		data[start+random.IntN(page)] ^= 1 << random.IntN(8)
	default:
		data[start+random.IntN(96)] ^= byte(1 + random.IntN(255))
	}
	return data
}

// Each event here is a record of its own, so it is intact if its bytes are.
func TestDamageCostsOnlyTheRecordsThatItHits(t *testing.T) {
	t.Parallel()
	template := t.TempDir()
	var bodies []string
	for range 2 { // a file each
		c := open(t, template, fileKeys)
		for n := range 12 {
			bodies = append(bodies, strings.Repeat(fmt.Sprintf("<%d>", len(bodies)), []int{5, 150, 1200}[n%3]))
			c.store(bodies[len(bodies)-1])
		}
		c.Mark([]channel.Cursor{cursorAt("x", 7)})
		must(t, c.NewTaker(c.env).SaveNotes(map[string]*channel.Note{"note": {Kind: "kind"}}))
		c.close()
	}
	files, _ := filepath.Glob(template + "/*/*.db")
	for seed := range uint64(20 * *seeds) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			must(t, os.CopyFS(dir, os.DirFS(template)))
			path := dir + strings.TrimPrefix(files[seed%3], template)
			before, err := os.ReadFile(path)
			must(t, err)
			after := harm(rand.New(rand.NewPCG(seed, 0)), before)
			must(t, os.WriteFile(path, after, 0o600))

			c := open(t, dir, fileKeys)
			whole := len(c.notes) == 1 && len(c.Cursors("owner")) == 1
			c.store("later")
			got := c.drain()
			c.close()
			want := slices.DeleteFunc(append(slices.Clone(bodies), "later"), func(body string) bool {
				return !slices.Contains(got, body) && !survives(before, after, filepath.Base(path), body)
			})
			if missing := len(bodies) + 1 - len(got); !slices.Equal(got, want) || c.lost() != missing {
				t.Fatalf("got %d events, want %d; %d are counted as lost, want %d\n%s", len(got), len(want), c.lost(), missing, c.log)
			}
			if !whole || c.lost() > 0 {
				kept, _ := filepath.Glob(path + "*.damaged")
				if len(kept) != 1 || !strings.Contains(c.log.String(), kept[0]) {
					t.Fatalf("kept %v, and the log is %q", kept, c.log)
				}
				if data, err := os.ReadFile(kept[0]); err != nil || !bytes.Equal(data, after) {
					t.Fatalf("the kept file is not as it was found: %v", err)
				}
			}
			if c = open(t, dir, fileKeys); c.Size() > 0 || c.lost() > 0 {
				t.Fatalf("the next start has %d events and has lost %d", c.Size(), c.lost())
			}
		})
	}
}

// survives reports whether all copies of the record of body, if any is in the
// named file, are unchanged.
func survives(before, after []byte, name, body string) bool {
	id := []byte(strings.Split(name+"-", "-")[1])
	for from := 0; ; {
		at := bytes.Index(before[from:], []byte(body))
		if at < 0 {
			return true
		}
		start, end := bytes.LastIndex(before[:from+at], id), from+at+len(body)+1
		if end > len(after) || !bytes.Equal(before[start:end], after[start:end]) {
			return false
		}
		from = end
	}
}

// People do this to free a full disk.
func TestFilesEmptiedWhileOpen(t *testing.T) {
	dir := t.TempDir()
	c := open(t, dir, fileKeys)
	c.store("gone")
	taker := c.NewTaker(c.env)
	_, err := taker.Take()
	must(t, err)
	taker.Release(taker.Held())
	files, _ := filepath.Glob(dir + "/*/*.db")
	for _, path := range files {
		must(t, os.Truncate(path, 0))
	}
	if got := c.drain(); len(got) > 0 || c.lost() != 1 {
		t.Fatalf("got %q and lost %d", got, c.lost())
	}
	c.store("later")
	c.close()
	if got := open(t, dir, fileKeys).drain(); !slices.Equal(got, []string{"later"}) {
		t.Fatalf("got %q after a restart", got)
	}
}

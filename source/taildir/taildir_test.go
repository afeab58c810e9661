package taildir

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/sluice-agent/sluice/channel"
	"github.com/sluice-agent/sluice/component"
	"github.com/sluice-agent/sluice/event"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// output keeps lines and cursors, as a channel that is never full would.
type output struct {
	mu      sync.Mutex
	text    strings.Builder
	cursors map[string]channel.Cursor
}

func (o *output) Put(*event.Batch) error     { panic("taildir always has a cursor") }
func (o *output) Sync(context.Context) error { return nil }

func (o *output) PutAt(_ context.Context, b *event.Batch, cursor channel.Cursor) error {
	o.text.Write(b.Lines())
	o.Mark(cursor)
	return nil
}

func (o *output) Mark(cursors ...channel.Cursor) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, c := range cursors {
		if o.cursors[c.ID] = c; c.Forget {
			delete(o.cursors, c.ID)
		}
	}
}

func (o *output) Resume(_ context.Context, owner string) ([]channel.Cursor, error) {
	return o.Safe(owner), nil
}

func (o *output) Safe(string) []channel.Cursor {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Collect(maps.Values(o.cursors))
}

// A folder is a source for its *.log files, whose stored cursors a test can alter.
type folder struct {
	t   testing.TB
	dir string
	output
}

func newFolder(t testing.TB) *folder {
	return &folder{t: t, dir: t.TempDir(), output: output{cursors: map[string]channel.Cursor{}}}
}

func (f *folder) write(name, text string) {
	must(f.t, os.WriteFile(filepath.Join(f.dir, name), []byte(text), 0o644))
}

func (f *folder) rename(from, to string) {
	must(f.t, os.Rename(filepath.Join(f.dir, from), filepath.Join(f.dir, to)))
}

func (f *folder) open() *tailer {
	g, err := newGroup(f.dir, `.*\.log`)
	must(f.t, err)
	c := &settings{groups: []*group{g}, positionFile: filepath.Join(f.dir, "positions"), publishInterval: time.Hour, maxLine: 1 << 20}
	env := &component.Env{Settings: component.Settings{Once: true}, Log: slog.New(slog.DiscardHandler)}
	s, err := c.open(f.t.Context(), env, &f.output)
	must(f.t, err)
	return s.(*tailer)
}

// pass reads all there is, and ends the test unless that is want.
func (f *folder) pass(want string) {
	f.t.Helper()
	f.text.Reset()
	s := f.open()
	must(f.t, s.Run(f.t.Context()))
	must(f.t, s.Close(f.t.Context()))
	if got := f.text.String(); got != want {
		f.t.Fatalf("read %q, want %q", got, want)
	}
}

func (f *folder) alter(change func(*stored)) {
	for id, c := range f.cursors {
		if id != publishedID {
			s, err := decodeStored(c.Data)
			must(f.t, err)
			change(&s)
			c.Data = s.encode()
			f.cursors[id] = c
		}
	}
}

func TestNothingIsRepeatedAfterARemount(t *testing.T) {
	for name, change := range map[string]func(*stored){
		"other device":            func(s *stored) { s.Device++ },
		"other device and number": func(s *stored) { s.Device++; s.Number += 1 << 40 },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFolder(t)
			f.write("a.log", "one\n")
			f.pass("one\n")
			f.rename("a.log", "monday.log")
			f.write("a.log", "two\n")
			f.pass("two\n")
			f.alter(change)
			f.write("a.log", "two\nthree\n")
			f.pass("three\n")
			f.pass("")
		})
	}
}

func TestRenameAndRemountBetweenTwoRuns(t *testing.T) {
	f := newFolder(t)
	f.write("a.log", "one\n")
	f.pass("one\n")
	f.alter(func(s *stored) { s.Device++ })
	f.write("a.log", "one\ntwo\n")
	f.rename("a.log", "a.log.old")
	f.pass("two\n")
}

func TestOneNumberOnTwoDevicesIsTwoFiles(t *testing.T) {
	f := newFolder(t)
	f.write("a.log", "one\n")
	f.write("b.log", "two\n")
	s := f.open()
	a := s.byPath[filepath.Join(f.dir, "a.log")]
	info, err := a.fd.Stat()
	must(t, err)
	// What stat would say of a file with a's number on another file system.
	info.Sys().(*syscall.Stat_t).Dev++
	if (&survey{tailer: s}).recognise(filepath.Join(f.dir, "c.log"), info, s.groups[0]) {
		t.Error("it was taken for a.log")
	}
	must(t, s.Close(t.Context()))
}

func TestRotatedFrom(t *testing.T) {
	g, err := newGroup("/d", `a\.log.*`)
	must(t, err)
	c := &settings{groups: []*group{g}}
	exists := func(name string) bool { return name == "/d/a.log" || name == "/d/b.log" }
	for _, name := range []string{"a.log.1", "a.log.1.2", "a.log-20240305", "a.log.2024-03-05_07", "a.log_2024-03-05T07:00"} {
		if got := c.rotatedFrom("/d/"+name, "", exists); got != "/d/a.log" {
			t.Errorf("%s is a rotation of %s", name, got)
		}
	}
	for _, name := range []string{"a.log", "a.log1", "a.log.old", "a.log.old.1", "b.log.1", "1", ".1"} {
		if got := c.rotatedFrom("/d/"+name, "", exists); got != "/d/"+name {
			t.Errorf("%s is a rotation of %s", name, got)
		}
	}
	for name, want := range map[string]string{"a-2024-03-05.1.log": "a.log", "ab.log": "ab.log", ".log": ".log"} {
		if got := c.rotatedFrom("/d/"+name, ".log", exists); got != "/d/"+want {
			t.Errorf("%s is a rotation of %s", name, got)
		}
	}
}

// BenchmarkIdle is what 10,000 files cost when nothing happens to them.
func BenchmarkIdle(b *testing.B) {
	f := newFolder(b)
	for n := range 10000 {
		f.write(fmt.Sprintf("%d.log", n), "\n")
	}
	f.pass(strings.Repeat("\n", 10000))
	s := f.open()
	b.Run("scan", func(b *testing.B) {
		for b.Loop() {
			s.scan(time.Now())
		}
	})
	b.Run("position file", func(b *testing.B) {
		for b.Loop() {
			must(b, s.positions.publish(b.Context()))
		}
	})
	must(b, s.Close(b.Context()))
}

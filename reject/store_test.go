package reject

import (
	"errors"
	"io"
	"maps"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func body(text string) *io.SectionReader {
	return io.NewSectionReader(strings.NewReader(text), 0, int64(len(text)))
}

func only(t *testing.T, list func() ([]Event, error)) Event {
	t.Helper()
	events, err := list()
	if err != nil || len(events) != 1 {
		t.Fatalf("got %v, %v; want one event", events, err)
	}
	return events[0]
}

func TestEventIsKeptExactlyAndOnceUntilRemoved(t *testing.T) {
	s := NewStore(t.TempDir())
	const text = "two\nlines \xff"
	added := Event{ID: "id-1", Reason: "too large", Received: 5, Headers: map[string]string{"a": "b\n", "file": "\xc8\xd5.log", "\xff": ""}}
	must(t, s.Add(added, body("replaced")))
	must(t, s.Add(added, body(text)))
	must(t, s.SetReplay(only(t, s.List), true))

	e := only(t, s.Replays)
	var got strings.Builder
	must(t, s.CopyBody(&got, e))
	if got.String() != text || e.Reason != added.Reason || e.Received != 5 || !maps.Equal(e.Headers, added.Headers) {
		t.Fatalf("got %+v with the body %q", e, got.String())
	}
	must(t, s.Remove(e))
	if events, err := s.List(); len(events) > 0 || err != nil {
		t.Fatalf("got %v, %v after the removal", events, err)
	}
}

func TestFullStoreRefusesUntilAnotherProcessEmptiesIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		other := NewStore(dir)
		large := Event{ID: "a", Headers: map[string]string{"h": strings.Repeat("x", 20_000)}}
		must(t, other.Add(large, body("")))
		must(t, other.SetReplay(large, true))

		s := NewStore(dir)
		s.Limit, large.ID = 30_000, "b"
		if err := s.Add(large, body("")); err == nil || !strings.Contains(err.Error(), "--rejects-limit") {
			t.Fatalf("got %v, want a refusal with the cure", err)
		}
		s.DropWhenFull = true
		if err := s.Add(large, body("")); !errors.Is(err, ErrDropped) {
			t.Fatalf("got %v", err)
		}
		must(t, other.Remove(only(t, other.List)))
		time.Sleep(2 * time.Second)
		must(t, s.Add(large, body("")))
	})
}

func TestUnreadableFileIsReportedBesideTheRest(t *testing.T) {
	for content, want := range map[string]string{"": "damaged", "\x00\x00\n": "damaged", "{}\n": "damaged", `{"version":2,"size":"x"}` + "\n": "newer sluice"} {
		s := NewStore(t.TempDir())
		must(t, s.Add(Event{ID: "good"}, body("")))
		must(t, os.WriteFile(s.path(Event{ID: "bad"}), []byte(content), 0o600))
		if events, err := s.List(); len(events) != 1 || err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "bad.event") {
			t.Errorf("%q gave %v, %v", content, events, err)
		}
	}
}

func FuzzFile(f *testing.F) {
	f.Add(`{"version":1,"id":"../x","size":4,"rawHeaders":[["/w==",""]]}` + "\nbody")
	f.Add(`{"version":1,"size":5}` + "\nbody")
	f.Add(`{"version":1,"size":-1}` + "\n")
	f.Fuzz(func(t *testing.T, content string) {
		s := &Store{dir: t.TempDir()}
		must(t, os.WriteFile(s.path(Event{ID: "id"}), []byte(content), 0o600))
		events, err := s.List()
		if err != nil {
			return
		}
		var got strings.Builder
		if e := events[0]; e.ID != "id" || s.CopyBody(&got, e) == nil && int64(got.Len()) != e.Size {
			t.Fatalf("got %+v with %d bytes", e, got.Len())
		}
	})
}

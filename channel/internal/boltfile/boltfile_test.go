package boltfile

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"go.etcd.io/bbolt"

	"github.com/sluice-agent/sluice/channel"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// sample returns a file with a branch page, a long value and free pages.
func sample(t testing.TB) ([]byte, State) {
	path := filepath.Join(t.TempDir(), "sample")
	state := State{"long": bytes.Repeat([]byte("x"), 5000)}
	for n := range 60 {
		state[fmt.Sprint("key", n)] = bytes.Repeat([]byte{byte(n)}, 40)
	}
	db, err := Create(path, state, nil)
	must(t, err)
	changes := State{"key1": nil, "key2": []byte("changed")}
	must(t, db.Update(func(tx *bbolt.Tx) error { return Put(tx, changes) }))
	must(t, db.Close())
	state.Apply(changes)
	data, err := os.ReadFile(path)
	must(t, err)
	return data, state
}

// wantWholeOrDamaged also writes to the file, which uses its list of free pages.
func wantWholeOrDamaged(t *testing.T, path string, want State) (whole bool) {
	t.Helper()
	db, err := Open(path)
	var got State
	if err == nil {
		defer func() { must(t, db.Close()) }()
		db.NoSync = true
		got, err = db.Load()
	}
	if errors.Is(err, ErrDamaged) {
		return false
	}
	must(t, err)
	if !maps.EqualFunc(got, want, bytes.Equal) {
		t.Fatal("the state is wrong, and no damage was found")
	}
	must(t, db.Update(func(tx *bbolt.Tx) error { return Put(tx, State{"new": make([]byte, 9000)}) }))
	if got, err = db.Load(); err != nil || len(got) != len(want)+1 {
		t.Fatalf("a write spoilt the file: %v", err)
	}
	return true
}

func TestNoWrongByteInPageHeadersGoesUnnoticed(t *testing.T) {
	data, state := sample(t)
	path := filepath.Join(t.TempDir(), "harmed")
	must(t, os.WriteFile(path, data, 0o600))
	if !wantWholeOrDamaged(t, path, state) {
		t.Fatal("the sample counts as damaged")
	}
	for page := 0; page < len(data); page += os.Getpagesize() {
		for at := page; at < page+48; at++ {
			for _, flip := range []byte{0x01, 0x03, 0xFF} {
				data[at] ^= flip
				must(t, os.Remove(path))
				must(t, os.WriteFile(path, data, 0o600))
				wantWholeOrDamaged(t, path, state)
				data[at] ^= flip
			}
		}
	}
}

func FuzzFile(f *testing.F) {
	data, state := sample(f)
	f.Add(uint(2*4096+10), []byte{0xFF, 0xFF})
	f.Fuzz(func(t *testing.T, at uint, junk []byte) {
		harmed, path := bytes.Clone(data), filepath.Join(t.TempDir(), "harmed")
		copy(harmed[at%uint(len(data)):], junk)
		must(t, os.WriteFile(path, harmed, 0o600))
		wantWholeOrDamaged(t, path, state)
	})
}

func FuzzCursorsAndNotes(f *testing.F) {
	seed := State{}
	seed.SetCursors([]channel.Cursor{{Position: 300, Data: []byte("data")}})
	seed.SetNotes(map[string]*channel.Note{"": {Kind: "kind", Data: []byte("{}"), Holds: channel.Span(3, 9), InDoubt: true}})
	for _, value := range seed {
		f.Add("name", value)
	}
	f.Fuzz(func(t *testing.T, name string, value []byte) {
		state, again := State{cursorPrefix + name: value, notePrefix + name: value}, State{}
		cursors := state.Cursors("")
		if again.SetCursors(cursors); !reflect.DeepEqual(again.Cursors(""), cursors) {
			t.Fatalf("%v came back as %v", cursors, again.Cursors(""))
		}
		if notes, err := state.Notes(); err == nil {
			again.SetNotes(notes)
			if back, err := again.Notes(); err != nil || !reflect.DeepEqual(back, notes) {
				t.Fatalf("%v came back as %v, %v", notes, back, err)
			}
		}
	})
}

package channel_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/sluice-agent/sluice/channel"
	"github.com/sluice-agent/sluice/component"
	"github.com/sluice-agent/sluice/event"
)

func TestConcurrentPutsAndTakesDeliverEachEventOnce(t *testing.T) {
	const sources, batches, batchSize = 3, 25, 40
	overStores(t, func(t *testing.T, keys string) {
		c := open(t, t.TempDir(), keys+" capacity=100 maxFileSize=30000")
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		var putting, taking sync.WaitGroup
		for source := range sources {
			putting.Go(func() {
				for first := 0; first < batches*batchSize; first += batchSize {
					b := &event.Batch{}
					for n := first; n < first+batchSize; n++ {
						b.Append(fmt.Append(nil, n*sources+source))
						b.Positions = append(b.Positions, int64(n+1))
					}
					c.Put(ctx, b, new(cursorAt(fmt.Sprint(source), int64(first+batchSize))))
					c.Mark([]channel.Cursor{cursorAt(fmt.Sprint(source), int64(first+batchSize))})
				}
			})
		}
		var counts [sources * batches * batchSize]atomic.Int32
		for seed := range uint64(3) {
			taking.Go(func() {
				random, taker := rand.New(rand.NewPCG(seed, 0)), c.NewTaker(c.env)
				for ; ctx.Err() == nil; taker.Wait(ctx, time.Time{}) {
					block, err := taker.Take()
					if err == nil && block.Batch != nil && random.IntN(3) > 0 {
						for i := range block.Len() {
							n, _ := strconv.Atoi(string(block.Body(i))) // the counts show a wrong one
							counts[n].Add(1)
						}
						err = taker.Commit(taker.Held(), nil)
					}
					if taker.Release(taker.Held()); err != nil {
						t.Error(err)
						return
					}
				}
			})
		}
		putting.Wait()
		err := c.Drain(ctx)
		cancel()
		taking.Wait()
		must(t, err)
		for n := range counts {
			if count := counts[n].Load(); count != 1 {
				t.Fatalf("event %d was delivered %d times", n, count)
			}
		}
	})
}

func TestBytesAreBoundedYetAnyEventFits(t *testing.T) {
	c := open(t, t.TempDir(), memoryKeys+" byteCapacity=1000")
	large := strings.Repeat("x", 5000)
	if left := c.Put(ended(), event.Of(large, "next"), nil); left != 1 {
		t.Fatalf("%d events were left out, want the one after the large one", left)
	}
	must(t, c.Sync(t.Context()))
	if got := c.drain(); !slices.Equal(got, []string{large}) {
		t.Fatalf("got %.20q", got)
	}
	if left := c.Put(ended(), event.Of(make([]string, 100)...), nil); left == 0 || left == 100 {
		t.Fatalf("%d of 100 empty events were left out, want some", left)
	}
}

// One sink may hold an event for as long as its destination is down.
func TestStuckSinkPinsOnlyWhatItHolds(t *testing.T) {
	overStores(t, func(t *testing.T, keys string) {
		dir := t.TempDir()
		keys += " byteCapacity=3000 maxFileSize=1"
		c := open(t, dir, keys)
		c.store("held")
		_, err := c.NewTaker(c.env).Take()
		must(t, err)
		for n := range 10 {
			if c.Put(ended(), event.Of(strings.Repeat("x", 1000)), nil) > 0 {
				t.Fatalf("no room after %d delivered events", n)
			}
			must(t, c.Sync(t.Context()))
			c.drain()
		}
		if !c.Durable() {
			return
		}
		c.close()
		if files, _ := filepath.Glob(dir + "/data/events-*"); len(files) != 3 {
			t.Fatalf("the files are %v, want the oldest, a hollow one and the newest", files)
		}
		if got := open(t, dir, keys).drain(); !slices.Equal(got, []string{"held"}) {
			t.Fatalf("got %.20q after a restart", got)
		}
	})
}

// A file's end may be cut only while the channel can deliver it again.
func TestRestoredCheckpointPutsNotesInDoubt(t *testing.T) {
	for name, stuck := range map[string]bool{"oldest files gone": false, "middle files gone": true} {
		t.Run(name, func(t *testing.T) {
			dir, keys := t.TempDir(), fileKeys+" maxFileSize=1"
			c := open(t, dir, keys)
			for _, body := range []string{"a", "b", "c", "d"} {
				c.store(body)
			}
			taker := c.NewTaker(c.env)
			must(t, taker.SaveNotes(map[string]*channel.Note{"file": {Kind: "file"}}))
			path := filepath.Join(dir, "checkpoint", "checkpoint.db")
			old, err := os.ReadFile(path)
			must(t, err)
			want := []string{"d", "e"}
			if stuck {
				_, err := taker.Take()
				must(t, err)
				want = []string{"a", "d", "e"}
			}
			c.drain()
			c.close()
			must(t, os.WriteFile(path, old, 0o600))
			must(t, os.RemoveAll(filepath.Join(dir, "channels"))) // the data alone must show it

			c = open(t, dir, keys)
			c.store("e")
			if got := c.drain(); !slices.Equal(got, want) || !c.notes["file"].InDoubt {
				t.Fatalf("got %q and the note %+v, want %q and a note in doubt", got, c.notes["file"], want)
			}
		})
	}
}

// An ailingStore fails until it is cured, and counts the entries that it then gets.
type ailingStore struct {
	channel.Store
	cured   atomic.Bool
	entries int
}

func (s *ailingStore) Append(entries []channel.Entry) error {
	if !s.cured.Load() {
		return syscall.ENOSPC
	}
	s.entries += len(entries)
	return s.Store.Append(entries)
}

func TestMarksDoNotPileUpBeforeFailingStore(t *testing.T) {
	config, store := configure(t, t.TempDir(), fileKeys), &ailingStore{}
	openStore := config.Open
	config.Open = func(env *component.Env) (_ channel.Store, contents channel.Contents, err error) {
		store.Store, contents, err = openStore(env)
		return store, contents, err
	}
	c := start(t, t.TempDir(), config)
	c.Mark([]channel.Cursor{cursorAt("x", 0)})
	if must(t, c.Drain(t.Context())); !errors.Is(c.Sync(t.Context()), syscall.ENOSPC) {
		t.Fatal("a sync after the drain did not give the store's error")
	}
	for n := range int64(1000) {
		c.Mark([]channel.Cursor{cursorAt("x", n)})
	}
	store.cured.Store(true)
	for c.Sync(t.Context()) != nil { // until the next try
		time.Sleep(time.Millisecond)
	}
	if cursors := c.Cursors("owner"); store.entries > 2 || len(cursors) != 1 || cursors[0].Position != 999 {
		t.Fatalf("%d entries led to the cursors %v", store.entries, cursors)
	}
}

// A crash may undo the removal of a delivered file.
func TestDeliveredFileThatComesBackIsNotRepeated(t *testing.T) {
	dir, keys := t.TempDir(), fileKeys+" maxFileSize=1"
	c := open(t, dir, keys)
	c.store("a")
	c.store("b")
	files, _ := filepath.Glob(dir + "/data/events-*")
	must(t, os.Link(files[0], dir+"/saved"))
	c.drain()
	c.close()
	must(t, os.Link(dir+"/saved", files[0]))
	c = open(t, dir, keys)
	if _, err := os.Stat(files[0]); err == nil || len(c.drain()) > 0 {
		t.Fatal("the file stayed, or its events were delivered again")
	}
}

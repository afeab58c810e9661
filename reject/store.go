// Package reject stores the events that were set aside because they can never
// be delivered as they are.
//
// Each event is one file, a line of JSON followed by the body, so the commands
// can work on the store while the agent runs.
package reject

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/sluice-agent/sluice/internal/disk"
)

// DefaultLimit is the size in bytes at which the store is full.
const DefaultLimit = 1 << 30

const (
	formatVersion = 1
	suffix        = ".event"
	// replayFolder holds the events that an operator has asked to send again.
	replayFolder = "replay"
	// blockSize is the least that a file costs on disk.
	blockSize = 4096
)

// ErrDropped reports that the store was full and has been told to drop.
var ErrDropped = errors.New("the set-aside store is full")

var errDamaged = errors.New("it is damaged or cut short: look at it by hand, then delete it")

// An Event describes an event in the store.
type Event struct {
	// ID is made of letters, digits and dashes, and is the same each time the
	// same event is set aside.
	ID     string    `json:"id"`
	Time   time.Time `json:"time"`
	Reason string    `json:"reason"`
	// Kind and Component name the source or sink that set it aside.
	Kind      string `json:"kind"`
	Component string `json:"component"`
	// Received is when the agent read it, in epoch milliseconds.
	Received int64             `json:"received"`
	Headers  map[string]string `json:"headers,omitempty"`
	// Size is the length of the body.
	Size int64 `json:"size"`
	// Replay is true while the event waits for the agent to send it again.
	Replay bool `json:"-"`
}

type fileHeader struct {
	Version int `json:"version"`
	Event
	// RawHeaders has, as name and value, the headers that are not UTF-8, which
	// JSON strings cannot hold.
	RawHeaders [][2][]byte `json:"rawHeaders,omitempty"`
}

func encodeHeader(e Event) ([]byte, error) {
	h := fileHeader{Version: formatVersion, Event: e}
	h.Headers = map[string]string{}
	for name, value := range e.Headers {
		if utf8.ValidString(name) && utf8.ValidString(value) {
			h.Headers[name] = value
		} else {
			h.RawHeaders = append(h.RawHeaders, [2][]byte{[]byte(name), []byte(value)})
		}
	}
	line, err := json.Marshal(h)
	return append(line, '\n'), err
}

func decodeHeader(line []byte) (Event, error) {
	var h fileHeader
	err := json.Unmarshal(line, &h)
	if h.Version > formatVersion {
		return Event{}, fmt.Errorf("format version %d needs a newer sluice", h.Version)
	} else if err != nil || h.Version != formatVersion || h.Size < 0 {
		return Event{}, errDamaged
	}
	for _, raw := range h.RawHeaders {
		if h.Headers == nil {
			h.Headers = map[string]string{}
		}
		h.Headers[string(raw[0])] = string(raw[1])
	}
	return h.Event, nil
}

// A Store is the set-aside store of one agent.
type Store struct {
	// Limit is the size in bytes at which Add refuses.
	Limit int64
	// DropWhenFull makes that refusal ErrDropped.
	DropWhenFull bool

	dir string

	mu sync.Mutex
	// used is never too low, as only this process adds. It is measured again
	// before anything is refused.
	used     int64
	measured time.Time
}

// NewStore returns the store in an agent's state directory. It touches no file.
func NewStore(stateDir string) *Store {
	return &Store{Limit: DefaultLimit, dir: filepath.Join(stateDir, "rejects")}
}

// Add durably stores an event, replacing one with the same ID.
func (s *Store) Add(e Event, body *io.SectionReader) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := disk.MakeDir(s.folder(true), 0o700); err != nil {
		return err
	}
	e.Time, e.Size = time.Now(), body.Size()
	line, err := encodeHeader(e)
	if err != nil {
		return err
	}
	cost := int64(len(line)) + e.Size + blockSize
	if err := s.checkRoom(cost); err != nil {
		return err
	}
	e.Replay = false
	if err := disk.WriteFile(s.path(e), io.MultiReader(bytes.NewReader(line), io.NewSectionReader(body, 0, e.Size))); err != nil {
		return err
	}
	s.used += cost
	return nil
}

func (s *Store) checkRoom(size int64) error {
	full := func() bool { return s.used+size > s.Limit }
	if s.measured.IsZero() || full() && time.Since(s.measured) > time.Second {
		kept, err := os.ReadDir(s.folder(false))
		replays, replayErr := os.ReadDir(s.folder(true))
		if err := errors.Join(err, replayErr); err != nil {
			return err
		}
		s.used, s.measured = 0, time.Now()
		for _, entry := range append(kept, replays...) {
			if info, err := entry.Info(); err == nil && !info.IsDir() { // else it was purged just now
				s.used += info.Size() + blockSize
			}
		}
	}
	switch {
	case !full():
		return nil
	case s.DropWhenFull:
		return ErrDropped
	}
	return fmt.Errorf("the set-aside store %s would pass its limit of %d bytes: empty it with `sluice rejects`, "+
		"or start with a higher --rejects-limit or with --rejects-drop", s.dir, s.Limit)
}

// List returns the replays, then the other events, oldest first. Files that
// cannot be read are reported in the error, beside the events that can.
func (s *Store) List() ([]Event, error) {
	kept, err := s.list(false)
	replays, replayErr := s.list(true)
	return append(replays, kept...), errors.Join(err, replayErr)
}

// Replays returns the events that wait to be sent again, as List does.
func (s *Store) Replays() ([]Event, error) {
	return s.list(true)
}

func (s *Store) list(replay bool) ([]Event, error) {
	entries, err := os.ReadDir(s.folder(replay))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var events []Event
	for _, entry := range entries {
		id, ok := strings.CutSuffix(entry.Name(), suffix)
		if !ok {
			continue
		}
		e := Event{ID: id, Replay: replay}
		if readErr := s.read(&e, nil); readErr == nil {
			events = append(events, e)
		} else if !errors.Is(readErr, fs.ErrNotExist) {
			err = errors.Join(err, readErr)
		}
	}
	slices.SortFunc(events, func(a, b Event) int { return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.ID, b.ID)) })
	return events, err
}

// CopyBody writes the body of a listed event to w.
func (s *Store) CopyBody(w io.Writer, e Event) error {
	return s.read(&e, w)
}

// read fills in e from its file, and copies the body to w unless that is nil.
func (s *Store) read(e *Event, w io.Writer) (err error) {
	f, err := os.Open(s.path(*e))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	r := bufio.NewReader(f)
	var stored Event
	line, err := r.ReadBytes('\n')
	if err == nil {
		stored, err = decodeHeader(line)
	}
	if err == nil && w != nil {
		_, err = io.CopyN(w, r, stored.Size)
	}
	if errors.Is(err, io.EOF) {
		err = errDamaged
	}
	if err != nil {
		return fmt.Errorf("read %s: %w", f.Name(), err)
	}
	stored.ID, stored.Replay = e.ID, e.Replay
	*e = stored
	return nil
}

// SetReplay asks the agent to send a listed event again, or withdraws that.
func (s *Store) SetReplay(e Event, replay bool) error {
	from := s.path(e)
	e.Replay = replay
	if err := os.Rename(from, s.path(e)); err != nil {
		return err
	}
	return errors.Join(disk.SyncDir(s.folder(true)), disk.SyncDir(s.folder(false)))
}

// Remove deletes a listed event.
func (s *Store) Remove(e Event) error {
	if err := os.Remove(s.path(e)); err != nil {
		return err
	}
	return disk.SyncDir(s.folder(e.Replay))
}

func (s *Store) path(e Event) string {
	return filepath.Join(s.folder(e.Replay), e.ID+suffix)
}

func (s *Store) folder(replay bool) string {
	if replay {
		return filepath.Join(s.dir, replayFolder)
	}
	return s.dir
}

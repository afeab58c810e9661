package boltfile

import (
	"fmt"
	"strings"

	"github.com/sluice-agent/sluice/channel"
	"github.com/sluice-agent/sluice/internal/wire"
)

const (
	cursorPrefix = "cursor\x00"
	notePrefix   = "note\x00"
)

// CursorKey returns the key under which a stream's cursor is kept.
func CursorKey(s channel.Stream) string {
	return cursorPrefix + s.Owner + "\x00" + s.ID
}

// SetCursors adds cursors to a change.
func (s State) SetCursors(cursors []channel.Cursor) {
	for _, c := range cursors {
		if c.Forget {
			s[CursorKey(c.Stream)] = nil
		} else {
			s[CursorKey(c.Stream)] = wire.AppendBytes(wire.AppendUint(nil, uint64(c.Position)), c.Data)
		}
	}
}

// Cursors returns the cursors of owner, or all if that is empty. One that does
// not decode is left out, which makes its source read again.
func (s State) Cursors(owner string) []channel.Cursor {
	var cursors []channel.Cursor
	for key, value := range s {
		name, ok := strings.CutPrefix(key, cursorPrefix)
		var c channel.Cursor
		if c.Owner, c.ID, _ = strings.Cut(name, "\x00"); !ok || owner != "" && owner != c.Owner {
			continue
		}
		r := wire.NewReader(value)
		c.Position, c.Data = int64(r.Uint()), r.Bytes()
		if r.Err() == nil {
			cursors = append(cursors, c)
		}
	}
	return cursors
}

// SetNotes adds notes to a change.
func (s State) SetNotes(notes map[string]*channel.Note) {
	for key, n := range notes {
		if n == nil {
			s[notePrefix+key] = nil
			continue
		}
		var inDoubt uint64
		if n.InDoubt {
			inDoubt = 1
		}
		value := wire.AppendBytes(wire.AppendBytes(nil, n.Kind), n.Data)
		s[notePrefix+key] = wire.AppendUint(n.Holds.Encode(value), inDoubt)
	}
}

// Notes returns all notes.
func (s State) Notes() (map[string]*channel.Note, error) {
	notes := map[string]*channel.Note{}
	for key, value := range s {
		name, ok := strings.CutPrefix(key, notePrefix)
		if !ok {
			continue
		}
		r := wire.NewReader(value)
		notes[name] = &channel.Note{Kind: string(r.Bytes()), Data: r.Bytes(), Holds: channel.DecodeSet(r), InDoubt: r.Uint() != 0}
		if err := r.Err(); err != nil {
			return nil, fmt.Errorf("note %q: %w", name, err)
		}
	}
	return notes, nil
}

package file

import (
	"bytes"
	"cmp"
	"errors"
	"io/fs"
	"os"
	"slices"
	"sort"

	"github.com/sluice-agent/sluice/channel"
	"github.com/sluice-agent/sluice/channel/internal/boltfile"
	"github.com/sluice-agent/sluice/component"
)

// A location is where in a damaged segment an intact record lies.
type location struct {
	events channel.Range
	offset int64
	length int
}

// salvage keeps the segment aside under a second name, which needs no disk
// space, and finds its intact records without bbolt. The caller holds s.mu.
func (s *segment) salvage(env *component.Env, cause error) error {
	kept := s.path + ".damaged"
	if err := os.Link(s.path, kept); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	data, err := os.ReadFile(s.path)
	if err != nil {
		return err
	}
	if !s.damaged {
		env.Log.Error("a channel file is damaged; what is intact in it will be delivered", "error", cause, "kept", kept)
		env.Count("damaged files", 1)
	}
	s.salvaged, s.damaged = scan(data, s.id), true
	return nil
}

// scan returns the intact records in data, in the order of their events.
func scan(data []byte, id string) []location {
	var found []location
	for at := 0; ; {
		skip := bytes.Index(data[at:], []byte(id))
		if skip < 0 {
			break
		}
		at += skip
		block, length, err := decodeRecord(data[at:], id)
		if err != nil {
			at++
			continue
		}
		found = append(found, location{channel.Range{From: block.First, To: block.End()}, int64(at), length})
		at += length
	}
	slices.SortFunc(found, func(a, b location) int { return cmp.Compare(a.events.From, b.events.From) })
	// Pages that bbolt has freed hold old copies of small records.
	return slices.CompactFunc(found, func(a, b location) bool { return a.events == b.events })
}

// readSalvaged is Store.Read for a damaged segment that ends before event end.
// The caller holds s.mu.
func (s *segment) readSalvaged(n, end uint64) (channel.Block, error) {
	i := sort.Search(len(s.salvaged), func(i int) bool { return s.salvaged[i].events.To > n })
	if i == len(s.salvaged) {
		return channel.Block{First: end}, nil
	}
	at := s.salvaged[i]
	if at.events.From > n {
		return channel.Block{First: min(at.events.From, end)}, nil
	}
	data, err := s.readAt(at.offset, at.length)
	if err != nil && !errors.Is(err, boltfile.ErrDamaged) {
		return channel.Block{}, err
	}
	block, _, err := decodeRecord(data, s.id)
	if err != nil { // the damage has spread
		return channel.Block{First: min(at.events.To, end)}, nil
	}
	return block.Cut(block.First, min(block.End(), end)), nil
}

func (s *segment) readAt(offset int64, length int) ([]byte, error) {
	file, err := os.Open(s.path)
	if err != nil {
		return nil, err
	}
	data := make([]byte, length)
	return data, errors.Join(boltfile.ReadAt(file, data, offset), file.Close())
}

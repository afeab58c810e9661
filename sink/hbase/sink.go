package hbase

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/sluice-agent/sluice/channel"
	"github.com/sluice-agent/sluice/component"
	"github.com/sluice-agent/sluice/reject"
	"github.com/sluice-agent/sluice/sink/hbase/internal/client"
)

const (
	// roundBytes bounds both the events and the rows that are under way together.
	roundBytes = 2 << 20
	// roundRefusals ends a round early, as each refusal costs a sync while the other events wait.
	roundRefusals = 256
)

// hbaseSink works in rounds. One that fails is taken up again at the step that
// failed, and keeps its events until they are stored.
type hbaseSink struct {
	*settings
	env   *component.Env
	in    *channel.Taker
	table *client.Table
	draft draft

	// rest is what the last round left of a block.
	rest channel.Block
	// The round: its events and their rows, the events that have yet to be set
	// aside, those that have been, and the addition to the counter.
	blocks    []channel.Block
	rows      client.Rows
	refused   []client.Refusal
	setAside  []channel.Set
	increment *client.Increment
}

func newSink(c *settings, env *component.Env, in *channel.Taker) *hbaseSink {
	s := &hbaseSink{settings: c, env: env, in: in, table: client.NewTable(&c.cluster, c.table)}
	s.draft.ids, s.rows.MaxCell = newIDs(in.EventID(0)), c.maxCell
	if c.skipWAL {
		s.table.SkipWAL()
	}
	return s
}

// Deliver runs one round. It takes no events before it has found the table.
func (s *hbaseSink) Deliver(ctx context.Context) error {
	if err := s.locate(ctx); err != nil {
		return err
	}
	if s.blocks == nil {
		if s.rest.Batch == nil {
			s.in.Wait(ctx, time.Time{})
		}
		if err := s.fill(); s.blocks == nil {
			return err
		}
		// Servers drop idle connections and regions move, which is no news for the log.
		if err := s.finish(ctx); err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
			return err
		}
	}
	return s.finish(ctx)
}

func (s *hbaseSink) locate(ctx context.Context) error {
	err := s.table.Locate(ctx)
	if !errors.Is(err, client.ErrNoTable) {
		return err
	}
	if s.create == nil {
		return fmt.Errorf("%w; create it, or set createTable = true", err)
	}
	s.env.Log.Info("creating the table", "table", s.table.String(), "families", s.create)
	if err := s.table.Create(ctx, s.create); err != nil {
		return err
	}
	return s.table.Locate(ctx)
}

// fill makes the round's rows of what the channel has.
func (s *hbaseSink) fill() (err error) {
	full := func() bool { return s.rows.Size() >= roundBytes || len(s.refused) >= roundRefusals }
	for size := 0; size < roundBytes && !full(); {
		if s.rest.Batch == nil {
			if s.rest, err = s.in.Take(); s.rest.Batch == nil {
				return err
			}
		}
		b, i := s.rest, 0
		for ; i < b.Len() && !full(); i++ {
			if err := s.addRow(b, i); err != nil {
				s.refused = append(s.refused, client.Refusal{ID: b.First + uint64(i), Reason: err.Error()})
			}
		}
		taken := b.Cut(b.First, b.First+uint64(i))
		s.blocks, size = append(s.blocks, taken), size+taken.Size()
		if s.rest = (channel.Block{}); taken.End() < b.End() {
			s.rest = b.Cut(taken.End(), b.End())
		}
	}
	return nil
}

func (s *hbaseSink) addRow(b channel.Block, i int) error {
	r := &s.draft
	r.key, r.cells = r.key[:0], r.cells[:0]
	if err := s.serialize(r, b, i); err != nil {
		return err
	}
	return s.rows.Add(b.First+uint64(i), r.key, r.cells)
}

// finish stores the round's rows, counts them and acknowledges its events.
func (s *hbaseSink) finish(ctx context.Context) error {
	refused, err := s.table.Put(ctx, &s.rows)
	if s.refused = append(s.refused, refused...); err != nil {
		return err
	}
	if err := s.setRefusedAside(); err != nil {
		return err
	}
	var spans []channel.Set
	for _, b := range s.blocks {
		spans = append(spans, channel.Span(b.First, b.End()))
	}
	aside := channel.Union(s.setAside...)
	stored := channel.Union(spans...).Minus(aside)
	if c := s.counter; c != nil && stored.Len() > 0 {
		if s.increment == nil {
			s.increment = client.NewIncrement(c.row, c.family, c.qualifier, stored.Len())
		}
		if err := s.table.Increment(ctx, s.increment); err != nil {
			return err
		}
	}
	if err := errors.Join(s.in.Commit(stored, nil), s.in.Discard(aside)); err != nil {
		return err
	}
	s.rows.Reset()
	s.blocks, s.setAside, s.increment, s.draft.cells = nil, nil, nil, nil
	return nil
}

func (s *hbaseSink) setRefusedAside() error {
	for ; len(s.refused) > 0; s.refused = s.refused[1:] {
		n := s.refused[0].ID
		b := s.blocks[slices.IndexFunc(s.blocks, func(b channel.Block) bool { return b.First <= n && n < b.End() })].Cut(n, n+1)
		body := b.Body(0)
		e := reject.Event{ID: s.in.EventID(n), Reason: s.refused[0].Reason, Received: b.Received, Headers: b.HeaderMap(0)}
		if err := s.env.SetAside(e, io.NewSectionReader(bytes.NewReader(body), 0, int64(len(body)))); err != nil {
			return err
		}
		s.setAside = append(s.setAside, channel.Span(n, n+1))
	}
	return nil
}

// Close leaves an unfinished round in the channel.
func (s *hbaseSink) Close(context.Context) error {
	s.table.Close()
	return nil
}

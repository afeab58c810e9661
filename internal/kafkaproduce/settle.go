package kafkaproduce

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/IBM/sarama"

	"github.com/sluice-agent/sluice/channel"
	"github.com/sluice-agent/sluice/internal/kafkaclient"
	"github.com/sluice-agent/sluice/sink"
)

// patience is how long a cluster or topic that the config no longer names may
// hold the channel up.
const patience = 15 * time.Second

// settle resends the batches whose outcome an earlier run did not learn.
func settle(ctx context.Context, l sink.Leftovers) error {
	blocks, err := l.In.ReadHeld()
	if err != nil {
		return err
	}
	// Two sinks may have had a batch each for one partition, and a request holds one.
	bySender := map[string][]*batch{}
	for key, note := range l.Notes {
		b := &batch{key: key, maybeStored: true}
		if err := json.Unmarshal(note.Data, b); err != nil {
			return fmt.Errorf("the note of a Kafka batch: %w", err)
		}
		for _, r := range note.Holds {
			for _, block := range blocks {
				if from, to := max(r.From, block.First), min(r.To, block.End()); from < to {
					b.add(block.Cut(from, to), 0)
				}
			}
		}
		if b.count == 0 || b.count != note.Holds.Len() {
			// It cannot be built as it was, so what is left goes into a new batch.
			l.Env.Count("possibly repeated", b.count)
			if err := l.In.SaveNotes(map[string]*channel.Note{key: nil}); err != nil {
				return err
			}
			continue
		}
		sender, _, _ := strings.Cut(key, "/")
		bySender[sender] = append(bySender[sender], b)
	}
	for _, batches := range bySender {
		if err := resend(ctx, l, batches); err != nil {
			return err
		}
	}
	return nil
}

// resend settles the batches of one sink.
func resend(ctx context.Context, l sink.Leftovers, batches []*batch) error {
	c := &Config{Cluster: kafkaclient.Defaults(batches[0].Brokers), acks: sarama.WaitForAll}
	configured := false
	for _, other := range l.Sinks {
		if k, ok := other.(*kafkaSink); ok && slices.ContainsFunc(k.Cluster.Brokers, func(b string) bool { return slices.Contains(batches[0].Brokers, b) }) {
			c.Cluster = k.Cluster
			// The operator may have changed it because the broker refuses it.
			for _, b := range batches {
				b.Shape.Compression = k.Shape.Compression
			}
			configured = configured || k.TopicText == batches[0].ConfiguredTopic
		}
	}
	tryCtx := ctx
	if !configured {
		var cancel context.CancelFunc
		tryCtx, cancel = context.WithTimeout(ctx, patience)
		defer cancel()
	}
	s := newSink(c, l.Env, l.In)
	s.pending = batches
	err := l.Env.Retry(tryCtx, "resend the last run's Kafka batches", func() error {
		if err := s.connect(tryCtx); err != nil {
			return err
		}
		return s.send()
	})
	// At a stop, the notes stay for the next start.
	if err != nil && ctx.Err() == nil {
		for _, b := range s.pending {
			b.err, s.notes[b.key] = err, nil
			s.withdraw(b)
		}
	}
	return s.Close(ctx)
}

package kafkaproduce

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"

	"github.com/IBM/sarama"

	"github.com/sluice-agent/sluice/channel"
)

// maxSequence is where a producer is retired, well before its numbers wrap.
const maxSequence = 1 << 30

// send tries each pending batch, and keeps those that must be tried again.
func (s *kafkaSink) send() error {
	err := s.sendOnce()
	if err != nil {
		// A moved leader or a connection that was closed while idle is routine.
		err = s.sendOnce()
	}
	return err
}

func (s *kafkaSink) sendOnce() error {
	byLeader := map[string][]*batch{}
	for _, b := range s.pending {
		leader, err := s.client.Leader(b.Topic, b.Partition)
		if err != nil {
			b.err = err
			continue
		}
		if b.leader != "" && b.leader != leader.Addr() {
			s.env.Warn("a partition has a new leader", slog.String("topic", b.Topic), slog.Int("partition", int(b.Partition)),
				slog.String("from", b.leader), slog.String("to", leader.Addr()), slog.Any("cause", b.err))
		}
		b.leader, b.err = leader.Addr(), nil
		byLeader[b.leader] = append(byLeader[b.leader], b)
	}
	var others sync.WaitGroup
	left := len(byLeader)
	for address, batches := range byLeader {
		if s.links[address] == nil {
			s.links[address] = &link{address: address}
		}
		l := s.links[address]
		if left--; left > 0 {
			others.Go(func() { s.produce(l, batches) })
		} else {
			s.produce(l, batches)
		}
	}
	others.Wait()

	var failure error
	var stale []string
	s.pending = slices.DeleteFunc(s.pending, func(b *batch) bool {
		if err := s.conclude(b); err != nil {
			failure = cmp.Or(failure, fmt.Errorf("topic %s, partition %d: %w", b.Topic, b.Partition, err))
			stale = append(stale, b.Topic)
			return false
		}
		if s.in.Durable() {
			s.notes[b.key] = nil
		}
		return true
	})
	if len(stale) > 0 {
		slices.Sort(stale)
		_ = s.client.RefreshMetadata(slices.Compact(stale)...) // if it fails, so will the next try
	}
	return failure
}

func isAny(err error, codes ...sarama.KError) bool {
	var code sarama.KError
	return errors.As(err, &code) && slices.Contains(codes, code)
}

// conclude acts on a batch's outcome. An error means that the same batch must
// be sent again.
func (s *kafkaSink) conclude(b *batch) error {
	t := s.topics[b.Topic] // nil for the batch of an earlier run
	switch {
	case b.err == nil || isAny(b.err, sarama.ErrDuplicateSequenceNumber):
		s.acked = append(s.acked, b.events)
		if b.maybeStored && b.ID < 0 {
			s.env.Count("possibly repeated", b.count)
		}
		if t != nil {
			t.limit = min(t.limit+t.limit/50+1024, s.maxRequestSize)
		}
		if s.producer != nil && b.producer == *s.producer {
			if s.sequences[b.target] += int32(b.count); s.sequences[b.target] > maxSequence {
				s.producer = nil
			}
		}
	case isAny(b.err, sarama.ErrOutOfOrderSequenceNumber, sarama.ErrUnknownProducerID, sarama.ErrInvalidProducerEpoch, sarama.ErrProducerFenced):
		s.producer = nil
		s.withdraw(b)
	case isAny(b.err, sarama.ErrInvalidRecord) && (t == nil || !t.keyed):
		// A compacted topic takes no record without a key. Only once some have
		// one is that the fault of single events.
		s.withdraw(b)
		s.refusal = fmt.Errorf("topic %s: %w; if it is compacted, events need the header key", b.Topic, b.err)
	case isAny(b.err, sarama.ErrMessageSizeTooLarge, sarama.ErrMessageSetSizeTooLarge, sarama.ErrInvalidTimestamp, sarama.ErrInvalidRecord):
		if b.count == 1 {
			if b.maybeStored {
				s.producer = nil
			}
			return s.setAside(b.blocks[0], fmt.Sprintf("topic %s refuses it: %v", b.Topic, b.err))
		}
		if t != nil {
			t.limit = b.size / 2
		}
		s.withdraw(b)
	case isAny(b.err, sarama.ErrUnknownTopicOrPartition) && s.partitionIsGone(b.target):
		s.withdraw(b)
	case isAny(b.err, sarama.ErrUnsupportedForMessageFormat) && b.ID >= 0:
		// The topic keeps the format of Kafka 0.10, as it may after an upgrade.
		s.withdraw(b)
		s.doWithoutIdempotence("a topic has the message format of Kafka 0.10")
	default:
		b.maybeStored = true
		return b.err
	}
	return nil
}

// partitionIsGone reports whether a topic was made again with fewer partitions.
func (s *kafkaSink) partitionIsGone(where target) bool {
	partitions, err := s.client.Partitions(where.Topic)
	return err == nil && int(where.Partition) >= len(partitions)
}

// withdraw gives a batch's events back to the channel, with all that were taken
// after them, to go into new batches.
func (s *kafkaSink) withdraw(b *batch) {
	if b.maybeStored {
		s.producer = nil
		s.env.Count("possibly repeated", b.count)
		s.env.Warn("the broker cannot tell whether it has a batch, so its events are sent again and may be repeated",
			slog.String("topic", b.Topic), slog.Int("events", b.count), slog.Any("cause", b.err))
	}
	s.withdrawn = append(s.withdrawn, b.events)
	if s.rest.Batch != nil {
		s.withdrawn = append(s.withdrawn, channel.Span(s.rest.First, s.rest.End()))
		s.rest = channel.Block{}
	}
}

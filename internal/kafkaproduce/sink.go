package kafkaproduce

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"strings"
	"time"

	"github.com/IBM/sarama"

	"github.com/sluice-agent/sluice/channel"
	"github.com/sluice-agent/sluice/component"
	"github.com/sluice-agent/sluice/reject"
)

// roundBytes bounds the batches that are under way together.
const roundBytes = 4 << 20

type kafkaSink struct {
	*Config
	env *component.Env
	in  *channel.Taker
	// id sets this sink's notes apart from those of others on the channel.
	id string

	client sarama.Client    // nil until connected
	links  map[string]*link // by address
	// producer is nil when the next batches need a new one.
	producer  *producer
	sequences map[target]int32
	topics    map[string]*topic
	rounds    int

	// rest is what is left of the block that is being shared out.
	rest channel.Block
	// pending are the batches that have notes and no outcome yet.
	pending []*batch
	// refusal is set when the round's events were withdrawn and should wait.
	refusal error
	// These wait for the next commit. Withdrawn events are released only when no
	// stored note holds them.
	acked, withdrawn []channel.Set
	notes            map[string]*channel.Note
}

func newSink(c *Config, env *component.Env, in *channel.Taker) *kafkaSink {
	return &kafkaSink{
		Config: c, env: env, in: in, id: rand.Text(),
		links: map[string]*link{}, topics: map[string]*topic{}, notes: map[string]*channel.Note{},
	}
}

// Deliver runs one round. Under load, the commit that acknowledges one round's
// batches is the one that records the next round's.
func (s *kafkaSink) Deliver(ctx context.Context) error {
	if err := s.connect(ctx); err != nil {
		return err
	}
	var failure error
	if len(s.pending) == 0 && len(s.withdrawn) == 0 {
		failure = s.fill()
	}
	if err := s.commit(); err != nil {
		return err
	}
	if len(s.pending) == 0 {
		if failure == nil && s.rest.Batch == nil {
			s.in.Wait(ctx, time.Time{})
		}
		return failure
	}
	if err := s.send(); err != nil {
		return errors.Join(err, s.commit())
	}
	if refusal := s.refusal; refusal != nil {
		s.refusal = nil
		return errors.Join(refusal, s.commit())
	}
	return failure
}

func (s *kafkaSink) connect(ctx context.Context) (err error) {
	if s.client == nil {
		// Asking about every topic ever used would create deleted ones again.
		s.client, err = s.Cluster.ConnectUntil(ctx, func(c *sarama.Config) { c.Metadata.RefreshFrequency = 0 })
	}
	return err
}

// newProducer gets an identity that has never been used. A sequence number that
// is sent twice with different events would lose them without a trace.
func (s *kafkaSink) newProducer() error {
	s.sequences = map[target]int32{}
	if s.acks != sarama.WaitForAll {
		// After one lost batch, a broker would refuse all later sequence numbers.
		s.producer = &producer{-1, -1}
		return nil
	}
	if s.legacy() {
		s.doWithoutIdempotence("the cluster is older than Kafka 0.11")
		if len(s.Shape.Headers) > 0 {
			s.env.Warn("the cluster is older than Kafka 0.11, so records have no headers")
		}
		return nil
	}
	response, err := s.client.InitProducerID()
	if err == nil && response.Err != sarama.ErrNoError {
		err = response.Err
	}
	switch {
	case errors.Is(err, sarama.ErrClusterAuthorizationFailed):
		s.doWithoutIdempotence("the permission IdempotentWrite is missing")
	case err != nil:
		// After this failure the client has struck off its brokers.
		err = errors.Join(fmt.Errorf("get a producer id from %s: %w", strings.Join(s.Cluster.Brokers, ","), err), s.client.Close())
		s.client = nil
		return err
	default:
		s.producer = &producer{response.ProducerID, response.ProducerEpoch}
	}
	return nil
}

func (s *kafkaSink) doWithoutIdempotence(cause string) {
	s.env.Warn("writes cannot be idempotent, so a retry or a crash may repeat events", slog.String("cause", cause))
	s.producer = &producer{-1, -1}
}

func (s *kafkaSink) commit() error {
	if err := s.in.Commit(channel.Union(s.acked...), s.notes); err != nil {
		return err
	}
	if len(s.withdrawn) > 0 {
		s.in.Release(channel.Union(s.withdrawn...))
	}
	s.acked, s.withdrawn = nil, nil
	clear(s.notes)
	return nil
}

// fill makes the next round's batches of what the channel has. It stops at the
// first event whose batch is full, which keeps each partition's events in order.
func (s *kafkaSink) fill() (err error) {
	if s.producer == nil {
		if err := s.newProducer(); err != nil {
			return err
		}
	}
	s.rounds++
	s.in.Recycle()
	s.forgetOldTopics()
	r := round{batches: map[target]*batch{}, now: time.Now()}
	for err == nil && !r.full && r.size < roundBytes {
		if s.rest.Batch == nil {
			if s.rest, err = s.in.Take(); s.rest.Batch == nil {
				break
			}
		}
		err = s.share(&r)
	}
	for _, b := range s.pending {
		s.topics[b.Topic].turn++
		// Events that a crash would lose cannot be resent after one.
		if s.in.Durable() {
			s.notes[b.key] = b.note()
		}
	}
	return err
}

type round struct {
	batches map[target]*batch
	now     time.Time
	size    int
	full    bool
}

// share moves events from s.rest into the round's batches.
func (s *kafkaSink) share(r *round) error {
	b, at := s.rest, 0
	defer func() {
		if s.rest = (channel.Block{}); at < b.Len() {
			s.rest = b.Cut(b.First+uint64(at), b.End())
		}
	}()
	for at < b.Len() && !r.full && r.size < roundBytes {
		to, err := s.route(b.Batch, at, r.now)
		if err != nil {
			return err
		}
		if n, _ := s.Shape.fit(b.Batch, at, at+1, s.maxRequestSize-batchOverhead); n == 0 && to.refusal == "" {
			_, size := s.Shape.fit(b.Batch, at, at+1, math.MaxInt)
			to.refusal = fmt.Sprintf("its record needs %d bytes; raise kafka.producer.max.request.size (%d) and the topic's max.message.bytes",
				size+batchOverhead, s.maxRequestSize)
		}
		if to.refusal != "" {
			if err := s.setAside(b.Cut(b.First+uint64(at), b.First+uint64(at+1)), to.refusal); err != nil {
				return err
			}
			at++
			r.size += roundBytes / 256 // each costs a sync, and the other events wait
			continue
		}
		at += s.place(r, b, at, to)
	}
	return nil
}

// place adds leading events of a run to a batch, and returns how many.
func (s *kafkaSink) place(r *round, b channel.Block, at int, to route) int {
	t := s.topics[to.Topic]
	tries := 1
	if to.Partition == anyPartition {
		tries = len(t.writable)
	}
	for i := range tries {
		where := to.target
		if to.Partition == anyPartition {
			where.Partition = t.writable[(t.turn+i)%len(t.writable)]
		}
		out := r.batches[where]
		if out == nil {
			out = s.newBatch(where)
			r.batches[where] = out
		}
		if out.closed {
			continue
		}
		n, size := s.Shape.fit(b.Batch, at, to.end, t.limit-out.size)
		if n == 0 && out.count == 0 {
			n, size = s.Shape.fit(b.Batch, at, at+1, math.MaxInt)
		}
		if out.closed = at+n < to.end; n > 0 {
			out.add(b.Cut(b.First+uint64(at), b.First+uint64(at+n)), size)
			r.size += size
			return n
		}
	}
	r.full = true
	return 0
}

func (s *kafkaSink) newBatch(where target) *batch {
	b := &batch{
		Brokers: s.Cluster.Brokers, ConfiguredTopic: s.TopicText,
		target: where, producer: *s.producer, Sequence: s.sequences[where], Shape: s.Shape,
		key: fmt.Sprintf("%s/%s/%d", s.id, where.Topic, where.Partition), size: batchOverhead,
	}
	if b.ID < 0 {
		b.Sequence = -1
	}
	s.pending = append(s.pending, b)
	return b
}

// setAside sets the one event of b aside, and acknowledges it.
func (s *kafkaSink) setAside(b channel.Block, reason string) error {
	body := b.Body(0)
	e := reject.Event{ID: s.in.EventID(b.First), Reason: reason, Received: b.Received, Headers: b.HeaderMap(0)}
	if err := s.env.SetAside(e, io.NewSectionReader(bytes.NewReader(body), 0, int64(len(body)))); err != nil {
		return err
	}
	return s.in.Discard(channel.Span(b.First, b.End()))
}

// Close leaves the notes of batches without an outcome for the next start.
func (s *kafkaSink) Close(context.Context) error {
	err := s.commit()
	for _, l := range s.links {
		err = errors.Join(err, l.close())
	}
	if s.client != nil {
		err = errors.Join(err, s.client.Close())
	}
	return err
}

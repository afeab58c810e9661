package kafkaconsume

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"time"

	"github.com/IBM/sarama"
)

// expiredOffsets is the counter of what retention removed before it was read.
const expiredOffsets = "offsets expired unread"

// A fetcher reads the partitions that one broker leads.
type fetcher struct {
	session    *session
	consumer   *Consumer
	layout     *layout
	address    string
	broker     *sarama.Broker // nil after a failure
	partitions []*partition
	// resting holds when to try again each partition that has failed.
	resting map[place]time.Time
	budget  *budget
	records []record
	builder builder
}

func newFetcher(s *session, l *layout, address string, places []place, fetchers int) *fetcher {
	f := &fetcher{session: s, consumer: s.consumer, layout: l, address: address, resting: map[place]time.Time{},
		budget: newBudget(fetchMemory/fetchers, s.member.isolation()), builder: builder{config: &s.consumer.config}}
	for _, at := range places {
		f.partitions = append(f.partitions, s.partitions[at])
	}
	return f
}

// run returns when ctx ends or a single pass has read all its partitions.
func (f *fetcher) run(ctx context.Context) {
	defer f.hangUp()
	for ctx.Err() == nil && len(f.partitions) > 0 {
		// It gives up only when ctx ends.
		_ = f.consumer.env.Retry(ctx, "read from broker "+f.address, func() error {
			err := f.fetch(ctx)
			if err != nil && ctx.Err() == nil {
				f.hangUp()
				f.session.reportTrouble(err)
			}
			return err
		})
		f.partitions = slices.DeleteFunc(f.partitions, func(p *partition) bool { return p.done })
	}
}

func (f *fetcher) hangUp() {
	if f.broker != nil {
		hangUp(f.broker)
		f.broker = nil
	}
}

// request asks for each partition that is not resting, and returns those. sarama
// lists them in random order, so each gets its turn at the size limit.
func (f *fetcher) request() (*sarama.FetchRequest, []*partition) {
	now := time.Now()
	asked := slices.DeleteFunc(slices.Clone(f.partitions), func(p *partition) bool { return p.done || now.Before(f.resting[p.place]) })
	total, each := f.budget.begin(asked)
	config := &f.consumer.config
	// The wait must end before the connection's timeout, and a wait of 0 would spin.
	wait := max(min(config.fetchWait, config.Cluster.RequestTimeout), 10*time.Millisecond)
	request := &sarama.FetchRequest{Version: 3, MaxBytes: int32(total), MinBytes: int32(config.fetchMinBytes),
		MaxWaitTime: int32(wait.Milliseconds()), Isolation: f.session.member.isolation(), SessionEpoch: -1}
	if version := f.session.member.version; version.IsAtLeast(sarama.V2_1_0_0) {
		request.Version = 10 // the first with zstd
	} else if version.IsAtLeast(sarama.V0_11_0_0) {
		request.Version = 4 // the first with record batches
	}
	for _, p := range asked {
		request.AddBlock(p.topic, p.number, p.next, int32(each(p.place)), -1)
	}
	return request, asked
}

func (f *fetcher) fetch(ctx context.Context) error {
	request, asked := f.request()
	if len(asked) == 0 {
		select {
		case <-ctx.Done():
		case <-time.After(troubleInterval):
		}
		return nil
	}
	if f.broker == nil {
		f.broker = f.session.member.dial(f.address)
	}
	broker := f.broker
	response, err := call(ctx, func() (*sarama.FetchResponse, error) { return broker.Fetch(request) })
	if err != nil {
		return err
	}
	if err := failure(sarama.KError(response.ErrorCode)); err != nil {
		return err
	}
	moved := false
	for _, p := range asked {
		block := response.GetBlock(p.topic, p.number)
		if block == nil { // as from a broker that is throttling
			continue
		}
		before := p.next
		size, err := f.take(ctx, p, block)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil {
			f.rest(p, err)
		}
		f.budget.note(p, block, size)
		moved = moved || p.next != before
	}
	if moved {
		f.consumer.progressed()
		f.budget.end()
	} else if response.ThrottleTime == 0 {
		f.explainStandstill(asked, response)
	}
	return nil
}

// rest leaves a failing partition out for a while, so that the others flow.
func (f *fetcher) rest(p *partition, err error) {
	err = fmt.Errorf("partition %s at offset %d: %w", p.place, p.next, err)
	f.resting[p.place] = time.Now().Add(troubleInterval)
	f.consumer.env.Warn("cannot read a partition; will keep trying", slog.Any("error", err))
	f.session.reportTrouble(err)
}

// explainStandstill looks at a response that moved no partition. The size limit
// cannot be the cause, as it never holds back the first batch.
func (f *fetcher) explainStandstill(asked []*partition, response *sarama.FetchResponse) {
	for _, p := range asked {
		block := response.GetBlock(p.topic, p.number)
		switch {
		case block == nil || block.Err != sarama.ErrNoError || p.done:
		case len(block.RecordsSet) > 0 || block.Partial:
			f.rest(p, fmt.Errorf("the broker sends a batch that cannot be decoded: %w", sarama.ErrInvalidMessage))
			return
		case f.consumer.env.Once && block.HighWaterMarkOffset >= f.consumer.ends[p.place]:
			p.done = true // compaction has left nothing up to the end
		}
	}
}

// take puts a partition's part of a response into the channels, and returns the
// memory that it took up.
func (f *fetcher) take(ctx context.Context, p *partition, block *sarama.FetchResponseBlock) (int, error) {
	if block.Err == sarama.ErrOffsetOutOfRange {
		return 0, f.outOfRange(ctx, p)
	}
	if err := failure(block.Err); err != nil {
		return 0, err
	}
	end := int64(math.MaxInt64)
	if f.consumer.env.Once {
		end = max(f.consumer.ends[p.place], p.next)
	}
	records, next, size := appendRecords(f.records, block, p.next)
	defer func() { f.records = slices.Delete(records, 0, len(records)) }()
	wanted := records
	for len(wanted) > 0 && wanted[len(wanted)-1].offset >= end {
		wanted = wanted[:len(wanted)-1]
	}
	if err := f.put(ctx, p, wanted, min(next, end)); err != nil {
		return size, err
	}
	p.done = p.next >= end
	return size, nil
}

// put hands over records, and moves the partition to next, which follows them.
func (f *fetcher) put(ctx context.Context, p *partition, records []record, next int64) error {
	for len(records) > 0 {
		b, err := f.builder.build(p.place, records)
		if err != nil {
			if err := f.setAside(ctx, p, records[0], err); err != nil {
				return err
			}
			f.mark(p, records[0].offset+1)
			records = records[1:]
			continue
		}
		after := next
		if records = records[b.Len():]; len(records) > 0 {
			after = records[0].offset
		}
		if err := f.consumer.out.PutAt(ctx, b, p.cursorAt(after)); err != nil {
			return err
		}
		p.next = after
	}
	f.mark(p, next)
	return nil
}

// mark moves a partition past offsets that hold no event.
func (f *fetcher) mark(p *partition, next int64) {
	if next > p.next {
		f.consumer.out.Mark(p.cursorAt(next))
		p.next = next
	}
}

// outOfRange goes on from the earliest offset whatever auto.offset.reset says, as
// any other choice would skip records that are still there.
func (f *fetcher) outOfRange(ctx context.Context, p *partition) error {
	firsts, err := f.session.member.bounds(ctx, f.layout, []place{p.place}, sarama.OffsetOldest)
	if err != nil {
		return err
	}
	first := firsts[p.place]
	if first <= p.next {
		p.overrun = true
		f.session.rejoin()
		<-ctx.Done()
		return ctx.Err()
	}
	f.consumer.env.Count(expiredOffsets, int(first-p.next))
	f.consumer.env.Log.Error("records were removed from Kafka before they were read; going on from the earliest that is left",
		"topic", p.topic, "partition", p.number, "from_offset", p.next, "to_offset", first-1)
	f.mark(p, first)
	return nil
}

package kafkaconsume

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice-agent/sluice/event"
	"github.com/sluice-agent/sluice/internal/flumeevent"
	"github.com/sluice-agent/sluice/reject"
)

const (
	// batchBytes and batchEvents cap a batch. A channel that holds any part of one
	// keeps all of it in memory.
	batchBytes  = 1 << 20
	batchEvents = 8192
	// batchCells ends a batch whose events bring ever new header names, as each
	// name costs a value for every event.
	batchCells = 16 * batchEvents
)

// A builder makes batches of records.
type builder struct {
	config *Config
	// embedded is reused for the headers of each Flume event.
	embedded []event.Header

	// The rest belongs to the batch being built, which has room for size events.
	batch   *event.Batch
	size    int
	columns map[string][]event.Value
	// text holds all header values that are made here, so that they are one allocation.
	text strings.Builder
}

// build returns a batch of at least the first record, or why that cannot be an event.
func (b *builder) build(at place, records []record) (*event.Batch, error) {
	n, size, keys := 0, 0, 0
	for ; n < min(len(records), batchEvents) && size+keys < batchBytes; n++ {
		size, keys = size+len(records[n].value)+1, keys+len(records[n].key)
	}
	records = records[:n]
	if b.config.FlumeEvent {
		var err error
		if records, size, err = b.decodable(records); err != nil {
			return nil, err
		}
	}
	b.size, b.columns, b.text = len(records), map[string][]event.Value{}, strings.Builder{}
	b.batch = &event.Batch{Data: make([]byte, 0, size), Bounds: make([]uint32, 0, b.size+1),
		Positions: make([]int64, b.size), Received: time.Now().UnixMilli()}
	if b.config.Headers.Origin {
		b.text.Grow(keys + b.size*(len(strconv.FormatInt(records[b.size-1].offset, 10))+1))
		b.addOrigin(records)
		b.batch.SetHeader("partition", strconv.Itoa(int(at.number)))
	} else {
		b.text.Grow(keys)
	}
	if name := b.config.Headers.Topic; name != "" {
		b.batch.SetHeader(name, at.topic)
		delete(b.columns, name)
	}
	for i := range records {
		b.add(i, &records[i])
	}
	b.shareConstants()
	batch := b.batch
	b.batch, b.columns = nil, nil
	return batch, nil
}

// decodable returns the leading records that are Flume events and fit into one
// batch, and the room that their bodies need.
func (b *builder) decodable(records []record) (_ []record, size int, err error) {
	names := map[string]bool{}
	for i, r := range records {
		var body []byte
		if b.embedded, body, err = flumeevent.Decode(r.value, b.embedded[:0]); err != nil && i == 0 {
			return nil, 0, err
		}
		for _, h := range b.embedded {
			names[h.Name] = true
		}
		if i > 0 && (err != nil || len(names)*i > batchCells) {
			return records[:i], size, nil
		}
		size += len(body) + 1
	}
	return records, size, nil
}

func (b *builder) addOrigin(records []record) {
	timestamps, offsets := b.column("timestamp"), b.column("offset")
	var digits [20]byte
	for i := range records {
		r := &records[i]
		offsets[i] = b.value(strconv.AppendInt(digits[:0], r.offset, 10))
		switch {
		case i > 0 && r.timestamp == records[i-1].timestamp:
			timestamps[i] = timestamps[i-1]
		case r.timestamp < 0:
			timestamps[i] = b.value(strconv.AppendInt(digits[:0], b.batch.Received, 10))
		default:
			timestamps[i] = b.value(strconv.AppendInt(digits[:0], r.timestamp, 10))
		}
	}
}

// add appends event i. As in Flume, its own headers replace those of its origin.
func (b *builder) add(i int, r *record) {
	body := r.value
	if b.config.FlumeEvent {
		b.embedded, body, _ = flumeevent.Decode(r.value, b.embedded[:0]) // decodable has tried it
		for _, h := range b.embedded {
			b.column(h.Name)[i] = event.Value{Text: h.Value, Present: true}
		}
	}
	b.batch.Append(body)
	b.batch.Positions[i] = r.offset + 1
	for _, h := range r.headers {
		for name, from := range b.config.Headers.Copied {
			if string(h.Key) == from && h.Value != nil {
				b.column(name)[i] = b.value(h.Value)
			}
		}
	}
	if r.key != nil {
		b.column("key")[i] = b.value(r.key)
	}
}

func (b *builder) value(text []byte) event.Value {
	b.text.Write(text)
	return event.Value{Text: b.text.String()[b.text.Len()-len(text):], Present: true}
}

// column returns the values of a header, which start as the batch's own, if any.
func (b *builder) column(name string) []event.Value {
	values := b.columns[name]
	if values == nil {
		values = make([]event.Value, b.size)
		if i := slices.IndexFunc(b.batch.Headers, func(h event.Header) bool { return h.Name == name }); i >= 0 {
			for j := range values {
				values[j] = event.Value{Text: b.batch.Headers[i].Value, Present: true}
			}
			b.batch.Headers = slices.Delete(b.batch.Headers, i, i+1)
		}
		b.columns[name] = values
		b.batch.Columns = append(b.batch.Columns, event.Column{Name: name, Values: values})
	}
	return values
}

// shareConstants turns each column that is the same for all events into a header.
func (b *builder) shareConstants() {
	b.batch.Columns = slices.DeleteFunc(b.batch.Columns, func(c event.Column) bool {
		if slices.ContainsFunc(c.Values, func(v event.Value) bool { return v != c.Values[0] }) {
			return false
		}
		b.batch.Headers = append(b.batch.Headers, event.Header{Name: c.Name, Value: c.Values[0].Text})
		return true
	})
}

// setAside stores a record that cannot be an event, with its value as the body.
func (f *fetcher) setAside(ctx context.Context, p *partition, r record, cause error) error {
	plain := builder{config: &Config{Headers: f.consumer.config.Headers}}
	b, err := plain.build(p.place, []record{r})
	if err != nil {
		return err
	}
	// The value is part of the id, as an old cluster has no ids for its topics.
	id := sha256.Sum256(fmt.Appendf(nil, "%s %s %s %s", cursorPrefix(f.layout.clusterID, p.place), p.stream.topicID, f.consumer.env.Name, r.value))
	e := reject.Event{ID: fmt.Sprintf("kafka-%x-%d", id[:6], r.offset), Received: b.Received, Headers: b.HeaderMap(0),
		Reason: fmt.Sprintf("topic %s, partition %d, offset %d: %v", p.topic, p.number, r.offset, cause)}
	return f.consumer.env.Retry(ctx, "set a record aside", func() error {
		return f.consumer.env.SetAside(e, io.NewSectionReader(bytes.NewReader(r.value), 0, int64(len(r.value))))
	})
}

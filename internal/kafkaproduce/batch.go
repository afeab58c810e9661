package kafkaproduce

import (
	"encoding/binary"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/IBM/sarama"

	"github.com/sluice-agent/sluice/channel"
	"github.com/sluice-agent/sluice/event"
	"github.com/sluice-agent/sluice/internal/flumeevent"
)

const (
	noteKind  = "kafka"
	keyHeader = "key"
	// batchOverhead and recordOverhead are upper bounds of the framing, in both
	// record formats.
	batchOverhead  = 61
	recordOverhead = 36
)

// A Shape says how events become records.
type Shape struct {
	FlumeEvent      bool              `json:"flumeEvent,omitempty"`
	TimestampHeader string            `json:"timestampHeader,omitempty"`
	Headers         map[string]string `json:"headers,omitempty"`
	Compression     string            `json:"compression"`
}

// A target is a partition of a topic.
type target struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
}

// A producer is the identity by which brokers know a resent batch. An ID of -1 is none.
type producer struct {
	ID    int64 `json:"producer"`
	Epoch int16 `json:"epoch"`
}

// A batch is one record batch. Its exported fields are the content of its note.
type batch struct {
	// Brokers and ConfiguredTopic tell whether a sink still points there.
	Brokers         []string `json:"brokers"`
	ConfiguredTopic string   `json:"configuredTopic"`
	target
	producer
	Sequence int32 `json:"sequence"`
	Shape    Shape `json:"shape"`

	key    string
	blocks []channel.Block
	events channel.Set
	// count and size are the number of events and an upper bound of their bytes.
	count, size int
	// closed says that an event did not fit, so no later one may go in.
	closed bool
	// maybeStored says that an earlier try may have reached the partition.
	maybeStored bool
	// leader is the address that the last try went to, and err its outcome.
	leader string
	err    error
}

func (b *batch) add(block channel.Block, size int) {
	b.blocks, b.events = append(b.blocks, block), b.events.Append(block.First, block.End())
	b.count += block.Len()
	b.size += size
}

func (b *batch) note() *channel.Note {
	data, _ := json.Marshal(b) // nothing in it can fail to encode
	return &channel.Note{Kind: noteKind, Data: data, Holds: b.events}
}

// fit returns how many events of b, from index from up to end, fit into room
// bytes of a batch, and how many bytes they take.
func (s *Shape) fit(b *event.Batch, from, end, room int) (n, size int) {
	shared := recordOverhead
	for _, h := range b.Headers {
		shared += s.headerSize(h.Name, h.Value)
	}
	for i := from; i < end; i++ {
		record := shared + int(b.Bounds[i+1]-b.Bounds[i])
		for _, c := range b.Columns {
			record += s.headerSize(c.Name, c.Values[i].Text)
		}
		if size+record > room {
			break
		}
		n, size = n+1, size+record
	}
	return n, size
}

// headerSize is an upper bound of what an event's header adds to its record.
func (s *Shape) headerSize(name, value string) (size int) {
	const lengths = 2 * binary.MaxVarintLen32
	if name == keyHeader {
		size += len(value) + lengths
	}
	if s.FlumeEvent {
		size += len(name) + len(value) + lengths
	}
	if recordName, ok := s.Headers[name]; ok {
		size += len(recordName) + len(value) + lengths
	}
	return size
}

// recordBuffer is the memory of a batch's records, which is used again for later batches.
type recordBuffer struct {
	records  []sarama.Record
	pointers []*sarama.Record
	values   []byte
}

// encode builds the batch anew, as sarama keeps the bytes of one that it has sent.
func (b *batch) encode(buffer *recordBuffer, now time.Time) (*sarama.RecordBatch, error) {
	out := &sarama.RecordBatch{
		Version: 2, CompressionLevel: sarama.CompressionLevelDefault, PartitionLeaderEpoch: -1,
		ProducerID: b.ID, ProducerEpoch: b.Epoch, FirstSequence: b.Sequence,
		LastOffsetDelta: int32(b.count - 1), FirstTimestamp: now.Truncate(time.Millisecond),
	}
	if err := out.Codec.UnmarshalText([]byte(b.Shape.Compression)); err != nil {
		return nil, err
	}
	buffer.records = slices.Grow(buffer.records[:0], b.count)[:b.count]
	buffer.pointers, buffer.values = buffer.pointers[:0], buffer.values[:0]
	mapped := slices.Sorted(maps.Keys(b.Shape.Headers))
	var headers []event.Header
	for _, block := range b.blocks {
		var shared sarama.Record
		for i := range block.Len() {
			if i == 0 || len(block.Columns) > 0 {
				shared = b.Shape.fromHeaders(block.Batch, i, mapped, out.FirstTimestamp)
				headers = block.AppendHeaders(headers[:0], i)
				if at := out.FirstTimestamp.Add(shared.TimestampDelta); at.After(out.MaxTimestamp) {
					out.MaxTimestamp = at
				}
			}
			record := &buffer.records[len(buffer.pointers)]
			*record = shared
			record.OffsetDelta, record.Value = int64(len(buffer.pointers)), block.Body(i)
			if b.Shape.FlumeEvent {
				start := len(buffer.values)
				buffer.values = flumeevent.Append(buffer.values, headers, record.Value)
				record.Value = buffer.values[start:]
			}
			buffer.pointers = append(buffer.pointers, record)
		}
	}
	out.Records = buffer.pointers
	return out, nil
}

// fromHeaders returns the parts of a record that come from the headers of event i.
func (s *Shape) fromHeaders(b *event.Batch, i int, mapped []string, base time.Time) (r sarama.Record) {
	if key, ok := b.Header(i, keyHeader); ok {
		r.Key = []byte(key)
	}
	for _, name := range mapped {
		if value, ok := b.Header(i, name); ok {
			r.Headers = append(r.Headers, &sarama.RecordHeader{Key: []byte(s.Headers[name]), Value: []byte(value)})
		}
	}
	if text, ok := b.Header(i, s.TimestampHeader); ok {
		if ms, err := strconv.ParseInt(text, 10, 64); err == nil && ms >= 0 {
			r.TimestampDelta = time.UnixMilli(ms).Sub(base)
		}
	}
	return r
}

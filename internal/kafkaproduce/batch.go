package kafkaproduce

import (
	"encoding/binary"
	"encoding/json"
	"sort"

	"github.com/sluice-agent/sluice/channel"
	"github.com/sluice-agent/sluice/event"
)

const (
	noteKind  = "kafka"
	keyHeader = "key"
	// batchOverhead is the length of a record batch's header, and recordOverhead
	// what an event's framing takes unless it is large. Should a broker count
	// more, as an old one does, it refuses the batch, which is then split.
	batchOverhead  = 61
	recordOverhead = 12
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
	// count and size are the number of events and about their bytes.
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
	if len(b.Columns) == 0 {
		sizeOf := func(n int) int { return n*shared + int(b.Bounds[from+n]-b.Bounds[from]) }
		n = sort.Search(end-from, func(i int) bool { return sizeOf(i+1) > room })
		return n, sizeOf(n)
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
	if name == s.TimestampHeader {
		size += binary.MaxVarintLen64
	}
	if s.FlumeEvent {
		size += len(name) + len(value) + lengths
	}
	if recordName, ok := s.Headers[name]; ok {
		size += len(recordName) + len(value) + lengths
	}
	return size
}

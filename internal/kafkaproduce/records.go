package kafkaproduce

import (
	"encoding/binary"
	"hash/crc32"
	"maps"
	"math/bits"
	"slices"
	"strconv"

	"github.com/sluice-agent/sluice/event"
	"github.com/sluice-agent/sluice/internal/flumeevent"
)

var (
	bigEndian  = binary.BigEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

// An encoder writes batches in Kafka's two formats, reusing its memory.
type encoder struct {
	// raw holds records on their way into a codec, and value one in Flume's format.
	raw, value []byte
	headers    []event.Header
}

// A record is what an event's headers make of it.
type record struct {
	key       string
	hasKey    bool
	timestamp int64
	// headers are encoded, after their count.
	headers []byte
}

// eachRecord calls add for the batch's events, and returns their latest time.
func (e *encoder) eachRecord(b *batch, now int64, add func(r *record, value []byte)) (latest int64) {
	mapped := slices.Sorted(maps.Keys(b.Shape.Headers))
	var r record
	for _, block := range b.blocks {
		for i := range block.Len() {
			if i == 0 || len(block.Columns) > 0 {
				b.Shape.fromHeaders(&r, block.Batch, i, mapped, now)
				latest = max(latest, r.timestamp)
				e.headers = block.AppendHeaders(e.headers[:0], i)
			}
			value := block.Body(i)
			if b.Shape.FlumeEvent {
				e.value = flumeevent.Append(e.value[:0], e.headers, value)
				value = e.value
			}
			add(&r, value)
		}
	}
	return latest
}

func (s *Shape) fromHeaders(r *record, b *event.Batch, i int, mapped []string, now int64) {
	r.key, r.hasKey = b.Header(i, keyHeader)
	r.timestamp = now
	if text, ok := b.Header(i, s.TimestampHeader); ok {
		if ms, err := strconv.ParseInt(text, 10, 64); err == nil && ms >= 0 {
			r.timestamp = ms
		}
	}
	var count int64
	for _, name := range mapped {
		if _, ok := b.Header(i, name); ok {
			count++
		}
	}
	r.headers = binary.AppendVarint(r.headers[:0], count)
	for _, name := range mapped {
		if value, ok := b.Header(i, name); ok {
			r.headers = appendVarBytes(appendVarBytes(r.headers, s.Headers[name]), value)
		}
	}
}

func appendVarBytes[T string | []byte](dst []byte, v T) []byte {
	return append(binary.AppendVarint(dst, int64(len(v))), v...)
}

// appendBatch appends b as a record batch, the format since Kafka 0.11.
func (e *encoder) appendBatch(dst []byte, b *batch, now int64) ([]byte, error) {
	codec := codecs[b.Shape.Compression]
	start := len(dst)
	dst = append(dst, make([]byte, batchOverhead)...)
	records := dst
	if codec.compress != nil {
		records = e.raw[:0]
	}
	var offset int64
	latest := e.eachRecord(b, now, func(r *record, value []byte) {
		records = appendRecord(records, r, r.timestamp-now, offset, value)
		offset++
	})
	var err error
	if codec.compress == nil {
		dst = records
	} else {
		e.raw = records
		if dst, err = codec.compress(dst, records); err != nil {
			return nil, err
		}
	}

	// The header goes into the room that was left for it.
	h := bigEndian.AppendUint64(dst[start:start], 0) // the broker sets the offset
	h = bigEndian.AppendUint32(h, uint32(len(dst)-start-12))
	h = append(bigEndian.AppendUint32(h, ^uint32(0)), 2) // no leader epoch; the format
	h = bigEndian.AppendUint32(h, 0)
	checked := start + len(h)
	h = bigEndian.AppendUint16(h, uint16(codec.id))
	h = bigEndian.AppendUint32(h, uint32(b.count-1))
	h = bigEndian.AppendUint64(bigEndian.AppendUint64(h, uint64(now)), uint64(latest))
	h = bigEndian.AppendUint16(bigEndian.AppendUint64(h, uint64(b.ID)), uint16(b.Epoch))
	bigEndian.AppendUint32(bigEndian.AppendUint32(h, uint32(b.Sequence)), uint32(b.count))
	bigEndian.PutUint32(dst[checked-4:], crc32.Checksum(dst[checked:], castagnoli))
	return dst, nil
}

func appendRecord(dst []byte, r *record, timeDelta, offset int64, value []byte) []byte {
	keyLength, valueLength := r.keyLength(), int64(len(value))
	length := 1 + varintLength(timeDelta) + varintLength(offset) + varintLength(keyLength) + len(r.key) +
		varintLength(valueLength) + len(value) + len(r.headers)
	dst = append(binary.AppendVarint(dst, int64(length)), 0) // no attributes
	dst = binary.AppendVarint(binary.AppendVarint(binary.AppendVarint(dst, timeDelta), offset), keyLength)
	if r.hasKey {
		dst = append(dst, r.key...)
	}
	dst = appendVarBytes(dst, value)
	if len(r.headers) == 1 { // spares a call to copy for the usual none
		return append(dst, r.headers[0])
	}
	return append(dst, r.headers...)
}

func (r *record) keyLength() int64 {
	if r.hasKey {
		return int64(len(r.key))
	}
	return -1
}

func varintLength(v int64) int {
	return (bits.Len64(uint64(v<<1^v>>63)|1) + 6) / 7
}

// appendMessageSet appends b in the format of Kafka 0.10, which has no producer
// ids and no record headers. A compressed set is the value of one message.
func (e *encoder) appendMessageSet(dst []byte, b *batch, now int64) ([]byte, error) {
	e.raw = e.raw[:0]
	offset := 0
	latest := e.eachRecord(b, now, func(r *record, value []byte) {
		e.raw = appendMessage(e.raw, offset, 0, r, value)
		offset++
	})
	codec := codecs[b.Shape.Compression]
	if codec.compress == nil {
		return append(dst, e.raw...), nil
	}
	compressed, err := codec.compress(nil, e.raw)
	return appendMessage(dst, offset-1, codec.id, &record{timestamp: latest}, compressed), err
}

func appendMessage(dst []byte, offset int, codec byte, r *record, value []byte) []byte {
	dst = bigEndian.AppendUint64(dst, uint64(offset))
	start := len(dst)
	dst = append(dst, make([]byte, 8)...) // the size and the checksum
	dst = bigEndian.AppendUint64(append(dst, 1, codec), uint64(r.timestamp))
	dst = append(bigEndian.AppendUint32(dst, uint32(r.keyLength())), r.key...)
	dst = append(bigEndian.AppendUint32(dst, uint32(len(value))), value...)
	bigEndian.PutUint32(dst[start:], uint32(len(dst)-start-4))
	bigEndian.PutUint32(dst[start+4:], crc32.ChecksumIEEE(dst[start+8:]))
	return dst
}

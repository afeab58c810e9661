package kafkaconsume

import (
	"cmp"
	"reflect"
	"slices"
	"time"

	"github.com/IBM/sarama"
)

// recordOverhead is about what a record costs in memory besides its bytes, in
// sarama's form and ours.
const recordOverhead = 200

// A record is one of either of Kafka's formats. It points into the response.
type record struct {
	offset int64
	// timestamp is in epoch milliseconds, and negative if the record has none.
	timestamp  int64
	key, value []byte
	headers    []*sarama.RecordHeader
}

// appendRecords appends the records of a block that are at or past from, without
// transaction markers and what the block lists as aborted. It also returns the
// offset to fetch next, and about how much memory the block takes up.
func appendRecords(records []record, block *sarama.FetchResponseBlock, from int64) (_ []record, next int64, size int) {
	if len(block.RecordsSet) == 0 {
		return records, max(from, afterEmptyBatches(block)), 0
	}
	next = from
	add := func(r record, wanted bool) {
		size += len(r.key) + len(r.value) + recordOverhead
		for _, h := range r.headers {
			size += len(h.Key) + len(h.Value) + recordOverhead/2
		}
		if r.offset >= next {
			if next = r.offset + 1; wanted {
				records = append(records, r)
			}
		}
	}
	aborted := newAborts(block.AbortedTransactions)
	for _, set := range block.RecordsSet {
		switch batch := set.RecordBatch; {
		case batch == nil && set.MsgSet != nil:
			for r := range legacyRecords(set.MsgSet) {
				add(r, true)
			}
		case batch == nil:
		case batch.PartialTrailingRecord:
			return records, max(next, batch.FirstOffset), size
		default:
			wanted := !aborted.covers(batch) && !batch.Control
			first, appended := millis(batch.FirstTimestamp), millis(batch.MaxTimestamp)
			for _, r := range batch.Records {
				timestamp := first + r.TimestampDelta.Milliseconds()
				if batch.LogAppendTime {
					timestamp = appended
				}
				add(record{batch.FirstOffset + r.OffsetDelta, timestamp, r.Key, r.Value, r.Headers}, wanted)
			}
			next = max(next, batch.LastOffset()+1) // compaction may have removed the last records
		}
	}
	return records, next, size
}

// afterEmptyBatches returns the offset that follows a block of batches which
// compaction has emptied, or 0. sarama drops those and keeps the offset in a
// private field. Without it a reader could only stall, or guess and skip records.
func afterEmptyBatches(block *sarama.FetchResponseBlock) int64 {
	if field := reflect.ValueOf(block).Elem().FieldByName("recordsNextOffset"); field.Kind() == reflect.Pointer && !field.IsNil() {
		return field.Elem().Int()
	}
	return 0
}

func millis(t time.Time) int64 {
	if t.IsZero() {
		return -1
	}
	return t.UnixMilli()
}

// legacyRecords yields the messages of the format before Kafka 0.11.
func legacyRecords(set *sarama.MessageSet) func(func(record) bool) {
	return func(yield func(record) bool) {
		for _, outer := range set.Messages {
			inner := outer.Messages()
			for _, m := range inner {
				r := record{offset: m.Offset, timestamp: millis(m.Msg.Timestamp), key: m.Msg.Key, value: m.Msg.Value}
				if m.Msg.Version > 0 {
					// Compressed messages count from 0, and their wrapper has the offset of the last.
					r.offset += outer.Offset - inner[len(inner)-1].Offset
				}
				if outer.Msg.LogAppendTime {
					r.timestamp = millis(outer.Msg.Timestamp)
				}
				if !yield(r) {
					return
				}
			}
		}
	}
}

// aborts follows which producers are within an aborted transaction.
type aborts struct {
	ahead []*sarama.AbortedTransaction
	open  map[int64]bool
}

func newAborts(listed []*sarama.AbortedTransaction) *aborts {
	slices.SortFunc(listed, func(a, b *sarama.AbortedTransaction) int { return cmp.Compare(a.FirstOffset, b.FirstOffset) })
	return &aborts{listed, map[int64]bool{}}
}

// covers reports whether a batch was aborted. It must see all batches, in order.
func (a *aborts) covers(batch *sarama.RecordBatch) bool {
	for ; len(a.ahead) > 0 && a.ahead[0].FirstOffset <= batch.LastOffset(); a.ahead = a.ahead[1:] {
		a.open[a.ahead[0].ProducerID] = true
	}
	// A marker's key is a version and a type, 0 for an abort, of two bytes each.
	if batch.Control && len(batch.Records) > 0 && len(batch.Records[0].Key) >= 4 && string(batch.Records[0].Key[2:4]) == "\x00\x00" {
		delete(a.open, batch.ProducerID)
	}
	return batch.IsTransactional && a.open[batch.ProducerID]
}

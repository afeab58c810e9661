package kafkaconsume

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/IBM/sarama"

	"github.com/sluice-agent/sluice/event"
	"github.com/sluice-agent/sluice/internal/flumeevent"
)

func TestWhereToStart(t *testing.T) {
	ours, theirs := stream{"ours", "id"}, stream{"theirs", "id"}
	cursor := map[stream]int64{ours: 90}
	edited := groupOffset{10, ours.at(80).metadata}
	for name, c := range map[string]struct {
		evidence
		want start
	}{
		"the group lags behind":            {evidence{group: new(ours.at(80)), cursors: cursor}, start{ours, 90, fromCursor}},
		"the channel was restored":         {evidence{group: new(ours.at(95)), cursors: cursor}, start{ours, 90, fromCursor}},
		"the channel is new":               {evidence{group: new(ours.at(80))}, start{offset: 80, reason: fromGroup}},
		"another agent has read":           {evidence{group: new(theirs.at(85)), cursors: cursor}, start{offset: 85, reason: fromGroup}},
		"reset to the last commit":         {evidence{group: &groupOffset{offset: 80}, cursors: cursor}, start{offset: 80, reason: wasReset}},
		"reset that kept the metadata":     {evidence{group: &edited, cursors: cursor}, start{offset: 10, reason: wasReset}},
		"another agent read the old topic": {evidence{topicID: "new", group: new(theirs.at(85))}, start{offset: sarama.OffsetOldest, reason: wasRecreated}},
		"the cluster has gained topic ids": {evidence{topicID: "new", group: new(stream{token: "t"}.at(5))}, start{offset: 5, reason: fromGroup}},
		"no offset, and two cursors":       {evidence{cursors: map[stream]int64{ours: 90, theirs: 20}, reset: Latest}, start{theirs, 20, wasRestored}},
	} {
		if got, ok := c.start(); !ok || got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func FuzzGroupOffset(f *testing.F) {
	f.Add(int64(7), stream{"token", "id"}.at(7).metadata)
	f.Add(int64(7), "sluice   ")
	f.Fuzz(func(t *testing.T, offset int64, metadata string) {
		if s, ok := (groupOffset{offset, metadata}).stream(); ok {
			if _, again, ok := parseCursorID(s.cursorID("cluster", place{"topic", 1})); !ok || again != s {
				t.Errorf("the stream %q comes back from its cursor as %q", s, again)
			}
			if _, ok := (groupOffset{offset + 1, metadata}).stream(); ok {
				t.Errorf("%q vouches for two offsets", metadata)
			}
		}
	})
}

func FuzzCursorID(f *testing.F) {
	f.Add(stream{"token", ""}.cursorID("", place{"topic", 1}))
	f.Add("member:r1")
	f.Fuzz(func(t *testing.T, id string) {
		if prefix, s, ok := parseCursorID(id); ok && prefix+" "+s.token+" "+s.topicID != id {
			t.Errorf("%q is read as %q and %q", id, prefix, s)
		}
	})
}

func describe(records []record) (texts []string) {
	for _, r := range records {
		texts = append(texts, fmt.Sprintf("%d %d %s", r.offset, r.timestamp, r.value))
	}
	return texts
}

func TestMessagesOfKafka010(t *testing.T) {
	message := func(version int8, offset int64, value string) *sarama.MessageBlock {
		m := &sarama.Message{Version: version, Value: []byte(value)}
		if version > 0 {
			m.Timestamp = time.UnixMilli(500)
		}
		return &sarama.MessageBlock{Offset: offset, Msg: m}
	}
	wrap := func(version int8, offset int64, inner ...*sarama.MessageBlock) *sarama.MessageBlock {
		outer := message(version, offset, "")
		outer.Msg.Set = &sarama.MessageSet{Messages: inner}
		return outer
	}
	stamped := wrap(1, 20, message(1, 0, "stamped"))
	stamped.Msg.LogAppendTime, stamped.Msg.Timestamp = true, time.UnixMilli(900)
	block := &sarama.FetchResponseBlock{RecordsSet: []*sarama.Records{{MsgSet: &sarama.MessageSet{Messages: []*sarama.MessageBlock{
		wrap(0, 11, message(0, 10, "read before"), message(0, 11, "absolute")), message(1, 12, "plain"),
		wrap(1, 16, message(1, 0, "relative"), message(1, 3, "after a gap")), stamped}}}}}
	records, next, _ := appendRecords(nil, block, 11)
	want := []string{"11 -1 absolute", "12 500 plain", "13 500 relative", "16 500 after a gap", "20 900 stamped"}
	if got := describe(records); !slices.Equal(got, want) || next != 21 {
		t.Errorf("got %q and %d, want %q and 21", got, next, want)
	}
}

func TestCompactedAndPartialBatches(t *testing.T) {
	block := &sarama.FetchResponseBlock{RecordsSet: []*sarama.Records{
		{RecordBatch: &sarama.RecordBatch{FirstOffset: 10, LastOffsetDelta: 9, LogAppendTime: true, MaxTimestamp: time.UnixMilli(7),
			Records: []*sarama.Record{{OffsetDelta: 1, Value: []byte("read before")}, {OffsetDelta: 4, Value: []byte("kept")}}}},
		{RecordBatch: &sarama.RecordBatch{FirstOffset: 20, LastOffsetDelta: 9, PartialTrailingRecord: true}}}}
	records, next, _ := appendRecords(nil, block, 12)
	if got := describe(records); !slices.Equal(got, []string{"14 7 kept"}) || next != 20 {
		t.Errorf("got %q and %d, want offset 14 and then 20", got, next)
	}
}

func TestBuildingAllocatesNothingPerEvent(t *testing.T) {
	for _, flumeEvent := range []bool{false, true} {
		records := make([]record, 5000)
		for i := range records {
			records[i] = record{offset: int64(i), timestamp: int64(i), key: []byte(strconv.Itoa(i)),
				value: flumeevent.Append(nil, []event.Header{{Name: "host", Value: "web"}}, []byte("body"))}
		}
		b := builder{config: &Config{FlumeEvent: flumeEvent, Headers: Headers{Origin: true, Topic: "topic"}}}
		if n := testing.AllocsPerRun(3, func() {
			if batch, err := b.build(place{"logs", 0}, records); err != nil || batch.Len() != len(records) {
				t.Fatalf("got no whole batch: %v", err)
			}
		}); n > 50 {
			t.Errorf("%v allocations for %d events", n, len(records))
		}
	}
}

func TestEverNewHeaderNamesDoNotSquareTheMemory(t *testing.T) {
	records := make([]record, 2000)
	for i := range records {
		records[i] = record{offset: int64(i), value: flumeevent.Append(nil, []event.Header{{Name: fmt.Sprint("h", i), Value: "v"}}, nil)}
	}
	b := builder{config: &Config{FlumeEvent: true}}
	for len(records) > 0 {
		batch, err := b.build(place{}, records)
		if err != nil || batch.Len()*len(batch.Columns) > batchCells {
			t.Fatalf("%d events have %d columns (%v)", batch.Len(), len(batch.Columns), err)
		}
		for i := range batch.Len() {
			if got, want := batch.HeaderMap(i), map[string]string{fmt.Sprint("h", records[i].offset): "v"}; !maps.Equal(got, want) {
				t.Fatalf("got %v, want %v", got, want)
			}
		}
		records = records[batch.Len():]
	}
}

func TestBudgetLearnsEachKindOfPartition(t *testing.T) {
	plain, packed := &partition{place: place{"plain", 0}}, &partition{place: place{"packed", 0}}
	b := newBudget(fetchMemory, sarama.ReadUncommitted)
	// fetch fills a fetch from one partition, and returns its size once decoded.
	fetch := func(p *partition, codec sarama.CompressionCodec, expansion int, packedEnd int64) int {
		total, each := b.begin([]*partition{plain, packed})
		decoded := min(total, each(p.place)) * expansion
		b.note(p, &sarama.FetchResponseBlock{HighWaterMarkOffset: 1, RecordsSet: []*sarama.Records{{RecordBatch: &sarama.RecordBatch{Codec: codec}}}}, decoded)
		b.note(packed, &sarama.FetchResponseBlock{HighWaterMarkOffset: packedEnd}, 0)
		b.end()
		return decoded
	}
	for round := range 3 {
		var decoded int
		for range 10 {
			decoded = fetch(plain, sarama.CompressionNone, 2, 0)
		}
		if decoded != fetchMemory {
			t.Errorf("round %d: plain fetches come to %d bytes, want %d", round, decoded, fetchMemory)
		}
		for range 10 {
			decoded = fetch(packed, sarama.CompressionZSTD, 48, 1)
			if beside := fetch(plain, sarama.CompressionNone, 2, 1); max(decoded, beside) > fetchMemory {
				t.Fatalf("round %d: fetches came to %d and %d bytes", round, decoded, beside)
			}
		}
		if decoded != fetchMemory {
			t.Errorf("round %d: compressed fetches come to %d bytes, want %d", round, decoded, fetchMemory)
		}
	}
}

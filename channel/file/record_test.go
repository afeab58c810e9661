package file

import (
	"bytes"
	"maps"
	"testing"

	"github.com/sluice-agent/sluice/channel"
	"github.com/sluice-agent/sluice/event"
)

const testID = "abcdefghijkl"

func sampleRecord() []byte {
	b := event.Of("one", "", "three\n\xff")
	b.Received = 1_700_000_000_000
	b.SetHeader("shared", "value")
	b.SetColumn("own", []event.Value{{Text: "a", Present: true}, {}, {Present: true}})
	return appendRecord(nil, testID, channel.Block{Batch: b, First: 300})
}

func TestEveryByteOfRecordIsChecked(t *testing.T) {
	record := sampleRecord()
	if _, length, err := decodeRecord(record, testID); err != nil || length != len(record) {
		t.Fatalf("length %d, error %v", length, err)
	}
	for at := range record {
		if _, _, err := decodeRecord(record[:at], testID); err == nil {
			t.Errorf("a cut at byte %d went unnoticed", at)
		}
		record[at] ^= 1
		if _, _, err := decodeRecord(record, testID); err == nil {
			t.Errorf("a change of byte %d went unnoticed", at)
		}
		record[at] ^= 1
	}
}

// The input is also decoded as a record's fields, since few pass the checksum.
func FuzzRecord(f *testing.F) {
	f.Add(sampleRecord())
	f.Add(sampleRecord()[recordHeader:])
	f.Fuzz(func(t *testing.T, data []byte) {
		scan(data, testID)
		block, err := decodeFields(data)
		if err != nil {
			return
		}
		again, _, err := decodeRecord(appendRecord(nil, testID, block), testID)
		if err != nil || again.First != block.First || again.Received != block.Received || again.Len() != block.Len() {
			t.Fatalf("%+v came back as %+v, %v", block, again, err)
		}
		for i := range block.Len() {
			if !bytes.Equal(again.Body(i), block.Body(i)) || !maps.Equal(again.HeaderMap(i), block.HeaderMap(i)) {
				t.Fatalf("event %d came back changed", i)
			}
		}
	})
}

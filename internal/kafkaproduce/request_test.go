package kafkaproduce

import (
	"bytes"
	"maps"
	"testing"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice-agent/sluice/channel"
	"github.com/sluice-agent/sluice/event"
)

func response(version int16) []byte {
	return (&kmsg.ProduceResponse{Version: version, Topics: []kmsg.ProduceResponseTopic{
		{Topic: "a", Partitions: []kmsg.ProduceResponseTopicPartition{{Partition: 0}, {Partition: 7, ErrorCode: 6}}},
		{Topic: "b", Partitions: []kmsg.ProduceResponseTopicPartition{{Partition: 1, ErrorCode: -1}}},
	}}).AppendTo(nil)
}

func TestResponsesOfAnotherEncoderAreRead(t *testing.T) {
	want := map[target]sarama.KError{{"a", 0}: sarama.ErrNoError, {"a", 7}: sarama.ErrNotLeaderForPartition, {"b", 1}: sarama.ErrUnknown}
	for _, version := range []int16{2, 3, 7} {
		body := response(version)
		if got, err := decodeResponse(body, uint16(version)); err != nil || !maps.Equal(got, want) {
			t.Errorf("version %d gives %v, %v", version, got, err)
		}
		for n := range len(body) {
			if got, err := decodeResponse(body[:n], uint16(version)); err == nil {
				t.Errorf("the first %d bytes of version %d give %v", n, version, got)
			}
		}
	}
}

func FuzzDecodeResponse(f *testing.F) {
	f.Add(response(7))
	f.Fuzz(func(t *testing.T, body []byte) {
		if codes, err := decodeResponse(body, 7); err == nil && len(codes)*30 > len(body) {
			t.Fatalf("%d answers in %d bytes", len(codes), len(body))
		}
	})
}

// The in-process broker of the other tests does not take the old format.
func TestMessageSetsAreReadByAnotherDecoder(t *testing.T) {
	events := event.Of("one", "", "three")
	events.SetColumn(keyHeader, []event.Value{{Text: "k", Present: true}, {}, {Present: true}})
	for _, name := range []string{"none", "gzip", "snappy", "lz4"} {
		b := &batch{Shape: Shape{Compression: name}}
		b.add(channel.Block{Batch: events}, 0)
		data, err := new(encoder).appendMessageSet(nil, b, 1700)
		if err != nil {
			t.Fatal(err)
		}
		got, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{}, &kmsg.FetchResponseTopicPartition{RecordBatches: data}, kgo.DefaultDecompressor(), nil)
		if got.Err != nil || len(got.Records) != events.Len() {
			t.Fatalf("%s: %d records, %v", name, len(got.Records), got.Err)
		}
		for i, r := range got.Records {
			key, hasKey := events.Header(i, keyHeader)
			if !bytes.Equal(r.Value, events.Body(i)) || string(r.Key) != key || (r.Key != nil) != hasKey || r.Timestamp.UnixMilli() != 1700 {
				t.Errorf("%s: record %d is %+v", name, i, r)
			}
		}
	}
}

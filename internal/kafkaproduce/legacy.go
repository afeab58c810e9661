package kafkaproduce

import (
	"encoding/binary"
	"hash/crc32"

	"github.com/IBM/sarama"
)

// addLegacy adds records to a request in the format of Kafka 0.10, which has no
// producer ids and no record headers.
func addLegacy(request *sarama.ProduceRequest, where target, records *sarama.RecordBatch) {
	var inner []byte
	for i, r := range records.Records {
		message := &sarama.Message{Version: 1, Key: r.Key, Value: r.Value, Timestamp: records.FirstTimestamp.Add(r.TimestampDelta)}
		if records.Codec == sarama.CompressionNone {
			request.AddMessage(where.Topic, where.Partition, message)
		} else {
			inner = appendMessage(inner, i, message)
		}
	}
	if inner != nil {
		request.AddMessage(where.Topic, where.Partition, &sarama.Message{
			Version: 1, Codec: records.Codec, CompressionLevel: records.CompressionLevel, Value: inner, Timestamp: records.MaxTimestamp,
		})
	}
}

// appendMessage encodes a message for the inside of a compressed one, which
// sarama does only for its own producer.
func appendMessage(dst []byte, offset int, m *sarama.Message) []byte {
	dst = binary.BigEndian.AppendUint64(dst, uint64(offset))
	start := len(dst)
	dst = append(dst, make([]byte, 8)...) // the size and the checksum
	dst = binary.BigEndian.AppendUint64(append(dst, byte(m.Version), 0), uint64(m.Timestamp.UnixMilli()))
	for _, field := range [][]byte{m.Key, m.Value} {
		length := int32(len(field))
		if field == nil {
			length = -1
		}
		dst = append(binary.BigEndian.AppendUint32(dst, uint32(length)), field...)
	}
	binary.BigEndian.PutUint32(dst[start:], uint32(len(dst)-start-4))
	binary.BigEndian.PutUint32(dst[start+4:], crc32.ChecksumIEEE(dst[start+8:]))
	return dst
}

package kafkaproduce

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/IBM/sarama"
)

// sarama finds leaders and producer ids, but the produce request is written
// here: sarama cannot be given encoded records, and its own encoding, with two
// copies of every byte, takes a fifth of the agent's CPU.

const (
	produceKey = 0
	// maxResponse is far above an answer for thousands of partitions.
	maxResponse = 16 << 20
)

// A link is the sink's connection to one broker, which carries one request at a time.
type link struct {
	address     string
	conn        net.Conn // nil while closed
	correlation uint32
}

// A request is the memory of one, which is used again.
type request struct {
	encoder
	data []byte
}

var requests = sync.Pool{New: func() any { return new(request) }}

// requestVersion is one that every broker of the cluster's age takes.
func (s *kafkaSink) requestVersion() uint16 {
	switch {
	case s.client.Config().Version.IsAtLeast(sarama.V2_1_0_0):
		return 7 // the first with zstd
	case s.legacy():
		return 2
	}
	return 3
}

// legacy reports whether the cluster is too old for record batches.
func (s *kafkaSink) legacy() bool {
	return !s.client.Config().Version.IsAtLeast(sarama.V0_11_0_0)
}

// produce sends batches to their leader in one request, and sets their outcomes.
func (s *kafkaSink) produce(l *link, batches []*batch) {
	r := requests.Get().(*request)
	defer requests.Put(r)
	l.correlation++
	var codes map[target]sarama.KError
	err := s.encodeRequest(r, l.correlation, batches)
	if err == nil {
		codes, err = s.exchange(l, r.data)
	}
	if err != nil {
		err = errors.Join(fmt.Errorf("broker %s: %w", l.address, err), l.close())
	}
	for _, b := range batches {
		switch code, answered := codes[b.target]; {
		case err != nil || s.acks == sarama.NoResponse:
			b.err = err
		case !answered:
			b.err = sarama.ErrIncompleteResponse
		case code != sarama.ErrNoError:
			b.err = code
		}
	}
}

func appendString(dst []byte, s string) []byte {
	return append(bigEndian.AppendUint16(dst, uint16(len(s))), s...)
}

func (s *kafkaSink) encodeRequest(r *request, correlation uint32, batches []*batch) (err error) {
	appendRecords, size := r.appendBatch, 0
	if s.legacy() {
		appendRecords = r.appendMessageSet
	}
	byTopic := map[string][]*batch{}
	for _, b := range batches {
		byTopic[b.Topic] = append(byTopic[b.Topic], b)
		size += b.size
	}
	data := bigEndian.AppendUint32(slices.Grow(r.data[:0], size), 0) // the size
	data = bigEndian.AppendUint16(bigEndian.AppendUint16(data, produceKey), s.requestVersion())
	data = appendString(bigEndian.AppendUint32(data, correlation), s.Cluster.ClientID)
	if !s.legacy() {
		data = bigEndian.AppendUint16(data, ^uint16(0)) // no transaction
	}
	data = bigEndian.AppendUint32(bigEndian.AppendUint16(data, uint16(s.acks)), uint32(s.Cluster.RequestTimeout.Milliseconds()))
	data = bigEndian.AppendUint32(data, uint32(len(byTopic)))
	now := time.Now().UnixMilli()
	for topic, batches := range byTopic {
		data = bigEndian.AppendUint32(appendString(data, topic), uint32(len(batches)))
		for _, b := range batches {
			data = bigEndian.AppendUint32(bigEndian.AppendUint32(data, uint32(b.Partition)), 0)
			start := len(data)
			if data, err = appendRecords(data, b, now); err != nil {
				return err
			}
			bigEndian.PutUint32(data[start-4:], uint32(len(data)-start))
		}
	}
	bigEndian.PutUint32(data, uint32(len(data)-4))
	r.data = data
	return nil
}

// exchange sends a request and returns each partition's answer.
func (s *kafkaSink) exchange(l *link, data []byte) (_ map[target]sarama.KError, err error) {
	limits := &s.client.Config().Net
	if l.conn == nil {
		if l.conn, err = limits.Proxy.Dialer.Dial("tcp", l.address); err != nil {
			return nil, err
		}
	}
	if err := l.conn.SetWriteDeadline(time.Now().Add(limits.WriteTimeout)); err != nil {
		return nil, err
	}
	if _, err := l.conn.Write(data); err != nil || s.acks == sarama.NoResponse {
		return nil, err
	}
	var frame struct{ Size, Correlation uint32 }
	if err := cmp.Or(l.conn.SetReadDeadline(time.Now().Add(limits.ReadTimeout)), binary.Read(l.conn, bigEndian, &frame)); err != nil {
		return nil, err
	}
	if frame.Correlation != l.correlation || frame.Size < 4 || frame.Size > maxResponse {
		return nil, errors.New("its answer is not Kafka's")
	}
	body := make([]byte, frame.Size-4)
	if _, err := io.ReadFull(l.conn, body); err != nil {
		return nil, err
	}
	return decodeResponse(body, s.requestVersion())
}

func decodeResponse(body []byte, version uint16) (map[target]sarama.KError, error) {
	r := bytes.NewBuffer(body)
	short := false
	number := func(size int) (n int64) {
		field := r.Next(size)
		short = short || len(field) < size
		for _, digit := range field {
			n = n<<8 | int64(digit)
		}
		return n
	}
	codes := map[target]sarama.KError{}
	for topics := number(4); topics > 0 && !short; topics-- {
		topic := string(r.Next(int(number(2))))
		for partitions := number(4); partitions > 0 && !short; partitions-- {
			where := target{topic, int32(number(4))}
			codes[where] = sarama.KError(number(2))
			number(8) // the first offset
			number(8) // the broker's time
			if version >= 5 {
				number(8) // the start of the log
			}
		}
	}
	if number(4); short || r.Len() > 0 { // the throttle time; the broker enforces it
		return nil, errors.New("its answer is malformed")
	}
	return codes, nil
}

func (l *link) close() error {
	conn := l.conn
	if l.conn = nil; conn == nil {
		return nil
	}
	return conn.Close()
}

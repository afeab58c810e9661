// Package flumeevent reads and writes the Avro binary form of Flume's event
// record: a map of strings, then bytes. Avro's numbers are the signed varints of
// package binary.
package flumeevent

import (
	"encoding/binary"
	"errors"

	"github.com/sluice-agent/sluice/event"
)

// ErrMalformed reports a value that is not one whole event record.
var ErrMalformed = errors.New("it is not an event in Flume's Avro format; " +
	"for plain values, set the channel's parseAsFlumeEvent or the source's useFlumeEventFormat to false")

// Append appends the record of an event to dst.
func Append(dst []byte, headers []event.Header, body []byte) []byte {
	if len(headers) > 0 {
		dst = binary.AppendVarint(dst, int64(len(headers)))
	}
	for _, h := range headers {
		dst = append(binary.AppendVarint(dst, int64(len(h.Name))), h.Name...)
		dst = append(binary.AppendVarint(dst, int64(len(h.Value))), h.Value...)
	}
	return append(binary.AppendVarint(append(dst, 0), int64(len(body))), body...)
}

// Decode reads a record, and appends its headers to headers. The body points
// into value. Where the spare capacity of headers still has the same text, as
// when one slice serves a run of similar events, nothing is allocated.
func Decode(value []byte, headers []event.Header) (_ []event.Header, body []byte, err error) {
	r := reader{rest: value}
	for count := r.number(); count != 0; count = r.number() {
		if count < 0 { // the block's size in bytes follows
			count = -count
			r.number()
		}
		for ; count > 0 && !r.bad; count-- {
			var h event.Header
			if len(headers) < cap(headers) {
				h = headers[:len(headers)+1][len(headers)]
			}
			headers = append(headers, event.Header{Name: r.text(h.Name), Value: r.text(h.Value)})
		}
	}
	// Plain text often starts like a record, but hardly ever ends with it.
	if body = r.bytes(); r.bad || len(r.rest) > 0 {
		return nil, nil, ErrMalformed
	}
	return headers, body, nil
}

// After the first bad field, a reader gives zero values.
type reader struct {
	rest []byte
	bad  bool
}

func (r *reader) number() int64 {
	v, n := binary.Varint(r.rest)
	if n <= 0 {
		r.rest, r.bad = nil, true
		return 0
	}
	r.rest = r.rest[n:]
	return v
}

func (r *reader) bytes() []byte {
	n := r.number()
	if n < 0 || n > int64(len(r.rest)) {
		r.rest, r.bad = nil, true
		return nil
	}
	v := r.rest[:n]
	r.rest = r.rest[n:]
	return v
}

func (r *reader) text(likely string) string {
	if v := r.bytes(); string(v) != likely {
		return string(v)
	}
	return likely
}

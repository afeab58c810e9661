// Package wire reads and writes the varint fields that stored records are made of.
package wire

import (
	"encoding/binary"
	"errors"
)

// ErrMalformed reports bytes that are not the fields that the reader expected.
var ErrMalformed = errors.New("malformed record")

// AppendUint appends v as a varint.
func AppendUint(dst []byte, v uint64) []byte {
	return binary.AppendUvarint(dst, v)
}

// AppendBytes appends the length of v, then v.
func AppendBytes[T string | []byte](dst []byte, v T) []byte {
	return append(AppendUint(dst, uint64(len(v))), v...)
}

// A Reader takes fields off the front of a record. After the first bad field
// every read gives a zero value, so the caller checks Err once, at the end.
type Reader struct {
	rest []byte
	bad  bool
}

// NewReader returns a Reader of data.
func NewReader(data []byte) *Reader {
	return &Reader{rest: data}
}

// Uint reads a varint.
func (r *Reader) Uint() uint64 {
	v, n := binary.Uvarint(r.rest)
	if n <= 0 {
		r.Fail()
		return 0
	}
	r.rest = r.rest[n:]
	return v
}

// Count reads the number of items that follow. Each takes at least a byte, so
// the result is safe to allocate by.
func (r *Reader) Count() int {
	n := r.Uint()
	if n > uint64(len(r.rest)) {
		r.Fail()
		return 0
	}
	return int(n)
}

// Bytes reads what AppendBytes wrote. The result points into the record.
func (r *Reader) Bytes() []byte {
	n := r.Count()
	v := r.rest[:n:n]
	r.rest = r.rest[n:]
	return v
}

// Fail marks the record as malformed.
func (r *Reader) Fail() {
	r.rest, r.bad = nil, true
}

// Failed reports whether a field was bad.
func (r *Reader) Failed() bool { return r.bad }

// Err returns ErrMalformed if a field was bad or bytes are left over.
func (r *Reader) Err() error {
	if r.bad || len(r.rest) > 0 {
		return ErrMalformed
	}
	return nil
}

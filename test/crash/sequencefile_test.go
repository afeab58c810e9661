package crash

import (
	"bytes"
	"cmp"
	"errors"
	"io"
)

// sequenceFileText returns, as lines, the values of a SequenceFile of
// BytesWritable that is plain or in gzip blocks. It spares the untagged tests
// Java; the tagged ones read with Hadoop.
func sequenceFileText(data []byte) ([]byte, error) {
	r := &fields{rest: data}
	r.take(4)
	r.take(r.vint()) // the class of the keys
	r.take(r.vint()) // and of the values
	inBlocks := r.number(2) != 0
	if inBlocks {
		r.take(r.vint()) // the codec
	}
	r.take(4) // no metadata
	mark := append([]byte{0xff, 0xff, 0xff, 0xff}, r.take(16)...)

	var text []byte
	value := func(from *fields) { text = append(append(text, from.take(from.number(4))...), '\n') }
	for len(r.rest) > 0 && r.err == nil {
		var marked bool
		switch r.rest, marked = bytes.CutPrefix(r.rest, mark); {
		case !inBlocks:
			r.take(4)           // the record's length
			r.take(r.number(4)) // its key
			value(r)
		case !marked:
			r.err = errors.New("a block lacks its mark")
		default:
			records := r.vint()
			var section fields
			for range 4 { // the values come last
				section.rest, section.err = gunzip(r.take(r.vint()))
				r.err = cmp.Or(r.err, section.err)
			}
			for ; records > 0 && section.err == nil; records-- {
				value(&section)
			}
			r.err = cmp.Or(r.err, section.err)
		}
	}
	return text, r.err
}

// fields reads Hadoop's binary forms, and remembers running out of bytes.
type fields struct {
	rest []byte
	err  error
}

func (f *fields) take(n int) (taken []byte) {
	if n < 0 || n > len(f.rest) {
		f.rest, f.err = nil, io.ErrUnexpectedEOF
		return nil
	}
	taken, f.rest = f.rest[:n], f.rest[n:]
	return taken
}

func (f *fields) number(size int) (n int) {
	for _, b := range f.take(size) {
		n = n<<8 | int(b)
	}
	return n
}

func (f *fields) vint() int {
	first := f.number(1)
	if first < 0x80 {
		return first
	}
	return f.number(0x90 - first)
}

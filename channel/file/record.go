package file

import (
	"encoding/binary"
	"hash/crc32"

	"github.com/sluice-agent/sluice/channel"
	"github.com/sluice-agent/sluice/channel/internal/boltfile"
	"github.com/sluice-agent/sluice/event"
	"github.com/sluice-agent/sluice/internal/wire"
)

// A record is the stored form of a block. It starts with the channel's id, its
// length and its checksum, so it can be found and verified even where the bbolt
// pages around it are damaged.
const (
	idLength     = 12
	recordHeader = idLength + 4 + crc32.Size
)

func appendRecord(dst []byte, id string, b channel.Block) []byte {
	start := len(dst)
	dst = append(dst, id...)
	dst = append(dst, make([]byte, recordHeader-idLength)...)
	dst = wire.AppendUint(dst, b.First)
	dst = wire.AppendUint(dst, uint64(b.Received))
	dst = wire.AppendUint(dst, uint64(b.Len()))
	for i := range b.Len() {
		dst = wire.AppendUint(dst, uint64(b.Bounds[i+1]-b.Bounds[i]))
	}
	dst = wire.AppendUint(dst, uint64(len(b.Headers)))
	for _, h := range b.Headers {
		dst = wire.AppendBytes(wire.AppendBytes(dst, h.Name), h.Value)
	}
	dst = wire.AppendUint(dst, uint64(len(b.Columns)))
	for _, c := range b.Columns {
		dst = appendColumn(dst, c)
	}
	dst = wire.AppendBytes(dst, b.Lines())

	record := dst[start:]
	binary.BigEndian.PutUint32(record[idLength:], uint32(len(record)))
	binary.BigEndian.PutUint32(record[idLength+4:], crc32.Checksum(record[recordHeader:], boltfile.Castagnoli))
	return dst
}

// appendColumn writes all values as one text, then each one's length plus one,
// or 0 where it is absent.
func appendColumn(dst []byte, c event.Column) []byte {
	total := 0
	for _, v := range c.Values {
		total += len(v.Text)
	}
	dst = wire.AppendUint(wire.AppendBytes(dst, c.Name), uint64(total))
	for _, v := range c.Values {
		dst = append(dst, v.Text...)
	}
	for _, v := range c.Values {
		if v.Present {
			dst = wire.AppendUint(dst, uint64(len(v.Text))+1)
		} else {
			dst = append(dst, 0)
		}
	}
	return dst
}

// decodeRecord reads the record at the start of data and returns its length.
// The block points into data.
func decodeRecord(data []byte, id string) (channel.Block, int, error) {
	if len(data) < recordHeader || string(data[:idLength]) != id {
		return channel.Block{}, 0, wire.ErrMalformed
	}
	length := int(binary.BigEndian.Uint32(data[idLength:]))
	if length < recordHeader || length > len(data) ||
		binary.BigEndian.Uint32(data[idLength+4:]) != crc32.Checksum(data[recordHeader:length], boltfile.Castagnoli) {
		return channel.Block{}, 0, wire.ErrMalformed
	}
	block, err := decodeFields(data[recordHeader:length])
	return block, length, err
}

func decodeFields(data []byte) (channel.Block, error) {
	r := wire.NewReader(data)
	first := r.Uint()
	b := &event.Batch{Received: int64(r.Uint())}
	b.Bounds = make([]uint32, r.Count()+1)
	var end uint64
	for i := range b.Len() {
		size := r.Uint()
		if end += size; size == 0 || size > uint64(len(data)) {
			r.Fail()
		}
		b.Bounds[i+1] = uint32(end)
	}
	for range r.Count() {
		b.Headers = append(b.Headers, event.Header{Name: string(r.Bytes()), Value: string(r.Bytes())})
	}
	for n := r.Count(); n > 0 && !r.Failed(); n-- {
		b.Columns = append(b.Columns, decodeColumn(r, b.Len()))
	}
	if b.Data = r.Bytes(); uint64(len(b.Data)) != end || b.Len() == 0 {
		r.Fail()
	}
	return channel.Block{Batch: b, First: first}, r.Err()
}

func decodeColumn(r *wire.Reader, events int) event.Column {
	c := event.Column{Name: string(r.Bytes()), Values: make([]event.Value, events)}
	text := string(r.Bytes())
	for i := range c.Values {
		size := r.Uint()
		if size > uint64(len(text))+1 {
			r.Fail()
		} else if size > 0 {
			c.Values[i] = event.Value{Text: text[:size-1], Present: true}
			text = text[size-1:]
		}
	}
	return c
}

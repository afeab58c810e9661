package format

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/binary"
	"io"
	"math/bits"
	"strconv"

	"github.com/sluice-agent/sluice/event"
)

const (
	keySize = 8
	// syncInterval is the distance between the marks at which a reader can
	// start, in a file without a codec.
	syncInterval = 100 << 10
	// blockBytes is about the most that one compressed block holds.
	blockBytes = 512 << 10
)

// SequenceFile is Hadoop's SequenceFile, version 6. The key is a LongWritable:
// the timestamp header, or else the time of receipt. The value is the body, as a
// Text or a BytesWritable. With a codec, the file is compressed in blocks.
func SequenceFile(textValues bool, c *Codec) Format {
	return sequenceFile{textValues, c}
}

type sequenceFile struct {
	textValues bool
	codec      *Codec
}

func (f sequenceFile) Extension() string {
	if f.codec == nil {
		return ""
	}
	return f.codec.Extension
}

func (f sequenceFile) NewEncoder() Encoder {
	e := &sequenceEncoder{sequenceFile: f, syncMark: [20]byte{0xff, 0xff, 0xff, 0xff}}
	_, _ = rand.Read(e.syncMark[4:]) // never fails
	return e
}

type sequenceEncoder struct {
	sequenceFile
	syncMark  [20]byte
	started   bool
	sinceSync int
}

func (e *sequenceEncoder) Encode(w io.Writer, batches []*event.Batch) error {
	var blockErr error
	err := buffered(w, func(w *bufio.Writer) {
		if !e.started {
			put(w, e.appendHeader(w.AvailableBuffer()))
			e.started = true
		}
		if e.codec != nil {
			blockErr = e.writeBlocks(w, batches)
			return
		}
		for _, b := range batches {
			e.writeRecords(w, b)
		}
	})
	return cmp.Or(err, blockErr)
}

func (e *sequenceEncoder) appendHeader(dst []byte) []byte {
	valueClass := "org.apache.hadoop.io.BytesWritable"
	if e.textValues {
		valueClass = "org.apache.hadoop.io.Text"
	}
	dst = append(dst, "SEQ\x06"...)
	dst = appendString(dst, "org.apache.hadoop.io.LongWritable")
	dst = appendString(dst, valueClass)
	if e.codec == nil {
		dst = append(dst, 0, 0)
	} else {
		dst = appendString(append(dst, 1, 1), e.codec.class) // compressed, in blocks
	}
	dst = append(dst, 0, 0, 0, 0) // no metadata
	return append(dst, e.syncMark[4:]...)
}

func (e *sequenceEncoder) writeRecords(w *bufio.Writer, b *event.Batch) {
	keys := keysOf(b)
	for i := range b.Len() {
		if e.sinceSync >= syncInterval {
			put(w, e.syncMark[:])
			e.sinceSync = 0
		}
		body := b.Body(i)
		head := binary.BigEndian.AppendUint32(room(w), uint32(keySize+e.valueSize(body)))
		head = binary.BigEndian.AppendUint32(head, keySize)
		head = e.appendValuePrefix(keys.append(head, i), body)
		put(w, head)
		put(w, body)
		e.sinceSync += len(head) + len(body)
	}
}

func (e *sequenceEncoder) writeBlocks(w *bufio.Writer, batches []*event.Batch) error {
	var block []*event.Batch
	size := 0
	for _, b := range batches {
		for b.Len() > 0 {
			n := max(b.Fit(blockBytes-size), 1)
			part := b.Slice(0, n)
			block, size = append(block, part), size+part.Size()
			if b = b.Slice(n, b.Len()); b.Len() > 0 || size >= blockBytes {
				if err := e.writeBlock(w, block); err != nil {
					return err
				}
				block, size = block[:0], 0
			}
		}
	}
	if len(block) == 0 {
		return nil
	}
	return e.writeBlock(w, block)
}

// writeBlock writes a sync mark, the number of records, and four compressed
// sections that each follow their size.
func (e *sequenceEncoder) writeBlock(w *bufio.Writer, block []*event.Batch) error {
	records := 0
	for _, b := range block {
		records += b.Len()
	}
	put(w, e.syncMark[:])
	put(w, appendVint(room(w), records))
	out := scratch.Get().(*bytes.Buffer)
	defer releaseScratch(out)
	for _, section := range []func(*bufio.Writer, *event.Batch){writeKeySizes, writeKeys, e.writeValueSizes, e.writeValues} {
		out.Reset()
		z := e.codec.begin(out)
		err := buffered(z, func(w *bufio.Writer) {
			for _, b := range block {
				section(w, b)
			}
		})
		if err := cmp.Or(err, e.codec.end(z)); err != nil {
			return err
		}
		put(w, appendVint(room(w), out.Len()))
		if _, err := w.Write(out.Bytes()); err != nil {
			return err
		}
	}
	return nil
}

func writeKeySizes(w *bufio.Writer, b *event.Batch) {
	for range b.Len() {
		put(w, appendVint(room(w), keySize))
	}
}

func writeKeys(w *bufio.Writer, b *event.Batch) {
	keys := keysOf(b)
	for i := range b.Len() {
		put(w, keys.append(room(w), i))
	}
}

func (f sequenceFile) writeValueSizes(w *bufio.Writer, b *event.Batch) {
	for i := range b.Len() {
		put(w, appendVint(room(w), f.valueSize(b.Body(i))))
	}
}

func (f sequenceFile) writeValues(w *bufio.Writer, b *event.Batch) {
	for i := range b.Len() {
		put(w, f.appendValuePrefix(room(w), b.Body(i)))
		put(w, b.Body(i))
	}
}

func (f sequenceFile) appendValuePrefix(dst, body []byte) []byte {
	if f.textValues {
		return appendVint(dst, len(body))
	}
	return binary.BigEndian.AppendUint32(dst, uint32(len(body)))
}

func (f sequenceFile) valueSize(body []byte) int {
	var prefix [5]byte
	return len(f.appendValuePrefix(prefix[:0], body)) + len(body)
}

// keys gives the key of each event of a batch.
type keys struct {
	column []event.Value
	// common is the key of the events that have no usable entry in column.
	common int64
}

func keysOf(b *event.Batch) keys {
	k := keys{column: b.Column("timestamp"), common: b.Received}
	if k.column == nil {
		text, _ := b.Header(0, "timestamp")
		k.common = k.parse(text)
	}
	return k
}

func (k keys) parse(text string) int64 {
	if text != "" {
		if millis, err := strconv.ParseInt(text, 10, 64); err == nil {
			return millis
		}
	}
	return k.common
}

func (k keys) append(dst []byte, i int) []byte {
	key := k.common
	if k.column != nil {
		key = k.parse(k.column[i].Text)
	}
	return binary.BigEndian.AppendUint64(dst, uint64(key))
}

// room returns w's free space, enough to append a record's head without allocating.
func room(w *bufio.Writer) []byte {
	if w.Available() < 32 {
		_ = w.Flush() // w keeps the error
	}
	return w.AvailableBuffer()
}

// appendVint appends n, which is not negative, in Hadoop's variable-length form.
func appendVint(dst []byte, n int) []byte {
	if n < 0x80 {
		return append(dst, byte(n))
	}
	size := (bits.Len(uint(n)) + 7) / 8
	dst = append(dst, byte(0x90-size))
	for i := size - 1; i >= 0; i-- {
		dst = append(dst, byte(n>>(8*i)))
	}
	return dst
}

func appendString(dst []byte, s string) []byte {
	return append(appendVint(dst, len(s)), s...)
}

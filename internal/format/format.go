// Package format turns batches into the bytes of a file.
package format

import (
	"bufio"
	"io"
	"sync"

	"github.com/sluice-agent/sluice/event"
)

// A Format is a kind of file. It is safe for concurrent use.
type Format interface {
	// Extension is the usual end of such a file's name, with its dot, or "".
	Extension() string
	// NewEncoder returns the encoder for one new file.
	NewEncoder() Encoder
}

// An Encoder writes one file. It holds no buffer between calls.
type Encoder interface {
	// Encode writes the batches, after the file's header on the first call.
	// When it succeeds, the bytes so far are a complete and valid file, which
	// may later be cut back to that length. After an error the encoder must not
	// be used again.
	Encode(w io.Writer, batches []*event.Batch) error
}

const bufferSize = 64 << 10

var buffers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, bufferSize) }}

// buffered lends fill a buffer in front of w. Small writes are gathered, and
// large ones pass through uncopied. The buffer keeps its first error for the
// final flush, so fill need not check its writes.
func buffered(w io.Writer, fill func(*bufio.Writer)) error {
	buf := buffers.Get().(*bufio.Writer)
	buf.Reset(w)
	fill(buf)
	err := buf.Flush()
	buf.Reset(nil)
	buffers.Put(buf)
	return err
}

// put writes to a buffer lent by buffered.
func put(w *bufio.Writer, p []byte) {
	_, _ = w.Write(p)
}

package format

import (
	"bufio"
	"io"

	"github.com/sluice-agent/sluice/event"
)

// Text is the bodies as they are, each followed by a line feed if appendNewline is set.
func Text(appendNewline bool) Format {
	return text{appendNewline}
}

type text struct{ appendNewline bool }

func (text) Extension() string { return "" }

func (t text) NewEncoder() Encoder { return t }

func (t text) Encode(w io.Writer, batches []*event.Batch) error {
	return buffered(w, func(w *bufio.Writer) {
		for _, b := range batches {
			if t.appendNewline {
				put(w, b.Lines())
				continue
			}
			for i := range b.Len() {
				put(w, b.Body(i))
			}
		}
	})
}

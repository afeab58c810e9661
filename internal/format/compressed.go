package format

import (
	"bytes"
	"cmp"
	"io"
	"slices"

	"github.com/sluice-agent/sluice/event"
)

// memberBytes is the compressed size at which a member is ended and written out.
const memberBytes = 192 << 10

// Compressed is f passed through a codec. The file is a series of complete
// streams, or members, which readers take as one.
func Compressed(f Format, c *Codec) Format {
	return compressed{f, c}
}

type compressed struct {
	inner Format
	codec *Codec
}

func (f compressed) Extension() string { return f.inner.Extension() + f.codec.Extension }

func (f compressed) NewEncoder() Encoder {
	return &compressedEncoder{inner: f.inner.NewEncoder(), codec: f.codec}
}

type compressedEncoder struct {
	inner   Encoder
	codec   *Codec
	started bool
}

func (e *compressedEncoder) Encode(w io.Writer, batches []*event.Batch) error {
	m := &memberWriter{w: w, codec: e.codec, out: scratch.Get().(*bytes.Buffer)}
	defer releaseScratch(m.out)
	if !e.started {
		// Even a file without events needs a member.
		m.z, e.started = e.codec.begin(m.out), true
	}
	err := e.inner.Encode(m, batches)
	return cmp.Or(err, m.endMember())
}

// A memberWriter compresses into memory and passes on whole members.
type memberWriter struct {
	w     io.Writer
	codec *Codec
	out   *bytes.Buffer
	z     compressor // nil between members
}

func (m *memberWriter) Write(p []byte) (int, error) {
	n := 0
	for piece := range slices.Chunk(p, bufferSize) {
		if m.z == nil {
			m.z = m.codec.begin(m.out)
		}
		if _, err := m.z.Write(piece); err != nil {
			return n, err
		}
		if m.out.Len() >= memberBytes {
			if err := m.endMember(); err != nil {
				return n, err
			}
		}
		n += len(piece)
	}
	return n, nil
}

func (m *memberWriter) endMember() error {
	if m.z == nil {
		return nil
	}
	err := m.codec.end(m.z)
	m.z = nil
	if err == nil {
		_, err = m.out.WriteTo(m.w)
	}
	return err
}

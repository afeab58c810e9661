package format

import (
	"bytes"
	"fmt"
	"io"
	"runtime"
	"strings"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
)

// A Codec is one of Hadoop's compression codecs.
type Codec struct {
	// Extension is the end of a compressed file's name, with its dot.
	Extension string

	class       string
	compressors *sync.Pool
}

type compressor interface {
	io.WriteCloser
	Reset(io.Writer)
}

const codecPackage = "org.apache.hadoop.io.compress."

var (
	gzipWriters = sync.Pool{New: func() any { return gzip.NewWriter(nil) }}
	zlibWriters = sync.Pool{New: func() any { return zlib.NewWriter(nil) }}

	codecs = map[string]*Codec{
		"gzip":    {".gz", codecPackage + "GzipCodec", &gzipWriters},
		"default": {".deflate", codecPackage + "DefaultCodec", &zlibWriters},
		"deflate": {".deflate", codecPackage + "DeflateCodec", &zlibWriters},
	}
)

// LookupCodec finds a codec by its class name, which may be in any case and may
// lack its package and its final "Codec".
func LookupCodec(name string) (*Codec, error) {
	short := strings.TrimSuffix(strings.ToLower(name[strings.LastIndexByte(name, '.')+1:]), "codec")
	if c := codecs[short]; c != nil {
		return c, nil
	}
	switch short {
	case "bzip2", "snappy", "lz4", "zstandard", "lzo", "lzop":
		return nil, fmt.Errorf("the codec %q is not supported; use gzip or deflate", name)
	}
	return nil, fmt.Errorf("unknown codec %q; use gzip or deflate", name)
}

// compressing bounds the compressors in use, at about 1 MB each. They write only
// to memory, so a stalled file never keeps one from the others.
var compressing = make(chan struct{}, min(runtime.GOMAXPROCS(0), 4))

// begin starts a compressed stream at the end of out. It must be paired with end.
func (c *Codec) begin(out *bytes.Buffer) compressor {
	compressing <- struct{}{}
	z := c.compressors.Get().(compressor)
	z.Reset(out)
	return z
}

func (c *Codec) end(z compressor) error {
	err := z.Close()
	c.compressors.Put(z)
	<-compressing
	return err
}

// scratch holds the buffers for compressed bytes on their way to a file.
var scratch = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// releaseScratch lets go of the memory that an outsize event made buf take.
func releaseScratch(buf *bytes.Buffer) {
	if buf.Cap() > 1<<20 {
		*buf = bytes.Buffer{}
	}
	buf.Reset()
	scratch.Put(buf)
}

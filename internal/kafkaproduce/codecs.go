package kafkaproduce

import (
	"bytes"
	"errors"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy/xerial"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

type codec struct {
	id byte
	// compress appends to dst. It is nil for none.
	compress func(dst, data []byte) ([]byte, error)
}

var codecs = map[string]codec{
	"gzip": {1, streaming(func() (compressor, error) { return gzip.NewWriter(nil), nil })},
	"snappy": {2, func(dst, data []byte) ([]byte, error) {
		return append(dst, xerial.Encode(nil, data)...), nil
	}},
	"lz4": {3, streaming(func() (compressor, error) {
		w := lz4.NewWriter(nil)
		return w, w.Apply(lz4.BlockSizeOption(lz4.Block64Kb))
	})},
	"zstd": {4, streaming(func() (compressor, error) {
		return zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20))
	})},
}

type compressor interface {
	io.WriteCloser
	Reset(io.Writer)
}

func streaming(create func() (compressor, error)) func(dst, data []byte) ([]byte, error) {
	var idle sync.Pool
	return func(dst, data []byte) (_ []byte, err error) {
		w, ok := idle.Get().(compressor)
		if !ok {
			if w, err = create(); err != nil {
				return nil, err
			}
		}
		defer idle.Put(w)
		out := bytes.NewBuffer(dst)
		w.Reset(out)
		_, err = w.Write(data)
		err = errors.Join(err, w.Close())
		return out.Bytes(), err
	}
}

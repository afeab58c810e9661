package event

import (
	"sync"
	"sync/atomic"
)

// slabSize fits a block of 1 MiB, also in its stored form.
const slabSize = 1<<20 + 96<<10

var idleSlabs = sync.Pool{New: func() any { return &Slab{bytes: make([]byte, slabSize)} }}

// A Slab is memory for a batch's bodies that is used again once all who hold it
// have released it. Under load that spares clearing and collecting every byte.
//
// Not releasing is always safe: the memory is then collected as usual. The
// methods do nothing on nil.
type Slab struct {
	bytes   []byte
	holders atomic.Int32
}

// NewSlab returns length bytes, with some room behind them, and their slab,
// which the caller holds. The bytes are not cleared. Only about a block's
// length is worth a slab; for any other it is nil.
func NewSlab(length int) ([]byte, *Slab) {
	const spare = 8
	if length <= slabSize/2 || length > slabSize-spare {
		return make([]byte, length, length+spare), nil
	}
	s := idleSlabs.Get().(*Slab)
	s.holders.Store(1)
	return s.bytes[:length], s
}

// Hold adds a holder. Only one who holds the slab may call it.
func (s *Slab) Hold() {
	if s != nil {
		s.holders.Add(1)
	}
}

// Release removes a holder, who must not look at the bytes again.
func (s *Slab) Release() {
	if s != nil && s.holders.Add(-1) == 0 {
		idleSlabs.Put(s)
	}
}

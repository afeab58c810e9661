package client

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
)

const (
	// MaxKey is the length of HBase's longest row key.
	MaxKey = math.MaxInt16
	// maxRow keeps a call far below the 256 MiB that a server accepts.
	maxRow = 64 << 20

	// A cell is written as its length and then as a KeyValue: the lengths of its
	// key and value, the key, the value. The key is the row and the family, each
	// after its length, the qualifier, the time and the type.
	rowAt       = 4 + 4 + 4 + 2
	keyOverhead = 2 + 1 + 8 + 1
	serverTime  = math.MaxInt64
	typePut     = 4
)

// A Cell is a value and the column that it goes to.
type Cell struct {
	Family           string
	Qualifier, Value []byte
}

// Rows are rows to be put, encoded in one slab. They remember which of them
// have an outcome.
type Rows struct {
	// MaxCell is the size of the largest cell that Add accepts, or 0 for any.
	MaxCell int

	slab []byte
	rows []row
}

type row struct {
	id              uint64
	from, to, cells uint32
	done            bool
}

// Add adds a row, which id names in a Refusal. An error is the reason why HBase
// can never take it.
func (r *Rows) Add(id uint64, key []byte, cells []Cell) error {
	switch {
	case len(key) == 0:
		return errors.New("its row key is empty")
	case len(key) > MaxKey:
		return fmt.Errorf("its row key has %d bytes, and HBase takes %d", len(key), MaxKey)
	case len(cells) == 0:
		return errors.New("it has a value for none of the columns")
	}
	total := 0
	for _, c := range cells {
		size := 4 + 4 + c.keySize(key) + len(c.Value)
		if r.MaxCell > 0 && size > r.MaxCell {
			return fmt.Errorf("its cell %s:%.100s has %d bytes, and hbase.client.keyvalue.maxsize is %d", c.Family, c.Qualifier, size, r.MaxCell)
		}
		total += 4 + size
	}
	if total > maxRow {
		return fmt.Errorf("its row has %d bytes, and the limit is %d", total, maxRow)
	}

	b := r.slab
	for _, c := range cells {
		keySize := c.keySize(key)
		b = binary.BigEndian.AppendUint32(b, uint32(4+4+keySize+len(c.Value)))
		b = binary.BigEndian.AppendUint32(b, uint32(keySize))
		b = binary.BigEndian.AppendUint32(b, uint32(len(c.Value)))
		b = append(binary.BigEndian.AppendUint16(b, uint16(len(key))), key...)
		b = append(append(append(b, byte(len(c.Family))), c.Family...), c.Qualifier...)
		b = append(append(binary.BigEndian.AppendUint64(b, serverTime), typePut), c.Value...)
	}
	r.rows = append(r.rows, row{id: id, from: uint32(len(r.slab)), to: uint32(len(b)), cells: uint32(len(cells))})
	r.slab = b
	return nil
}

func (c Cell) keySize(key []byte) int {
	return keyOverhead + len(key) + len(c.Family) + len(c.Qualifier)
}

// Len returns the number of rows.
func (r *Rows) Len() int { return len(r.rows) }

// Size returns the bytes of all cells.
func (r *Rows) Size() int { return len(r.slab) }

// Reset removes the rows, and keeps their memory unless a huge one has grown it.
func (r *Rows) Reset() { r.slab, r.rows = reuse(r.slab), r.rows[:0] }

func reuse(buffer []byte) []byte {
	if cap(buffer) > 8<<20 {
		return nil
	}
	return buffer[:0]
}

func (r *Rows) key(of *row) []byte {
	at := of.from + rowAt
	return r.slab[at : at+uint32(binary.BigEndian.Uint16(r.slab[at-2:]))]
}

package boltfile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
)

// bbolt has checksums only for its two meta pages, and says nothing when it falls
// back to the older of those. It follows all other pages blindly, so a wrong
// number there can make it loop, exhaust memory or overwrite what is in use, none
// of which can be recovered from. So the pages are checked before it gets a file.

// The layout of bbolt's format 2.
const (
	pageHeaderSize = 16
	elementSize    = 16
	bucketSize     = 16
	metaSize       = 64

	branchPage   = 0x01
	leafPage     = 0x02
	freelistPage = 0x10
	bucketFlag   = 0x01
	// A longFreelist has its real count in place of its first entry.
	longFreelist = 0xFFFF
)

var native = binary.NativeEndian

type meta struct {
	pageSize, root, freelist, pages, transaction uint64
}

func readMeta(file io.ReaderAt, offset uint64) (meta, error) {
	data := make([]byte, metaSize)
	if err := ReadAt(file, data, int64(offset)+pageHeaderSize); err != nil {
		return meta{}, err
	}
	sum := fnv.New64a()
	_, _ = sum.Write(data[:metaSize-8]) // a hash never fails
	if sum.Sum64() != native.Uint64(data[metaSize-8:]) {
		return meta{}, fmt.Errorf("%w: the meta page at byte %d has a wrong checksum", ErrDamaged, offset)
	}
	return meta{
		pageSize: uint64(native.Uint32(data[8:])), root: native.Uint64(data[16:]),
		freelist: native.Uint64(data[32:]), pages: native.Uint64(data[40:]), transaction: native.Uint64(data[48:]),
	}, nil
}

// ReadAt fills data from file, which is damaged if it ends before that.
func ReadAt(file io.ReaderAt, data []byte, offset int64) error {
	_, err := file.ReadAt(data, offset)
	if errors.Is(err, io.EOF) {
		return fmt.Errorf("%w: the file is cut short", ErrDamaged)
	}
	return err
}

// verify checks that every page of a file that nobody writes is there, is whole
// and has at most one use. It does not read large values.
func verify(file io.ReaderAt, size int64) error {
	newest, err := readMeta(file, 0)
	if err != nil {
		return err
	}
	if other, err := readMeta(file, newest.pageSize); err != nil {
		return err
	} else if other.transaction > newest.transaction {
		newest = other
	}
	v := verifier{meta: newest, file: file, size: uint64(size), used: map[uint64]bool{}}
	if err := v.tree(v.root); err != nil {
		return err
	}
	return v.freePages()
}

type verifier struct {
	meta
	file io.ReaderAt
	size uint64
	used map[uint64]bool
}

// A page is a run of the file, or of another page, that starts with a page header.
type page struct {
	id, offset, length uint64
	// head is as much of it as has been read.
	head []byte
}

func (p *page) kind() uint16  { return native.Uint16(p.head[8:]) }
func (p *page) count() uint64 { return uint64(native.Uint16(p.head[10:])) }

func badPage(id uint64) error {
	return fmt.Errorf("%w: page %d is not valid", ErrDamaged, id)
}

func (v *verifier) claim(id uint64) error {
	if id < 2 || id >= v.pages || v.used[id] {
		return badPage(id)
	}
	v.used[id] = true
	return nil
}

func (v *verifier) page(id uint64) (*page, error) {
	if err := v.claim(id); err != nil {
		return nil, err
	}
	p := &page{id: id, offset: id * v.pageSize, head: make([]byte, v.pageSize)}
	if err := ReadAt(v.file, p.head, int64(p.offset)); err != nil {
		return nil, err
	}
	overflow := uint64(native.Uint32(p.head[12:]))
	if p.length = (overflow + 1) * v.pageSize; native.Uint64(p.head) != id || p.offset+p.length > v.size {
		return nil, badPage(id)
	}
	for i := range overflow {
		if err := v.claim(id + 1 + i); err != nil {
			return nil, err
		}
	}
	return p, nil
}

// bytes returns length bytes of p, from start on.
func (v *verifier) bytes(p *page, start, length uint64) ([]byte, error) {
	if start+length > p.length {
		return nil, badPage(p.id)
	}
	if start+length <= uint64(len(p.head)) {
		return p.head[start : start+length], nil
	}
	data := make([]byte, length)
	return data, ReadAt(v.file, data, int64(p.offset+start))
}

func (v *verifier) tree(id uint64) error {
	p, err := v.page(id)
	if err != nil {
		return err
	}
	if p.kind() != branchPage {
		return v.leaf(p)
	}
	if p.count() == 0 {
		return badPage(id)
	}
	for i := range p.count() {
		at := pageHeaderSize + i*elementSize
		element, err := v.bytes(p, at, elementSize)
		if err != nil {
			return err
		}
		if keyEnd := at + uint64(native.Uint32(element)) + uint64(native.Uint32(element[4:])); keyEnd > p.length {
			return badPage(id)
		}
		if err := v.tree(native.Uint64(element[8:])); err != nil {
			return err
		}
	}
	return nil
}

func (v *verifier) leaf(p *page) error {
	if p.kind() != leafPage {
		return badPage(p.id)
	}
	for i := range p.count() {
		at := pageHeaderSize + i*elementSize
		element, err := v.bytes(p, at, elementSize)
		if err != nil {
			return err
		}
		start := at + uint64(native.Uint32(element[4:])) + uint64(native.Uint32(element[8:]))
		length := uint64(native.Uint32(element[12:]))
		if start+length > p.length {
			return badPage(p.id)
		}
		if native.Uint32(element)&bucketFlag != 0 {
			if err := v.bucket(p, start, length); err != nil {
				return err
			}
		}
	}
	return nil
}

// bucket checks a value of p that names a root page or, if that is 0, holds a leaf.
func (v *verifier) bucket(p *page, start, length uint64) error {
	value, err := v.bytes(p, start, length)
	switch {
	case err != nil:
		return err
	case length == bucketSize && native.Uint64(value) != 0:
		return v.tree(native.Uint64(value))
	case length < bucketSize+pageHeaderSize || native.Uint64(value) != 0:
		return badPage(p.id)
	}
	return v.leaf(&page{id: p.id, length: length - bucketSize, head: value[bucketSize:]})
}

func (v *verifier) freePages() error {
	p, err := v.page(v.freelist)
	if err != nil {
		return err
	}
	count, start := p.count(), uint64(pageHeaderSize)
	if count == longFreelist {
		count, start = native.Uint64(p.head[start:]), start+8
	}
	if p.kind() != freelistPage || count > v.pages {
		return badPage(p.id)
	}
	ids, err := v.bytes(p, start, 8*count)
	for ; err == nil && len(ids) > 0; ids = ids[8:] {
		err = v.claim(native.Uint64(ids))
	}
	return err
}

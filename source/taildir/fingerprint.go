package taildir

import (
	"errors"
	"hash/crc32"
	"io"
)

// edgeLength is how much of either end of the read content is tested at every read.
const edgeLength = 256

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// errReplaced reports that a file no longer holds what was read from it.
var errReplaced = errors.New("the file's content has been replaced")

// A fingerprint describes the content that has been read, since inodes are
// reused, and files are truncated and written again.
type fingerprint struct {
	// The bytes from Start to Seen have the checksum Sum.
	Start int64  `json:"start,omitempty"`
	Seen  int64  `json:"seen,omitempty"`
	Sum   uint32 `json:"sum,omitempty"`
	// Head and Tail are checksums of the first and last bytes before Seen.
	Head uint32 `json:"head,omitempty"`
	Tail uint32 `json:"tail,omitempty"`
}

func checksum(data []byte) uint32 {
	return crc32.Checksum(data, castagnoli)
}

// takeFingerprint reads r from start to seen.
func takeFingerprint(r io.ReaderAt, start, seen int64) (fingerprint, error) {
	sum := crc32.New(castagnoli)
	if _, err := io.Copy(sum, io.NewSectionReader(r, start, seen-start)); err != nil {
		return fingerprint{}, err
	}
	head, tail, err := readEdges(r, seen)
	return fingerprint{start, seen, sum.Sum32(), checksum(head), checksum(tail)}, err
}

// advance takes in data, which has just been read from r at an offset not
// beyond Seen, and returns the file's first bytes. As the edges are tested after
// the data was read, a truncation in between cannot pass new content off as old.
func (p *fingerprint) advance(r io.ReaderAt, data []byte, offset int64) ([]byte, error) {
	head, tail, err := readEdges(r, p.Seen)
	if err != nil {
		return nil, err
	}
	if checksum(head) != p.Head || checksum(tail) != p.Tail {
		return nil, errReplaced
	}
	if added := data[min(p.Seen-offset, int64(len(data))):]; len(added) > 0 {
		head = append(head, added[:min(len(added), edgeLength-len(head))]...)
		tail = append(tail, added[max(len(added)-edgeLength, 0):]...)
		p.Head, p.Tail = checksum(head), checksum(tail[max(len(tail)-edgeLength, 0):])
		p.Sum = crc32.Update(p.Sum, castagnoli, added)
		p.Seen += int64(len(added))
	}
	return head, nil
}

// startsLike reports whether a file that begins with head may be the one that was read.
func (p *fingerprint) startsLike(head []byte) bool {
	n := int(min(p.Seen, edgeLength))
	return n > 0 && len(head) >= n && checksum(head[:n]) == p.Head
}

// endsLike reports whether r has the last bytes that were read in their place.
func (p *fingerprint) endsLike(r io.ReaderAt) (bool, error) {
	_, tail, err := readEdges(r, p.Seen)
	return err == nil && checksum(tail) == p.Tail, err
}

// sameEdges reports whether the first size bytes of a and b begin and end alike.
func sameEdges(a, b io.ReaderAt, size int64) (bool, error) {
	p, errA := takeFingerprint(a, size, size)
	q, errB := takeFingerprint(b, size, size)
	return p == q, errors.Join(errA, errB)
}

func readEdges(r io.ReaderAt, seen int64) (head, tail []byte, err error) {
	n := min(seen, edgeLength)
	if head, err = readAt(r, 0, int(n)); err != nil {
		return nil, nil, err
	}
	tail, err = readAt(r, seen-n, int(n))
	return head, tail, err
}

// readAt returns up to length bytes at offset: fewer at the end of the file.
func readAt(r io.ReaderAt, offset int64, length int) ([]byte, error) {
	data := make([]byte, length)
	n, err := r.ReadAt(data, offset)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return data[:n], err
}

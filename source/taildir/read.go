package taildir

import (
	"bytes"
	"errors"
	"io"
	"strconv"
	"time"

	"github.com/sluice-agent/sluice/event"
)

// read returns f's next events, or nil.
func (t *tailer) read(f *file, now time.Time) *event.Batch {
	b, err := t.readOpen(f, now)
	t.release(f)
	switch {
	case errors.Is(err, errMoved):
		// The scan finds where to, and asks for another turn.
		t.rescan, f.modified = true, time.Unix(0, 0)
		t.lookAgain(f, now)
		return nil
	case errors.Is(err, errReplaced):
		t.env.Log.Info("a file was truncated or replaced, so it is read from its start", "file", f.Path)
		t.detach(f, now)
		return nil
	case errors.Is(err, errDamaged):
		t.env.Log.Warn("skipping a compressed file", "file", f.Path, "error", err)
		t.env.Count("compressed files skipped", 1)
		f.ignored, err = true, nil
	case err != nil:
		if f.failure == nil || f.failure.Error() != err.Error() {
			t.env.Log.Warn("cannot go on in a file; will keep trying", "file", f.Path, "error", err)
		}
		t.lookAgain(f, now)
	}
	f.failure = err
	return b
}

// lookAgain ends f's turn, and gives it another soon unless this is a single pass.
func (t *tailer) lookAgain(f *file, now time.Time) {
	f.unread, f.due = false, time.Time{}
	if !t.env.Once {
		f.due = now.Add(retryTime)
	}
}

func (t *tailer) readOpen(f *file, now time.Time) (*event.Batch, error) {
	if f.Packed != 0 && f.fd == nil {
		f.unread, f.due = false, time.Time{}
		if needed, err := t.needsUnpacking(f, now); !needed {
			return nil, err
		}
	}
	if err := t.acquire(f, now); err != nil {
		return nil, err
	}
	f.unread, f.due = false, time.Time{}
	if !f.vetted {
		if err := t.vet(f, now); err != nil || !f.vetted {
			return nil, err
		}
	}
	end := f.size
	if t.env.Once {
		end = min(end, f.stopAt)
	}
	// A line of the greatest length may have a byte order mark and a wide CRLF.
	most := max(t.maxLine+8, t.blockSize)
	for want := t.blockSize; ; want = min(4*want, most) {
		if f.noLineEndBefore > f.position {
			return nil, t.passLongLine(f, end, now)
		}
		length := int(min(int64(want), max(end-f.position, 0)))
		data, slab := event.NewSlab(length)
		n, err := f.fd.ReadAt(data, f.position)
		if data = data[:n]; err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		head, err := f.takeIn(data, min(f.position, f.Seen), now)
		if err != nil {
			return nil, err
		}
		atEnd := len(data) < length || f.position+int64(len(data)) >= end
		b, err := t.cut(f, data, head, atEnd, want == most, now)
		if b != nil {
			b.Slab = slab
			// What follows the events gets its own turn, if only to set a time.
			f.unread = b.Positions[b.Len()-1] < end
		}
		if b != nil || err != nil || atEnd && f.noLineEndBefore <= f.position {
			return b, err
		}
	}
}

// takeIn adds data, just read at offset, to f's fingerprint, and returns the
// file's first bytes.
func (f *file) takeIn(data []byte, offset int64, now time.Time) ([]byte, error) {
	seen := f.Seen
	head, err := f.advance(f.fd, data, offset)
	if err == nil {
		f.extent = f.size
	}
	if f.Seen > seen {
		f.Grew = now.Unix()
	}
	return head, err
}

// cut makes events of data, which was read at f's position. Without any, it
// sets the time at which waiting lines are due, or marks an overlong line. full
// says that no more can be read at once.
func (t *tailer) cut(f *file, data, head []byte, atEnd, full bool, now time.Time) (*event.Batch, error) {
	charset, mark := t.charset.ForFile(head)
	lineFeed := charset.LineFeed()
	start, end := f.position, f.position+int64(len(data))
	if start < int64(mark) {
		data, start = data[min(int64(mark), end)-start:], int64(mark)
		f.position = start
	}
	// The line end that a cut line was waiting for is no line of its own.
	if start == f.Cut && start > 0 {
		if n := charset.LineEnd(data); n > 0 && len(bytes.Trim(data[:n], "\r\n\x00")) == 0 {
			data, start = data[n:], start+int64(n)
			f.position = start
			t.save(f)
		}
	}
	if len(data) == 0 {
		return nil, nil
	}
	unfinished := atEnd && !bytes.HasSuffix(data, []byte(lineFeed))
	cutting := unfinished && t.partialIsDue(f, now)
	if cutting {
		data = append(data, lineFeed...)
	}
	b, used, err := charset.Split(data, start, t.maxLine)
	if err != nil {
		return nil, err
	}
	rest := data[used:]
	overlong := len(rest) > t.maxLine+2*len(lineFeed) || charset.LineEnd(rest) >= 0
	if b.Len() == 0 {
		if overlong {
			f.noLineEndBefore, f.charset = start+int64(len(lineFeed)), charset
		}
		return nil, nil
	}
	if m := t.multiline; m != nil {
		due := f.changed.Add(m.timeout)
		closed := atEnd && end >= f.size && charset.LineEnd(rest) < 0 && (cutting || !now.Before(due))
		if !m.join(b, t.maxLine, closed) {
			if !overlong && (atEnd || !full) {
				if atEnd && end >= f.size {
					f.due = due
				}
				return nil, nil
			}
			m.join(b, t.maxLine, true)
		}
	}
	if last := &b.Positions[b.Len()-1]; *last > end {
		*last, f.Cut = end, end
		t.env.Count("lines sent without their line end", 1)
		t.env.Log.Info("sending a last line that has no line end", "file", f.Path)
	}
	t.addHeaders(f, b, start)
	b.Received = now.UnixMilli()
	return b, nil
}

// partialIsDue reports whether f's unfinished last line has waited long enough,
// and if not, sets the time at which it will have.
func (t *tailer) partialIsDue(f *file, now time.Time) bool {
	timeout := t.partialTimeout
	switch {
	case f.Packed != 0:
		return true
	case t.env.Once:
		return f.deleted
	case f.deleted && (timeout == 0 || timeout > graceTime):
		timeout = graceTime
	case timeout == 0:
		return false
	}
	if due := f.changed.Add(timeout); now.Before(due) {
		f.due = due
		return false
	}
	return true
}

func (t *tailer) addHeaders(f *file, b *event.Batch, start int64) {
	b.Headers = f.group.headers
	if t.pathHeader != "" {
		b.SetHeader(t.pathHeader, f.Name)
	}
	if !t.offsetHeader {
		return
	}
	// All values are parts of one string.
	digits := make([]byte, 0, b.Len()*len(strconv.FormatInt(f.size, 10)))
	ends := make([]int, b.Len())
	for i := range ends {
		digits = strconv.AppendInt(digits, start, 10)
		ends[i], start = len(digits), b.Positions[i]
	}
	text, from := string(digits), 0
	values := make([]event.Value, b.Len())
	for i, to := range ends {
		values[i], from = event.Value{Text: text[from:to], Present: true}, to
	}
	b.SetColumn("byteoffset", values)
}

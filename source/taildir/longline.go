package taildir

import (
	"bytes"
	"fmt"
	"io"
	"time"

	"github.com/sluice-agent/sluice/event"
	"github.com/sluice-agent/sluice/reject"
)

// passLongLine looks one block further for the end of the overlong line at f's
// position. Once that is found, it copies the line to the set-aside store.
func (t *tailer) passLongLine(f *file, end int64, now time.Time) error {
	lineFeed := int64(len(f.charset.LineFeed()))
	from := f.noLineEndBefore - lineFeed
	data, err := readAt(f.fd, from, int(min(maxBlock, max(end-from, 0))))
	if err != nil {
		return err
	}
	if _, err := f.takeIn(data, from, now); err != nil {
		return err
	}
	next := from + int64(len(data))
	bodyEnd := next
	if n := f.charset.LineEnd(data); n >= 0 {
		next = from + int64(n)
		bodyEnd = next - lineFeed
		if bytes.HasSuffix(data[:int64(n)-lineFeed], []byte(f.charset.CarriageReturn())) {
			bodyEnd -= lineFeed
		}
	} else if f.unread = next < end && len(data) == maxBlock; f.unread || !t.partialIsDue(f, now) {
		f.noLineEndBefore = max(f.noLineEndBefore, next-(next-from)%lineFeed)
		return nil
	} else {
		f.Cut = next
	}

	b := event.Of("")
	b.Positions = []int64{next}
	t.addHeaders(f, b, f.position)
	err = t.env.SetAside(reject.Event{
		ID:       fmt.Sprintf("%s-%d", f.id, f.position),
		Reason:   fmt.Sprintf("the line at byte %d of %s has %d bytes, and maxLineBytes is %d", f.position, f.Path, bodyEnd-f.position, t.maxLine),
		Received: now.UnixMilli(),
		Headers:  b.HeaderMap(0),
	}, io.NewSectionReader(f.fd, f.position, bodyEnd-f.position))
	if err != nil {
		return err
	}
	f.position, f.noLineEndBefore, f.unread = next, 0, true
	t.save(f)
	return nil
}

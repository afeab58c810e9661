package pathtemplate

import (
	"strconv"
	"time"
)

const day = 24 * time.Hour

// timeEscapes gives, by letter, the span of wall-clock time over which an escape
// cannot change, and its layout if package time has one.
var timeEscapes = [128]struct {
	step   time.Duration
	layout string
}{
	'Y': {day, "2006"},
	'y': {day, "06"},
	'm': {day, "01"},
	'n': {day, "1"},
	'b': {day, "Jan"},
	'B': {day, "January"},
	'd': {day, "02"},
	'e': {day, "2"},
	'j': {day, "002"},
	'a': {day, "Mon"},
	'A': {day, "Monday"},
	'D': {day, "01/02/06"},
	'z': {time.Hour, "-0700"},
	'H': {time.Hour, "15"},
	'k': {time.Hour, ""},
	'I': {time.Hour, "03"},
	'l': {time.Hour, "3"},
	'p': {time.Hour, "PM"},
	'M': {time.Minute, "04"},
	'S': {time.Second, "05"},
	's': {time.Second, ""},
	'c': {time.Second, "Mon Jan 2 15:04:05 2006"},
	't': {time.Millisecond, ""},
}

// A stamp is an event's time.
type stamp struct {
	millis int64
	// text is the header that millis came from, if it did.
	text string
	// missing and seconds become Run.NoTimestamp and Run.SecondsTimestamp.
	missing, seconds bool
}

// parseStamp reads a timestamp header, falling back on the time of receipt.
func (t *Template) parseStamp(text string, received int64) stamp {
	if text != "" {
		millis, err := strconv.ParseInt(text, 10, 64)
		if err == nil && (millis > 0 || t.opts.RoundUnit == 0) {
			// As seconds, nine or ten digits are the years 1973 to 2286.
			return stamp{millis: millis, text: text, seconds: millis >= 1e8 && millis < 1e10}
		}
	}
	return stamp{millis: received, missing: true}
}

// A bucket is a rounded time, with a span of epoch milliseconds, from included
// and to not, whose time escapes all expand alike.
type bucket struct {
	time     time.Time
	from, to int64
}

func (t *Template) bucketOf(millis int64) bucket {
	at := time.UnixMilli(millis).In(t.opts.Zone)
	_, offset := at.Zone()
	wall := millis + int64(offset)*1000
	b := bucket{time: at}
	before, length := floorMod(wall, t.step.Milliseconds()), t.step.Milliseconds()
	if unit := t.opts.RoundUnit; unit != 0 {
		// Buckets start afresh with each minute, hour or day, so the last may be short.
		parent, size := parentUnit(unit).Milliseconds(), unit.Milliseconds()*int64(t.opts.RoundValue)
		inParent := floorMod(wall, parent)
		excess := inParent % size
		b.time = at.Add(-time.Duration(excess) * time.Millisecond)
		// Rounding is on the wall clock, even across a change of offset.
		_, earlier := b.time.Zone()
		b.time = b.time.Add(time.Duration(offset-earlier) * time.Second)
		if t.step <= unit {
			before, length = excess, min(size, parent-(inParent-excess))
		}
	}
	if t.step == time.Millisecond {
		return b // %t is the header's own text, so no two times are alike
	}
	b.from, b.to = millis-before, millis-before+length
	start, end := at.ZoneBounds()
	if !start.IsZero() {
		b.from = max(b.from, start.UnixMilli())
	}
	if !end.IsZero() {
		b.to = min(b.to, end.UnixMilli())
	}
	return b
}

func appendTime(dst []byte, letter byte, s stamp, rounded time.Time) []byte {
	switch letter {
	case 't':
		if s.text != "" {
			return append(dst, s.text...)
		}
		return strconv.AppendInt(dst, s.millis, 10)
	case 's':
		return strconv.AppendInt(dst, rounded.Unix(), 10)
	case 'k':
		return strconv.AppendInt(dst, int64(rounded.Hour()), 10)
	}
	return rounded.AppendFormat(dst, timeEscapes[letter].layout)
}

func parentUnit(unit time.Duration) time.Duration {
	return min(60*unit, day)
}

func floorMod(a, n int64) int64 {
	return (a%n + n) % n
}

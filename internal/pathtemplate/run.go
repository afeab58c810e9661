package pathtemplate

import (
	"time"

	"github.com/sluice-agent/sluice/event"
)

const timestampHeader = "timestamp"

// A Run is consecutive events for which a template expands alike.
type Run struct {
	Text string
	// End is the index just past the run's last event.
	End int
	// NoTimestamp says that there was no usable timestamp header, so the time
	// of receipt was used.
	NoTimestamp bool
	// SecondsTimestamp says that the timestamp looks like seconds. It is still
	// read as milliseconds, which gives a date in 1970.
	SecondsTimestamp bool
	// MissingHeader says that a header was absent and expanded to nothing.
	MissingHeader bool
	// Escaped says that a value was changed to keep the path safe.
	Escaped bool
	// Err is a failed look-up of the host. There is then no Text.
	Err error
}

// Run expands the template for event from, and finds how many of the following
// events have the same result. now is the time for Options.LocalTime.
func (t *Template) Run(b *event.Batch, from int, now time.Time) Run {
	var (
		stamps  []event.Value
		space   [4][]event.Value
		columns = space[:0]
		s       = stamp{millis: now.UnixMilli()}
		in      bucket
	)
	if t.step != 0 {
		if !t.opts.LocalTime {
			text, _ := b.Header(from, timestampHeader)
			s, stamps = t.parseStamp(text, b.Received), b.Column(timestampHeader)
		}
		in = t.bucketOf(s.millis)
	}
	for _, name := range t.headers {
		if values := b.Column(name); values != nil {
			columns = append(columns, values)
		}
	}

	var buf [256]byte
	text, flags := t.expand(buf[:0], b, from, s, in.time)
	run := flags
	run.Text, run.End = string(text), b.Len()
	if run.Err != nil || stamps == nil && len(columns) == 0 {
		return run
	}
	for i := from + 1; i < b.Len(); i++ {
		same := true
		for _, values := range columns {
			same = same && values[i] == values[i-1]
		}
		if stamps != nil && stamps[i] != stamps[i-1] {
			s = t.parseStamp(stamps[i].Text, b.Received)
			if s.millis < in.from || s.millis >= in.to {
				same, in = false, t.bucketOf(s.millis)
			}
			same = same && s.missing == run.NoTimestamp && s.seconds == run.SecondsTimestamp
		}
		if same {
			continue
		}
		if text, next := t.expand(buf[:0], b, i, s, in.time); next != flags || string(text) != run.Text {
			run.End = i
			break
		}
	}
	return run
}

// expand returns the text for event i, in buf if it fits, and a Run with only
// the flags and the error set.
func (t *Template) expand(buf []byte, b *event.Batch, i int, s stamp, rounded time.Time) ([]byte, Run) {
	run := Run{NoTimestamp: s.missing, SecondsTimestamp: s.seconds}
	// A path that comes out too long is made again, from short values.
	for shortValues := false; ; shortValues = true {
		text := buf
		for _, p := range t.parts {
			var value string
			switch p.kind {
			case literalPart:
				text = append(text, p.text...)
				continue
			case timePart:
				text = appendTime(text, p.letter, s, rounded)
				continue
			case headerPart:
				var present bool
				value, present = b.Header(i, p.text)
				run.MissingHeader = run.MissingHeader || !present
			case hostPart:
				if value, run.Err = p.host(); run.Err != nil {
					return nil, run
				}
			}
			if t.opts.Path {
				safe := escapeValue(value)
				if shortValues {
					safe = flatten(safe)
				}
				run.Escaped = run.Escaped || safe != value
				value = safe
			}
			text = append(text, value...)
		}
		if !t.opts.Path {
			return text, run
		}
		text, escaped := confine(text, t.fixed)
		run.Escaped = run.Escaped || escaped
		if shortValues || fits(text) {
			return text, run
		}
	}
}

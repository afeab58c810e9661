package taildir

import (
	"regexp"
	"time"

	"github.com/sluice-agent/sluice/conf"
	"github.com/sluice-agent/sluice/event"
)

// multiline joins the lines of one log entry, such as a stack trace.
type multiline struct {
	pattern *regexp.Regexp
	// starts says that pattern matches an entry's first line, and not the others.
	starts   bool
	timeout  time.Duration
	maxLines int
}

func configureMultiline(s *conf.Section) *multiline {
	const startKey, continueKey = "multiline.startPattern", "multiline.continuePattern"
	start := s.String(startKey, "", "Regex (Go syntax) found in the first line of an event. Other lines join the event before them.")
	more := s.String(continueKey, "", "In place of that: regex found in the lines that join the event before them.")
	m := &multiline{
		starts:   start != "",
		timeout:  s.Duration("multiline.timeout", 2000, time.Millisecond, "How long the last event of a file waits for more lines.", conf.AtLeast(1)),
		maxLines: s.Int("multiline.maxLines", 5000, "Lines after which a new event begins. `maxLineBytes` also ends one.", conf.Range(1, 50000)),
	}
	key, pattern := startKey, start
	switch {
	case start != "" && more != "":
		s.Errorf(continueKey, "%s and %s are both set; keep one", startKey, continueKey)
		return nil
	case more != "":
		key, pattern = continueKey, more
	case start == "":
		return nil
	}
	var err error
	if m.pattern, err = regexp.Compile(pattern); err != nil {
		s.Errorf(key, "%s: %v", key, err)
		return nil
	}
	return m
}

// join makes one event of each entry in b. The line feeds between its lines are
// already in place, so only the bounds change. Unless closed, the last entry
// may still grow, and is left out. If that leaves nothing, join returns false
// and b is unchanged.
func (m *multiline) join(b *event.Batch, maxBytes int, closed bool) bool {
	events, first := 0, 0
	var start uint32
	for i := 1; i <= b.Len(); i++ {
		if i == b.Len() {
			if !closed {
				break
			}
		} else if i-first < m.maxLines && int(b.Bounds[i+1]-1-start) <= maxBytes && m.pattern.Match(b.Body(i)) != m.starts {
			continue
		}
		first, start = i, b.Bounds[i]
		b.Bounds[events+1], b.Positions[events] = start, b.Positions[i-1]
		events++
	}
	if events > 0 {
		b.Bounds, b.Positions = b.Bounds[:events+1], b.Positions[:events]
	}
	return events > 0
}

package hdfs

import (
	"log/slog"
	"math/rand/v2"
	"path"
	"strconv"
	"time"

	"github.com/sluice-agent/sluice/component"
	"github.com/sluice-agent/sluice/event"
	"github.com/sluice-agent/sluice/internal/filesink"
	"github.com/sluice-agent/sluice/internal/pathtemplate"
)

// layout names files <path>/<prefix>.<counter><extension>. A bucket is an
// expanded path and prefix.
type layout struct {
	env                                 *component.Env
	template                            *pathtemplate.Template
	extension, inUsePrefix, inUseSuffix string
	rollInterval                        time.Duration

	// counter follows the clock, in milliseconds, and never goes back, so names
	// sort in the order of writing.
	counter int64
}

func (l *layout) Bucket(b *event.Batch, from int, now time.Time) (string, int, error) {
	run := l.template.Run(b, from, now)
	report := func(happened bool, counter, warning string) {
		if happened {
			l.env.Count(counter, run.End-from)
			l.env.Warn(warning, slog.String("path", run.Text))
		}
	}
	report(run.NoTimestamp, "without a timestamp",
		"events have no usable timestamp header, so their path has the time they were read; add a timestamp interceptor")
	report(run.SecondsTimestamp, "with a timestamp in seconds",
		"events have a timestamp header that looks like seconds, so their path has a date in 1970; it must be in milliseconds")
	report(run.MissingHeader, "without a header of the path", "events lack a header that the path names, so that part is empty")
	report(run.Escaped, "with a header escaped", "a header's value is not safe in a path, so it was escaped")
	return run.Text, run.End, run.Err
}

func (l *layout) NewFile(bucket string, rolled bool, now time.Time) filesink.Name {
	if !rolled {
		l.counter = max(l.counter, now.UnixMilli())
	}
	l.counter++
	name := filesink.Name{Stem: bucket + "." + strconv.FormatInt(l.counter, 10), Extension: l.extension}
	dir, base := path.Split(name.Stem)
	name.InUse = path.Clean(dir + l.inUsePrefix + base + l.extension + l.inUseSuffix)
	if l.rollInterval > 0 {
		name.Until = now.Add(l.rollInterval)
	}
	return name
}

// Taken jumps by chance, so that two writers who clash do not clash again.
func (l *layout) Taken() {
	l.counter += rand.Int64N(1000)
}

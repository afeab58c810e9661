// Package timestamp is the interceptor that stamps events with the time of reading.
package timestamp

import (
	"strconv"

	"github.com/sluice-agent/sluice/component"
	"github.com/sluice-agent/sluice/conf"
	"github.com/sluice-agent/sluice/event"
	"github.com/sluice-agent/sluice/interceptor"
)

func init() {
	interceptor.Types.Register(conf.Type[interceptor.Interceptor]{
		Name:      "timestamp",
		Class:     "org.apache.flume.interceptor.TimestampInterceptor$Builder",
		Help:      "Adds the time at which the event was read, in epoch milliseconds.",
		Configure: configure,
	})
}

func configure(s *conf.Section) interceptor.Interceptor {
	name := s.String("headerName", "timestamp", "Name of the header.")
	preserve := s.Bool("preserveExisting", false, "Keep a value that the event already has.")
	return func(_ *component.Env, b *event.Batch) {
		interceptor.SetHeader(b, name, strconv.FormatInt(b.Received, 10), preserve)
	}
}

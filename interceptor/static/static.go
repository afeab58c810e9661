// Package static is the interceptor that adds one fixed header.
package static

import (
	"github.com/sluice-agent/sluice/component"
	"github.com/sluice-agent/sluice/conf"
	"github.com/sluice-agent/sluice/event"
	"github.com/sluice-agent/sluice/interceptor"
)

func init() {
	interceptor.Types.Register(conf.Type[interceptor.Interceptor]{
		Name:      "static",
		Class:     "org.apache.flume.interceptor.StaticInterceptor$Builder",
		Help:      "Adds one fixed header.",
		Configure: configure,
	})
}

func configure(s *conf.Section) interceptor.Interceptor {
	name := s.String("key", "key", "Name of the header.")
	value := s.String("value", "value", "Its value.")
	preserve := s.Bool("preserveExisting", true, "Keep a value that the event already has.")
	return func(_ *component.Env, b *event.Batch) {
		interceptor.SetHeader(b, name, value, preserve)
	}
}

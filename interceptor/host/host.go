// Package host is the interceptor that adds this machine's address or name.
package host

import (
	"log/slog"

	"github.com/sluice-agent/sluice/component"
	"github.com/sluice-agent/sluice/conf"
	"github.com/sluice-agent/sluice/event"
	"github.com/sluice-agent/sluice/interceptor"
	"github.com/sluice-agent/sluice/internal/hostname"
)

func init() {
	interceptor.Types.Register(conf.Type[interceptor.Interceptor]{
		Name:      "host",
		Class:     "org.apache.flume.interceptor.HostInterceptor$Builder",
		Help:      "Adds the address that this machine's name resolves to, or its canonical name.",
		Configure: configure,
	})
}

func configure(s *conf.Section) interceptor.Interceptor {
	name := s.String("hostHeader", "host", "Name of the header.")
	lookUp := hostname.FQDN
	if s.Bool("useIP", true, "Give the address and not the name.") {
		lookUp = hostname.IP
	}
	preserve := s.Bool("preserveExisting", false, "Keep a value that the event already has.")
	return func(env *component.Env, b *event.Batch) {
		value, err := lookUp()
		if err != nil {
			env.Count("without a host header", b.Len())
			env.Warn("events get no host header", slog.Any("error", err))
			return
		}
		interceptor.SetHeader(b, name, value, preserve)
	}
}

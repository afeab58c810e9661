// Package interceptor is the contract for what changes events between a source
// and its channels. Each sub-package is one type of interceptor.
package interceptor

import (
	"github.com/sluice-agent/sluice/component"
	"github.com/sluice-agent/sluice/conf"
	"github.com/sluice-agent/sluice/event"
)

// Types holds the interceptor types that a config may name.
var Types conf.Registry[Interceptor]

// An Interceptor changes a batch in place. It sees each batch once, never an
// empty one, and may be called concurrently. If it removes events it must remove
// their columns' values and positions too. env is that of the source.
type Interceptor func(env *component.Env, b *event.Batch)

// SetHeader gives all events a header, or, with preserve, those that lack it.
func SetHeader(b *event.Batch, name, value string, preserve bool) {
	if preserve {
		b.FillHeader(name, value)
	} else {
		b.SetHeader(name, value)
	}
}

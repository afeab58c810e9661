// Package null is the sink that counts events and discards them.
package null

import (
	"github.com/sluice-agent/sluice/channel"
	"github.com/sluice-agent/sluice/component"
	"github.com/sluice-agent/sluice/conf"
	"github.com/sluice-agent/sluice/sink"
)

func init() {
	sink.Types.Register(conf.Type[sink.Open]{
		Name:      "null",
		Class:     "org.apache.flume.sink.NullSink",
		Help:      "Counts events and discards them.",
		Configure: configure,
	})
}

func configure(s *conf.Section) sink.Open {
	every := s.Int("logEveryNEvents", 10000, "Log the count when it passes a multiple of this, at most once a block.", conf.AtLeast(1))
	s.Unused("Events are taken a block at a time.", "batchSize")
	return func(env *component.Env, in *channel.Taker) (sink.Sink, error) {
		total := 0
		return sink.Each{In: in, Write: func(b channel.Block) error {
			if total += b.Len(); total%every < b.Len() {
				env.Log.Info("discarded events", "total", total)
			}
			return nil
		}}, nil
	}
}

// Package memory is the channel that keeps events in memory.
package memory

import (
	"math"

	"github.com/sluice-agent/sluice/channel"
	"github.com/sluice-agent/sluice/channel/internal/memstore"
	"github.com/sluice-agent/sluice/conf"
)

func init() {
	channel.Types.Register(conf.Type[channel.Config]{
		Name:      "memory",
		Class:     "org.apache.flume.channel.MemoryChannel",
		Help:      "Keeps events in memory. A crash loses those that their source cannot read again.",
		Configure: configure,
	})
}

func configure(s *conf.Section) channel.Config {
	c := channel.Config{Open: memstore.Open}
	c.Capacity = s.Int("capacity", 100, "Most events held.", conf.AtLeast(1), conf.Lenient())
	c.MemoryLimit = s.Int("byteCapacity", 32<<20, "Most bytes held; 0 is no limit.", conf.Lenient())
	if c.MemoryLimit <= 0 {
		c.MemoryLimit = math.MaxInt
	}
	s.Unused("Transactions hold whatever has arrived.", "transactionCapacity")
	s.Unused("A source waits for room as long as it takes.", "keep-alive")
	s.Unused("The real size of events is counted.", "byteCapacityBufferPercentage")
	return c
}

// Package kafka is the channel that keeps events in a Kafka topic.
package kafka

import (
	"math"
	"strings"

	"github.com/sluice-agent/sluice/channel"
	"github.com/sluice-agent/sluice/channel/internal/memstore"
	"github.com/sluice-agent/sluice/conf"
	"github.com/sluice-agent/sluice/internal/kafkaclient"
	"github.com/sluice-agent/sluice/internal/kafkaconsume"
	"github.com/sluice-agent/sluice/internal/kafkaproduce"
	"github.com/sluice-agent/sluice/sink"
	"github.com/sluice-agent/sluice/source"
)

func init() {
	channel.Types.Register(conf.Type[channel.Config]{
		Name:      "kafka",
		Class:     "org.apache.flume.channel.kafka.KafkaChannel",
		Help:      "Keeps events in a Kafka topic. It may have only sources, to fill the topic, or only sinks, to drain it.",
		Configure: configure,
	})
}

// bufferBytes bounds the events on their way into the topic, and those on their way out.
const bufferBytes = 8 << 20

// A topic is the channel's channel.Config.Remote.
type topic struct {
	writer *kafkaproduce.Config
	reader kafkaconsume.Config
}

func (t topic) Writer() sink.Open   { return t.writer.Open }
func (t topic) Reader() source.Open { return t.reader.Open }

func configure(s *conf.Section) channel.Config {
	const topicKey = "kafka.topic"
	producing := kafkaclient.Configure(s, "kafka.producer.")
	name := s.String(topicKey, "flume-channel", "The topic.", conf.Old("topic"))
	flumeEvent := s.Bool("parseAsFlumeEvent", true,
		"Each value is an Avro record of the headers and the body. Otherwise it is the body, and only the header `key` is kept.")
	t := topic{writer: kafkaproduce.Configure(s, producing), reader: kafkaconsume.Configure(s)}
	if strings.Contains(name, "%") {
		s.Errorf(topicKey, "a channel has one topic, so %s cannot have escapes", topicKey)
	}
	t.writer.SetTopic(s, topicKey, name)
	t.writer.Shape.FlumeEvent = flumeEvent
	t.reader.Cluster = kafkaclient.Configure(s, "kafka.consumer.")
	t.reader.Topics, t.reader.FlumeEvent = []string{name}, flumeEvent

	const resetKey = "kafka.consumer.auto.offset.reset"
	if !s.Bool("readSmallestOffset", true, "If `"+resetKey+"` is not set, `false` means `latest`.") && !s.Has(resetKey) {
		t.reader.OffsetReset = kafkaconsume.Latest
	}
	s.Unused("The topic's retention is the limit.", "capacity", "transactionCapacity", "keep-alive")
	s.Unused("The broker answers as soon as there are records.", "kafka.pollTimeout", "timeout")
	return channel.Config{Capacity: math.MaxInt, MemoryLimit: bufferBytes, Open: memstore.Open, Remote: t}
}

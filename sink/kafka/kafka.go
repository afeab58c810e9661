// Package kafka is the sink that produces each event as a Kafka record.
package kafka

import (
	"slices"

	"github.com/sluice-agent/sluice/conf"
	"github.com/sluice-agent/sluice/internal/kafkaclient"
	"github.com/sluice-agent/sluice/internal/kafkaproduce"
	"github.com/sluice-agent/sluice/sink"
)

func init() {
	sink.Types.Register(conf.Type[sink.Open]{
		Name:      "kafka",
		Class:     "org.apache.flume.sink.kafka.KafkaSink",
		Help:      "Produces each event as a Kafka record. The header `key` is the record's key.",
		Configure: configure,
	})
}

const topicKey = "kafka.topic"

func configure(s *conf.Section) sink.Open {
	cluster := kafkaclient.Configure(s, "kafka.producer.")
	topic := s.String(topicKey, "default-flume-topic", "The topic, with the escapes of `hdfs.path`.", conf.Old("topic"))
	override := s.Bool("allowTopicOverride", true, "Let a header choose the topic.")
	header := s.String("topicHeader", "topic", "Name of that header.")
	c := kafkaproduce.Configure(s, cluster)
	c.SetTopic(s, topicKey, topic)
	if override {
		c.TopicHeader = header
	}
	guardAgainstLoops(s, c)
	c.Shape.FlumeEvent = s.Bool("useFlumeEventFormat", false, "Make the value an Avro record of the headers and the body.")
	c.Shape.TimestampHeader = s.String("timestampHeader", "", "Header that holds the record's time in epoch milliseconds.")
	c.Shape.Headers = s.Prefixed("header.", "<header>", "Name of the record header that gets this event header.")
	s.Unused("Events are taken a block at a time.", "flumeBatchSize", "batchSize")
	return c.Open
}

// guardAgainstLoops deals with the header in which a Kafka source names the topic
// that it read. Left alone, it would send each event back there.
func guardAgainstLoops(s *conf.Section, c *kafkaproduce.Config) {
	origins := slices.DeleteFunc(s.Origins(), func(o conf.Origin) bool { return o.Header != c.TopicHeader })
	switch {
	case len(origins) > 0 && s.Has(topicKey):
		c.IsOrigin = func(topic string) bool {
			return slices.ContainsFunc(origins, func(o conf.Origin) bool { return o.Matches(topic) })
		}
	case len(origins) > 0:
		s.Warnf(topicKey, "each event goes to the topic that it was read from, which never ends unless this is another cluster; "+
			"for a different topic set %s", topicKey)
	case !s.Has(topicKey) && !s.Has("topicHeader"):
		s.Warnf(topicKey, "events without a topic header go to %s; set %s", c.TopicText, topicKey)
	}
}

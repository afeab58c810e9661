// Package kafka is the sink that produces to Kafka in whole, idempotent record
// batches.
//
// A partition has at most one unacknowledged batch. Before it is sent, a note in
// the channel records its events, producer id and sequence number. After an
// error or a crash exactly that batch is sent again, and a broker that already
// has it ignores it.
package kafka

import (
	"strings"

	"github.com/IBM/sarama"

	"github.com/sluice-agent/sluice/channel"
	"github.com/sluice-agent/sluice/component"
	"github.com/sluice-agent/sluice/conf"
	"github.com/sluice-agent/sluice/internal/kafkaclient"
	"github.com/sluice-agent/sluice/internal/pathtemplate"
	"github.com/sluice-agent/sluice/sink"
)

func init() {
	sink.Types.Register(conf.Type[sink.Open]{
		Name:      "kafka",
		Class:     "org.apache.flume.sink.kafka.KafkaSink",
		Help:      "Produces each event as a Kafka record. The header `key` is the record's key.",
		Configure: configure,
	})
	sink.Settlers[noteKind] = settle
}

type settings struct {
	cluster   kafkaclient.Settings
	topic     *pathtemplate.Template
	topicText string
	// topicHeader is "" if events cannot choose their topic.
	topicHeader     string
	partitionHeader string
	partition       int // -1 if not fixed
	shape           shape

	acks           sarama.RequiredAcks
	maxRequestSize int
}

func configure(s *conf.Section) sink.Open {
	c := &settings{cluster: kafkaclient.Configure(s, "kafka.producer.")}
	configureRouting(s, c)
	c.shape = shape{
		FlumeEvent:      s.Bool("useFlumeEventFormat", false, "Make the value an Avro record of the headers and the body."),
		TimestampHeader: s.String("timestampHeader", "", "Header that holds the record's time in epoch milliseconds."),
		Headers:         s.Prefixed("header.", "<header>", "Name of the record header that gets this event header."),
		Compression: s.Choice("kafka.producer.compression.type", "none", []string{"none", "gzip", "snappy", "lz4", "zstd"},
			"Compression of the batches."),
	}
	c.maxRequestSize = s.Int("kafka.producer.max.request.size", 1<<20, "Most bytes in a batch. A larger event is set aside.", conf.AtLeast(1))
	configureAcks(s, c)

	s.Unused("A batch is whatever has arrived, and is sent at once.", "flumeBatchSize", "batchSize",
		"kafka.producer.batch.size", "kafka.producer.linger.ms", "kafka.producer.buffer.memory")
	s.Unused("A batch is retried until it is delivered.", "kafka.producer.retries", "kafka.producer.retry.backoff.ms",
		"kafka.producer.delivery.timeout.ms", "kafka.producer.max.block.ms")
	s.Unused("The producer is idempotent, with one batch per partition under way.",
		"kafka.producer.enable.idempotence", "kafka.producer.max.in.flight.requests.per.connection")
	s.Unused("Keys and values are sent as they are.", "kafka.producer.key.serializer", "kafka.producer.value.serializer")
	s.Refused("sluice runs no Java: choose partitions with the header key, partitionIdHeader or defaultPartitionId",
		"kafka.producer.partitioner.class")
	s.Refused("sluice runs no Java and uses no Kafka transactions: remove the key",
		"kafka.producer.interceptor.classes", "kafka.producer.transactional.id")

	return func(env *component.Env, in *channel.Taker) (sink.Sink, error) { return newSink(c, env, in), nil }
}

func configureRouting(s *conf.Section, c *settings) {
	const key = "kafka.topic"
	topic := s.String(key, "default-flume-topic", "The topic, with the escapes of `hdfs.path`.", conf.Old("topic"))
	c.topicText = topic
	zone, _ := pathtemplate.LoadZone(s.Host.Properties["user.timezone"]) // an unknown one is UTC, as in Java
	var warnings []string
	var err error
	if c.topic, warnings, err = pathtemplate.Compile(topic, pathtemplate.Options{Zone: zone}); err != nil {
		s.Errorf(key, "%s: %v", key, err)
	} else if !strings.Contains(topic, "%") && !kafkaclient.ValidTopic(topic) {
		s.Errorf(key, "%q cannot be a topic; %s", topic, kafkaclient.TopicRule)
	}
	for _, warning := range warnings {
		s.Warnf(key, "%s: %s", key, warning)
	}
	if !s.Has(key) && !s.Has("topicHeader") {
		s.Warnf(key, "events without a topic header go to %s; set %s", topic, key)
	}
	override := s.Bool("allowTopicOverride", true, "Let a header choose the topic.")
	if header := s.String("topicHeader", "topic", "Name of that header."); override {
		c.topicHeader = header
	}
	c.partitionHeader = s.String("partitionIdHeader", "", "Header that holds the partition's number.")
	c.partition = s.Int("defaultPartitionId", -1, "Partition of the other events. With -1, keys are hashed as in Java, and batches without take turns.", conf.Range(-1, 1<<30))
}

func configureAcks(s *conf.Section, c *settings) {
	const key = "kafka.producer.acks"
	acks := s.Choice(key, "all", []string{"all", "-1", "1", "0"}, "Raised to `all`, unless `allowWeakAcks` is set.", conf.Old("requiredAcks"))
	allow := s.Bool("allowWeakAcks", false, "Honour acks of 0 or 1, and so lose events when a broker dies.")
	weak, isWeak := map[string]sarama.RequiredAcks{"0": sarama.NoResponse, "1": sarama.WaitForLocal}[acks]
	switch c.acks = sarama.WaitForAll; {
	case isWeak && allow:
		c.acks = weak
	case isWeak:
		s.Warnf(key, "acks = %s loses events when a broker dies, so it is raised to all; if you mean it, set allowWeakAcks = true", acks)
	}
}

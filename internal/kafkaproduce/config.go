// Package kafkaproduce delivers a channel's events to Kafka in whole, idempotent
// record batches, for the Kafka sink and the Kafka channel.
//
// A partition has at most one unacknowledged batch. Before it is sent, a note in
// the channel records its events, producer id and sequence number. After an
// error or a crash exactly that batch is sent again, and a broker that already
// has it ignores it.
package kafkaproduce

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
	sink.Settlers[noteKind] = settle
}

// Config says where events go and how they become records.
type Config struct {
	Cluster kafkaclient.Settings
	// Topic is compiled from TopicText.
	Topic     *pathtemplate.Template
	TopicText string
	// TopicHeader is "" if events cannot choose their topic. They never can
	// choose one for which IsOrigin, if set, holds.
	TopicHeader string
	IsOrigin    func(topic string) bool
	Shape       Shape

	partitionHeader string
	partition       int // -1 if not fixed
	acks            sarama.RequiredAcks
	maxRequestSize  int
}

// Configure declares and reads the keys that the sink and the channel share.
// The caller sets the topic and the rest of the shape.
func Configure(s *conf.Section, cluster kafkaclient.Settings) *Config {
	c := &Config{Cluster: cluster}
	c.partitionHeader = s.String("partitionIdHeader", "", "Header that holds the partition's number.")
	c.partition = s.Int("defaultPartitionId", -1,
		"Partition of the other events. With -1, keys are hashed as in Java, and batches without take turns.", conf.Range(-1, 1<<30))
	c.Shape.Compression = s.Choice("kafka.producer.compression.type", "none", []string{"none", "gzip", "snappy", "lz4", "zstd"},
		"Compression of the batches.")
	c.maxRequestSize = s.Int("kafka.producer.max.request.size", 1<<20, "Most bytes in a batch. A larger event is set aside.", conf.AtLeast(1))
	c.acks = configureAcks(s)

	s.Unused("A batch is whatever has arrived, and is sent at once.",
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
	return c
}

func configureAcks(s *conf.Section) sarama.RequiredAcks {
	const key = "kafka.producer.acks"
	acks := s.Choice(key, "all", []string{"all", "-1", "1", "0"}, "Raised to `all`, unless `allowWeakAcks` is set.", conf.Old("requiredAcks"))
	allow := s.Bool("allowWeakAcks", false, "Honour acks of 0 or 1, and so lose events when a broker dies.")
	weak, isWeak := map[string]sarama.RequiredAcks{"0": sarama.NoResponse, "1": sarama.WaitForLocal}[acks]
	if isWeak && allow {
		return weak
	} else if isWeak {
		s.Warnf(key, "acks = %s loses events when a broker dies, so it is raised to all; if you mean it, set allowWeakAcks = true", acks)
	}
	return sarama.WaitForAll
}

// SetTopic takes the value of a key as the topic, with the escapes of hdfs.path.
func (c *Config) SetTopic(s *conf.Section, key, topic string) {
	zone, _ := pathtemplate.LoadZone(s.Host.Properties["user.timezone"]) // an unknown one is UTC, as in Java
	template, warnings, err := pathtemplate.Compile(topic, pathtemplate.Options{Zone: zone})
	if err != nil {
		s.Errorf(key, "%s: %v", key, err)
	} else if !strings.Contains(topic, "%") && !strings.Contains(topic, "${") && !kafkaclient.ValidTopic(topic) {
		s.Errorf(key, "%q cannot be a topic; %s", topic, kafkaclient.TopicRule)
	}
	for _, warning := range warnings {
		s.Warnf(key, "%s: %s", key, warning)
	}
	c.Topic, c.TopicText = template, topic
}

// Open is a sink.Open.
func (c *Config) Open(env *component.Env, in *channel.Taker) (sink.Sink, error) {
	return newSink(c, env, in), nil
}

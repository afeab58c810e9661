// Package kafka is the source that reads Kafka topics as a member of a consumer group.
package kafka

import (
	"slices"
	"strings"

	"github.com/sluice-agent/sluice/conf"
	"github.com/sluice-agent/sluice/internal/javaregex"
	"github.com/sluice-agent/sluice/internal/kafkaclient"
	"github.com/sluice-agent/sluice/internal/kafkaconsume"
	"github.com/sluice-agent/sluice/source"
)

func init() {
	source.Types.Register(conf.Type[source.Open]{
		Name:      "kafka",
		Class:     "org.apache.flume.source.kafka.KafkaSource",
		Help:      "Reads Kafka topics as a member of a consumer group. Each record is an event with the headers `topic`, `partition`, `offset`, `timestamp` and `key`.",
		Configure: configure,
	})
}

func configure(s *conf.Section) source.Open {
	brokers := func(key *conf.KeyDoc) {
		key.Required = false
		key.Help += " Required, unless `zookeeperConnect` is set."
	}
	cluster := kafkaclient.Configure(s, "kafka.consumer.", brokers)
	c := kafkaconsume.Configure(s)
	c.Cluster = cluster
	if key := "kafka.bootstrap.servers"; !s.Has(key) && !s.Has("zookeeperConnect") {
		s.Errorf(key, "it has no brokers: set %s, or zookeeperConnect for a cluster that uses ZooKeeper", key)
	}
	configureTopics(s, &c)

	c.FlumeEvent = s.Bool("useFlumeEventFormat", false, "Read each value as an Avro record of headers and a body. Any other value is set aside.")
	c.Headers.Origin = true
	setTopic := s.Bool("setTopicHeader", true, "Give events a header with their topic.")
	if name := s.String("topicHeader", "topic", "Name of that header."); setTopic {
		c.Headers.Topic = name
		s.DeclareOrigin(conf.Origin{Header: name, Matches: func(topic string) bool {
			return c.Pattern != nil && c.Pattern.MatchString(topic) || c.Pattern == nil && slices.Contains(c.Topics, topic)
		}})
	}
	c.Headers.Copied = s.Prefixed("header.", "<header>", "Name of the record header that this event header is copied from.")

	s.Unused("A batch is whatever has arrived, and is stored at once.", "batchSize", "batchDurationMillis")
	s.Unused("The broker answers as soon as there are records.", "backoffSleepIncrement", "maxBackoffSleep")
	return c.Open
}

func configureTopics(s *conf.Section, c *kafkaconsume.Config) {
	const listKey, patternKey = "kafka.topics", "kafka.topics.regex"
	c.Topics = s.Names(listKey, "Topics, separated by commas.", conf.Old("topic"))
	pattern := s.String(patternKey, "", "Java pattern that the whole of a topic's name must match. It replaces the list.")
	switch {
	case pattern != "":
		var err error
		if c.Pattern, err = javaregex.CompileFull(pattern); err != nil {
			s.Errorf(patternKey, "%s: %v", patternKey, err)
		}
		if len(c.Topics) > 0 {
			s.Warnf(listKey, "%s is ignored, as %s is set; remove one of them", listKey, patternKey)
		}
		return
	case !s.Has(listKey) && !s.Has(patternKey):
		s.Errorf(listKey, "it has no topics: set %s or %s", listKey, patternKey)
	case len(c.Topics) == 0 && !s.Has(patternKey):
		s.Errorf(listKey, "%s names no topic", listKey)
	}
	for _, topic := range c.Topics {
		if !kafkaclient.ValidTopic(topic) && !strings.Contains(topic, "${") {
			s.Errorf(listKey, "%q cannot be a topic; %s, or set %s for a pattern", topic, kafkaclient.TopicRule, patternKey)
		}
	}
}

// Package kafkaconsume reads Kafka topics as a member of a consumer group. It is
// the Kafka source, and the reading half of the Kafka channel.
//
// Each partition is read as a stream, whose cursor the channels store with the
// events. The group's offset follows, and names the stream in its metadata. While
// it does, the cursor is the better record. Any other offset is an operator's or
// another member's, and starts a new stream.
//
// The package speaks the group protocol through sarama's Broker. sarama's own
// consumer cannot report a failed commit, take a killed member's place, or bound
// its memory across partitions.
package kafkaconsume

import (
	"strings"
	"time"

	"github.com/IBM/sarama"

	"github.com/sluice-agent/sluice/conf"
	"github.com/sluice-agent/sluice/internal/javaregex"
	"github.com/sluice-agent/sluice/internal/kafkaclient"
)

// The values of Config.OffsetReset.
const (
	Earliest = "earliest"
	Latest   = "latest"
	None     = "none"
)

// Config says what to read and what events to make of it. Start from Configure.
type Config struct {
	// Cluster may lack brokers if ZooKeeper is set.
	Cluster kafkaclient.Settings
	Topics  []string
	// Pattern, if set, chooses the topics instead.
	Pattern *javaregex.Regexp
	Group   string
	// OffsetReset says where to start a partition for which the group has no offset.
	OffsetReset string
	// ZooKeeper is a connect string. With MigrateOffsets, an offset that the group
	// has there comes before OffsetReset.
	ZooKeeper      string
	MigrateOffsets bool

	// FlumeEvent says that values are Avro records of headers and a body.
	FlumeEvent bool
	Headers    Headers

	sessionTimeout time.Duration
	fetchWait      time.Duration
	fetchMinBytes  int
	isolation      sarama.IsolationLevel
	createTopics   bool
	strategies     []sarama.BalanceStrategy
}

// Headers says which headers events get besides `key`.
type Headers struct {
	// Origin adds timestamp, partition and offset.
	Origin bool
	// Topic, unless empty, names the header that gets the topic.
	Topic string
	// Copied gives, by event header, the record header to copy.
	Copied map[string]string
}

const prefix = "kafka.consumer."

// Configure declares and reads the keys that the source and the channel share:
// those under kafka.consumer. that are not about the connection, and those for
// ZooKeeper. The caller sets Cluster, the topics, FlumeEvent and Headers.
func Configure(s *conf.Section) Config {
	c := Config{Group: s.String(prefix+"group.id", "flume", "The consumer group, whose members share the partitions.", conf.Old("groupId"))}
	// Honouring this common slip would move a flow that comes from Flume to a group without offsets.
	const slip = "kafka.group.id"
	if s.Unused("Flume ignores it too.", slip); s.Has(slip) {
		s.Warnf(slip, "%s is ignored, as in Flume, and the group is %s; to change that, set %sgroup.id", slip, c.Group, prefix)
	}
	c.OffsetReset = s.Choice(prefix+"auto.offset.reset", Earliest, []string{Earliest, Latest, None, "smallest", "largest"},
		"Where to start if the group has no offset.", conf.Old("kafka.auto.offset.reset"))
	if current, old := map[string]string{"smallest": Earliest, "largest": Latest}[c.OffsetReset]; old {
		c.OffsetReset = current
	}
	if s.Choice(prefix+"isolation.level", "read_committed", []string{"read_committed", "read_uncommitted"},
		"Whether to leave out the records of aborted transactions, and wait for open ones.") == "read_committed" {
		c.isolation = sarama.ReadCommitted
	}
	c.sessionTimeout = s.Duration(prefix+"session.timeout.ms", 10_000, time.Millisecond,
		"How long the group waits for a silent member before others get its partitions.", conf.Range(3000, 1<<30))
	c.fetchWait = s.Duration(prefix+"fetch.max.wait.ms", 500, time.Millisecond, "How long a broker waits for `fetch.min.bytes`.", conf.Range(0, 1<<30))
	c.fetchMinBytes = s.Int(prefix+"fetch.min.bytes", 1, "Bytes that a broker gathers before it answers.", conf.Range(0, 1<<30))
	c.createTopics = s.Bool(prefix+"allow.auto.create.topics", true, "Let the brokers create a listed topic that is missing.")
	c.strategies = configureStrategies(s)

	c.ZooKeeper = s.String("zookeeperConnect", "", "ZooKeeper servers and path, as in `zk1:2181,zk2:2181/kafka`. Brokers are found there if none are listed.")
	c.MigrateOffsets = s.Bool("migrateZookeeperOffsets", true, "Start from the group's offsets in ZooKeeper where it has none in Kafka.")

	s.Unused("Offsets are committed once their events are safe.", prefix+"enable.auto.commit", prefix+"auto.commit.interval.ms", "kafka.auto.commit.enable")
	s.Unused("Fetches are sized to bound memory, and a record of any size is read.", prefix+"max.poll.records", prefix+"fetch.max.bytes",
		prefix+"max.partition.fetch.bytes", prefix+"timeout.ms", prefix+"check.crcs", prefix+"retry.backoff.ms")
	s.Unused("A heartbeat goes out each second, even while a channel is full.", prefix+"heartbeat.interval.ms", prefix+"max.poll.interval.ms")
	s.Unused("A restarted agent takes its old place in the group anyway.", prefix+"group.instance.id")
	s.Unused("Keys and values are taken as they are.", prefix+"key.deserializer", prefix+"value.deserializer")
	s.Refused("sluice runs no Java: remove the key", prefix+"interceptor.classes")
	return c
}

// configureStrategies returns both strategies, the preferred one first, so that
// the agent fits into a group that uses either.
func configureStrategies(s *conf.Section) []sarama.BalanceStrategy {
	const key = prefix + "partition.assignment.strategy"
	byRange, roundRobin := sarama.NewBalanceStrategyRange(), sarama.NewBalanceStrategyRoundRobin()
	names := s.Names(key, "Kafka's `RangeAssignor`, which is the default, or `RoundRobinAssignor`.")
	for _, name := range names {
		switch strings.TrimSuffix(strings.ToLower(name[strings.LastIndex(name, ".")+1:]), "assignor") {
		case sarama.RangeBalanceStrategyName:
			return []sarama.BalanceStrategy{byRange, roundRobin}
		case sarama.RoundRobinBalanceStrategyName:
			return []sarama.BalanceStrategy{roundRobin, byRange}
		}
	}
	if len(names) > 0 {
		s.Warnf(key, "sluice has only RangeAssignor and RoundRobinAssignor; the group's other members must list one of them")
	}
	return []sarama.BalanceStrategy{byRange, roundRobin}
}

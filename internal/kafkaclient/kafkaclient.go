// Package kafkaclient sets up a Kafka client from the keys that Java's has.
package kafkaclient

import (
	"context"
	"fmt"
	"net"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/IBM/sarama"
	"github.com/rcrowley/go-metrics"

	"github.com/sluice-agent/sluice/conf"
)

func init() {
	// Nothing reads sarama's metrics, which cost memory and wake an idle agent.
	metrics.UseNilMetrics = true
}

// Settings say how to reach a cluster.
type Settings struct {
	Brokers        []string
	ClientID       string
	RequestTimeout time.Duration
	MetadataAge    time.Duration
}

// Defaults returns the settings for brokers that no config names.
func Defaults(brokers []string) Settings {
	return Settings{Brokers: brokers, ClientID: "sluice", RequestTimeout: 30 * time.Second, MetadataAge: 5 * time.Minute}
}

// Configure declares and reads a component's connection keys. prefix is that of
// the keys which Flume passes to its client, and options amend the key that
// lists the brokers.
func Configure(s *conf.Section, prefix string, options ...conf.Option) Settings {
	const key = "kafka.bootstrap.servers"
	options = append([]conf.Option{conf.Required(), conf.Old("brokerList")}, options...)
	var brokers []string
	for _, broker := range s.Names(key, "Brokers as `host:port`, separated by commas.", options...) {
		// Java's client ignores a listener's name in front.
		if _, address, ok := strings.Cut(broker, "://"); ok {
			broker = address
		}
		host, port, err := net.SplitHostPort(broker)
		if _, portErr := strconv.ParseUint(port, 10, 16); (err != nil || portErr != nil || host == "") && !strings.Contains(broker, "${") {
			s.Errorf(key, "the broker %q is not host:port; write it like kafka1:9092", broker)
		}
		brokers = append(brokers, broker)
	}
	c := Defaults(brokers)
	c.ClientID = s.String(prefix+"client.id", c.ClientID, "Name of the client in the brokers' logs and quotas.")
	c.RequestTimeout = s.Duration(prefix+"request.timeout.ms", int(c.RequestTimeout.Milliseconds()), time.Millisecond, "Longest wait for a broker.", conf.Range(1, 1<<30))
	c.MetadataAge = s.Duration(prefix+"metadata.max.age.ms", int(c.MetadataAge.Milliseconds()), time.Millisecond, "How often to look for new partitions.", conf.AtLeast(1))
	if protocol := s.String(prefix+"security.protocol", "PLAINTEXT", "Only `PLAINTEXT` is supported."); !strings.EqualFold(protocol, "PLAINTEXT") {
		s.Errorf(prefix+"security.protocol", "this version of sluice does not support %s; use a PLAINTEXT listener", protocol)
	}
	s.Unused("They have no meaning with `PLAINTEXT`.", prefix+"ssl.", prefix+"sasl.")
	s.Unused("Connections are managed by the client.", prefix+"bootstrap.servers", prefix+"reconnect.backoff.ms", prefix+"reconnect.backoff.max.ms",
		prefix+"connections.max.idle.ms", prefix+"send.buffer.bytes", prefix+"receive.buffer.bytes")
	return c
}

// Connect returns a client that has reached a broker, and whose Config().Version
// suits the cluster. adjust may change the rest of that config.
func (c Settings) Connect(adjust ...func(*sarama.Config)) (sarama.Client, error) {
	return c.ConnectUntil(context.Background(), adjust...)
}

// ConnectUntil is Connect for a client whose calls all fail once ctx has ended.
// So do the connections of its Config().Net.Proxy.Dialer.
func (c Settings) ConnectUntil(ctx context.Context, adjust ...func(*sarama.Config)) (sarama.Client, error) {
	config := sarama.NewConfig()
	config.ClientID = c.ClientID
	config.Net.DialTimeout = min(c.RequestTimeout, 10*time.Second)
	config.Net.Proxy.Enable, config.Net.Proxy.Dialer = true, dialer{ctx, config.Net.DialTimeout}
	config.Net.WriteTimeout = c.RequestTimeout
	// A broker that waits out the request's own timeout still has to answer.
	config.Net.ReadTimeout = c.RequestTimeout + 5*time.Second
	config.Metadata.Full = false
	config.Metadata.RefreshFrequency = c.MetadataAge
	// Enough for a topic that is created on demand; the agent retries beyond that.
	config.Metadata.Retry.Max, config.Metadata.Retry.Backoff = 5, 50*time.Millisecond
	config.Metadata.Timeout = config.Net.ReadTimeout
	var client sarama.Client
	var err error
	if config.Version, err = findVersion(c.Brokers, *config); err == nil {
		// Older brokers hang up on the form of that request which sarama tries first.
		config.ApiVersionsRequest = config.Version.IsAtLeast(sarama.V2_4_0_0)
		for _, f := range adjust {
			f(config)
		}
		client, err = sarama.NewClient(c.Brokers, config)
	}
	if err != nil {
		return nil, fmt.Errorf("connect to %s: %w", strings.Join(c.Brokers, ","), err)
	}
	return client, nil
}

// TopicRule says what ValidTopic accepts.
const TopicRule = "use at most 249 letters, digits, dots, underscores and dashes"

var topicName = regexp.MustCompile(`^[a-zA-Z0-9._-]{1,249}$`)

// ValidTopic reports whether Kafka allows name for a topic.
func ValidTopic(name string) bool {
	return topicName.MatchString(name) && name != "." && name != ".."
}

package kafkaconsume

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/IBM/sarama"
)

// A place is one partition of a topic.
type place struct {
	topic  string
	number int32
}

func (p place) String() string { return fmt.Sprintf("%s-%d", p.topic, p.number) }

func sorted[V any](m map[place]V) []place {
	return slices.SortedFunc(maps.Keys(m), func(a, b place) int {
		return cmp.Or(cmp.Compare(a.topic, b.topic), cmp.Compare(a.number, b.number))
	})
}

// call returns what f does, unless ctx ends first. sarama's calls take no
// context, so f is then left to its timeout, and must share nothing unguarded.
func call[T any](ctx context.Context, f func() (T, error)) (T, error) {
	type result struct {
		value T
		err   error
	}
	done := make(chan result, 1)
	if ctx.Err() == nil {
		go func() {
			value, err := f()
			done <- result{value, err}
		}()
	}
	select {
	case r := <-done:
		return r.value, r.err
	case <-ctx.Done():
		var zero T
		return zero, context.Cause(ctx)
	}
}

// failure returns Kafka's error code as an error that is nil for success.
func failure(code sarama.KError) error {
	if code == sarama.ErrNoError {
		return nil
	}
	return code
}

// A cluster is a connection to the brokers. It is safe for concurrent use.
type cluster struct {
	config  *Config
	client  sarama.Client
	version sarama.KafkaVersion
	// stale says that the group's coordinator may have moved.
	stale atomic.Bool
}

func connect(ctx context.Context, c *Config) (*cluster, error) {
	return call(ctx, func() (_ *cluster, err error) {
		settings := c.Cluster
		if len(settings.Brokers) == 0 {
			if settings.Brokers, err = zooKeeperBrokers(c.ZooKeeper); err != nil {
				return nil, err
			}
		}
		client, err := settings.Connect()
		if err != nil {
			return nil, err
		}
		return &cluster{config: c, client: client, version: client.Config().Version}, nil
	})
}

// isolation is that of the config, if the cluster knows of transactions.
func (c *cluster) isolation() sarama.IsolationLevel {
	if !c.version.IsAtLeast(sarama.V0_11_0_0) {
		return sarama.ReadUncommitted
	}
	return c.config.isolation
}

// close does not wait, as a call that was left behind holds its connection.
func (c *cluster) close() {
	go c.client.Close() //nolint:errcheck // nothing is in flight that anyone waits for
}

// dial returns a connection of the caller's own, for requests that a broker sits on.
func (c *cluster) dial(address string) *sarama.Broker {
	b := sarama.NewBroker(address)
	_ = b.Open(c.client.Config()) // it connects in the background, and the first request reports a failure
	return b
}

func hangUp(b *sarama.Broker) {
	go b.Close() //nolint:errcheck // as in cluster.close
}

// ask runs f on the group's coordinator, which is looked up anew after a failure.
func ask[T any](ctx context.Context, c *cluster, f func(*sarama.Broker) (T, error)) (T, error) {
	return call(ctx, func() (value T, err error) {
		if c.stale.Swap(false) {
			_ = c.client.RefreshCoordinator(c.config.Group) // if that fails, so will what follows
		}
		coordinator, err := c.client.Coordinator(c.config.Group)
		if err != nil {
			return value, fmt.Errorf("find the coordinator of group %s: %w", c.config.Group, err)
		}
		if value, err = f(coordinator); err != nil && !rebalancing(err) {
			c.stale.Store(true)
			if code := sarama.KError(0); !errors.As(err, &code) {
				_ = coordinator.Close() // so that the client opens it again
			}
		}
		return value, err
	})
}

// A layout is what the cluster says of some topics at one moment.
type layout struct {
	clusterID string
	topics    map[string]shape
	// leaders holds each partition's broker, or "" while it has none.
	leaders map[place]string
	// missing says why some topics that were asked for are not in topics.
	missing error
}

type shape struct {
	// id tells a topic from an earlier one of its name. Before Kafka 2.8 it is empty.
	id         string
	partitions int
}

// describe returns the layout of the topics that the config chooses.
func (c *cluster) describe(ctx context.Context) (*layout, error) {
	if pattern := c.config.Pattern; pattern != nil {
		return c.metadata(ctx, sarama.NewMetadataRequest(c.version, nil), func(t *sarama.TopicMetadata) bool {
			return !t.IsInternal && pattern.MatchString(t.Name)
		})
	}
	request := sarama.NewMetadataRequest(c.version, c.config.Topics)
	request.AllowAutoTopicCreation = c.config.createTopics
	return c.metadata(ctx, request, everyTopic)
}

func everyTopic(*sarama.TopicMetadata) bool { return true }

func (c *cluster) metadata(ctx context.Context, request *sarama.MetadataRequest, wanted func(*sarama.TopicMetadata) bool) (*layout, error) {
	response, err := ask(ctx, c, func(b *sarama.Broker) (*sarama.MetadataResponse, error) { return b.GetMetadata(request) })
	if err != nil {
		return nil, err
	}
	l := &layout{topics: map[string]shape{}, leaders: map[place]string{}}
	if response.ClusterID != nil {
		l.clusterID = *response.ClusterID
	}
	addresses := map[int32]string{}
	for _, b := range response.Brokers {
		addresses[b.ID()] = b.Addr()
	}
	for _, t := range response.Topics {
		if !wanted(t) {
			continue
		}
		if len(t.Partitions) == 0 {
			l.missing = errors.Join(l.missing, fmt.Errorf("topic %s: %w", t.Name, cmp.Or(t.Err, sarama.ErrLeaderNotAvailable)))
			continue
		}
		s := shape{partitions: len(t.Partitions)}
		if t.Uuid != (sarama.Uuid{}) {
			s.id = t.Uuid.String()
		}
		l.topics[t.Name] = s
		for _, p := range t.Partitions {
			l.leaders[place{t.Name, p.ID}] = addresses[p.Leader]
		}
	}
	return l, nil
}

// byLeader groups places by their broker's address.
func (l *layout) byLeader(places []place) map[string][]place {
	groups := map[string][]place{}
	for _, p := range places {
		groups[l.leaders[p]] = append(groups[l.leaders[p]], p)
	}
	return groups
}

// bounds returns the first offsets of partitions, or their ends, as which is
// sarama.OffsetOldest or sarama.OffsetNewest.
func (c *cluster) bounds(ctx context.Context, l *layout, places []place, which int64) (map[place]int64, error) {
	offsets := map[place]int64{}
	for address, places := range l.byLeader(places) {
		if address == "" {
			return nil, fmt.Errorf("partition %s: %w", places[0], sarama.ErrLeaderNotAvailable)
		}
		request := sarama.NewOffsetRequest(c.version)
		request.IsolationLevel = c.isolation()
		for _, p := range places {
			request.AddBlock(p.topic, p.number, which, 1)
		}
		b := c.dial(address)
		response, err := call(ctx, func() (*sarama.OffsetResponse, error) { return b.GetAvailableOffsets(request) })
		hangUp(b)
		if err != nil {
			return nil, fmt.Errorf("broker %s: %w", address, err)
		}
		for _, p := range places {
			block := response.GetBlock(p.topic, p.number)
			if block == nil {
				return nil, fmt.Errorf("partition %s: %w", p, sarama.ErrIncompleteResponse)
			}
			if err := failure(block.Err); err != nil {
				return nil, fmt.Errorf("partition %s: %w", p, err)
			}
			offsets[p] = block.Offset
		}
	}
	return offsets, nil
}

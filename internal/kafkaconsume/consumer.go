package kafkaconsume

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/IBM/sarama"

	"github.com/sluice-agent/sluice/channel"
	"github.com/sluice-agent/sluice/component"
	"github.com/sluice-agent/sluice/source"
)

// partingTimeout is how long a stop waits for the brokers.
const partingTimeout = 2 * time.Second

// A Consumer is a source that reads Kafka. Run and Close own its unguarded fields.
type Consumer struct {
	config Config
	env    *component.Env
	out    source.Output
	owner  string

	// cluster is nil while there is no connection.
	cluster atomic.Pointer[cluster]
	// memberID is kept in the channels, so that after a crash the agent takes its
	// own place at once, and the group does not wait for its ghost.
	memberID string
	// first is the layout at start, and ends are where a single pass stops.
	first *layout
	ends  map[place]int64
	// partitions are those of the last session.
	partitions map[place]*partition
	// session is left open by Run while events are still on their way to safety.
	session *session

	// giveUp ends a single pass that has been failing for too long.
	giveUp       context.CancelCauseFunc
	mu           sync.Mutex
	failingSince time.Time

	lag lagGauge
}

var errGaveUp = errors.New("gave up on Kafka")

// Open returns a *Consumer. It does not contact the brokers.
func (c Config) Open(ctx context.Context, env *component.Env, out source.Output) (source.Source, error) {
	consumer := &Consumer{config: c, env: env, out: out, owner: "kafka group " + c.Group}
	cursors, err := out.Resume(ctx, consumer.owner)
	if err != nil {
		return nil, err
	}
	for _, cursor := range cursors {
		if cursor.Stream == consumer.memberStream() {
			consumer.memberID = string(cursor.Data)
		}
	}
	return consumer, nil
}

func (c *Consumer) memberStream() channel.Stream {
	return channel.Stream{Owner: c.owner, ID: "member:" + c.env.Name}
}

// Run implements source.Source.
func (c *Consumer) Run(ctx context.Context) error {
	ctx, c.giveUp = context.WithCancelCause(ctx)
	defer c.giveUp(nil)
	for c.session == nil {
		var s *session
		if c.env.Retry(ctx, "join the consumer group", func() (err error) {
			if s, err = c.join(ctx); err != nil && ctx.Err() == nil {
				c.disconnect()
				c.failed(err)
			}
			return err
		}) != nil {
			break
		}
		if again := s.read(ctx); again {
			s.handOver(ctx)
		} else {
			c.session = s
		}
	}
	parting, cancel := context.WithTimeout(context.WithoutCancel(ctx), partingTimeout)
	defer cancel()
	// The group need not wait for the sinks to drain a channel that is on disk.
	if c.session == nil || c.out.Sync(parting) == nil && c.session.allSafe() {
		c.part(parting)
	}
	if cause := context.Cause(ctx); errors.Is(cause, errGaveUp) {
		return cause
	}
	return nil
}

// Close implements source.Source. What it fails to tell the group is only logged,
// as the channels have it.
func (c *Consumer) Close(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, partingTimeout)
	defer cancel()
	c.part(ctx)
	c.disconnect()
	return nil
}

// part commits the last offsets and leaves the group, unless that has been done.
func (c *Consumer) part(ctx context.Context) {
	if c.session != nil {
		c.session.end(ctx)
		c.session = nil
	}
	if cluster := c.cluster.Load(); cluster != nil && c.memberID != "" {
		if err := cluster.leave(ctx, c.memberID); err != nil {
			c.env.Log.Warn("cannot leave the consumer group, so its other members wait for the session timeout", "error", err)
		}
		c.memberID = ""
		c.lag.measure(ctx, cluster)
	}
}

func (c *Consumer) disconnect() {
	if cluster := c.cluster.Swap(nil); cluster != nil {
		cluster.close()
	}
}

// failed notes a failure to read. A single pass does not outlast them for ever.
func (c *Consumer) failed(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.failingSince.IsZero() {
		c.failingSince = time.Now()
	} else if limit := c.config.Cluster.RequestTimeout; c.env.Once && time.Since(c.failingSince) > limit {
		c.giveUp(fmt.Errorf("%w after %v (%srequest.timeout.ms): %w", errGaveUp, limit, prefix, err))
	}
}

func (c *Consumer) progressed() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.failingSince = time.Time{}
}

// join returns a session in the group's next generation.
func (c *Consumer) join(ctx context.Context) (_ *session, err error) {
	cluster := c.cluster.Load()
	if cluster == nil {
		if cluster, err = connect(ctx, &c.config); err != nil {
			return nil, err
		}
		c.cluster.Store(cluster)
	}
	for {
		s, err := c.tryJoin(ctx, cluster)
		if errors.Is(err, sarama.ErrUnknownMemberId) {
			c.memberID = ""
		}
		if !rebalancing(err) {
			return s, err
		}
	}
}

func (c *Consumer) tryJoin(ctx context.Context, cluster *cluster) (*session, error) {
	l, err := c.survey(ctx, cluster)
	if err != nil {
		return nil, err
	}
	joined, err := cluster.join(ctx, c.memberID, slices.Sorted(maps.Keys(l.topics)))
	if (err == nil || errors.Is(err, sarama.ErrMemberIdRequired)) && joined.MemberId != c.memberID {
		c.memberID = joined.MemberId
		c.out.Mark(channel.Cursor{Stream: c.memberStream(), Data: []byte(c.memberID)})
		if err := c.out.Sync(ctx); err != nil {
			return nil, err
		}
	}
	if err != nil {
		return nil, fmt.Errorf("group %s: %w", c.config.Group, err)
	}
	m, err := cluster.sync(ctx, joined)
	if err != nil {
		return nil, fmt.Errorf("group %s: %w", c.config.Group, err)
	}
	partitions, err := c.claim(ctx, m, l)
	if err != nil {
		return nil, err
	}
	c.partitions = partitions
	c.env.Log.Info("joined the consumer group", "group", c.config.Group, "generation", m.generation, "partitions", len(partitions), "of", len(l.leaders))
	return startSession(c, m, l), nil
}

// survey returns the layout of the topics, and keeps the first.
func (c *Consumer) survey(ctx context.Context, cluster *cluster) (*layout, error) {
	l, err := cluster.describe(ctx)
	if err != nil || c.first != nil {
		return l, err
	}
	if c.env.Once {
		if l.missing != nil {
			return nil, l.missing
		}
		if c.ends, err = cluster.bounds(ctx, l, sorted(l.leaders), sarama.OffsetNewest); err != nil {
			return nil, err
		}
	}
	if c.config.Pattern != nil && len(l.topics) == 0 {
		c.env.Log.Warn("no topic matches the pattern yet; it must match the whole name", "pattern", c.config.Pattern.String())
	}
	c.first = l
	return l, nil
}

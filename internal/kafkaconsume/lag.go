package kafkaconsume

import (
	"context"
	"sync"
	"time"

	"github.com/IBM/sarama"
)

const (
	// lagAge is how long a measurement is good for, and lagTimeout how long one may take.
	lagAge     = 500 * time.Millisecond
	lagTimeout = time.Second
)

type lagGauge struct {
	mu       sync.Mutex
	value    int64
	measured time.Time
}

// Lag returns how many offsets of the topics the whole group has yet to commit.
// It asks the brokers, for at most a second, and without them returns the last
// answer, or 0. It may be called at any time, also after Close.
func (c *Consumer) Lag() int64 {
	if _, age := c.lag.last(); age > lagAge {
		if cluster := c.cluster.Load(); cluster != nil {
			c.lag.measure(context.Background(), cluster)
		}
	}
	value, _ := c.lag.last()
	return value
}

func (g *lagGauge) last() (value int64, age time.Duration) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.value, time.Since(g.measured)
}

func (g *lagGauge) measure(ctx context.Context, c *cluster) {
	ctx, cancel := context.WithTimeout(ctx, lagTimeout)
	defer cancel()
	g.mu.Lock()
	defer g.mu.Unlock()
	if value, err := c.lag(ctx); err == nil {
		g.value = value
	}
	g.measured = time.Now()
}

func (c *cluster) lag(ctx context.Context) (lag int64, err error) {
	l, err := c.describe(ctx)
	if err != nil {
		return 0, err
	}
	places := sorted(l.leaders)
	group, err := c.committed(ctx, places)
	if err != nil {
		return 0, err
	}
	firsts, err := c.bounds(ctx, l, places, sarama.OffsetOldest)
	if err != nil {
		return 0, err
	}
	ends, err := c.bounds(ctx, l, places, sarama.OffsetNewest)
	for p, end := range ends {
		lag += max(end-max(firsts[p], group[p].offset), 0)
	}
	return lag, err
}

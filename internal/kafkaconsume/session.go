package kafkaconsume

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"sync"
	"time"

	"github.com/IBM/sarama"
)

const (
	// beatInterval is the time between heartbeats, and between commits.
	beatInterval = time.Second
	// recommitInterval keeps the offsets of quiet partitions from expiring, as
	// they do before Kafka 2.1 even while the group has members.
	recommitInterval = 10 * time.Minute
	// handOverTimeout is how long a rebalance waits for a memory channel's sinks.
	handOverTimeout = 5 * time.Second
	// watchInterval is the longest time between looks at the topics, and
	// troubleInterval the time while something is wrong.
	watchInterval   = 30 * time.Second
	troubleInterval = 500 * time.Millisecond
)

// A session is the agent's time in one generation of the group.
type session struct {
	consumer   *Consumer
	member     *member
	layout     *layout
	partitions map[place]*partition

	// current ends, through rejoin, once the member has to join again.
	current context.Context
	rejoin  context.CancelFunc
	// trouble asks for a look at the topics.
	trouble chan struct{}

	stopKeeping context.CancelFunc
	keeper      sync.WaitGroup
	// published are the offsets that the group has confirmed. They are the
	// keeper's while it runs.
	published map[place]int64
}

func startSession(c *Consumer, m *member, l *layout) *session {
	s := &session{consumer: c, member: m, layout: l, partitions: c.partitions, trouble: make(chan struct{}, 1), published: map[place]int64{}}
	s.current, s.rejoin = context.WithCancel(context.Background())
	ctx, stop := context.WithCancel(context.Background())
	s.stopKeeping = stop
	s.keeper.Go(func() { s.keep(ctx) })
	return s
}

// keep sends heartbeats and commits until ctx ends or the membership is lost.
func (s *session) keep(ctx context.Context) {
	defer s.rejoin()
	env, heard, recommitted := s.consumer.env, time.Now(), time.Now()
	for ticks := time.Tick(beatInterval); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		beat, cancel := context.WithTimeout(ctx, s.member.config.sessionTimeout)
		switch err := s.member.heartbeat(beat); {
		case err == nil:
			heard = time.Now()
		case errors.Is(err, sarama.ErrRebalanceInProgress):
			heard = time.Now()
			s.rejoin()
		case ctx.Err() == nil && (expelled(err) || time.Since(heard) > s.member.config.sessionTimeout):
			env.Log.Warn("lost the place in the consumer group; a member that takes over repeats what was read since the last commit", "error", err)
			cancel()
			return
		}
		if time.Since(recommitted) > recommitInterval {
			clear(s.published)
			recommitted = time.Now()
		}
		if err := s.publish(beat); err != nil && ctx.Err() == nil && !rebalancing(err) {
			env.Warn("cannot commit the group's offsets; will keep trying", slog.Any("error", err))
		}
		cancel()
	}
}

// safe returns how far each partition's events are out of a crash's reach.
func (s *session) safe() map[place]int64 {
	byID := map[string]int64{}
	for _, cursor := range s.consumer.out.Safe(s.consumer.owner) {
		byID[cursor.ID] = cursor.Position
	}
	offsets := map[place]int64{}
	for at, p := range s.partitions {
		if offset, ok := byID[p.cursor.ID]; ok {
			offsets[at] = offset
		}
	}
	return offsets
}

// allSafe reports whether that is all that was read. No fetcher may be running.
func (s *session) allSafe() bool {
	for at, offset := range s.safe() {
		if offset < s.partitions[at].next {
			return false
		}
	}
	return true
}

// publish brings the group's offsets up to the safe ones.
func (s *session) publish(ctx context.Context) error {
	safe, changed := s.safe(), map[place]groupOffset{}
	for at, offset := range safe {
		if published, ok := s.published[at]; !ok || published != offset {
			changed[at] = s.partitions[at].stream.at(offset)
		}
	}
	if err := s.member.commit(ctx, changed); err != nil {
		return err
	}
	s.published = safe
	return nil
}

// handOver ends the session so that another member can go on from exactly here.
func (s *session) handOver(ctx context.Context) {
	wait, cancel := context.WithTimeout(ctx, handOverTimeout)
	defer cancel()
	for s.consumer.out.Sync(wait) == nil && !s.allSafe() && wait.Err() == nil {
		time.Sleep(20 * time.Millisecond)
	}
	// A stop must not cut this short: the member may not get to commit again.
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), handOverTimeout)
	defer cancel()
	_ = s.consumer.out.Sync(last) // allSafe tells the outcome
	if !s.allSafe() {
		s.consumer.env.Log.Warn("the group is rebalancing while events wait in memory; a member that takes over their partition repeats them")
	}
	s.end(last)
}

// end stops the heartbeats and commits for the last time.
func (s *session) end(ctx context.Context) {
	s.stopKeeping()
	s.keeper.Wait()
	if err := s.publish(ctx); err != nil {
		s.consumer.env.Log.Warn("cannot commit the last offsets; this agent goes on from its channels, but another member would repeat events", "error", err)
	}
}

// read runs fetchers until ctx ends, a single pass is complete, or the member has
// to join again, which it reports.
func (s *session) read(ctx context.Context) (again bool) {
	reading, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.current, cancel)()
	for reading.Err() == nil {
		round, stop := context.WithCancel(reading)
		var fetchers sync.WaitGroup
		l, waiting := s.layout, s.unfinished()
		if len(waiting) == 0 && s.consumer.env.Once {
			stop()
			return false
		}
		groups := l.byLeader(waiting)
		for address, places := range groups {
			if address != "" {
				fetchers.Go(func() { newFetcher(s, l, address, places, len(groups)).run(round) })
			}
		}
		if s.consumer.env.Once && groups[""] == nil {
			go func() {
				fetchers.Wait()
				stop()
			}()
		}
		s.watch(round, groups[""])
		stop()
		fetchers.Wait()
	}
	return ctx.Err() == nil
}

func (s *session) unfinished() (places []place) {
	for at, p := range s.partitions {
		// A partition that is newer than the pass has no end, and so is done.
		if end, known := s.consumer.ends[at]; !s.consumer.env.Once || known && !p.done && p.next != end {
			places = append(places, at)
		}
	}
	return places
}

func (s *session) reportTrouble(err error) {
	s.consumer.failed(err)
	select {
	case s.trouble <- struct{}{}:
	default:
	}
}

// watch returns when ctx ends or the layout has changed.
func (s *session) watch(ctx context.Context, leaderless []place) {
	for {
		wait := min(s.member.config.Cluster.MetadataAge, watchInterval)
		problem := s.layout.missing
		if len(leaderless) > 0 {
			problem = errors.Join(problem, fmt.Errorf("partition %s: %w", leaderless[0], sarama.ErrLeaderNotAvailable))
			s.consumer.failed(problem)
		}
		if problem != nil {
			wait = min(wait, troubleInterval)
		}
		select {
		case <-ctx.Done():
			return
		case <-s.trouble:
		case <-time.After(wait):
		}
		if changed, err := s.look(ctx); changed {
			return
		} else if problem = errors.Join(problem, err); problem != nil && ctx.Err() == nil {
			s.consumer.env.Warn("cannot read some topics; will keep trying", slog.Any("error", problem))
		}
	}
}

// look asks for the layout. A change of more than leaders calls for a rebalance.
func (s *session) look(ctx context.Context) (changed bool, err error) {
	l, err := s.member.describe(ctx)
	if err != nil {
		return false, err
	}
	counts, err := s.member.countPartitions(ctx)
	if err != nil {
		return false, err
	}
	if !maps.Equal(l.topics, s.layout.topics) || !maps.Equal(counts, s.member.planned) {
		s.rejoin()
		<-ctx.Done()
		return true, nil
	}
	changed = !maps.Equal(l.leaders, s.layout.leaders)
	s.layout = l
	return changed, nil
}

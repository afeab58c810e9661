package kafkaproduce

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/IBM/sarama"

	"github.com/sluice-agent/sluice/event"
	"github.com/sluice-agent/sluice/internal/kafkaclient"
)

// anyPartition is that of events which may go to any.
const anyPartition = -1

// A route says where a run of events goes.
type route struct {
	target
	end int
	// refusal, unless empty, says why these events can go nowhere.
	refusal string
}

// route finds the target of event from, and how many after it share that.
func (s *kafkaSink) route(b *event.Batch, from int, now time.Time) (route, error) {
	r := route{end: b.Len()}
	// same narrows the run to the events that agree on a header.
	same := func(name string) (string, bool) {
		if values := b.Column(name); values != nil {
			end := from + 1
			for end < r.end && values[end] == values[from] {
				end++
			}
			r.end = end
		}
		return b.Header(from, name)
	}
	// Keys and partitions come first: they make the shortest runs.
	key, hasKey := same(keyHeader)
	partition, hasPartition := same(s.partitionHeader)
	var hasTopic bool
	if r.Topic, hasTopic = same(s.TopicHeader); !hasTopic || s.IsOrigin != nil && s.IsOrigin(r.Topic) {
		run := s.Topic.Run(b.Slice(from, r.end), 0, now)
		if run.Err != nil {
			return r, run.Err
		}
		r.Topic, r.end = run.Text, from+run.End
	}
	if s.topics[r.Topic] == nil && !kafkaclient.ValidTopic(r.Topic) {
		r.refusal = fmt.Sprintf("%.300q cannot be a topic; %s", r.Topic, kafkaclient.TopicRule)
		return r, nil
	}
	t, err := s.topicNamed(r.Topic)
	if err != nil && r.Topic != s.TopicText && s.isHopeless(t, err) {
		r.refusal = fmt.Sprintf("its headers lead to %v; create the topic or allow writing to it", err)
		return r, nil
	} else if err != nil {
		return r, err
	}
	t.keyed = t.keyed || hasKey

	switch {
	case hasPartition:
		number, err := strconv.ParseUint(partition, 10, 31)
		if err == nil && int(number) >= t.partitions {
			if err := s.refresh(t); err != nil {
				return r, err
			}
		}
		if r.Partition = int32(number); err != nil || int(number) >= t.partitions {
			r.refusal = fmt.Sprintf("the header %s is %.30q, and topic %s has partitions 0 to %d", s.partitionHeader, partition, r.Topic, t.partitions-1)
		}
	case s.partition >= t.partitions:
		return r, errors.Join(s.refresh(t), fmt.Errorf("defaultPartitionId is %d, and topic %s has %d partitions", s.partition, r.Topic, t.partitions))
	case s.partition >= 0:
		r.Partition = int32(s.partition)
	case hasKey:
		r.Partition, err = t.hash.Partition(&sarama.ProducerMessage{Key: sarama.StringEncoder(key)}, int32(t.partitions))
	default:
		r.Partition = anyPartition
	}
	return r, err
}

// A topic is what the sink knows of one.
type topic struct {
	name string
	hash sarama.Partitioner
	// partitions and writable are as of the round in which they were looked up.
	round      int
	partitions int
	writable   []int32
	refreshed  time.Time
	// failure is that of the look-up, and failing when they began to fail.
	failure error
	failing time.Time
	// keyed says that some of its events have a key.
	keyed bool
	// turn picks the partition of events without a key.
	turn int
	// limit is the most bytes in a batch of several events. It halves when the
	// broker refuses a batch, and creeps back.
	limit int
}

func (s *kafkaSink) topicNamed(name string) (*topic, error) {
	t := s.topics[name]
	if t == nil {
		t = &topic{name: name, hash: sarama.NewMurmur2Partitioner(name), turn: rand.IntN(1 << 20), limit: s.maxRequestSize, refreshed: time.Now()}
		s.topics[name] = t
	}
	if t.round == s.rounds {
		return t, t.failure
	}
	if time.Since(t.refreshed) > s.Cluster.MetadataAge {
		t.refreshed = time.Now()
		_ = s.client.RefreshMetadata(name) // what is known will do meanwhile
	}
	if t.round, t.failure = s.rounds, s.lookUp(t); t.failure == nil {
		t.failing = time.Time{}
	} else if t.failing.IsZero() {
		t.failing = time.Now()
	}
	return t, t.failure
}

// isHopeless reports whether a topic that events have chosen has been missing or
// forbidden for a whole request timeout, while another topic is not.
func (s *kafkaSink) isHopeless(t *topic, err error) bool {
	if !isAny(err, sarama.ErrUnknownTopicOrPartition, sarama.ErrTopicAuthorizationFailed) || time.Since(t.failing) < s.Cluster.RequestTimeout {
		return false
	}
	for _, other := range s.topics {
		if other.failure == nil {
			return true
		}
	}
	if !kafkaclient.ValidTopic(s.TopicText) {
		return false
	}
	_, err = s.topicNamed(s.TopicText)
	return err == nil
}

// forgetOldTopics keeps topics that are named by date or header from piling up.
func (s *kafkaSink) forgetOldTopics() {
	const manyTopics = 1000
	if len(s.topics) > manyTopics {
		maps.DeleteFunc(s.topics, func(_ string, t *topic) bool { return t.round < s.rounds-manyTopics })
	}
}

// lookUp asks the client, which asks a broker only if it does not know.
func (s *kafkaSink) lookUp(t *topic) error {
	all, err := s.client.Partitions(t.name)
	if err != nil {
		return fmt.Errorf("topic %s: %w", t.name, err)
	}
	if t.writable, err = s.client.WritablePartitions(t.name); err != nil || len(t.writable) == 0 {
		t.writable = all // sending will say what is wrong
	}
	t.partitions = len(all)
	return nil
}

// refresh asks a broker for partitions that were added, at most once a second.
func (s *kafkaSink) refresh(t *topic) error {
	if time.Since(t.refreshed) < time.Second {
		return nil
	}
	if err := s.client.RefreshMetadata(t.name); err != nil {
		return fmt.Errorf("topic %s: %w", t.name, err)
	}
	t.refreshed = time.Now()
	return s.lookUp(t)
}

package main

import (
	"context"
	"errors"

	"github.com/IBM/sarama"

	"github.com/sluice-agent/sluice/test/services"
)

// topic is the trial's Kafka topic.
type topic struct {
	*trial
	client sarama.Client
}

func newTopic(ctx context.Context, t *trial) (topic, error) {
	if err := t.bench.kafka.CreateTopic(ctx, services.Topic{Name: t.name, Partitions: t.bench.partitions}); err != nil {
		return topic{}, err
	}
	client, err := t.bench.kafka.Client()
	return topic{t, client}, err
}

func (t topic) progress() (have, want int64, err error) {
	for partition := range int32(t.bench.partitions) {
		end, err := t.client.GetOffset(t.name, partition, sarama.OffsetNewest)
		if err != nil {
			return 0, 0, err
		}
		have += end
	}
	return have, int64(t.lines), nil
}

func (t topic) hidesTail() bool { return false }

func (t topic) read(ctx context.Context, check *checker) error {
	return services.ReadTopic(ctx, t.bench.kafka.Brokers(), t.name, func(r services.Record) error {
		_, err := check.add(r.Value)
		return err
	})
}

func (t topic) remove() error {
	return errors.Join(t.client.Close(), t.bench.kafka.DeleteTopic(t.name))
}

package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice-agent/sluice/test/services"
)

const inputPartitions = 100

var kafkaSourceMemory = target{limit{label: "Peak memory", unit: " MB", bound: 128}, peakMemory.value}

// inputTopic holds the trial's lines. Runs share it, each with a group of its own.
func (t *trial) inputTopic() string { return fmt.Sprint("input-", t.lines) }

func kafkaSource(t *trial) string {
	return fmt.Sprintf(`a1.sources = r1
a1.sources.r1.type = org.apache.flume.source.kafka.KafkaSource
a1.sources.r1.kafka.bootstrap.servers = %s
a1.sources.r1.kafka.topics = %s
a1.sources.r1.kafka.consumer.group.id = %s
a1.sources.r1.kafka.consumer.auto.offset.reset = earliest
`, t.brokers(), t.inputTopic(), t.name)
}

const tunedKafkaSource = `a1.sources.r1.kafka.consumer.max.poll.records = 10000
a1.sources.r1.kafka.consumer.receive.buffer.bytes = 1048576
`

// fillInputTopic deals the lines out to the partitions, uncompressed, unless an earlier run has.
func (t *trial) fillInputTopic(ctx context.Context) error {
	admin, err := t.bench.kafka.Client()
	if err != nil {
		return err
	}
	err = admin.RefreshMetadata()
	topics, listErr := admin.Topics()
	if err := errors.Join(err, listErr, admin.Close()); err != nil || slices.Contains(topics, t.inputTopic()) {
		return err
	}
	if err := t.bench.kafka.CreateTopic(ctx, services.Topic{Name: t.inputTopic(), Partitions: inputPartitions}); err != nil {
		return err
	}
	client, err := kgo.NewClient(kgo.SeedBrokers(t.bench.kafka.Brokers()...), kgo.DefaultProduceTopic(t.inputTopic()),
		kgo.RecordPartitioner(kgo.RoundRobinPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.ProducerBatchMaxBytes(64<<10), kgo.MaxBufferedRecords(100_000))
	if err != nil {
		return err
	}
	defer client.Close()
	produced := kgo.AbortingFirstErrPromise(client)
	for number := range t.lines {
		client.Produce(ctx, kgo.SliceRecord(t.bench.input.line(number)), produced.Promise())
	}
	return produced.Err()
}

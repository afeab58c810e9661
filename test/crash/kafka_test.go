package crash

import (
	"context"
	"fmt"
	"strings"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice-agent/sluice/test/rig"
)

// keyedByLog gives the events of each log a key of their own.
const keyedByLog = `
a1.sources.r1.headers.a.key = a
a1.sources.r1.headers.b.key = b
a1.sources.r1.headers.c.key = c`

// A topic is one on a real or fake cluster.
type topic struct {
	rig     *rig.Rig
	brokers []string
	name    string
}

func (k topic) sink(name, channel string) string {
	return section("sinks."+name, "type = org.apache.flume.sink.kafka.KafkaSink", "channel = "+channel,
		"kafka.bootstrap.servers = "+strings.Join(k.brokers, ","), "kafka.topic = "+k.name)
}

// ends returns each partition's number of records.
func (k topic) ends() ([]int64, error) {
	client, err := sarama.NewClient(k.brokers, nil)
	if err != nil {
		return nil, err
	}
	defer func() { _ = client.Close() }() // only read from
	partitions, err := client.Partitions(k.name)
	if err != nil {
		return nil, err
	}
	ends := make([]int64, len(partitions))
	for _, p := range partitions {
		if ends[p], err = client.GetOffset(k.name, p, sarama.OffsetNewest); err != nil {
			return nil, err
		}
	}
	return ends, nil
}

// size waits for partitions that have no leader.
func (k topic) size() (records int64) {
	var ends []int64
	await(k.rig, "the topic's end offsets", serverPatience, func() bool {
		var err error
		ends, err = k.ends()
		return err == nil
	})
	for _, end := range ends {
		records += end
	}
	return records
}

// A fakeTopic has four partitions on two brokers inside the test.
type fakeTopic struct{ topic }

func newFakeTopic(r *rig.Rig, options ...kfake.Opt) fakeTopic {
	cluster, err := kfake.NewCluster(append(options, kfake.NumBrokers(2), kfake.SeedTopics(4, "lines"))...)
	rig.Must(r.T, err)
	r.T.Cleanup(cluster.Close)
	return fakeTopic{topic{r, cluster.ListenAddrs(), "lines"}}
}

func (k fakeTopic) read(t *tally) {
	client, err := kgo.NewClient(kgo.SeedBrokers(k.brokers...), kgo.ConsumeTopics(k.name))
	rig.Must(k.rig.T, err)
	defer client.Close()
	ctx, cancel := context.WithTimeout(k.rig.T.Context(), rig.Patience)
	defer cancel()
	for left := k.size(); left > 0; {
		fetches := client.PollFetches(ctx)
		rig.Must(k.rig.T, fetches.Err())
		for _, record := range fetches.Records() {
			t.add(fmt.Sprint(record.Partition), string(record.Value))
			left--
		}
	}
}

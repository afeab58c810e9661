package services

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/IBM/sarama"
)

// Topic describes a topic to create. Only Name is required.
type Topic struct {
	Name        string
	Partitions  int // 1 if zero
	Replication int // the cluster's default if zero
	Config      map[string]string
}

// CreateTopic creates a topic and waits until all its partitions are served.
func (k *Kafka) CreateTopic(ctx context.Context, topic Topic) error {
	partitions := max(topic.Partitions, 1)
	detail := &sarama.TopicDetail{
		NumPartitions:     int32(partitions),
		ReplicationFactor: int16(cmp.Or(topic.Replication, -1)),
		ConfigEntries:     map[string]*string{},
	}
	for key, value := range topic.Config {
		detail.ConfigEntries[key] = &value
	}
	err := k.withAdmin(func(admin sarama.ClusterAdmin) error { return admin.CreateTopic(topic.Name, detail, false) })
	if err != nil {
		return fmt.Errorf("create topic %s: %w", topic.Name, err)
	}
	return k.awaitPartitions(ctx, topic.Name, partitions)
}

// GrowTopic adds partitions up to the given total, and waits until they are served.
func (k *Kafka) GrowTopic(ctx context.Context, topic string, total int) error {
	err := k.withAdmin(func(admin sarama.ClusterAdmin) error {
		return admin.CreatePartitions(topic, int32(total), nil, false)
	})
	if err != nil {
		return fmt.Errorf("add partitions to topic %s: %w", topic, err)
	}
	return k.awaitPartitions(ctx, topic, total)
}

// DeleteTopic deletes a topic. The brokers remove its files later.
func (k *Kafka) DeleteTopic(topic string) error {
	if err := k.withAdmin(func(admin sarama.ClusterAdmin) error { return admin.DeleteTopic(topic) }); err != nil {
		return fmt.Errorf("delete topic %s: %w", topic, err)
	}
	return nil
}

// Leader waits until a running broker leads the partition, and returns it.
func (k *Kafka) Leader(ctx context.Context, topic string, partition int) (*Node, error) {
	var leader *Node
	err := poll(ctx, func(context.Context) error {
		return k.withClient(func(client sarama.Client) error {
			if _, err := client.GetOffset(topic, int32(partition), sarama.OffsetNewest); err != nil {
				return err
			}
			broker, err := client.Leader(topic, int32(partition))
			if err == nil {
				leader = k.Nodes[broker.ID()]
			}
			return err
		})
	})
	if err != nil {
		return nil, fmt.Errorf("find the leader of partition %d of topic %s: %w", partition, topic, err)
	}
	return leader, nil
}

func (k *Kafka) awaitPartitions(ctx context.Context, topic string, total int) error {
	for partition := range total {
		if _, err := k.Leader(ctx, topic, partition); err != nil {
			return err
		}
	}
	return nil
}

// Client returns a new Go client, which the caller closes. It suits polling,
// where a JVM for each look would be too slow, and never creates a topic.
func (k *Kafka) Client() (sarama.Client, error) { return sarama.NewClient(k.Brokers(), clientConfig()) }

func clientConfig() *sarama.Config {
	config := sarama.NewConfig()
	config.Metadata.AllowAutoTopicCreation = false
	config.Admin.Timeout = 25 * time.Second
	config.Producer.Return.Successes = true // a SyncProducer needs it
	config.Producer.RequiredAcks = sarama.WaitForAll
	return config
}

func (k *Kafka) withClient(use func(sarama.Client) error) error {
	client, err := k.Client()
	if err != nil {
		return err
	}
	return errors.Join(use(client), client.Close())
}

func (k *Kafka) withAdmin(use func(sarama.ClusterAdmin) error) error {
	return k.withClient(func(client sarama.Client) error {
		admin, err := sarama.NewClusterAdminFromClient(client)
		if err != nil {
			return err
		}
		return use(admin)
	})
}

// brokerReady succeeds once the broker lists itself, which it does when the controller has let it in.
func brokerReady(addr string) (err error) {
	config := clientConfig()
	broker := sarama.NewBroker(addr)
	if err := broker.Open(config); err != nil {
		return err
	}
	if _, err := broker.Connected(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, broker.Close()) }()
	metadata, err := broker.GetMetadata(sarama.NewMetadataRequest(config.Version, nil))
	if err != nil {
		return err
	}
	for _, member := range metadata.Brokers {
		if member.Addr() == addr {
			return nil
		}
	}
	return errors.New("not yet a member of the cluster")
}

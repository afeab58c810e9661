package kafkaconsume

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/sluice-agent/sluice/internal/zookeeper"
)

const zooKeeperTimeout = 30 * time.Second

// inZooKeeper runs f with a connection and the cluster's root path, from a
// connect string such as zk1:2181,zk2:2181/kafka.
func inZooKeeper(connect string, f func(conn *zk.Conn, root string) error) error {
	list, root, _ := strings.Cut(connect, "/")
	servers := strings.Fields(strings.ReplaceAll(list, ",", " "))
	for i, server := range servers {
		if _, _, err := net.SplitHostPort(server); err != nil {
			servers[i] = net.JoinHostPort(server, strconv.Itoa(zk.DefaultPort))
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), zooKeeperTimeout)
	defer cancel()
	return zookeeper.Visit(ctx, servers, func(conn *zk.Conn) error { return f(conn, "/"+root) })
}

// zooKeeperBrokers returns the plain-text addresses of the registered brokers.
func zooKeeperBrokers(connect string) (brokers []string, err error) {
	err = inZooKeeper(connect, func(conn *zk.Conn, root string) error {
		dir := path.Join(root, "brokers", "ids")
		ids, _, err := conn.Children(dir)
		if err != nil && !errors.Is(err, zk.ErrNoNode) {
			return err
		}
		for _, id := range ids {
			data, _, err := conn.Get(path.Join(dir, id))
			if err != nil {
				return fmt.Errorf("broker %s: %w", id, err)
			}
			// A broker without a plain-text listener registers no host.
			var broker struct {
				Host string
				Port int
			}
			if err := json.Unmarshal(data, &broker); err != nil {
				return fmt.Errorf("broker %s: %w", id, err)
			}
			if broker.Host != "" {
				brokers = append(brokers, net.JoinHostPort(broker.Host, strconv.Itoa(broker.Port)))
			}
		}
		if len(brokers) == 0 {
			return fmt.Errorf("%s lists no broker with a PLAINTEXT listener: check the path in zookeeperConnect, or set kafka.bootstrap.servers", dir)
		}
		return nil
	})
	return brokers, err
}

// zooKeeperOffsets returns the offsets that Kafka's old consumer has left for a group.
func zooKeeperOffsets(connect, group string, places []place) (map[place]int64, error) {
	offsets := map[place]int64{}
	return offsets, inZooKeeper(connect, func(conn *zk.Conn, root string) error {
		for _, p := range places {
			node := path.Join(root, "consumers", group, "offsets", p.topic, strconv.Itoa(int(p.number)))
			data, _, err := conn.Get(node)
			if errors.Is(err, zk.ErrNoNode) {
				continue
			}
			var offset int64
			if err == nil {
				offset, err = strconv.ParseInt(strings.TrimSpace(string(data)), 10, 64)
			}
			if err != nil {
				return fmt.Errorf("%s: %w", node, err)
			}
			if offset >= 0 {
				offsets[p] = offset
			}
		}
		return nil
	})
}

package services

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"maps"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/magiconair/properties"
)

var kafkaJars = jarSet{"kafka", []string{"org.apache.kafka:kafka_2.13:" + KafkaVersion}}

// KafkaOptions describes a cluster. Only Dir is required.
type KafkaOptions struct {
	Dir     string            // an empty or missing folder for data and logs
	Brokers int               // 1 if zero; default replication is this, up to 3
	Port    int               // the first broker's port; a free one if zero
	Config  map[string]string // extra server.properties keys
	JVM     []string          // replaces the small heap and quick-start options
}

// Kafka is a running KRaft cluster. Every broker is also a controller, so it
// works while most of them run.
type Kafka struct {
	Nodes []*Node // the index is the broker id
}

// StartKafka formats and starts a cluster, and waits until every broker serves.
func StartKafka(ctx context.Context, options KafkaOptions) (*Kafka, error) {
	dir, err := makeDir(options.Dir)
	if err != nil {
		return nil, err
	}
	jars, err := kafkaJars.classPath(ctx)
	if err != nil {
		return nil, err
	}
	n := max(options.Brokers, 1)
	addrs, err := freeAddrs(2*n, options.Port)
	if err != nil {
		return nil, err
	}
	brokers, controllers := addrs[:n], addrs[n:]
	clusterID := rand.Text()[:21] + "A" // 16 bytes in base64

	k := &Kafka{}
	for id, addr := range brokers {
		name := fmt.Sprintf("broker%d", id)
		base := filepath.Join(dir, name)
		config := brokerConfig(id, addr, controllers, base)
		maps.Copy(config, options.Config)
		configFile := base + ".properties"
		if err := writeProperties(configFile, config); err != nil {
			return nil, err
		}
		if err := runJavaTool(ctx, io.Discard, jars, "kafka.tools.StorageTool",
			"format", "--cluster-id", clusterID, "--config", configFile); err != nil {
			return nil, err
		}
		k.Nodes = append(k.Nodes, &Node{
			name:    name,
			addr:    addr,
			logPath: base + ".log",
			command: func() *exec.Cmd {
				// Compression libraries unpack in the temporary folder, and a kill leaves them there.
				return javaServer(jars, options.JVM, "-Djava.io.tmpdir="+dir, "kafka.Kafka", configFile)
			},
			ready: func(context.Context) error { return brokerReady(addr) },
		})
	}
	if err := k.StartAll(ctx); err != nil {
		return nil, errors.Join(err, k.Close())
	}
	return k, nil
}

func brokerConfig(id int, addr string, controllers []string, dataDir string) map[string]string {
	var voters []string
	for voter, controller := range controllers {
		voters = append(voters, fmt.Sprintf("%d@%s", voter, controller))
	}
	replicas := strconv.Itoa(min(len(controllers), 3))
	return map[string]string{
		"node.id":                                  strconv.Itoa(id),
		"process.roles":                            "broker,controller",
		"listeners":                                "PLAINTEXT://" + addr + ",CONTROLLER://" + controllers[id],
		"controller.listener.names":                "CONTROLLER",
		"controller.quorum.voters":                 strings.Join(voters, ","),
		"log.dirs":                                 dataDir,
		"default.replication.factor":               replicas,
		"offsets.topic.replication.factor":         replicas,
		"transaction.state.log.replication.factor": replicas,
		"transaction.state.log.min.isr":            "1",
		// These only save memory and waiting.
		"offsets.topic.num.partitions":         "3",
		"transaction.state.log.num.partitions": "3",
		"group.initial.rebalance.delay.ms":     "0",
		"log.cleaner.dedupe.buffer.size":       "4194304",
	}
}

func writeProperties(path string, keys map[string]string) error {
	file := properties.LoadMap(keys)
	file.Sort()
	var text strings.Builder
	if _, err := file.Write(&text, properties.ISO_8859_1); err != nil {
		return err
	}
	return writeFile(path, text.String())
}

// Brokers returns the address of every broker, running or not.
func (k *Kafka) Brokers() []string {
	var addrs []string
	for _, node := range k.Nodes {
		addrs = append(addrs, node.addr)
	}
	return addrs
}

// KillAll kills every broker.
func (k *Kafka) KillAll() error { return killNodes(k.Nodes...) }

// StartAll starts the brokers that are down, together, and waits until all serve.
func (k *Kafka) StartAll(ctx context.Context) error { return startNodes(ctx, k.Nodes...) }

// Close kills every broker. It leaves the data and logs in place.
func (k *Kafka) Close() error { return k.KillAll() }

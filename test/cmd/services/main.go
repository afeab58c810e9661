// Command services starts a real HDFS, Kafka and HBase on loopback, to try
// sluice against, and reads back what was written to them.
package main

import (
	"bufio"
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/sluice-agent/sluice/test/services"
)

const usage = `Usage, with a JDK (17 or newer) and Maven on PATH:
  go run ./test/cmd/services [flags]
        start HDFS and Kafka; Ctrl-C stops them and deletes their data
  go run ./test/cmd/services fs -text 'hdfs://127.0.0.1:8020/logs/*/*'
        run "hadoop fs"; a path that is not an hdfs:// URL is local
  go run ./test/cmd/services [-kafka-port N] consume TOPIC
        print the values in a topic, one a line, with Kafka's Java consumer
  go run ./test/cmd/services [-zookeeper-port N] hbase
        start HBase, which is not among the above; Ctrl-C stops it and deletes its data
  go run ./test/cmd/services [-zookeeper-port N] scan TABLE
        print the cells of a table, one a line, with HBase's Java client

Flags:
`

func main() {
	var hdfs services.HDFSOptions
	var kafka services.KafkaOptions
	flag.IntVar(&hdfs.Port, "hdfs-port", 8020, "the NameNode's port; 0 picks a free one")
	flag.IntVar(&hdfs.DataNodes, "datanodes", 1, "number of DataNodes")
	flag.IntVar(&kafka.Port, "kafka-port", 9092, "the first broker's port; 0 picks a free one")
	flag.IntVar(&kafka.Brokers, "brokers", 1, "number of Kafka brokers")
	zooKeeperPort := flag.Int("zookeeper-port", 2181, "the port of HBase's ZooKeeper")
	flag.Usage = func() {
		fmt.Fprint(os.Stderr, usage)
		flag.PrintDefaults()
	}
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	var err error
	switch args := flag.Args(); {
	case len(args) == 0:
		err = serve(ctx, hdfs, kafka)
	case args[0] == "fs":
		err = services.StreamFS(ctx, os.Stdout, args[1:]...)
	case args[0] == "consume" && len(args) == 2:
		err = consume(ctx, fmt.Sprintf("127.0.0.1:%d", kafka.Port), args[1])
	case args[0] == "hbase" && len(args) == 1:
		err = serveHBase(ctx, *zooKeeperPort)
	case args[0] == "scan" && len(args) == 2:
		err = scan(ctx, fmt.Sprintf("127.0.0.1:%d", *zooKeeperPort), args[1])
	default:
		flag.Usage()
		os.Exit(2)
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "services:", err)
		os.Exit(1)
	}
}

func serve(ctx context.Context, hdfsOptions services.HDFSOptions, kafkaOptions services.KafkaOptions) (err error) {
	dir, err := os.MkdirTemp("", "sluice-services-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	hdfsOptions.Dir, kafkaOptions.Dir = filepath.Join(dir, "hdfs"), filepath.Join(dir, "kafka")

	fmt.Printf("Starting Hadoop %s and Kafka %s; the first run downloads them.\n", services.HadoopVersion, services.KafkaVersion)
	hdfs, err := services.StartHDFS(ctx, hdfsOptions)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, hdfs.Close()) }()
	kafka, err := services.StartKafka(ctx, kafkaOptions)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, kafka.Close()) }()

	fmt.Printf("HDFS             %s\nHADOOP_CONF_DIR  %s\nKafka            %s\nData and logs    %s\n",
		hdfs.URL(), hdfs.ConfDir(), strings.Join(kafka.Brokers(), ","), dir)
	fmt.Println("Ready. Ctrl-C stops the servers and deletes their data.")
	<-ctx.Done()
	return nil
}

func consume(ctx context.Context, broker, topic string) error {
	// The Java consumer would retry in silence for a minute.
	conn, err := net.Dial("tcp", broker)
	if err != nil {
		return fmt.Errorf("%w; start Kafka with \"go run ./test/cmd/services\", or set -kafka-port", err)
	}
	if err := conn.Close(); err != nil {
		return err
	}
	out := bufio.NewWriter(os.Stdout)
	err = services.ReadTopic(ctx, []string{broker}, topic, func(r services.Record) error {
		_, err := out.Write(append(r.Value, '\n'))
		return err
	})
	return errors.Join(err, out.Flush())
}

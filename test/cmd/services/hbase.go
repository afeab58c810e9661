package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"os"

	"github.com/sluice-agent/sluice/test/services"
)

func serveHBase(ctx context.Context, port int) (err error) {
	dir, err := os.MkdirTemp("", "sluice-services-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	fmt.Printf("Starting HBase %s; the first run downloads it.\n", services.HBaseVersion)
	hbase, err := services.StartHBase(ctx, services.HBaseOptions{Dir: dir, Port: port})
	if err != nil {
		return err
	}
	fmt.Printf("ZooKeeper       %s\nHBASE_CONF_DIR  %s\nData and logs   %s\n", hbase.Quorum(), hbase.ConfDir(), dir)
	fmt.Println("Ready. Ctrl-C stops the servers and deletes their data.")
	<-ctx.Done()
	return hbase.Close()
}

func scan(ctx context.Context, quorum, table string) (err error) {
	// The Java client would retry for minutes.
	conn, err := net.Dial("tcp", quorum)
	if err != nil {
		return fmt.Errorf("%w; start HBase with \"go run ./test/cmd/services hbase\", or set -zookeeper-port", err)
	}
	if err := conn.Close(); err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "sluice-scan-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	client, err := services.StartHBaseClient(ctx, dir, quorum)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(os.Stdout)
	err = client.Scan(ctx, table, func(c services.Cell) error {
		_, err := fmt.Fprintf(out, "%q %q %q\n", c.Row, c.Column, c.Value)
		return err
	})
	return errors.Join(err, out.Flush(), client.Close())
}

package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/sluice-agent/sluice/test/services"
)

// serverJVM lets the servers run at full speed, so that they hold no contender back.
var serverJVM = []string{"-Xmx1g", "-XX:+UseParallelGC"}

// bench holds what the runs share.
type bench struct {
	options
	work     string
	input    *input
	hdfs     *services.HDFS  // nil unless the present case needs it
	kafka    *services.Kafka // likewise
	hbase    *services.HBase // likewise
	serial   int
	failures int
}

func newBench(ctx context.Context, opts options) (*bench, error) {
	parent, err := filepath.Abs(opts.dir)
	if err != nil {
		return nil, err
	}
	b := &bench{options: opts}
	if b.work, err = os.MkdirTemp(parent, "sluice-bench-"); err != nil {
		return nil, err
	}
	b.input = newInput(filepath.Join(b.work, "input"))
	if slices.Contains(b.contenders, sluice.name) {
		if err := b.findSluice(ctx); err != nil {
			return nil, errors.Join(err, b.close())
		}
	}
	return b, nil
}

func (b *bench) findSluice(ctx context.Context) (err error) {
	if b.sluice != "" {
		b.sluice, err = filepath.Abs(b.sluice)
		return err
	}
	b.sluice = filepath.Join(b.work, "sluice")
	build := exec.CommandContext(ctx, "go", "build", "-o", b.sluice, "github.com/sluice-agent/sluice/cmd/sluice")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("build sluice (run inside its repository, or give a binary with -sluice): %w\n%s", err, output)
	}
	return nil
}

// newDir makes a folder under the work folder, and returns it with its unique name.
func (b *bench) newDir(label string) (dir, name string, err error) {
	b.serial++
	name = fmt.Sprintf("%03d-%s", b.serial, label)
	dir = filepath.Join(b.work, name)
	return dir, name, os.Mkdir(dir, 0o755)
}

// useServers leaves exactly the servers running that the flow writes to.
func (b *bench) useServers(ctx context.Context, f flow) error {
	if err := b.useHBase(ctx, f); err != nil {
		return err
	}
	if !f.usesHDFS() {
		if err := b.stopHDFS(); err != nil {
			return err
		}
	} else if b.hdfs == nil {
		dir, _, err := b.newDir("hdfs")
		if err != nil {
			return err
		}
		if b.hdfs, err = services.StartHDFS(ctx, services.HDFSOptions{Dir: dir, JVM: serverJVM}); err != nil {
			return err
		}
	}
	if !f.usesKafka() {
		return b.stopKafka()
	}
	if b.kafka != nil {
		return nil
	}
	dir, _, err := b.newDir("kafka")
	if err != nil {
		return err
	}
	// A deleted topic's files should go at once, not a minute later during another run.
	config := map[string]string{"log.segment.delete.delay.ms": "100"}
	b.kafka, err = services.StartKafka(ctx, services.KafkaOptions{Dir: dir, JVM: serverJVM, Config: config})
	return err
}

func (b *bench) stopHDFS() (err error) {
	if b.hdfs != nil {
		b.hdfs, err = nil, b.hdfs.Close()
	}
	return err
}

func (b *bench) stopKafka() (err error) {
	if b.kafka != nil {
		b.kafka, err = nil, b.kafka.Close()
	}
	return err
}

// fail records a failed run, which costs the contender its figures but spares the others'.
func (b *bench) fail(who contender, err error) {
	b.failures++
	log.Printf("%s FAILED: %v", who.name, err)
}

func (b *bench) close() error {
	err := errors.Join(b.stopHDFS(), b.stopKafka(), b.stopHBase())
	if b.keep {
		log.Printf("kept %s", b.work)
		return err
	}
	return errors.Join(err, os.RemoveAll(b.work))
}

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/sluice-agent/sluice/test/services"
)

// flow says where a case's events go.
type flow int

const (
	toLocal flow = iota
	toHDFS
	toKafka
	toSmallFilesAndKafka
	toHBase
	throughKafka // to local files
	fromKafka    // to HDFS
)

func (f flow) usesHDFS() bool { return f == toHDFS || f == toSmallFilesAndKafka || f == fromKafka }
func (f flow) usesKafka() bool {
	return f == toKafka || f == toSmallFilesAndKafka || f == throughKafka || f == fromKafka
}

const (
	// stallTimeout ends a run whose output has stopped growing.
	stallTimeout = time.Minute
	// settleTime is the wait before SIGTERM when the last few events cannot be seen from outside.
	settleTime = 2 * time.Second
)

// trial is one run of one contender, with state and destinations of its own.
// The caller fills the first group of fields and calls run.
type trial struct {
	bench     *bench
	who       contender
	flow      flow
	inputPath string
	lines     int           // in the input file; the output is checked against this at the end
	flush     time.Duration // for a contender that sends on a timer

	name    string // also that of the Kafka topic and the HDFS folder
	dir     string
	outputs []output
	process *services.Process
}

// dataDir holds all that is bulky, which goes even when configs and logs are kept.
func (t *trial) dataDir() string   { return filepath.Join(t.dir, "data") }
func (t *trial) outputDir() string { return filepath.Join(t.dataDir(), "out") }
func (t *trial) hdfsDir() string   { return "/" + t.name }

// run starts the contender, calls measure, stops the contender and checks its output.
func (t *trial) run(ctx context.Context, measure func() error) (err error) {
	if t.dir, t.name, err = t.bench.newDir(t.who.name); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, t.cleanUp()) }()
	if err := t.openOutputs(ctx); err != nil {
		return err
	}
	syscall.Sync() // so that no run pays for the writes of the one before
	if t.process, err = t.who.start(ctx, t); err != nil {
		return err
	}
	if err := measure(); err != nil {
		return t.process.Explain(err)
	}
	if slices.ContainsFunc(t.outputs, output.hidesTail) {
		if err := sleep(ctx, settleTime); err != nil {
			return err
		}
	}
	if code, err := t.process.Stop(); err != nil {
		return err
	} else if code != t.who.exitCode {
		return t.process.Explain(fmt.Errorf("exit code %d after SIGTERM", code))
	}
	for _, out := range t.outputs {
		check := newChecker(t.bench.input, t.lines)
		if err := out.read(ctx, check); err != nil {
			return t.process.Explain(err)
		}
		if err := check.complete(); err != nil {
			return t.process.Explain(err)
		}
	}
	return nil
}

func (t *trial) openOutputs(ctx context.Context) error {
	if err := os.MkdirAll(t.outputDir(), 0o755); err != nil {
		return err
	}
	if t.flow == toLocal || t.flow == throughKafka {
		t.outputs = append(t.outputs, localFiles{t})
	}
	if t.flow.usesHDFS() {
		out, err := newHDFSOutput(t)
		if err != nil {
			return err
		}
		t.outputs = append(t.outputs, out)
	}
	if t.flow == fromKafka {
		return t.fillInputTopic(ctx)
	}
	if t.flow == toHBase {
		out, err := newHBaseTable(ctx, t)
		if err != nil {
			return err
		}
		t.outputs = append(t.outputs, out)
	}
	if t.flow.usesKafka() {
		out, err := newTopic(ctx, t)
		if err != nil {
			return err
		}
		t.outputs = append(t.outputs, out)
	}
	return nil
}

func (t *trial) cleanUp() error {
	err := t.process.Kill()
	for _, out := range t.outputs {
		err = errors.Join(err, out.remove())
	}
	return errors.Join(err, os.RemoveAll(t.dataDir()))
}

// awaitOutput returns when every destination has the whole input.
func (t *trial) awaitOutput(ctx context.Context) error {
	for _, out := range t.outputs {
		if err := t.await(ctx, out); err != nil {
			return err
		}
	}
	return nil
}

func (t *trial) await(ctx context.Context, out output) error {
	var last int64
	for grew := time.Now(); ; {
		have, want, err := out.progress()
		switch {
		case err != nil || have >= want:
			return err
		case !t.process.Running():
			return errors.New("ended before its output was complete")
		case have != last:
			last, grew = have, time.Now()
		case time.Since(grew) > stallTimeout:
			return fmt.Errorf("the output has stood at %d of %d for %v", have, want, stallTimeout)
		}
		// Looking costs CPU that the contender could use, so look only often enough for a 1% error.
		if err := sleep(ctx, max(5*time.Millisecond, time.Since(t.process.Started())/100)); err != nil {
			return err
		}
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/IBM/sarama"
)

const (
	// Pauses are uneven, so that they cannot fall in step with a contender's polling.
	shortestPause, longestPause = 20 * time.Millisecond, 180 * time.Millisecond
	latencyFlush                = 10 * time.Millisecond
	// latencyWarmUp lines go the same way first, untimed, to warm the broker.
	latencyWarmUp = 20
)

// latency times single lines from the append to the input until a waiting consumer has them.
func (b *bench) latency(ctx context.Context, c benchCase) error {
	var rows [][]string
	sluiceP99 := math.NaN()
	for _, who := range c.contenders {
		log.Printf("%s: %s", c.name, who.name)
		millis, err := b.timeLines(ctx, who, c.flow)
		if ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			b.fail(who, err)
			rows = append(rows, []string{who.name, "failed"})
			continue
		}
		p99 := percentile(millis, 99)
		rows = append(rows, []string{who.name, number(percentile(millis, 50), 1), number(p99, 1), number(slices.Max(millis), 1)})
		if who.name == sluice.name {
			sluiceP99 = p99
		}
	}
	fmt.Printf("%d lines each, %v to %v apart. Fluent Bit flushes every %v.\n\n", b.samples, shortestPause, longestPause, latencyFlush)
	printTable([]string{"Contender", "p50 ms", "p99 ms", "Slowest ms"}, rows)
	fmt.Println()
	printTable(targetHeader, [][]string{latencyP99.row(sluiceP99)})
	return nil
}

// timeLines returns each sample's delay in milliseconds.
func (b *bench) timeLines(ctx context.Context, who contender, f flow) ([]float64, error) {
	dir, _, err := b.newDir("growing-input")
	if err != nil {
		return nil, err
	}
	first := f.tinyInput()
	t := &trial{bench: b, who: who, flow: f, inputPath: filepath.Join(dir, "access.log"), lines: first, flush: latencyFlush}
	if err := b.input.write(t.inputPath, first); err != nil {
		return nil, err
	}
	var millis []float64
	err = t.run(ctx, func() (err error) {
		if err := t.awaitOutput(ctx); err != nil {
			return err
		}
		watch, err := watchTopic(t)
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, watch.close()) }()
		appended, err := appendLines(ctx, t, latencyWarmUp+b.samples)
		if err != nil {
			return err
		}
		arrived, err := watch.collect(ctx, t, len(appended))
		if err != nil {
			return err
		}
		for i := latencyWarmUp; i < len(appended); i++ {
			millis = append(millis, arrived[first+i].Sub(appended[i]).Seconds()*1000)
		}
		return nil
	})
	return millis, err
}

// appendLines grows the trial's input a line at a time, and returns the time just before each write.
func appendLines(ctx context.Context, t *trial, count int) (times []time.Time, err error) {
	file, err := os.OpenFile(t.inputPath, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	random := rand.New(rand.NewPCG(3, 4))
	for range count {
		if err := sleep(ctx, shortestPause+time.Duration(random.Int64N(int64(longestPause-shortestPause)))); err != nil {
			return nil, err
		}
		line := t.bench.input.span(t.lines, t.lines+1)
		times = append(times, time.Now())
		if _, err := file.Write(line); err != nil {
			return nil, err
		}
		t.lines++
	}
	return times, nil
}

type arrival struct {
	value []byte
	time  time.Time
}

// topicWatch notes when each new record reaches a consumer that is always waiting for it.
type topicWatch struct {
	client     sarama.Client
	partitions []sarama.PartitionConsumer
	arrivals   chan arrival
	readers    sync.WaitGroup
}

func watchTopic(t *trial) (*topicWatch, error) {
	client, err := t.bench.kafka.Client()
	if err != nil {
		return nil, err
	}
	w := &topicWatch{client: client, arrivals: make(chan arrival, latencyWarmUp+t.bench.samples)}
	consumer, err := sarama.NewConsumerFromClient(client)
	if err != nil {
		return nil, errors.Join(err, w.close())
	}
	for id := range int32(t.bench.partitions) {
		partition, err := consumer.ConsumePartition(t.name, id, sarama.OffsetNewest)
		if err != nil {
			return nil, errors.Join(err, w.close())
		}
		w.partitions = append(w.partitions, partition)
		w.readers.Go(func() {
			for message := range partition.Messages() {
				select {
				case w.arrivals <- arrival{message.Value, time.Now()}:
				default: // more than was written, which the trial's own check reports
				}
			}
		})
	}
	return w, nil
}

// collect waits for count records, and returns their arrival times by line number.
func (w *topicWatch) collect(ctx context.Context, t *trial, count int) (map[int]time.Time, error) {
	check := newChecker(t.bench.input, t.lines)
	times := map[int]time.Time{}
	for len(times) < count {
		select {
		case a := <-w.arrivals:
			number, err := check.add(a.value)
			if err != nil {
				return nil, err
			}
			times[number] = a.time
		case <-time.After(stallTimeout):
			return nil, fmt.Errorf("only %d of %d appended lines arrived", len(times), count)
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return times, nil
}

func (w *topicWatch) close() error {
	for _, partition := range w.partitions {
		partition.AsyncClose()
	}
	w.readers.Wait()
	return w.client.Close()
}

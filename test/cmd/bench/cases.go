package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
)

// benchCase is one section of the report.
type benchCase struct {
	name, title string
	flow        flow
	contenders  []contender
	measure     func(*bench, context.Context, benchCase) error
	targets     []target
}

var allCases = []benchCase{
	{
		name: "local", title: "TAILDIR > file channel > local files",
		flow:       toLocal,
		contenders: []contender{sluice, flume, flumeTuned, fluentBitMemory, fluentBitDisk, fluentBitSync, syncedCopy},
		measure:    (*bench).throughput,
		targets: []target{
			faster(2, "Fluent Bit's fastest mode", fluentBitMemory, fluentBitDisk, fluentBitSync),
			faster(4, "Fluent Bit's synced mode", fluentBitSync),
			faster(10, "tuned Flume", flumeTuned),
			peakMemory,
		},
	},
	{
		name: "hdfs", title: "TAILDIR > file channel > HDFS",
		flow:       toHDFS,
		contenders: []contender{sluice, flume, flumeTuned, bareClient},
		measure:    (*bench).throughput,
		targets: []target{
			faster(5, "tuned Flume (this or the next)", flumeTuned),
			faster(0.8, "the bare client", bareClient),
			peakMemory,
		},
	},
	{
		name: "kafka", title: "TAILDIR > file channel > Kafka",
		flow:       toKafka,
		contenders: []contender{sluice, flume, flumeTuned, fluentBitMemory},
		measure:    (*bench).throughput,
		targets:    []target{faster(5, "tuned Flume", flumeTuned), halfFluentBitCPU, peakMemory},
	},
	{
		name: "kafka-source", title: "Kafka with 100 partitions > file channel > HDFS",
		flow:       fromKafka,
		contenders: []contender{sluice, flumeTuned},
		measure:    (*bench).throughput,
		targets:    []target{faster(5, "tuned Flume", flumeTuned), kafkaSourceMemory},
	},
	{
		name: "kafka-channel", title: "TAILDIR > Kafka channel > local files",
		flow:       throughKafka,
		contenders: []contender{sluice, flumeTuned},
		measure:    (*bench).throughput,
		targets:    []target{faster(2, "tuned Flume", flumeTuned)},
	},
	hbaseCase,
	{
		name: "small-files", title: "TAILDIR > two file channels > HDFS with default rolls, and Kafka",
		flow:       toSmallFilesAndKafka,
		contenders: []contender{sluice, flume},
		measure:    (*bench).throughput,
		targets:    []target{faster(2, "Flume", flume)},
	},
	{
		name: "idle", title: "An idle agent: TAILDIR > file channel > local files",
		flow:       toLocal,
		contenders: []contender{sluice, flume, fluentBitMemory},
		measure:    (*bench).idle,
	},
	{
		name: "latency", title: "From a line appended to a file until it is readable in Kafka",
		flow:       toKafka,
		contenders: []contender{sluice, flume, fluentBitMemory},
		measure:    (*bench).latency,
	},
}

func caseNames() []string {
	var names []string
	for _, c := range allCases {
		names = append(names, c.name)
	}
	return names
}

func contenderNames() []string {
	var names []string
	for _, c := range allCases {
		for _, who := range c.contenders {
			if !slices.Contains(names, who.name) {
				names = append(names, who.name)
			}
		}
	}
	return names
}

func runCases(ctx context.Context, opts options) (err error) {
	b, err := newBench(ctx, opts)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.close()) }()
	if err := b.printSetting(ctx); err != nil {
		return err
	}
	for _, c := range allCases {
		if !slices.Contains(opts.cases, c.name) {
			continue
		}
		fmt.Printf("\n## %s\n\n", c.title)
		if c.contenders = b.present(c.contenders); len(c.contenders) == 0 {
			fmt.Println("None of the chosen contenders can run this case.")
			continue
		}
		if err := b.useServers(ctx, c.flow); err != nil {
			return err
		}
		if err := c.measure(b, ctx, c); err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
	}
	if b.failures > 0 {
		return fmt.Errorf("%d runs failed; the reasons are above", b.failures)
	}
	return nil
}

// present returns the contenders that were chosen and are installed, and reports the missing.
func (b *bench) present(contenders []contender) []contender {
	var found []contender
	for _, who := range contenders {
		if !slices.Contains(b.contenders, who.name) {
			continue
		}
		if who.program != "" {
			if _, err := exec.LookPath(who.program); err != nil {
				fmt.Printf("%s was not measured: %s is not on PATH.\n\n", who.name, who.program)
				continue
			}
		}
		found = append(found, who)
	}
	return found
}

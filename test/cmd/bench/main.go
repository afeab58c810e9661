// Command bench measures sluice beside Apache Flume, Fluent Bit and a bare HDFS
// client, against real servers, and prints the results as Markdown.
//
// It runs on Linux, from inside this module, with a JDK and Maven on PATH.
// Fluent Bit takes part when it is on PATH too. Run it on a quiet machine.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"
)

type options struct {
	cases, contenders []string
	runs, flumeRuns   int
	warmUp            bool

	lines, smallLines           int
	flumeLines, tunedFlumeLines int
	partitions                  int
	idleTime                    time.Duration
	samples                     int

	sluice                string
	sluiceArgs, sluiceEnv []string

	dir  string
	keep bool
}

func main() {
	log.SetFlags(log.Ltime)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := dispatch(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func dispatch(ctx context.Context) error {
	if args := os.Args[1:]; len(args) == 4 && args[0] == bareClientCommand {
		return runBareClient(ctx, args[1], args[2], args[3])
	}
	if args := os.Args[1:]; len(args) == 3 && args[0] == syncedCopyCommand {
		return runSyncedCopy(ctx, args[1], args[2])
	}
	opts, err := parseFlags()
	if err != nil {
		return err
	}
	return runCases(ctx, opts)
}

func parseFlags() (options, error) {
	var o options
	cases := flag.String("cases", strings.Join(caseNames(), ","), "the cases to run")
	contenders := flag.String("contenders", strings.Join(contenderNames(), ","), "who takes part, in the cases that suit them")
	flag.IntVar(&o.runs, "runs", 5, "measured runs of each contender")
	flag.IntVar(&o.flumeRuns, "flume-runs", 3, "the most measured runs of Flume, which is slow")
	flag.BoolVar(&o.warmUp, "warm-up", true, "begin each throughput case with a round that does not count")
	flag.IntVar(&o.lines, "lines", 3_000_000, "lines of input")
	flag.IntVar(&o.flumeLines, "flume-lines", 50_000, "the most lines for untuned Flume")
	flag.IntVar(&o.tunedFlumeLines, "tuned-flume-lines", 300_000, "the most lines for tuned Flume")
	flag.IntVar(&o.smallLines, "small-lines", 2000, "lines of input in the small-files case")
	flag.IntVar(&o.partitions, "partitions", 1, "partitions in each Kafka topic")
	flag.DurationVar(&o.idleTime, "idle", 15*time.Second, "how long to watch each idle agent")
	flag.IntVar(&o.samples, "samples", 300, "lines to time in the latency case")
	flag.StringVar(&o.sluice, "sluice", "", "the sluice `binary` (default: build ./cmd/sluice)")
	flag.Func("sluice-arg", "an extra `argument` for sluice agent; may be repeated", appendTo(&o.sluiceArgs))
	flag.Func("sluice-env", "`KEY=value` for sluice's environment; may be repeated", appendTo(&o.sluiceEnv))
	flag.StringVar(&o.dir, "dir", os.TempDir(), "work under this folder, on the disk to be measured")
	flag.BoolVar(&o.keep, "keep", false, "keep the input, and every run's config and log")
	flag.Parse()
	if flag.NArg() > 0 {
		return o, fmt.Errorf("unexpected argument %q; -help lists the flags", flag.Arg(0))
	}
	if min(o.runs, o.flumeRuns, o.lines, o.flumeLines, o.tunedFlumeLines, o.smallLines, o.partitions, o.samples) < 1 || o.idleTime <= 0 {
		return o, errors.New("every count and duration in the flags must be above zero")
	}
	var err error
	if o.cases, err = choose("-cases", *cases, caseNames()); err != nil {
		return o, err
	}
	o.contenders, err = choose("-contenders", *contenders, contenderNames())
	return o, err
}

func appendTo(list *[]string) func(string) error {
	return func(value string) error {
		*list = append(*list, value)
		return nil
	}
}

func choose(flagName, list string, known []string) ([]string, error) {
	names := strings.Split(list, ",")
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("%s: %q is not one of %s", flagName, name, strings.Join(known, ", "))
		}
	}
	return names, nil
}

package main

import (
	"context"
	"fmt"
	"log"
	"time"
)

const throughputFlush = 100 * time.Millisecond

// tinyInput returns the fewest lines whose arrival shows from outside, for every contender.
func (f flow) tinyInput() int {
	if f == toLocal {
		return 200 // more than Flume's local buffer
	}
	return 10 // more than one small file
}

// series is one contender's runs in one case.
type series struct {
	who    contender
	lines  int
	runs   []usage
	starts []usage // on a tiny input; none for sluice, whose start-up always counts
	failed bool
}

// throughput runs the contenders in turn, round after round, so that a drift of the machine meets them all.
func (b *bench) throughput(ctx context.Context, c benchCase) error {
	var all []*series
	for _, who := range c.contenders {
		all = append(all, &series{who: who, lines: b.linesFor(c.flow, who)})
	}
	for round := 0; round <= b.runs; round++ {
		for _, s := range all {
			if s.failed || round == 0 && !b.warmUp || s.who.jvm && round > b.flumeRuns {
				continue
			}
			if err := b.runRound(ctx, c, s, round); ctx.Err() != nil {
				return ctx.Err()
			} else if err != nil {
				s.failed = true
				b.fail(s.who, err)
			}
		}
	}
	printThroughput(all, c.targets)
	return nil
}

func (b *bench) linesFor(f flow, who contender) int {
	switch {
	case f == toSmallFilesAndKafka:
		return b.smallLines
	case f == toHBase:
		return min(b.lines, hbaseLines)
	case who.name == flume.name:
		return min(b.lines, b.flumeLines)
	case who.name == flumeTuned.name:
		return min(b.lines, b.tunedFlumeLines)
	default:
		return b.lines
	}
}

// runRound gives one contender its turn. Round 0 is the warm-up.
func (b *bench) runRound(ctx context.Context, c benchCase, s *series, round int) error {
	if round == 0 {
		lines := s.lines
		if s.who.jvm {
			lines = max(lines/10, 1) // only the caches and the servers stay warm
		}
		log.Printf("%s, warm-up: %s", c.name, s.who.name)
		_, err := b.deliver(ctx, s.who, c.flow, lines)
		return err
	}
	if s.who.name != sluice.name {
		start, err := b.deliver(ctx, s.who, c.flow, c.flow.tinyInput())
		if err != nil {
			return fmt.Errorf("timing the start-up: %w", err)
		}
		s.starts = append(s.starts, start)
	}
	u, err := b.deliver(ctx, s.who, c.flow, s.lines)
	if err != nil {
		return err
	}
	s.runs = append(s.runs, u)
	log.Printf("%s, run %d: %s delivered %d lines in %.2f s, with %.2f s of CPU and %.0f MB",
		c.name, round, s.who.name, s.lines, u.wall.Seconds(), u.cpu.Seconds(), u.peakMB)
	return nil
}

// deliver measures one run, from the start of the process until its output is complete.
func (b *bench) deliver(ctx context.Context, who contender, f flow, lines int) (usage, error) {
	path, err := b.input.file(lines)
	if err != nil {
		return usage{}, err
	}
	t := &trial{bench: b, who: who, flow: f, inputPath: path, lines: lines, flush: throughputFlush}
	var u usage
	err = t.run(ctx, func() (err error) {
		if err := t.awaitOutput(ctx); err != nil {
			return err
		}
		u, err = readUsage(t.process)
		return err
	})
	return u, err
}

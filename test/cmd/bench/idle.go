package main

import (
	"context"
	"fmt"
	"log"
	"math"
	"time"
)

const (
	// idleSettle lets start-up work, such as a JVM's compiling, end before the watch begins.
	idleSettle = 5 * time.Second
	idleFlush  = time.Second // Fluent Bit's default
)

// idle watches each contender after it has delivered a few lines.
func (b *bench) idle(ctx context.Context, c benchCase) error {
	var rows [][]string
	sluiceMB, sluiceCPU := math.NaN(), math.NaN()
	for _, who := range c.contenders {
		log.Printf("%s: %s", c.name, who.name)
		rssMB, cpuPercent, err := b.watchIdle(ctx, who, c.flow)
		if ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			b.fail(who, err)
			rows = append(rows, []string{who.name, "failed"})
			continue
		}
		rows = append(rows, []string{who.name, number(rssMB, 1), number(cpuPercent, 2)})
		if who.name == sluice.name {
			sluiceMB, sluiceCPU = rssMB, cpuPercent
		}
	}
	fmt.Printf("One run each, watched for %v, from %v after delivering %d lines.\n\n", b.idleTime, idleSettle, c.flow.tinyInput())
	printTable([]string{"Contender", "Resident MB", "CPU, % of a core"}, rows)
	fmt.Println()
	printTable(targetHeader, [][]string{idleMemory.row(sluiceMB), idleCPU.row(sluiceCPU)})
	return nil
}

func (b *bench) watchIdle(ctx context.Context, who contender, f flow) (rssMB, cpuPercent float64, err error) {
	t := &trial{bench: b, who: who, flow: f, lines: f.tinyInput(), flush: idleFlush}
	if t.inputPath, err = b.input.file(t.lines); err != nil {
		return 0, 0, err
	}
	usageAfter := func(d time.Duration) (usage, error) {
		if err := sleep(ctx, d); err != nil {
			return usage{}, err
		}
		return readUsage(t.process)
	}
	err = t.run(ctx, func() error {
		if err := t.awaitOutput(ctx); err != nil {
			return err
		}
		before, err := usageAfter(idleSettle)
		if err != nil {
			return err
		}
		after, err := usageAfter(b.idleTime)
		rssMB, cpuPercent = after.rssMB, 100*(after.cpu-before.cpu).Seconds()/(after.wall-before.wall).Seconds()
		return err
	})
	return rssMB, cpuPercent, err
}

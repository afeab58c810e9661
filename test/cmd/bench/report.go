package main

import (
	"context"
	"fmt"
	"math"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-agent/sluice/test/services"
)

const method = `Figures are medians, and every line of every run was checked. Time and CPU run
from the start of the process until its output is complete. A peer's start-up,
which is its time and CPU on a tiny input, is taken off before its Events/s and
CPU per event are worked out. Nothing is taken off for sluice. Flume is slow, so
it gets fewer lines and runs, as the tables show.`

func (b *bench) printSetting(ctx context.Context) error {
	peers := "Flume " + services.FlumeVersion
	if _, err := exec.LookPath(fluentBitProgram); err == nil {
		version, err := exec.CommandContext(ctx, fluentBitProgram, "--version").Output()
		if err != nil {
			return fmt.Errorf("%s --version: %w", fluentBitProgram, err)
		}
		first, _, _ := strings.Cut(string(version), "\n")
		peers += ", " + first
	}
	const sample = 10_000
	fmt.Printf("# Benchmark\n\n%s/%s, %d cores, %s; lines of about %d bytes.\n%s.\n"+
		"Hadoop %s with one DataNode and Kafka %s with one broker, on the same machine.\n\n%s\n",
		runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), runtime.Version(), len(b.input.span(0, sample))/sample,
		peers, services.HadoopVersion, services.KafkaVersion, method)
	return nil
}

func printThroughput(all []*series, targets []target) {
	measured := results{}
	var rows [][]string
	for _, s := range all {
		if s.failed {
			rows = append(rows, []string{s.who.name, "failed"})
			continue
		}
		f, walls := s.figures(), collect(s.runs, wallSeconds)
		measured[s.who.name] = f
		start := "counted"
		if len(s.starts) > 0 {
			start = number(median(s.starts, wallSeconds), 2)
		}
		rows = append(rows, []string{
			s.who.name, strconv.Itoa(s.lines), strconv.Itoa(len(s.runs)),
			fmt.Sprintf("%.2f (%.2f to %.2f)", percentile(walls, 50), slices.Min(walls), slices.Max(walls)),
			start, number(f.perSecond, 0), number(f.cpuMicros, 2), number(f.peakMB, 0),
		})
	}
	printTable([]string{"Contender", "Lines", "Runs", "Seconds (range)", "Start-up s", "Events/s", "CPU µs/event", "Peak MB"}, rows)

	rows = nil
	for _, t := range targets {
		rows = append(rows, t.row(t.value(measured)))
	}
	fmt.Println()
	printTable(targetHeader, rows)
}

func (s *series) figures() figures {
	// net is NaN when the run was too short to tell from the start-up.
	net := func(of func(usage) float64) float64 {
		seconds := median(s.runs, of)
		if len(s.starts) > 0 {
			seconds -= median(s.starts, of)
		}
		if seconds <= 0 {
			return math.NaN()
		}
		return seconds
	}
	return figures{
		perSecond: float64(s.lines) / net(wallSeconds),
		cpuMicros: net(cpuSeconds) * 1e6 / float64(s.lines),
		peakMB:    median(s.runs, func(u usage) float64 { return u.peakMB }),
	}
}

func wallSeconds(u usage) float64 { return u.wall.Seconds() }
func cpuSeconds(u usage) float64  { return u.cpu.Seconds() }

func collect(runs []usage, of func(usage) float64) []float64 {
	var values []float64
	for _, run := range runs {
		values = append(values, of(run))
	}
	return values
}

func median(runs []usage, of func(usage) float64) float64 { return percentile(collect(runs, of), 50) }

// percentile interpolates between the two nearest values.
func percentile(values []float64, percent float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	rank := percent / 100 * float64(len(sorted)-1)
	below, above := sorted[int(rank)], sorted[int(math.Ceil(rank))]
	return below + (above-below)*(rank-math.Floor(rank))
}

func number(value float64, decimals int) string {
	if math.IsNaN(value) {
		return "input too small"
	}
	return strconv.FormatFloat(value, 'f', decimals, 64)
}

func printTable(header []string, rows [][]string) {
	fmt.Printf("| %s |\n|%s\n", strings.Join(header, " | "), strings.Repeat("---|", len(header)))
	for _, row := range rows {
		fmt.Printf("| %s |\n", strings.Join(row, " | "))
	}
}

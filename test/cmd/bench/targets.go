package main

import (
	"fmt"
	"math"
)

// figures are the medians of a series. One that could not be had is NaN.
type figures struct {
	perSecond, cpuMicros, peakMB float64
}

// results holds the figures of the contenders that completed a case, by name.
type results map[string]figures

func (r results) of(who contender) figures {
	if f, ok := r[who.name]; ok {
		return f
	}
	return figures{math.NaN(), math.NaN(), math.NaN()}
}

// limit is a goal for one figure.
type limit struct {
	label   string
	unit    string
	bound   float64
	atLeast bool
}

// target is a limit on a figure that follows from a case's results.
type target struct {
	limit
	value func(results) float64
}

// faster compares sluice with the fastest of the peers, all of which must have been measured.
func faster(times float64, label string, peers ...contender) target {
	return target{
		limit{label: "Events/s against " + label, unit: "x", bound: times, atLeast: true},
		func(r results) float64 {
			var fastest float64
			for _, peer := range peers {
				fastest = max(fastest, r.of(peer).perSecond)
			}
			return r.of(sluice).perSecond / fastest
		},
	}
}

var (
	halfFluentBitCPU = target{
		limit{label: "CPU per event against Fluent Bit", unit: "x", bound: 0.5},
		func(r results) float64 { return r.of(sluice).cpuMicros / r.of(fluentBitMemory).cpuMicros },
	}
	peakMemory = target{
		limit{label: "Peak memory", unit: " MB", bound: 64},
		func(r results) float64 { return r.of(sluice).peakMB },
	}

	idleMemory = limit{label: "Idle memory", unit: " MB", bound: 25}
	idleCPU    = limit{label: "Idle CPU, share of a core", unit: "%", bound: 0.5}
	latencyP99 = limit{label: "99th percentile", unit: " ms", bound: 50}
)

var targetHeader = []string{"Target for sluice", "Goal", "Measured", "Met"}

// row judges a value, as a row under targetHeader.
func (l limit) row(value float64) []string {
	goal, met := "at most", value <= l.bound
	if l.atLeast {
		goal, met = "at least", value >= l.bound
	}
	goal = fmt.Sprintf("%s %g%s", goal, l.bound, l.unit)
	if math.IsNaN(value) {
		return []string{l.label, goal, "not measured", "-"}
	}
	verdict := "no"
	if met {
		verdict = "yes"
	}
	return []string{l.label, goal, fmt.Sprintf("%.2f%s", value, l.unit), verdict}
}

package main

import (
	"slices"
	"testing"
	"time"
)

func TestFiguresSubtractTheMedianStartUp(t *testing.T) {
	run := func(wall, cpu time.Duration, peakMB float64) usage {
		return usage{wall: wall * time.Second, cpu: cpu * time.Second, peakMB: peakMB}
	}
	s := series{
		lines:  1_000_000,
		runs:   []usage{run(60, 9, 30), run(7, 5, 10), run(6, 4, 20)},
		starts: []usage{run(1, 1, 5), run(3, 3, 5)},
	}
	if got, want := s.figures(), (figures{perSecond: 200_000, cpuMicros: 3, peakMB: 20}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestTargetsNeedEveryPeer(t *testing.T) {
	goal := faster(2, "the best", fluentBitMemory, fluentBitDisk)
	measured := results{sluice.name: {perSecond: 300}, fluentBitMemory.name: {perSecond: 100}}
	expect := func(want ...string) {
		t.Helper()
		if got := goal.row(goal.value(measured))[2:]; !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	expect("not measured", "-")
	measured[fluentBitDisk.name] = figures{perSecond: 200}
	expect("1.50x", "no")
	measured[fluentBitDisk.name] = figures{perSecond: 50}
	expect("3.00x", "yes")
}

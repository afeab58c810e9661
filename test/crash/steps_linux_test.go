package crash

import (
	"flag"
	"fmt"
	"syscall"
	"testing"
)

var every = flag.Bool("every", false, "inject every fault at every step of every flow, and not a sample")

// tiny makes a dozen lines enough to commit several times, and to roll the
// output and the channel's files.
const tiny = `
a1.channels.c1.capacity = 4
a1.channels.c1.maxFileSize = 1
a1.channels.m.capacity = 4
a1.sinks.k1.hdfs.rollCount = 6`

// A fault is what happens at one step of a run, and after that run.
type fault struct {
	name   string
	answer answer
	after  func(*trial)
}

var (
	kill    = fault{"kill", die, func(*trial) {}}
	ioError = fault{"EIO", answer(syscall.EIO), cutPower(loseAll)}
)

var stepFaults = []fault{
	kill,
	ioError,
	{"ENOSPC", answer(syscall.ENOSPC), func(*trial) {}},
	{"power cut", die, cutPower(loseAll)},
	{"power cut that keeps names", die, cutPower(loss{data: 1})},
	{"power cut that keeps data", die, cutPower(loss{names: 1})},
	{"power cut that keeps some", die, cutPower(loseSome)},
	// A killed agent's successor sees what is not on disk yet, and must not build on it.
	{"kill, then a power cut", die, func(t *trial) {
		t.runUntil(nth(1+t.random.IntN(40), anyStep), die)
		cutPower(loseSome)(t)
	}},
}

func cutPower(l loss) func(*trial) {
	return func(t *trial) {
		t.history = append(t.history, fmt.Sprintf("power cut, with the chances of loss %+v", l))
		t.disk.cutPower(l, t.random)
	}
}

// TestFaultAtEachStep injects faults at the successive writes, syncs, renames,
// truncations and unlinks of a short run. Whatever is acknowledged, renamed,
// unlinked or published before it is durable shows as a wrong count after one
// of the power cuts.
func TestFaultAtEachStep(t *testing.T) {
	for _, f := range flows {
		stride := 90
		if *every {
			stride = 1
		} else if f.name == flows[0].name {
			stride = 7
		}
		for _, start := range []string{"first start", "recovery"} {
			t.Run(f.name+"/"+start, func(t *testing.T) {
				t.Parallel()
				sweep{flow: f, recovering: start == "recovery", steps: anyStep, stride: stride, faults: stepFaults, drawOne: !*every}.run(t)
			})
		}
	}
}

// A rename or a new folder whose sync failed, or never came, looks done to
// whoever comes next. These steps are few, so none is left to the sample.
func TestFaultAtEachFolderSync(t *testing.T) {
	t.Parallel()
	folderSync := func(s step) bool { return s.call == "sync" && s.onFolder }
	sweep{flow: flows[0], steps: folderSync, stride: 1, faults: []fault{kill, ioError}}.run(t)
}

// A sweep is one trial for each fault at every stride-th of the chosen steps.
type sweep struct {
	flow       flow
	recovering bool
	steps      func(step) bool
	stride     int
	faults     []fault
	// drawOne tries only one of the faults at each step.
	drawOne bool
}

// maxSteps is more than any trial has.
const maxSteps = 2000

func anyStep(step) bool { return true }

// nth picks the nth of the steps that match.
func nth(n int, matches func(step) bool) func(step) bool {
	return func(s step) bool {
		if !matches(s) {
			return false
		}
		n--
		return n == 0
	}
}

func (w sweep) run(t *testing.T) {
	random := newRand(t)
	hit := map[string]int{}
	// Threads change the order of steps a little from run to run, so the end is
	// where no run gets to.
	for at, reached := 1+random.IntN(w.stride), true; reached && !t.Failed(); at += w.stride {
		chosen := w.faults
		if w.drawOne {
			chosen = []fault{chosen[random.IntN(len(chosen))]}
		}
		reached = false
		ran := false
		for _, fault := range chosen {
			t.Run(fmt.Sprint(at, " ", fault.name), func(t *testing.T) {
				ran = true
				if s, ok := newTrial(t, w.flow, w.recovering).inject(nth(at, w.steps), fault); ok {
					reached = true
					hit[s.call]++
				}
			})
		}
		reached = reached || !ran && at < maxSteps // -run has left this step out
	}
	t.Logf("faults by call: %v", hit)
	if len(hit) == 0 {
		t.Error("no fault was injected")
	}
}

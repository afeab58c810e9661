package crash

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/sluice-agent/sluice/test/rig"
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

var stepFaults = []fault{
	{"kill", die, func(*trial) {}},
	{"EIO", answer(syscall.EIO), cutPower(loseAll)},
	{"ENOSPC", answer(syscall.ENOSPC), func(*trial) {}},
	{"power cut", die, cutPower(loseAll)},
	{"power cut that keeps names", die, cutPower(loss{data: 1})},
	{"power cut that keeps data", die, cutPower(loss{names: 1})},
	{"power cut that keeps some", die, cutPower(loseSome)},
	// A killed agent's successor sees what is not on disk yet, and must not build on it.
	{"kill, then a power cut", die, func(t *trial) {
		t.runUntil(1+t.random.IntN(40), die)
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
		stride := 60
		if *every {
			stride = 1
		} else if f.name == flows[0].name {
			stride = 4
		}
		for _, start := range []string{"first start", "recovery"} {
			t.Run(f.name+"/"+start, func(t *testing.T) {
				t.Parallel()
				injectAtEachStep(t, f, start == "recovery", stride)
			})
		}
	}
}

func injectAtEachStep(t *testing.T, f flow, recovering bool, stride int) {
	random := newRand(t)
	hit := map[string]int{}
	// Threads change the order of steps a little from run to run, so the end is
	// where no run gets to.
	for at, reached := 1+random.IntN(stride), true; reached && !t.Failed(); at += stride {
		chosen := stepFaults
		if !*every {
			chosen = []fault{stepFaults[random.IntN(len(stepFaults))]}
		}
		reached = false
		for _, fault := range chosen {
			t.Run(fmt.Sprint(at, " ", fault.name), func(t *testing.T) {
				if s, ok := newTrial(t, f, recovering).inject(at, fault); ok {
					reached = true
					hit[s.call]++
				}
			})
		}
	}
	t.Logf("faults by call: %v", hit)
	if len(hit) == 0 {
		t.Error("no fault was injected")
	}
}

// A trial is a series of runs in one rig.
type trial struct {
	*rig.Rig
	flow
	outputs []output
	disk    *disk
	random  *rand.Rand
	app     *application
	// history has the steps so far, to explain a failure.
	history []string
}

// newTrial leaves lines to read and, if recovering, what a run leaves that is
// killed between its second write to the output and the commit.
func newTrial(t *testing.T, f flow, recovering bool) *trial {
	r := rig.New(t)
	config, outputs := f.setUp(r)
	r.Config(config, tiny)
	tr := &trial{Rig: r, flow: f, outputs: outputs, disk: newDisk(r), random: newRand(t), app: newApplication(r)}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log("the steps were:\n" + strings.Join(tr.history, "\n"))
		}
	})
	tr.write(9)
	if recovering {
		seen := []int64{0}
		tr.run(func(s step) answer {
			if s.call == "sync" {
				seen = slices.Compact(append(seen, outputs[0].size()))
			}
			if len(seen) > 2 {
				return die
			}
			return proceed
		})
		tr.write(5)
	}
	return tr
}

func (t *trial) write(lines int) {
	l := t.app.logs[0]
	rig.Must(t.T, t.app.write(l, t.app.next(l, lines)))
	awaitFed(t.outputs, t.app)
}

func (t *trial) run(decide func(step) answer) *rig.Process {
	t.history = append(t.history, "start")
	failed := false
	p := supervise(t.Rig, t.disk, func(s step) answer {
		a, outcome := decide(s), ""
		if a == die {
			outcome = ": killed"
		} else if a != proceed {
			outcome, failed = ": "+syscall.Errno(a).Error(), true
		}
		t.history = append(t.history, "  "+s.call+" "+s.path+outcome)
		return a
	})
	if p.Wait(); !failed {
		wantNoAlarm(t.T, p.Log())
	}
	return p
}

// runUntil gives the answer a to the step numbered at, and returns that step if the run has it.
func (t *trial) runUntil(at int, a answer) (p *rig.Process, hit step) {
	p = t.run(func(s step) answer {
		if at--; at != 0 {
			return proceed
		}
		hit = s
		return a
	})
	return p, hit
}

func (t *trial) inject(at int, f fault) (step, bool) {
	p, hit := t.runUntil(at, f.answer)
	f.after(t)
	if p.Wait() == 0 {
		t.verify(t.Rig, t.outputs, t.app.written)
	}
	// The position file is whole, and never ahead of the logs.
	if read := positionsTotal(t.Rig); read > t.app.bytes.Load() {
		t.T.Errorf("the position file has %d bytes as read, of %d", read, t.app.bytes.Load())
	}

	// Success means that all is durable: the output, and what keeps the next run from repeating it.
	for _, lines := range []int{2, 0} {
		t.write(lines)
		t.run(func(step) answer { return proceed }).WantStatus(0)
		cutPower(loseAll)(t)
		t.verify(t.Rig, t.outputs, t.app.written)
	}
	return hit, hit != step{}
}

package crash

import (
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/sluice-agent/sluice/test/rig"
)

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

// runUntil gives the answer a to the step that is picked, and returns that step if the run has it.
func (t *trial) runUntil(pick func(step) bool, a answer) (p *rig.Process, hit step) {
	p = t.run(func(s step) answer {
		if !pick(s) {
			return proceed
		}
		hit = s
		return a
	})
	return p, hit
}

func (t *trial) inject(pick func(step) bool, f fault) (step, bool) {
	p, hit := t.runUntil(pick, f.answer)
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

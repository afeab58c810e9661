//go:build integration

package kafkasource

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/sluice-agent/sluice/test/rig"
)

const partitions = 12

// A team is the agents of one group, while numbered lines are produced without a break.
// Line n is at offset n/partitions of partition n%partitions.
type team struct {
	flow
	flows     []flow
	processes []*rig.Process
	produced  atomic.Int64
	stopLoad  func()
}

func (f flow) startTeam() *team {
	t := &team{flow: f}
	ctx, cancel := context.WithCancel(f.T.Context())
	done := make(chan struct{})
	t.stopLoad = func() { cancel(); <-done }
	f.T.Cleanup(t.stopLoad)
	go func() {
		defer close(done)
		for n := 0; ctx.Err() == nil; n += 10 * partitions {
			if err := f.client.ProduceSync(context.Background(), numbered(n, n+10*partitions, partitions)...).FirstErr(); err != nil {
				f.T.Error(err)
				return
			}
			t.produced.Add(10 * partitions)
			time.Sleep(10 * time.Millisecond) // sets the rate
		}
	}()
	for range 3 {
		t.add()
	}
	t.awaitShares()
	return t
}

func (t *team) add() {
	f := t.another()
	f.configure(keys("kafka.consumer.session.timeout.ms = 6000"))
	t.flows, t.processes = append(t.flows, f), append(t.processes, f.Start())
}

var joined = regexp.MustCompile(`generation=(\d+) partitions=(\d+)`)

// awaitShares waits until the running agents have equal shares in one generation,
// and each has delivered more since.
func (t *team) awaitShares() {
	var running []int
	for i, p := range t.processes {
		if p.Running() {
			running = append(running, i)
		}
	}
	t.Await(fmt.Sprintf("%d agents to share the partitions", len(running)), func() bool {
		generations := map[string]bool{}
		for _, i := range running {
			joins := joined.FindAllStringSubmatch(t.processes[i].Log(), -1)
			if len(joins) == 0 || joins[len(joins)-1][2] != strconv.Itoa(partitions/len(running)) {
				return false
			}
			generations[joins[len(joins)-1][1]] = true
		}
		return len(generations) == 1
	})
	for _, i := range running {
		before := len(t.flows[i].Text("out"))
		t.Await("each agent to deliver", func() bool { return len(t.flows[i].Text("out")) > before })
	}
}

// finish stops the load and, once all is read, the agents. It returns the number of lines.
func (t *team) finish() int {
	t.stopLoad()
	t.awaitCommitted(int(t.produced.Load()))
	for _, p := range t.processes {
		if p.Running() {
			p.Stop()
		}
	}
	return int(t.produced.Load())
}

// A rebalance in which no agent dies repeats nothing.
func (f flow) membersComeAndGo() {
	t := f.startTeam()
	t.add()
	t.awaitShares()
	t.processes[0].Stop()
	t.awaitShares()
	lines := t.finish()
	wantEachOnce(lines, t.flows...)
	f.T.Logf("%d lines, each once", lines)
}

// When an agent dies, nothing is lost once it has run again. The only repeats are
// of what it had read past the group's offsets, and each is there twice.
func (f flow) memberIsKilled() {
	t := f.startTeam()
	victim := t.flows[0]
	t.processes[0].Kill()
	// A commit that is still on its way only makes this bound looser.
	committed := t.offsets()
	t.awaitShares()
	t.add()
	t.awaitShares()
	lines := t.finish()
	victim.Once() // delivers what its channel holds

	all, byVictim, repeated := counts(t.flows...), counts(victim), 0
	n := 0
	for line := range strings.Lines(rig.Lines(0, lines)) {
		pastCommit := int64(n/partitions) >= committed[int32(n%partitions)]
		if all[line] == 2 && byVictim[line] == 1 && pastCommit {
			repeated++
		} else if all[line] != 1 {
			f.T.Fatalf("%q is there %d times, %d of them from the killed agent; past the group's offset: %t", line, all[line], byVictim[line], pastCommit)
		}
		n++
	}
	if len(all) != lines {
		f.T.Fatalf("there are %d different lines, want %d", len(all), lines)
	}
	f.T.Logf("%d lines, none lost, %d repeated", lines, repeated)
}

// An agent that has lost its partitions unawares finds out, and joins again.
func (f flow) memberIsFrozen() {
	t := f.startTeam()
	frozen := t.processes[0]
	frozen.Signal(syscall.SIGSTOP)
	rest := &team{flow: f, flows: t.flows[1:], processes: t.processes[1:]}
	rest.awaitShares()
	frozen.Signal(syscall.SIGCONT)
	frozen.AwaitLog("lost the place in the consumer group")
	t.awaitShares()
	lines := t.finish()
	if n := len(counts(t.flows...)); n != lines {
		f.T.Fatalf("there are %d different lines, want %d", n, lines)
	}
	for line, n := range counts(rest.flows...) {
		if n > 1 {
			f.T.Fatalf("the other agents have %q %d times", line, n)
		}
	}
}

package crash

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice-agent/sluice/test/rig"
)

func TestKills(t *testing.T) {
	for _, f := range flows {
		t.Run(f.name, func(t *testing.T) {
			t.Parallel()
			killRepeatedly(t, f, time.Millisecond, 60*time.Millisecond)
		})
	}
}

var (
	recoveredFile = regexp.MustCompile(`msg="recovered a file"`)
	cutFile       = regexp.MustCompile(`cut_bytes=[1-9]`)
)

// killRepeatedly kills the agent again and again while the logs are written and
// rotated, lets a last run finish, and counts. pause is the application's, and
// linger about how long an agent that is at work is left to live.
func killRepeatedly(t *testing.T, f flow, pause, linger time.Duration) {
	r, random := rig.New(t), newRand(t)
	config, outputs := f.setUp(r)
	app := newApplication(r)
	// Rotations from before the first start are not the agent's to read.
	r.Config(config)
	awaitFed(outputs, app)
	began := time.Now()
	r.Once()
	startTime := time.Since(began)

	stop := app.run(pause)
	var logs strings.Builder
	var atStart, progressed int
	reached := sizes(outputs)
	grown := func() bool {
		return slices.EqualFunc(sizes(outputs), reached, func(now, before int64) bool { return now > before })
	}
	for i := range *kills {
		stalled := f.stall != "" && i%3 == 1
		if r.Config(config); stalled {
			r.Config(config, f.stall)
		}
		p := r.Start()
		// The sleeps choose the instant, and nothing depends on their length.
		switch i % 3 {
		case 0:
			time.Sleep(upTo(random, startTime))
		case 1:
			p.AwaitStart()
			time.Sleep(upTo(random, linger))
		default:
			await(r, "events to arrive", serverPatience, func() bool { return !p.Running() || grown() })
			time.Sleep(upTo(random, 3*linger))
		}
		if !p.Running() {
			t.Fatalf("run %d ended by itself", i+1)
		}
		p.Kill()
		logs.WriteString(p.Log())
		if !strings.Contains(p.Log(), "msg=started") {
			atStart++
		}
		if grown() {
			progressed++
		}
		reached = sizes(outputs)
	}
	stop()
	awaitFed(outputs, app)
	r.Config(config)
	// A NameNode repeats a lease recovery that went wrong only after 90 s, which
	// is longer than one pass waits.
	await(r, "a pass that finishes all files", serverPatience, func() bool {
		p := r.Start("--once")
		if p.Wait() != 0 {
			t.Log("a last pass left files to the next")
			p.WantSaid("the next start will finish them")
			return false
		}
		logs.WriteString(p.Log())
		return true
	})

	t.Logf("%d kills, %d of them during the start; %d runs delivered; %d files recovered, %d of them cut back; %d lines in %d files",
		*kills, atStart, progressed, len(recoveredFile.FindAllString(logs.String(), -1)), len(cutFile.FindAllString(logs.String(), -1)),
		app.lines.Load(), len(app.written))
	if found := f.verify(r, outputs, app.written); !t.Failed() {
		t.Logf("counts by output: %q", found)
	}
	wantNoAlarm(t, logs.String())
}

// upTo favours short times, as most of the steps of a recovery come early.
func upTo(random *rand.Rand, limit time.Duration) time.Duration {
	share := random.Float64()
	return time.Duration(share * share * float64(limit))
}

func sizes(outputs []output) []int64 {
	var all []int64
	for _, o := range outputs {
		all = append(all, o.size())
	}
	return all
}

var alarm = regexp.MustCompile(`(?m)^.*(level=ERROR|level=WARN.*(repeat|lost|position file was|position file is)).*$`)

// wantNoAlarm fails the test if a log suspects loss, repeats or damage. A crash
// alone is no reason for that.
func wantNoAlarm(t *testing.T, log string) {
	t.Helper()
	if found := alarm.FindAllString(log, 3); found != nil {
		t.Errorf("the agent raised an alarm:\n%s", strings.Join(found, "\n"))
	}
}

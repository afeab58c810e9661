//go:build integration

package crash

import (
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice-agent/sluice/test/rig"
	"github.com/sluice-agent/sluice/test/services"
)

// An outage is one run of the agent, under steady load, while its servers fail.
type outage struct {
	*rig.Rig
	out   output
	app   *application
	agent *rig.Process
	// due is the size that out has once it holds all that is written.
	due         *atomic.Int64
	began       time.Time
	stopWriting func()
}

// startOutage returns once events are flowing.
func startOutage(app *application, out output, due *atomic.Int64, sink string) *outage {
	r := app.rig
	r.Config(tailLogs, "a1.channels = c1", "a1.sinks = k1", fileChannel("c1", 1000), sink)
	o := &outage{Rig: r, out: out, app: app, due: due, began: time.Now(), agent: r.Start().AwaitStart()}
	o.stopWriting = app.run(4 * time.Millisecond)
	o.awaitFlow(serverPatience)
	return o
}

// awaitFlow waits until the output has caught up with what is written by now,
// and has grown since.
func (o *outage) awaitFlow(patience time.Duration) {
	o.T.Helper()
	began, due := time.Now(), o.due.Load()
	for range 2 {
		await(o.Rig, "events to flow", patience-time.Since(began), func() bool { return !o.agent.Running() || o.out.size() > due })
		due = o.due.Load()
	}
	if !o.agent.Running() {
		o.T.Fatal("the agent has ended")
	}
	o.T.Logf("caught up after %v", time.Since(began).Round(100*time.Millisecond))
}

var warning = regexp.MustCompile(`(?m)^.*level=(WARN|ERROR).*$`)

// awaitWarning waits until a warning names the cause, which is a regular expression.
func (o *outage) awaitWarning(cause string) {
	o.T.Helper()
	await(o.Rig, "a warning that says "+cause, serverPatience, func() bool {
		return slices.ContainsFunc(warning.FindAllString(o.agent.Log(), -1), regexp.MustCompile(cause).MatchString)
	})
}

// finish stops the agent, which must have delivered every line once and kept its log short.
func (o *outage) finish() {
	o.T.Helper()
	o.stopWriting()
	o.Await("the agent to read all", func() bool { return positionsTotal(o.Rig) == o.app.bytes.Load() })
	_, log, _ := strings.Cut(o.agent.Stop().Log(), "msg=started\n")
	minutes := int(time.Since(o.began).Minutes()) + 1
	if lines := strings.Count(log, "\n"); lines > 10+15*minutes {
		o.T.Errorf("the log has %d lines for %d minutes", lines, minutes)
	}
	wantNoAlarm(o.T, log)
	found := flow{}.verify(o.Rig, []output{o.out}, o.app.written)
	o.T.Logf("%d lines: %v; the log:\n%s", o.app.lines.Load(), found[0], log)
}

func testHDFSFailures(t *testing.T, h *services.HDFS) {
	run := func(name string, fail func(*testing.T, *outage, hdfsFolder)) {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t)
			app, out := newApplication(r), newHDFSFolder(r, h, "out")
			// A file is one block, and open for about two seconds.
			o := startOutage(app, out, &app.bytes, filesSink("k1", "c1", out.url(), "hdfs.rollCount = 9876"))
			fail(t, o, out)
			await(r, "failed files to be recovered", serverPatience, func() bool { return out.inUse() <= 1 })
			o.finish()
		})
	}
	run("DataNode killed", func(t *testing.T, o *outage, _ hdfsFolder) {
		node := h.DataNodes[0]
		rig.Must(t, node.Kill())
		o.awaitFlow(time.Minute)
		o.awaitWarning("DataNode")
		rig.Must(t, node.Start(t.Context()))
	})
	run("NameNode restarted", func(t *testing.T, o *outage, _ hdfsFolder) {
		rig.Must(t, h.NameNode.Kill())
		o.awaitWarning("connection refused")
		rig.Must(t, h.NameNode.Start(t.Context()))
		o.awaitWarning("safe mode")
		rig.Must(t, h.AwaitSafeModeEnd(t.Context()))
		o.awaitFlow(serverPatience)
	})
	run("quota reached", func(t *testing.T, o *outage, out hdfsFolder) {
		_, err := h.DFSAdmin(t.Context(), "-setSpaceQuota", "1m", out.dir)
		rig.Must(t, err)
		o.awaitWarning("quota")
		_, err = h.DFSAdmin(t.Context(), "-clrSpaceQuota", out.dir)
		rig.Must(t, err)
		o.awaitFlow(serverPatience)
	})
	run("DataNode frozen", func(t *testing.T, o *outage, _ hdfsFolder) {
		node := h.DataNodes[1]
		rig.Must(t, node.Freeze())
		o.awaitFlow(serverPatience)
		o.awaitWarning("DataNode")
		rig.Must(t, node.Thaw())
	})
}

func testKafkaFailures(t *testing.T, k *services.Kafka) {
	run := func(name, config string, fail func(*testing.T, *outage, realTopic)) {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t)
			app, out := newApplication(r), newRealTopic(r, k)
			o := startOutage(app, out, &app.lines, join(config, out.sink("k1", "c1")))
			fail(t, o, out)
			o.finish()
		})
	}
	// As many Flume configs do, this one asks for acks that would lose events here.
	run("leader killed", "a1.sinks.k1.kafka.producer.acks = 1", func(t *testing.T, o *outage, out realTopic) {
		leader, err := k.Leader(t.Context(), out.name, 0)
		rig.Must(t, err)
		rig.Must(t, leader.Kill())
		o.awaitFlow(serverPatience)
		o.awaitWarning("(from=|broker |dial tcp )" + regexp.QuoteMeta(leader.Addr()))
		rig.Must(t, k.StartAll(t.Context()))
	})
	run("all brokers down", keyedByLog, func(t *testing.T, o *outage, _ realTopic) {
		rig.Must(t, k.KillAll())
		o.awaitWarning("connection refused")
		rig.Must(t, k.StartAll(t.Context()))
		o.awaitFlow(serverPatience)
	})
	run("partitions added", "a1.sinks.k1.kafka.producer.metadata.max.age.ms = 2000", func(t *testing.T, o *outage, out realTopic) {
		rig.Must(t, k.GrowTopic(t.Context(), out.name, 2*partitions))
		await(o.Rig, "records in the new partitions", serverPatience, func() bool {
			ends, err := out.ends()
			return err == nil && len(ends) == 2*partitions && !slices.Contains(ends, 0)
		})
		o.awaitFlow(serverPatience)
	})
}

package e2e

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice-agent/sluice/test/rig"
)

func TestFlumeCommandLinesWorkThroughALink(t *testing.T) {
	for name, line := range map[string]string{
		"long":        "agent --name a1 --conf conf --conf-file agent.conf -Dflume.root.logger=INFO,console",
		"short":       "agent -n a1 -c conf -f agent.conf -Xmx1g -Xms512m -C /opt/lib/*",
		"single dash": "agent -name a1 -conf-file agent.conf --no-reload-conf --plugins-path /a:/b -Dflume.monitoring.port=0",
		"old command": "node -Dproperty --name=a1 -u file:agent.conf -i 10",
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, rig.TailSource, rig.FileChannel, rig.TextSink)
			r.Write("in/a.log", rig.Lines(0, 3))
			rig.Must(t, os.Symlink(rig.Binary(), r.Path("flume-ng")))
			p := r.Launch(exec.Command(r.Path("flume-ng"), strings.Fields(line)...))
			r.AwaitText("out", rig.Lines(0, 3))
			p.Stop()
			wantEqual(t, "in-use files", inUse(r, "out"), nil)
		})
	}
}

func TestExitStatusAndMessageOfEachMistake(t *testing.T) {
	for name, c := range map[string]struct {
		config, line string
		status       int
		says         string
	}{
		"no command":      {"", "", 2, "name a command"},
		"unknown command": {"", "agnet", 2, "agent"},
		"unknown option":  {"", "agent --nmae a1", 2, "--nmae"},
		"no config":       {"", "agent -n a1", 2, "-f"},
		"ZooKeeper":       {"", "agent -n a1 -z localhost:2181", 2, "ZooKeeper"},
		"missing file":    {"", "agent -n a1 -f other.conf", 1, "other.conf"},
		"wrong name":      {"", "agent -n a2 -f agent.conf", 1, "a1"},
		"bad number":      {under("sinks.k1", "hdfs.rollCount = ten"), "agent -n a1 -f agent.conf", 1, "hdfs.rollCount"},
		"missing workdir": {"", "agent -n a1 -f agent.conf --workdir nowhere", 1, "--workdir"},
		"failing command": {command("echo broken >&2; exit 3"), "agent -n a1 -f agent.conf --once", 1, "broken"},
		"stuck pass":      {under("sinks.k1", "hdfs.path = file://@DIR@/agent.conf/x"), "agent -n a1 -f agent.conf --once --drain-timeout 300ms", 1, "agent.conf/x"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, rig.TailSource, rig.FileChannel, rig.TextSink, c.config)
			r.Write("in/a.log", rig.Lines(0, 3))
			r.Command(strings.Fields(c.line)...).WantStatus(c.status).WantSaid(c.says)
		})
	}
}

func TestWorkdirResolvesRelativePathsAndEachIsLogged(t *testing.T) {
	r := newRig(t)
	r.Write("flume/conf/a.conf", strings.Join([]string{rig.TailSource, rig.FileChannel, rig.TextSink,
		under("sources.r1", "filegroups.g = ../in/a.log"), under("sinks.k1", "hdfs.path = ../out")}, "\n"))
	r.Write("flume/in/a.log", rig.Lines(0, 3))
	p := r.Command("agent", "-n", "a1", "-f", "flume/conf/a.conf", "--workdir", "flume/conf", "--once").WantStatus(0)
	r.WantText("flume/out", rig.Lines(0, 3))
	p.WantSaid(r.Path("flume/in"), r.Path("flume/out"), r.Path("flume/conf/positions.json"), r.Path("flume/conf/checkpoint"), r.Path("flume/conf/data"))
}

func TestOnceReportsAndGoesOnFromWhereItWas(t *testing.T) {
	r := newRig(t, rig.TailSource, rig.FileChannel, rig.TextSink)
	r.Write("in/a.log", rig.Lines(0, 5)+"half a ")
	r.Once().WantSaid("source r1: 5 received, 1 unfinished", "sink k1: 5 delivered")
	r.Append("in/a.log", "line\n")
	r.Once().WantSaid("sink k1: 1 delivered")
	r.WantText("out", rig.Lines(0, 5)+"half a line\n")
}

func TestLogIsJSONOnRequestAndHeedsFlumesLevel(t *testing.T) {
	r := newRig(t, rig.TailSource, rig.FileChannel, rig.TextSink)
	r.Write("in/a.log", "unfinished")
	log := r.Once("--log-format", "json", "-Dflume.root.logger=WARN,console").WantSaid("unfinished").Log()
	for line := range strings.Lines(log) {
		var record struct{ Level string }
		if err := json.Unmarshal([]byte(line), &record); err != nil || record.Level != "WARN" {
			t.Errorf("not a warning in JSON (%v): %s", err, line)
		}
	}
}

func TestCheckReportsEverythingAndTouchesNothing(t *testing.T) {
	r := newRig(t)
	r.Write("two.conf", `a1.sources = r1
a1.channels = c1
a1.sinks = k1
a1.sources.r1.type = exec
a1.sources.r1.command = touch ran
a1.sources.r1.channels = c1
a1.channels.c1.type = fiel
a1.sinks.k1.type = hdfs
a1.sinks.k1.channel = c1
a1.sinks.k1.hdfs.path = /logs
a1.sinks.k1.hdfs.rolCount = 0
a2.sources = r
a2.channels = c
a2.sinks = k
a2.sources.r.type = taildir
a2.sources.r.filegroups = g
a2.sources.r.filegroups.g = ${env:NOT_SET_HERE}/missing/.*
a2.sources.r.channels = c
a2.channels.c.type = file
a2.sinks.k.type = org.apache.flume.sink.kafka.KafkaSink
a2.sinks.k.brokerList = 127.0.0.1:1
a2.sinks.k.topic = t
a2.sinks.k.channel = c
`)
	r.Command("check", "-f", "two.conf").WantStatus(1).WantSaid(
		"two.conf:7: error", "did you mean file", "two.conf:10: warning", "two.conf:11: warning", "did you mean hdfs.rollCount",
		"two.conf:17: warning", "agent a1", "-> channel c (file) -> sink k (kafka)", "1 error,")
	r.Command("check", "-f", "two.conf", "-n", "a2").WantStatus(0).WantSaid("0 errors")
	wantEqual(t, "files", r.Files("."), []string{"agent.conf", "two.conf"})
}

func TestCheckRefusesAFileWithoutAnAgent(t *testing.T) {
	newRig(t, "# nothing").Command("check", "-f", "agent.conf").WantStatus(1).WantSaid("no agent")
}

func TestAgentsOfOneNameRunSideBySideButOneConfigOnlyOnce(t *testing.T) {
	r := newRig(t, command("sleep 1000"), rig.MemoryChannel, rig.TextSink)
	config, err := os.ReadFile(r.Path("agent.conf"))
	rig.Must(t, err)
	r.Write("other.conf", string(config))
	first := r.Start().AwaitStart()
	r.Command("agent", "-n", "a1", "-f", "other.conf").AwaitStart().Stop()
	r.Start().WantStatus(1).WantSaid("in use by another agent")
	first.Stop()
}

func TestEveryExamplePassesCheckWithoutAWarning(t *testing.T) {
	r := newRig(t)
	copyExamples(r)
	configs, err := filepath.Glob(r.Path("examples/*.conf"))
	if err != nil || len(configs) < 3 {
		t.Fatalf("found %v (%v)", configs, err)
	}
	for _, config := range configs {
		r.Command("check", "-f", config).WantStatus(0).WantSaid("0 errors, 0 warnings")
	}
}

func TestExamplesThatNeedNoServer(t *testing.T) {
	r := newRig(t)
	copyExamples(r)
	r.Command("agent", "-n", "a1", "-f", "examples/quickstart.conf", "--once").WantStatus(0)
	r.WantText("out/logs", r.Text("examples/logs"))
	if ok, _ := filepath.Match("2???-??-??/access.*.log", r.Files("out/logs")[0]); !ok {
		t.Errorf("wrote %v", r.Files("out/logs"))
	}
	r.Command("agent", "-n", "a1", "-f", "examples/command-to-log.conf", "--once").WantStatus(0).
		WantSaid("site=shop} body: 2F 6C 6F 67 69 6E                               /login }")
}

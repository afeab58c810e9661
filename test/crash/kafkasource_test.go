package crash

import (
	"strings"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/sluice-agent/sluice/test/rig"
)

// A fedFolder is the output of an agent that reads a topic. Another agent, which
// is left in peace, fills that topic from the logs.
type fedFolder struct {
	localFolder
	input topic
}

// fromFakeKafka makes the topic the source of the config's channel.
func fromFakeKafka(channel string, config ...string) func(*rig.Rig) (string, []output) {
	return func(r *rig.Rig) (string, []output) {
		k := newFakeTopic(r, kfake.GroupMinSessionTimeout(0))
		feeder := rig.New(r.T)
		feeder.Config(strings.ReplaceAll(tailLogs, "in/", r.Path("in")+"/"), keyedByLog, "a1.channels = c1", "a1.sinks = k1",
			fileChannel("c1", 100_000), k.sink("k1", "c1"))
		r.Write("in/.keep", "")
		feeder.Start().AwaitStart()
		// An agent that dies before it has stored its member id waits out the session.
		source := section("sources.topic", "type = kafka", "channels = "+channel, "kafka.bootstrap.servers = "+strings.Join(k.brokers, ","),
			"kafka.topics = "+k.name, "kafka.consumer.session.timeout.ms = 3000")
		return join("a1.sources = topic", source, join(config...)), []output{fedFolder{localFolder{r, "out"}, k.topic}}
	}
}

// awaitFed waits until all that the application has written is in any topic
// that the agent reads.
func awaitFed(outputs []output, app *application) {
	for _, o := range outputs {
		if f, ok := o.(fedFolder); ok {
			await(app.rig, "the lines to reach the topic", rig.Patience, func() bool { return f.input.size() == app.lines.Load() })
		}
	}
}

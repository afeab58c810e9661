//go:build integration

package kafkachannel

import (
	"strings"
	"testing"

	"github.com/sluice-agent/sluice/test/rig"
	"github.com/sluice-agent/sluice/test/services"
)

// One Flume agent reads what sluice wrote and writes what sluice reads, on a real
// broker, with a flow for each format.
func TestFlumeAndSluiceReadEachOthersTopics(t *testing.T) {
	kafka, err := services.StartKafka(t.Context(), services.KafkaOptions{Dir: t.TempDir()})
	rig.Must(t, err)
	t.Cleanup(func() { rig.Must(t, kafka.Close()) })
	text := "\n第一行\n" + rig.Lines(0, 200)
	folders := map[string]string{"true": "shop-k", "false": "-k"}
	const tagged = "a1.sources.r1.headers.g.site = shop\na1.sources.r1.headers.g.key = k"
	writer := func(topic, format string) string {
		return strings.Join([]string{rig.TailSource, tagged, "a1.sources.r1.positionFile = @DIR@/" + topic + ".json",
			"a1.sources.r1.filegroups.g = @DIR@/in/a.log", kafkaChannel(kafka.Brokers(), topic, "parseAsFlumeEvent = "+format)}, "\n")
	}
	reader := func(topic, format string) string {
		return strings.Join([]string{kafkaChannel(kafka.Brokers(), topic, "parseAsFlumeEvent = "+format, "kafka.consumer.group.id = "+topic), rig.TextSink,
			"a1.sinks.k1.hdfs.path = file://@DIR@/" + topic + "/%{site}-%{key}", "a1.sinks.k1.hdfs.useRawLocalFileSystem = true"}, "\n")
	}

	ours, theirs := rig.New(t), rig.New(t)
	ours.Write("in/a.log", text)
	theirs.Write("in/a.log", text)
	var flumeConfig []string
	for format := range folders {
		for _, topic := range []string{"ours-" + format, "theirs-" + format} {
			rig.Must(t, kafka.CreateTopic(t.Context(), services.Topic{Name: topic}))
		}
		ours.Config(writer("ours-"+format, format))
		ours.Once()
		flumeConfig = append(flumeConfig,
			strings.NewReplacer("r1", "r"+format, "c1", "w"+format).Replace(strings.ReplaceAll(writer("theirs-"+format, format), "@DIR@", "@")),
			strings.NewReplacer("k1", "k"+format, "c1", "c"+format).Replace(strings.ReplaceAll(reader("ours-"+format, format), "@DIR@", "@")))
	}
	theirs.Config(strings.ReplaceAll(strings.Join(flumeConfig, "\n"), "@", "@DIR@"),
		"a1.sources = rtrue rfalse", "a1.channels = wtrue wfalse ctrue cfalse", "a1.sinks = ktrue kfalse")
	flume, err := services.StartFlume(t.Context(), services.FlumeOptions{Dir: theirs.Dir, Name: "a1", ConfFile: "agent.conf"})
	rig.Must(t, err)
	t.Cleanup(func() { rig.Must(t, flume.Kill()) })

	for format, folder := range folders {
		theirs.AwaitText("ours-"+format+"/"+folder, text)
		ours.Config(reader("theirs-"+format, format))
		p := ours.Start()
		ours.AwaitText("theirs-"+format+"/"+folder, text)
		p.Stop()

		want, err := kafka.Records(t.Context(), "theirs-"+format)
		rig.Must(t, err)
		got, err := kafka.Records(t.Context(), "ours-"+format)
		rig.Must(t, err)
		for i := range want {
			// The order of headers has no meaning, and Java's is that of their hashes.
			if string(got[i].Key) != string(want[i].Key) || unordered(got[i].Value) != unordered(want[i].Value) {
				t.Fatalf("record %d is %q=%q, and Flume's %q=%q", i, got[i].Key, got[i].Value, want[i].Key, want[i].Value)
			}
		}
	}
}

func unordered(value []byte) string {
	return strings.Replace(string(value), "\x08site\x08shop\x06key\x02k", "\x06key\x02k\x08site\x08shop", 1)
}

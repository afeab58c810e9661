package storage

import (
	"context"
	"io"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice-agent/sluice/test/rig"
)

// A batch whose outcome is unknown is settled in its own topic. The rest goes to the new one.
func TestTopicChangedWithBacklog(t *testing.T) {
	t.Parallel()
	for ending, killed := range map[string]bool{"after a stop": false, "after a kill": true} {
		t.Run(ending, func(t *testing.T) {
			t.Parallel()
			r := rig.New(t)
			cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "old", "new"))
			rig.Must(t, err)
			defer cluster.Close()
			var up, tried atomic.Bool
			cluster.ControlKey(int16(kmsg.Produce), func(kmsg.Request) (kmsg.Response, error, bool) {
				if cluster.KeepControl(); up.Load() {
					return nil, nil, false
				}
				tried.Store(true)
				return nil, io.ErrClosedPipe, true
			})
			config := twoLogs + rig.FileChannel + `
				a1.sinks = k1
				a1.sinks.k1.type = org.apache.flume.sink.kafka.KafkaSink
				a1.sinks.k1.channel = c1
				a1.sinks.k1.kafka.bootstrap.servers = ` + cluster.ListenAddrs()[0]
			r.Config(config, "a1.sinks.k1.kafka.topic = old")
			r.Write("in/a.log", rig.Lines(0, 100))
			p := r.Start()
			r.Await("a batch to be sent", tried.Load)
			r.Append("in/a.log", rig.Lines(100, 200))
			awaitStored(r, "in/a.log")
			if killed {
				p.Kill()
			} else {
				p.Stop()
			}

			up.Store(true)
			r.Config(config, "a1.sinks.k1.kafka.topic = new")
			r.Once()
			client, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.ConsumeTopics("old", "new"))
			rig.Must(t, err)
			defer client.Close()
			ctx, cancel := context.WithTimeout(t.Context(), rig.Patience)
			defer cancel()
			got := map[string]string{}
			for !strings.HasSuffix(got["new"], rig.Lines(199, 200)) || len(got["old"]+got["new"]) < len(rig.Lines(0, 200)) {
				fetches := client.PollFetches(ctx)
				rig.Must(t, fetches.Err())
				for _, record := range fetches.Records() {
					got[record.Topic] += string(record.Value) + "\n"
				}
			}
			if all := got["old"] + got["new"]; all != rig.Lines(0, 200) {
				t.Fatal(rig.Difference(all, rig.Lines(0, 200)))
			}
		})
	}
}

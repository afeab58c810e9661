//go:build integration

package kafkasource

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice-agent/sluice/test/rig"
)

// Half of the partitions are compressed so well that a fetch's size on the wire
// says nothing of its memory. The backlog is more than the limit.
func TestMemoryWithAHundredPartitionsAndAFullChannel(t *testing.T) {
	const records, limit = 800_000, 128_000_000
	f, cluster := onFake(t, 100)
	padding := strings.Repeat("x", 170)
	for half, codec := range []kgo.CompressionCodec{kgo.NoCompression(), kgo.ZstdCompression()} {
		f.client = f.newClient(kgo.ProducerBatchCompression(codec))
		for partition := range int32(50) {
			batch := make([]*kgo.Record, records/100)
			for i := range batch {
				batch[i] = &kgo.Record{Partition: 50*int32(half) + partition, Key: fmt.Append(nil, i), Value: []byte(padding)}
			}
			f.produce(batch...)
		}
	}
	// An agent whose channel is full sends heartbeats, but fetches no more.
	var beatsSinceFetch atomic.Int32
	cluster.Control(func(request kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		switch request.(type) {
		case *kmsg.FetchRequest:
			beatsSinceFetch.Store(0)
		case *kmsg.HeartbeatRequest:
			beatsSinceFetch.Add(1)
		}
		return nil, nil, false
	})
	for name, channel := range map[string]string{
		"file":   rig.FileChannel + "\na1.channels.c1.capacity = 400000",
		"memory": rig.MemoryChannel + "\na1.channels.c1.capacity = 10000000",
	} {
		f.group = name
		agent := f.another()
		agent.configure(channel)
		agent.Write("out", "a file in the way of the sink's folder")
		beatsSinceFetch.Store(0)
		p := agent.Start()
		f.Await("a full channel", func() bool { return beatsSinceFetch.Load() >= 2 })
		rig.Must(t, os.Remove(agent.Path("out")))
		agent.awaitCommitted(records)
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.PID()))
		rig.Must(t, err)
		kib, err := strconv.Atoi(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindStringSubmatch(string(status))[1])
		rig.Must(t, err)
		p.Stop()
		if t.Logf("%s channel: peak of %d MB", name, kib*1024/1_000_000); kib*1024 > limit {
			t.Errorf("%s channel: that is more than %d MB", name, limit/1_000_000)
		}
	}
}

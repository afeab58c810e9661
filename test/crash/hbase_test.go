//go:build integration

package crash

import (
	"testing"
	"time"

	"github.com/sluice-agent/sluice/test/rig"
	"github.com/sluice-agent/sluice/test/services"
)

func TestKillsWithHBase(t *testing.T) {
	h, err := services.StartHBase(t.Context(), services.HBaseOptions{Dir: t.TempDir()})
	rig.Must(t, err)
	t.Cleanup(func() { rig.Must(t, h.Close()) })
	rig.Must(t, h.Client.Do(t.Context(), "create", hbaseTableName, "cf", "default8"))

	// A table is in the order of its keys, which are random.
	killRepeatedly(t, flow{mayReorder: true, build: func(r *rig.Rig) (string, []output) {
		return section("sinks.k1", "type = hbase2", "channel = c1", "zookeeperQuorum = "+h.Quorum(),
			"table = "+hbaseTableName, "columnFamily = cf"), []output{hbaseTable{r, h.Client}}
	}}, 10*time.Millisecond, 200*time.Millisecond)
}

const hbaseTableName = "lines"

// An hbaseTable is filled by the simple serializer, and read with HBase's Java client.
type hbaseTable struct {
	rig    *rig.Rig
	client *services.HBaseClient
}

// size is the serializer's count of events.
func (h hbaseTable) size() int64 {
	n, err := h.client.Number(h.rig.T.Context(), "counter", hbaseTableName, "cf")
	rig.Must(h.rig.T, err)
	return n
}

func (h hbaseTable) read(t *tally) {
	var rows int64
	rig.Must(h.rig.T, h.client.Scan(h.rig.T.Context(), hbaseTableName, func(c services.Cell) error {
		if c.Row != "incRow" {
			rows++
			t.add("", c.Value)
		}
		return nil
	}))
	counted := h.size()
	if h.rig.T.Logf("%d rows, counted as %d", rows, counted); counted < rows {
		h.rig.T.Error("the counter has missed events")
	}
}

package storage

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"maps"
	"os"
	"testing"

	"go.etcd.io/bbolt"

	"github.com/sluice-agent/sluice/test/rig"
)

// setState stores a value in a channel's file as docs/storage.md describes it.
func setState(t *testing.T, path, key, value string) {
	db, err := bbolt.Open(path, 0o600, nil)
	rig.Must(t, err)
	err = db.Update(func(tx *bbolt.Tx) error {
		state := tx.Bucket([]byte("state"))
		sum := crc32.Checksum([]byte(key+value), crc32.MakeTable(crc32.Castagnoli))
		total := state.Sequence() + uint64(sum)
		if old := state.Get([]byte(key)); old != nil {
			total -= uint64(binary.BigEndian.Uint32(old[len(old)-4:]))
		}
		return errors.Join(state.Put([]byte(key), binary.BigEndian.AppendUint32([]byte(value), sum)), state.SetSequence(total))
	})
	rig.Must(t, errors.Join(err, db.Close()))
}

// withBacklog returns a rig whose channel holds ten lines, and whose config has a sink.
func withBacklog(t *testing.T) *rig.Rig {
	r := rig.New(t)
	r.Config(rig.TailSource, rig.FileChannel)
	r.Write("in/a.log", rig.Lines(0, 10))
	r.Once()
	r.Config(rig.TailSource, rig.FileChannel, rig.TextSink)
	return r
}

// wantRefusal also checks that the start changes nothing in the channel's folders.
func wantRefusal(r *rig.Rig, said ...string) {
	r.T.Helper()
	before := takeSnapshot(r, "checkpoint", "data")
	r.Start().WantStatus(1).WantSaid(said...)
	if !maps.Equal(before, takeSnapshot(r, "checkpoint", "data")) || r.Text("out") != "" {
		r.T.Fatal("the refused start changed the channel's folders, or delivered events")
	}
}

func TestSecondAgentIsRefused(t *testing.T) {
	t.Parallel()
	r := withBacklog(t)
	first := r.Start().AwaitStart()
	r.Start().WantStatus(1).WantSaid("in use by another agent", "--state-dir")
	for own, shared := range map[string]string{"checkpointDir": "data", "dataDirs": "checkpoint"} {
		r.Config(rig.TailSource, rig.FileChannel, rig.TextSink, "a1.channels.c1."+own+" = own")
		r.Start("--state-dir", "other").WantStatus(1).WantSaid("in use by another agent", r.Path(shared))
	}
	r.AwaitText("out", rig.Lines(0, 10))
	first.Stop()
}

func TestTwoChannelsWithDefaultFoldersAreRefusedAtLoad(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Config(rig.TailSource, "a1.sources.r1.channels = c1 c2", "a1.channels = c1 c2", "a1.channels.c1.type = file", "a1.channels.c2.type = file")
	r.Command("check", "-f", "agent.conf").WantStatus(1).WantSaid("its own checkpointDir and dataDirs")
}

func TestFlumeFoldersAreRefused(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Config(rig.TailSource, rig.FileChannel, rig.TextSink, "a1.channels.c1.dataDirs = empty, data")
	for _, name := range []string{"data/log-7", "data/log-7.meta", "checkpoint/checkpoint", "checkpoint/checkpoint.meta"} {
		r.Write(name, "\x7f")
	}
	wantRefusal(r, r.Path("data/log-7"), "let Flume drain it")
}

func TestNewerFormatIsRefused(t *testing.T) {
	t.Parallel()
	for _, pattern := range []string{"data/events-*", "checkpoint/checkpoint.db"} {
		r := withBacklog(t)
		setState(t, glob(r, pattern)[0], "version", "\x02")
		wantRefusal(r, "format version 2", "use a newer sluice")
	}
}

func TestStateOfAnotherMachineNeedsAdoption(t *testing.T) {
	t.Parallel()
	if id, _ := os.ReadFile("/etc/machine-id"); len(id) < 32 {
		t.Skip("this machine has no id, and so accepts any state")
	}
	r := withBacklog(t)
	setState(t, r.Path("checkpoint/checkpoint.db"), "machine", "another")
	wantRefusal(r, "another machine", "--adopt-state")
	r.Once("--adopt-state")
	r.Append("in/a.log", rig.Lines(10, 20))
	r.Once()
	r.WantText("out", rig.Lines(0, 20))
}

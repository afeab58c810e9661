package storage

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-agent/sluice/test/rig"
)

// The lines of a scene: those below backlogStart are delivered, those from there
// to backlogEnd are in the channel, and the rest are written after the action.
const backlogStart, backlogEnd, sceneEnd = 200, 400, 450

// A scene is an agent's folders between two runs.
type scene struct {
	*rig.Rig
	config string
	// backup was taken while half of the delivered lines were in an open file.
	backup snapshot
}

func newScene(t *testing.T, killed bool) *scene {
	s := &scene{Rig: rig.New(t)}
	front := strings.Join([]string{twoLogs, rig.FileChannel, smallSegments, "a1.channels.c1.dataDirs = data1, data2"}, "\n")
	s.config = front + sinkByLog
	s.Config(s.config)
	s.Write("in/a.log", rig.Lines(0, backlogStart/2))
	p := s.Start()
	s.AwaitText("out", rig.Lines(0, backlogStart/2))
	awaitStored(s.Rig, "in/a.log")
	s.backup = takeSnapshot(s.Rig, "checkpoint", "data1", "data2")
	s.Append("in/a.log", rig.Lines(backlogStart/2, backlogStart))
	s.AwaitText("out", rig.Lines(0, backlogStart))
	if killed {
		s.Write("out/b", "")
	} else {
		p.Stop()
		s.Config(front)
		p = s.Start()
	}
	for n := backlogStart; n < backlogEnd; n += 50 {
		s.Append("in/b.log", rig.Lines(n, n+50))
		awaitStored(s.Rig, "in/b.log")
	}
	if killed {
		// The round that failed on b came after the commit of a.
		p.AwaitLog("cannot deliver events").Kill()
		remove(s.Rig, "out/b")
	} else {
		p.Stop()
	}
	return s
}

func (s *scene) rename(from, to string) { s.config = strings.ReplaceAll(s.config, from, to) }
func (s *scene) set(lines string)       { s.config += "\n" + lines }

func TestOperatorActions(t *testing.T) {
	t.Parallel()
	type action struct {
		do func(*scene)
		// said is what the log must say if there are repeats or losses.
		said             string
		repeats, losses  bool
		strandsOpenFiles bool
	}
	for name, a := range map[string]action{
		"nothing":            {do: func(*scene) {}},
		"rename the source":  {do: func(s *scene) { s.rename("r1", "tail") }},
		"rename the sink":    {do: func(s *scene) { s.rename("k1", "files") }},
		"rename the channel": {do: func(s *scene) { s.rename("c1", "queue") }},
		"lower the capacity": {do: func(s *scene) { s.set("a1.channels.c1.capacity = 20") }},
		"change the path":    {do: func(s *scene) { s.rename("/out/", "/out/new/") }},
		"delete the checkpoint": {
			do:   func(s *scene) { remove(s.Rig, "checkpoint") },
			said: "no checkpoint", repeats: true, strandsOpenFiles: true,
		},
		"restore the checkpoint": {
			do:   func(s *scene) { s.backup.restore(s.Rig, "checkpoint") },
			said: "if the checkpoint was restored", repeats: true,
		},
		"delete the position file": {
			do:   func(s *scene) { remove(s.Rig, "positions.json") },
			said: "position file was changed or removed", repeats: true,
		},
		"wipe the data": {
			do:   func(s *scene) { remove(s.Rig, "data1", "data2") },
			said: "200 events were lost", losses: true,
		},
		"restore the data": {
			do:   func(s *scene) { s.backup.restore(s.Rig, "data1", "data2") },
			said: "200 events were lost", losses: true,
		},
		"restore all folders": {
			do:   func(s *scene) { s.backup.restore(s.Rig, "checkpoint", "data1", "data2") },
			said: "folders are older than the last run left them", losses: true,
		},
		"wipe the first data folder":  {do: func(s *scene) { remove(s.Rig, "data1") }, said: "events are lost", losses: true},
		"wipe the second data folder": {do: func(s *scene) { remove(s.Rig, "data2") }, said: "events are lost", losses: true},
		"drop a folder from dataDirs": {do: func(s *scene) {
			s.Config(s.config, "a1.channels.c1.dataDirs = data1")
			s.Start().WantStatus(1).WantSaid("dataDirs no longer names " + s.Path("data2"))
			for _, path := range glob(s.Rig, "data2/events-*") {
				rig.Must(s.T, os.Rename(path, strings.Replace(path, "data2", "data1", 1)))
			}
			s.set("a1.channels.c1.dataDirs = data1")
		}},
		"move the folders": {do: func(s *scene) {
			rig.Must(s.T, os.CopyFS(s.Path("copy"), os.DirFS(s.Path("data2"))))
			rig.Must(s.T, os.Rename(s.Path("data1"), s.Path("moved")))
			s.set("a1.channels.c1.dataDirs = copy, moved")
		}},
		"add a channel": {do: func(s *scene) {
			s.set(`a1.channels = c1 c2
				a1.sources.r1.channels = c1 c2
				a1.channels.c2.type = file
				a1.channels.c2.checkpointDir = second
				a1.channels.c2.dataDirs = second
				a1.sinks = k1 k2
				a1.sinks.k2.type = file_roll
				a1.sinks.k2.channel = c2
				a1.sinks.k2.sink.directory = added`)
			s.T.Cleanup(func() { s.WantText("added", rig.Lines(backlogEnd, sceneEnd)) })
		}},
	} {
		for ending, killed := range map[string]bool{"after a stop": false, "after a kill": true} {
			t.Run(name+" "+ending, func(t *testing.T) {
				t.Parallel()
				s := newScene(t, killed)
				delivered := s.Text("out/a")
				a.do(s)
				s.Config(s.config)
				s.Append("in/a.log", rig.Lines(backlogEnd, sceneEnd))
				p := s.Start("--once")
				if status := p.Wait(); status != 0 && !a.losses {
					t.Fatalf("exit status %d", status)
				}
				counts := tally(s.Rig, s.Text("out"), sceneEnd)
				lost, repeated := slices.Contains(counts, 0), slices.Max(counts) > 1
				if lost != a.losses || repeated && !a.repeats || slices.Contains(counts[backlogEnd:], 0) {
					t.Errorf("the counts of the lines are %v", counts)
				}
				if lost || repeated {
					p.WantSaid(a.said)
				}
				if strings.Contains(p.Log(), "file is damaged") {
					t.Error("a sound file was taken for damaged")
				}
				if !strings.HasPrefix(s.Text("out/a"), delivered) {
					t.Error("what was delivered has changed")
				}
				if open := glob(s.Rig, "out/*/*.tmp"); len(open) > 0 && !a.strandsOpenFiles {
					t.Errorf("%v kept its in-use name", open)
				}
			})
		}
	}
}

func TestInUseFileMovedAwayIsReportedAndLeftAlone(t *testing.T) {
	t.Parallel()
	s := newScene(t, true)
	inUse := glob(s.Rig, "out/a/*.tmp")[0]
	s.Write("moved/file", "")
	rig.Must(t, os.Rename(inUse, s.Path("moved/file")))
	s.Start("--once").WantStatus(1).WantSaid("may be lost", inUse)
	s.WantText("moved", rig.Lines(0, backlogStart))
	s.WantText("out", rig.Lines(backlogStart, backlogEnd))
}

// The checkpoint must know of the backlog even though no sink has ever committed.
func TestWipeAfterKillIsReportedWithoutAnyDelivery(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Config(twoLogs, rig.FileChannel)
	r.Write("in/a.log", rig.Lines(0, 10))
	p := r.Start()
	awaitStored(r, "in/a.log")
	before := takeSnapshot(r, "checkpoint")
	r.Append("in/a.log", rig.Lines(10, 30))
	r.Await("the checkpoint to change", func() bool {
		return takeSnapshot(r, "checkpoint")["checkpoint/checkpoint.db"] != before["checkpoint/checkpoint.db"]
	})
	p.Kill()
	remove(r, "data")
	r.Start("--once").WantStatus(1).WantSaid("30 events were lost")
}

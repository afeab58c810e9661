// Package storage tests what the built agent keeps on disk: under damage, on a
// full disk, and after what operators do between two runs.
package storage

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice-agent/sluice/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

const (
	// twoLogs is source r1, which reads in/a.log and in/b.log.
	twoLogs = rig.TailSource + `
a1.sources.r1.filegroups = a b
a1.sources.r1.filegroups.a = in/a\\.log
a1.sources.r1.filegroups.b = in/b\\.log
a1.sources.r1.headers.a.log = a
a1.sources.r1.headers.b.log = b
a1.sources.r1.writePosInterval = 20`

	// sinkByLog writes to out/a and out/b. A file named out/b blocks the latter.
	sinkByLog = rig.TextSink + `
a1.sinks.k1.hdfs.path = file://@DIR@/out/%{log}`

	// smallSegments gives each transaction a data file of its own.
	smallSegments = `a1.channels.c1.maxFileSize = 1`
)

// awaitStored waits until the position file shows that all of a log is in the channels.
func awaitStored(r *rig.Rig, log string) {
	r.T.Helper()
	info, err := os.Stat(r.Path(log))
	rig.Must(r.T, err)
	r.Await(log+" to be stored", func() bool {
		var entries []struct {
			File string
			Pos  int64
		}
		if data, err := os.ReadFile(r.Path("positions.json")); err == nil {
			rig.Must(r.T, json.Unmarshal(data, &entries))
		}
		for _, e := range entries {
			if e.File == r.Path(log) && e.Pos == info.Size() {
				return true
			}
		}
		return false
	})
}

func glob(r *rig.Rig, pattern string) []string {
	paths, err := filepath.Glob(r.Path(pattern))
	rig.Must(r.T, err)
	return paths
}

func remove(r *rig.Rig, names ...string) {
	for _, name := range names {
		rig.Must(r.T, os.RemoveAll(r.Path(name)))
	}
}

// A snapshot is the content of files, by their names in the rig.
type snapshot map[string]string

// takeSnapshot reads folders until they hold still, so the agent may be running.
func takeSnapshot(r *rig.Rig, dirs ...string) (last snapshot) {
	r.Await("the files to hold still", func() bool {
		before := last
		last = snapshot{}
		for _, dir := range dirs {
			for _, name := range r.Files(dir) {
				if data, err := os.ReadFile(r.Path(dir + "/" + name)); err == nil { // else it has just gone
					last[dir+"/"+name] = string(data)
				}
			}
		}
		return before != nil && maps.Equal(before, last)
	})
	return last
}

// restore makes folders what they were.
func (s snapshot) restore(r *rig.Rig, dirs ...string) {
	remove(r, dirs...)
	for name, content := range s {
		for _, dir := range dirs {
			if strings.HasPrefix(name, dir+"/") {
				r.Write(name, content)
			}
		}
	}
}

// tally counts how often each of the lines numbered below end is in text, and
// ends the test at any other line.
func tally(r *rig.Rig, text string, end int) []int {
	r.T.Helper()
	counts := make([]int, end)
	for line := range strings.Lines(text) {
		var n int
		if _, err := fmt.Sscanf(line, "line %d", &n); err != nil || n >= end || line != rig.Lines(n, n+1) {
			r.T.Fatalf("the output has the line %q", line)
		}
		counts[n]++
	}
	return counts
}

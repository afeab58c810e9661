//go:build integration

package sources

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/sluice-agent/sluice/test/rig"
)

// logrotate rotates in/a.log once. Dated names differ by round.
func (f flow) logrotate(directives string, round int) {
	f.T.Helper()
	f.Write("logrotate.conf", fmt.Sprintf("%s {\nrotate 3\ndateformat -%%Y%%m%%d%d\n%s\n}\n",
		f.Path("in/a.log"), round, strings.ReplaceAll(directives, " ", "\n")))
	if said, err := exec.Command("logrotate", "--force", "--state", f.Path("logrotate.state"), f.Path("logrotate.conf")).CombinedOutput(); err != nil {
		f.T.Fatalf("logrotate: %v: %s", err, said)
	}
}

var logrotateModes = []string{
	"create", "nocreate", "copytruncate", "create dateext", "copytruncate dateext",
	"create compress", "create compress delaycompress", "create compress dateext",
	"copytruncate compress", "copytruncate compress delaycompress",
}

// Each rotation follows at once on lines that the agent may not have read yet.
func TestLogrotate(t *testing.T) {
	forPatterns(t, func(t *testing.T, pattern string) {
		t.Parallel()
		for _, mode := range logrotateModes {
			t.Run(mode, func(t *testing.T) {
				runningAndStopped(t, pattern, func(f flow, during func(string, func()) *rig.Process) {
					const each = 500
					rounds := 0
					round := func() {
						rounds++
						f.Append("in/a.log", rig.Lines(rounds*each, (rounds+1)*each))
						f.logrotate(mode, rounds)
					}
					f.Write("in/a.log", rig.Lines(0, each))
					agent := during(rig.Lines(0, each), func() { round(); round(); round() })
					for range 4 {
						f.awaitLines("out", rig.Lines(0, (rounds+1)*each))
						round()
					}
					f.finish(agent, rig.Lines(0, (rounds+1)*each))
				})
			})
		}
	})
}

// Such a writer keeps its offset, so the truncated file starts with a hole.
func TestLogrotateUnderAWriterThatDoesNotAppend(t *testing.T) {
	forPatterns(t, func(t *testing.T, pattern string) {
		runningAndStopped(t, pattern, func(f flow, during func(string, func()) *rig.Process) {
			const each = 500
			file, written := f.open("in/a.log", os.O_TRUNC), 0
			write := func() {
				f.write(file, rig.Lines(written, written+each))
				written += each
			}
			round := func() {
				write()
				f.logrotate("copytruncate", 0)
				write()
			}
			write()
			agent := during(rig.Lines(0, each), func() { round(); round() })
			for range 4 {
				f.awaitLines("out", rig.Lines(0, written))
				round()
			}
			f.finish(agent, rig.Lines(0, written))
		})
	})
}

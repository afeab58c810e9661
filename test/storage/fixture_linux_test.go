package storage

import (
	"archive/zip"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/sluice-agent/sluice/test/rig"
)

// The archive is an agent's folder after a kill. It is never replaced:
// every version has to open it as it is. Its paths go through /proc/self/cwd.
//
// in/a.log has lines 0 to 99, which are delivered to an open file that ends in
// a torn line; its note is in the state of being cut, as a copy has a new inode.
// in/b.log has lines 100 to 119, which are the backlog of file channel c1, and
// then a line that is set aside. Memory channel c2 has delivered all.
func TestFormat1Opens(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	archive, err := zip.OpenReader("testdata/format1.zip")
	rig.Must(t, err)
	rig.Must(t, os.CopyFS(r.Dir, archive))
	rig.Must(t, archive.Close())

	config, err := os.ReadFile(r.Path("agent.conf"))
	rig.Must(t, err)
	r.Config(strings.Replace(string(config), "out/%{log}", "new/%{log}/%{byteoffset}", 1))
	r.Append("in/a.log", rig.Lines(120, 121))
	p := r.Once("--state-dir", "state")
	if log := p.Log(); strings.Contains(log, "level=WARN") || strings.Contains(log, "level=ERROR") {
		t.Error("the agent did not take all as it was")
	}
	if r.WantText("out", rig.Lines(0, 100)); len(glob(r, "out/a/*.tmp")) > 0 {
		t.Error("the open file kept its in-use name")
	}
	width := len(rig.Lines(0, 1))
	for n := range 20 {
		r.WantText(fmt.Sprint("new/b/", n*width), rig.Lines(100+n, 101+n))
	}
	r.WantText("new/a", rig.Lines(120, 121))
	r.WantText("copy", rig.Lines(120, 121))
	if files := r.Files("new"); len(files) != 21 {
		t.Errorf("the new files are %v", files)
	}

	rows := strings.Split(r.Command("rejects", "list", "--state-dir", "state").WantStatus(0).WantSaid("source r1").Output(), "\n")
	shown := r.Command("rejects", "show", strings.Fields(rows[1])[0], "--state-dir", "state").WantStatus(0).WantSaid(`"log":"b"`)
	if len(rows) != 3 || shown.Output() != strings.Repeat("long ", 40) {
		t.Errorf("the set-aside events are %q, and the first is %q", rows, shown.Output())
	}
}

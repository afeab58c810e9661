package storage

import (
	"bytes"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-agent/sluice/test/rig"
)

// Package channel tries many more places than these.
func TestAgentOutlivesDamage(t *testing.T) {
	t.Parallel()
	const page, perFile, files = 4096, 1000, 3
	flip := func(at int) func([]byte) []byte {
		return func(data []byte) []byte { data[at] ^= 0x40; return data }
	}
	middle := func(data []byte) int {
		return max(bytes.Index(data, []byte("500\n")), bytes.LastIndex(data, []byte("progress")))
	}
	harms := map[string]struct {
		do func([]byte) []byte
		// spares says that all records stay intact.
		spares bool
	}{
		"emptied":                 {do: func([]byte) []byte { return nil }},
		"cut short":               {do: func(data []byte) []byte { return data[:middle(data)] }},
		"zeroed":                  {do: func(data []byte) []byte { clear(data); return data }},
		"with a wrong value":      {do: func(data []byte) []byte { return flip(middle(data))(data) }},
		"with a wrong meta page":  {do: flip(40), spares: true},
		"with a wrong other meta": {do: flip(page + 40), spares: true},
	}
	for name, harm := range harms {
		for which, target := range []string{"oldest file", "middle file", "newest file", "checkpoint"} {
			t.Run(target+" "+name, func(t *testing.T) {
				t.Parallel()
				r := rig.New(t)
				r.Config(rig.TailSource, rig.FileChannel)
				for n := range files {
					r.Append("in/a.log", rig.Lines(n*perFile, (n+1)*perFile))
					r.Once()
				}
				path := append(glob(r, "data/events-*"), r.Path("checkpoint/checkpoint.db"))[which]
				data, err := os.ReadFile(path)
				rig.Must(t, err)
				data = harm.do(data)
				rig.Must(t, os.WriteFile(path, data, 0o600))

				r.Config(rig.TailSource, rig.FileChannel, rig.TextSink)
				r.Append("in/a.log", rig.Lines(files*perFile, files*perFile+10))
				p := r.Start("--once")
				want := rig.Lines(0, files*perFile+10)
				if harm.spares || which == files {
					p.WantStatus(0)
				} else {
					p.WantStatus(1).WantSaid("1000 events were lost")
					want = strings.Replace(want, rig.Lines(which*perFile, (which+1)*perFile), "", 1)
				}
				r.WantText("out", want)
				kept := glob(r, "*/*.damaged")
				if which == files && name == "with a wrong value" && len(kept) == 0 {
					return // that copy of the value was on a free page
				}
				if len(kept) != 1 {
					t.Fatalf("kept %v", kept)
				}
				p.WantSaid(kept[0])
				if got, err := os.ReadFile(kept[0]); err != nil || !slices.Equal(got, data) {
					t.Errorf("the kept file is not as it was found: %v", err)
				}
				r.Once()
				r.WantText("out", want)
			})
		}
	}
}

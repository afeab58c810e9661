// Package e2e tests the built binary as an operator uses it: its command line,
// routing and sinks.
package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-agent/sluice/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// newRig returns the rig of a parallel test, with the given config.
func newRig(t *testing.T, config ...string) *rig.Rig {
	t.Parallel()
	r := rig.New(t)
	r.Config(config...)
	return r
}

// under puts each line of keys under a component, such as "sinks.k1".
func under(component string, keys ...string) string {
	return "a1." + component + "." + strings.Join(keys, "\na1."+component+".")
}

// static gives the events of source r1 a header.
func static(name, value string) string {
	return under("sources.r1", "interceptors = i", "interceptors.i.type = static", "interceptors.i.key = "+name, "interceptors.i.value = "+value)
}

// command is a source r1 that runs a shell command into channel c1.
func command(line string) string {
	return "a1.sources = r1\n" + under("sources.r1", "type = exec", "channels = c1", "shell = /bin/sh -c", "command = "+line)
}

func copyExamples(r *rig.Rig) {
	rig.Must(r.T, os.CopyFS(r.Path("examples"), os.DirFS(filepath.Join("..", "..", "examples"))))
}

func wantEqual[T comparable](t *testing.T, what string, got, want []T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("%s: got %.2000v, want %.2000v", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

func inUse(r *rig.Rig, dir string) []string {
	return slices.DeleteFunc(r.Files(dir), func(name string) bool { return !strings.HasSuffix(name, ".tmp") })
}

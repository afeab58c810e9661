// Package crash proves the delivery table of docs/guarantees.md on the built
// binary: through kills, failing system calls, power cuts and dying servers.
package crash

import (
	"flag"
	"hash/fnv"
	"math/rand/v2"
	"testing"

	"github.com/sluice-agent/sluice/test/rig"
)

var (
	kills = flag.Int("kills", 12, "how often the agent is killed in each flow")
	seed  = flag.Uint64("seed", 1, "seed of the input, the kills and the faults")
)

func TestMain(m *testing.M) { rig.Main(m) }

// newRand returns numbers that depend only on the seed and the test's name.
func newRand(t *testing.T) *rand.Rand {
	name := fnv.New64()
	_, _ = name.Write([]byte(t.Name())) // never fails
	return rand.New(rand.NewPCG(*seed, name.Sum64()))
}

package cli

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// leastMemoryLimit is room for one flow under full load.
const leastMemoryLimit = 38 << 20

// limitMemory has the collector keep the heap close to what is in use. Most of
// that is blocks of bytes, which cost next to nothing to mark, so the usual
// doubling between collections buys no speed. The limit follows the need, so a
// large config never starves. An operator's own settings win.
func limitMemory() {
	if os.Getenv("GOMEMLIMIT") != "" || os.Getenv("GOGC") != "" {
		return
	}
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
	var adjust func(struct{})
	adjust = func(struct{}) {
		metrics.Read(samples)
		const runtimeBytes = 8 << 20
		live, stacks := samples[0].Value.Uint64(), samples[1].Value.Uint64()
		debug.SetMemoryLimit(int64(max(leastMemoryLimit, live+live/3+stacks+runtimeBytes)))
		// The next collection finds this unreachable, and so calls again.
		runtime.AddCleanup(new(*byte), adjust, struct{}{})
	}
	adjust(struct{}{})
}

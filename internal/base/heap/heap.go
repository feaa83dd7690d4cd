// Package heap sets the garbage collector up for sow's two programs. Only their
// main functions call [Tune], and without it nothing here touches the process.
package heap

import (
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"time"
)

const (
	// The first collection waits for this much memory or time. Most commands never get there.
	firstHeap = 144 << 20
	firstTime = 2 * time.Second
	// After that, garbage may reach a share of the live heap, in percent, and a fixed amount beside.
	growth  = 12
	garbage = 32 << 20
	// All memory is held to ceiling for as long as the live heap leaves headroom below that.
	ceiling  = 176 << 20
	headroom = 32 << 20
	// smallestHeap is what the runtime takes any smaller live heap for.
	smallestHeap = 4 << 20
)

var (
	mu    sync.Mutex
	tuned bool
	// firstLimit is the memory at which the first collection runs, or 0 if none is being put off.
	firstLimit int64
)

// Tune spares a short command the collector, and keeps a long or large one near its live heap,
// unless GOGC or GOMEMLIMIT is set. Go's default collects the first many times over, and doubles the second.
func Tune() {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	mu.Lock()
	defer mu.Unlock()
	tuned, firstLimit = true, firstHeap
	debug.SetGCPercent(-1)
	debug.SetMemoryLimit(firstLimit)
	afterCollection()
	time.AfterFunc(firstTime, runtime.GC)
}

// afterCollection has the limits follow the live heap, after each collection from the next on.
func afterCollection() {
	runtime.AddCleanup(new([64]byte), func(struct{}) {
		sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(sample)
		live := max(int64(sample[0].Value.Uint64()), smallestHeap)
		limit := int64(ceiling)
		if live+headroom > limit {
			limit = math.MaxInt64
		}
		mu.Lock()
		defer mu.Unlock()
		firstLimit = 0
		debug.SetGCPercent(growth + int(100*garbage/live))
		debug.SetMemoryLimit(limit)
		afterCollection()
	}, struct{}{})
}

// Expect says that so many bytes are about to be allocated, and kept. If the first
// collection is still to come, it leaves room for them, since it would find no garbage.
func Expect(size int) {
	mu.Lock()
	defer mu.Unlock()
	if firstLimit > 0 && size > firstHeap/2 {
		firstLimit += int64(size)
		debug.SetMemoryLimit(firstLimit)
	}
}

// Release hands the garbage of a heap that has outgrown the ceiling back to the system, ahead of
// large allocations that would not fit its gaps. It takes a whole collection.
func Release() {
	mu.Lock()
	outgrown := tuned && debug.SetMemoryLimit(-1) == math.MaxInt64
	mu.Unlock()
	if outgrown {
		debug.FreeOSMemory()
	}
}

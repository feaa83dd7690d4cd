// Package heap sets the garbage collector up for sow's two programs.
package heap

import (
	"math"
	"os"
	"runtime"
	"runtime/debug"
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
)

// ballast is never touched, so it takes no memory. It only counts toward the heap's size.
var ballast []byte

// limit is the memory at which the first collection runs, or 0 if none is being put off.
var (
	mu    sync.Mutex
	limit int64
)

// Tune spares a short command the collector, and keeps a long or large one near its live heap,
// unless GOGC or GOMEMLIMIT is set. Go's default collects the first many times over, and doubles the second.
func Tune() {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" || ballast != nil {
		return
	}
	debug.SetGCPercent(-1)
	ballast = make([]byte, garbage*100/growth)
	limit = int64(len(ballast)) + firstHeap
	debug.SetMemoryLimit(limit)
	runtime.AddCleanup(new([64]byte), func(percent int) {
		mu.Lock()
		defer mu.Unlock()
		limit = 0
		debug.SetGCPercent(percent)
		debug.SetMemoryLimit(math.MaxInt64)
	}, growth)
	time.AfterFunc(firstTime, runtime.GC)
}

// Expect says that so many bytes are about to be allocated, and kept. If the first
// collection is still to come, it leaves room for them, since it would find no garbage.
func Expect(size int) {
	mu.Lock()
	defer mu.Unlock()
	if limit > 0 && size > firstHeap/2 {
		limit += int64(size)
		debug.SetMemoryLimit(limit)
	}
}

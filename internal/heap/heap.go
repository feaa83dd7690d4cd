// Package heap sets the garbage collector up for sow's two programs.
package heap

import (
	"math"
	"os"
	"runtime"
	"runtime/debug"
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

// Tune spares a short command the collector, and keeps a long or large one near its live heap,
// unless GOGC or GOMEMLIMIT is set. Go's default collects the first many times over, and doubles the second.
func Tune() {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" || ballast != nil {
		return
	}
	debug.SetGCPercent(-1)
	ballast = make([]byte, garbage*100/growth)
	debug.SetMemoryLimit(int64(len(ballast)) + firstHeap)
	runtime.AddCleanup(new([64]byte), func(percent int) {
		debug.SetGCPercent(percent)
		debug.SetMemoryLimit(math.MaxInt64)
	}, growth)
	time.AfterFunc(firstTime, runtime.GC)
}

// Package heap sets the garbage collector up for sow's two programs.
package heap

import (
	"os"
	"runtime/debug"
)

// ballast is never touched, so it takes no memory. It only counts toward the heap's size.
var ballast []byte

// Tune lets garbage grow to about 32 MB and a fifth of the live heap, unless GOGC is set. Go's
// default collects a short command many times over, and doubles the memory of a large tree.
func Tune() {
	if os.Getenv("GOGC") == "" && ballast == nil {
		debug.SetGCPercent(-1)
		ballast = make([]byte, 160<<20)
		debug.SetGCPercent(20)
	}
}

// Package bufpool recycles the large buffers that content moves through.
package bufpool

import (
	"math/bits"
	"sync"
)

const (
	minShift = 16
	maxShift = 25
	// slack lets a buffer hold a power of two of content and its framing.
	slack = 1 << 14
	// tiny is the size below which a new buffer costs less than a large one from the pool.
	tiny = 1 << 12
)

var pools [maxShift + 1]sync.Pool

// Get returns a buffer of length n, with arbitrary content.
func Get(n int) []byte {
	shift := max(minShift, bits.Len(uint(max(n-slack, 1)-1)))
	if n < tiny || shift > maxShift {
		return make([]byte, n)
	}
	if b, ok := pools[shift].Get().(*[]byte); ok {
		return (*b)[:n]
	}
	return make([]byte, n, 1<<shift+slack)
}

// Put gives b up for reuse. A buffer that did not come from Get is dropped.
func Put(b []byte) {
	if pooled(b) {
		pools[bits.TrailingZeros(uint(cap(b)-slack))].Put(&b)
	}
}

// Detach returns b as a buffer that Put drops, so that it can have many holders.
func Detach(b []byte) []byte {
	switch {
	case !pooled(b):
		return b
	case len(b) < cap(b):
		return b[: len(b) : cap(b)-1]
	}
	return append(make([]byte, 0, len(b)+1), b...)
}

func pooled(b []byte) bool {
	size := cap(b) - slack
	return size >= 1<<minShift && size <= 1<<maxShift && size&(size-1) == 0
}

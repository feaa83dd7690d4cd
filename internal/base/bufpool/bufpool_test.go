package bufpool

import (
	"bytes"
	"testing"
)

func TestADetachedBufferIsNeverReused(t *testing.T) {
	for _, n := range []int{0, 100, 1 << minShift, 1<<minShift + slack - 1, 1<<minShift + slack, 3 << 20} {
		b := Get(n)
		copy(b, "content")
		if detached := Detach(b); pooled(detached) || !bytes.Equal(detached, b) || pooled(b) != (n >= tiny) {
			t.Errorf("%d bytes: capacity %d became %d", n, cap(b), cap(detached))
		}
	}
}

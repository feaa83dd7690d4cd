package wire

import (
	"io"
	"slices"
	"sync/atomic"
	"testing"
	"time"
)

// heard notes each time that its reader gets something.
type heard struct {
	io.ReadCloser
	since *atomic.Int64
}

func (h heard) Read(p []byte) (int, error) {
	n, err := h.ReadCloser.Read(p)
	h.since.Store(0)
	return n, err
}

// A relay that now and then drops one piece of output, and most of what follows
// half a megabyte with no input, must cost little more than the pieces that it drops.
func TestAnOccasionalLossCostsLittle(t *testing.T) {
	for _, interval := range []int{2 << 20, 5 << 20} {
		simulate(t, func(t *testing.T) {
			var unanswered atomic.Int64
			var total, pieces int
			down := wan()
			down.damage = func(p []byte, _ int) (kept []byte) {
				for piece := range slices.Chunk(p, 32<<10) {
					occasional := total/interval != (total+len(piece))/interval
					total += len(piece)
					pieces++
					overrun := unanswered.Add(int64(len(piece))) > 512<<10 && pieces%8 != 0
					if !occasional && !overrun {
						kept = append(kept, piece...)
					}
				}
				return kept
			}
			c, s := ends(wan(), down)
			s.ReadCloser = heard{s.ReadCloser, &unanswered}
			client, server := Client(c, Options{}), Server(s, Options{})
			const size = 64 << 20
			start := time.Now()
			transfer(t, server, client, megabytes(size>>20))
			rate, sent := size/time.Since(start).Seconds(), server.Stats().Sent
			if rate < 9e6 || sent > size+size/4 {
				t.Errorf("a loss in every %d bytes: %.1f MB/s, and %d bytes sent", interval, rate/1e6, sent)
			}
			mustClose(t, client, server)
		})
	}
}

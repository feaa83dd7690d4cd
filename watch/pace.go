package watch

import "time"

// A batch costs a slot, and more for its bytes. Saves at a person's speed never run out of them.
const (
	slot         = 100 * time.Millisecond
	bytesPerSlot = 1 << 20
	mostPerBatch = 10 * slot
	savedUp      = 30 * slot
)

// pace spaces the batches out under a writer that never stops, so that each carries more, and other commands get the lock.
type pace struct {
	// paidAt is when the batches so far are paid for.
	paidAt time.Time
}

func (p *pace) spend(bytes int64, now time.Time) {
	if p.paidAt.Before(now) {
		p.paidAt = now
	}
	p.paidAt = p.paidAt.Add(slot * time.Duration(min(1+bytes/bytesPerSlot, int64(mostPerBatch/slot))))
}

// rest returns how long the next batch must wait.
func (p *pace) rest(now time.Time) time.Duration { return max(p.paidAt.Sub(now), savedUp) - savedUp }

package wire

import (
	"encoding/binary"
	"errors"
	"sort"
	"time"

	"github.com/sow/sow/internal/base/bufpool"
)

// Frames carry slices of a message stream. In it a message is kind:1 size:4 body,
// and the size endMark, with no body, is the sender's orderly close.
const (
	prefixSize = 5
	endMark    = 1<<32 - 1
)

const (
	minWindow     = 4 << 10
	initialWindow = 1 << 20 // twice what a 100 Mbit/s, 40 ms link holds
	maxWindow     = 8 << 20

	// Acknowledgements are asked for often at first, to learn the rate early.
	minAskInterval = 32 << 10
	maxAskInterval = 256 << 10

	// repairSize is what is resent for a lone gap. A short loss damages two frames at most.
	repairSize = 2 * maxPayload
)

var errFalseAck = errors.New("the other side acknowledged data that was never sent")

type outgoing struct {
	prefix [prefixSize]byte
	body   []byte
	end    int64 // stream position after the body
	queued time.Time
}

// outbox holds the message stream until it is acknowledged, and decides how much
// of it may be in flight. Its positions keep acked <= next <= highest <= end.
type outbox struct {
	queue   []outgoing
	acked   int64
	next    int64 // where sending goes on
	highest int64 // the furthest that was ever sent
	end     int64
	closed  bool // the stream ends with endMark

	round  uint8
	window int64
	lossy  bool  // there has been a gap
	room   int64 // what the peer last offered
	asked  int64 // position of the last flagAsk
	meter  meter

	flightEnd int64 // highest, at the last gap: another gap before this is not a lone one
	repairEnd int64 // where sending skips to highest, or 0
	delivered int64 // an estimate of what has arrived beyond a gap, and so is not in flight
}

func (o *outbox) backlog() int64 { return o.end - o.acked }

func (o *outbox) push(kind Kind, size uint32, body []byte, now time.Time) {
	o.end += prefixSize + int64(len(body))
	m := outgoing{prefix: [prefixSize]byte{byte(kind)}, body: body, end: o.end, queued: now}
	binary.LittleEndian.PutUint32(m.prefix[1:], size)
	o.queue = append(o.queue, m)
}

func (o *outbox) limit() int64 { return min(o.window, o.room) }

// sendable returns the size of the next payload. Frames shrink with the window,
// so that some get through however often the stream is damaged.
func (o *outbox) sendable() int {
	unsent := o.end - o.next
	if o.closed && unsent <= prefixSize {
		return int(unsent) // closing needs no room
	}
	return int(max(0, min(unsent, o.acked+min(o.window+o.delivered, o.room)-o.next, o.window/4, maxPayload)))
}

// shouldAsk reports whether the next n bytes are to be acknowledged at once. The first
// that a running peer gets are, since the round trip is best timed before the cores are busy.
func (o *outbox) shouldAsk(n int, peerRuns bool, now time.Time) bool {
	end := o.next + int64(n)
	if first := peerRuns && o.asked == 0; !first && end-o.asked < o.askInterval(end) {
		return false
	}
	o.asked = end
	o.meter.asked(end, now)
	return true
}

func (o *outbox) askInterval(pos int64) int64 {
	return min(max(pos/8, minAskInterval), maxAskInterval, o.limit()/4)
}

// holding returns the index of the message that holds the byte at pos.
func (o *outbox) holding(pos int64) int {
	return sort.Search(len(o.queue), func(i int) bool { return o.queue[i].end > pos })
}

// take appends the next n bytes of the stream to dst.
func (o *outbox) take(dst []byte, n int) []byte {
	stop := o.next + int64(n)
	for i := o.holding(o.next); o.next < stop; i++ {
		m := &o.queue[i]
		bodyStart := m.end - int64(len(m.body))
		for o.next < min(stop, m.end) {
			var part []byte
			if o.next < bodyStart {
				part = m.prefix[prefixSize-(bodyStart-o.next):]
			} else {
				part = m.body[o.next-bodyStart:]
			}
			part = part[:min(int64(len(part)), stop-o.next)]
			dst = append(dst, part...)
			o.next += int64(len(part))
		}
	}
	o.highest = max(o.highest, o.next)
	if o.repairEnd != 0 && o.next >= o.repairEnd {
		o.next, o.repairEnd = o.highest, 0
	}
	return dst
}

// acknowledge applies what a frame says of the peer's receiving side, and
// reports whether that moved the stream on or back.
func (o *outbox) acknowledge(h header, now time.Time) (moved bool, err error) {
	ack := unwrap(h.ack, o.acked)
	if ack > o.highest {
		return false, errFalseAck
	}
	if ack < o.acked {
		return false, nil
	}
	o.room = int64(h.room) * roomUnit
	if o.room < maxWindow/2 {
		o.meter.interrupt() // the peer's application sets the pace, not the link
	}
	if moved = ack > o.acked; moved {
		if h.flags&flagAnswer != 0 {
			m := &o.queue[o.holding(ack-1)]
			o.meter.answered(delivery{pos: ack, at: now, queued: m.queued})
		}
		o.grow(ack - o.acked)
		o.release(ack)
	}
	switch {
	case h.flags&flagGap == 0:
	case h.gapRound == o.round:
		o.resend()
		moved = true
	case h.flags&flagAnswer != 0 && o.next >= o.flightEnd:
		// The peer answers frames that it keeps beyond the gap, so as much again can go.
		o.delivered += o.askInterval(o.next)
	}
	return moved, nil
}

// grow widens a window that is in full use: it doubles each round trip until the
// first gap, and gains an eighth after.
func (o *outbox) grow(delivered int64) {
	if o.backlog() < o.window {
		return
	}
	if o.lossy {
		delivered /= 8
	}
	o.window = min(o.window+delivered, maxWindow)
}

func (o *outbox) release(ack int64) {
	o.delivered = max(0, o.delivered-(ack-o.acked))
	o.acked, o.next = ack, max(o.next, ack)
	done := o.holding(ack)
	for i := range done {
		bufpool.Put(o.queue[i].body)
	}
	clear(o.queue[:done])
	o.queue = o.queue[done:]
}

// resend goes back to the last acknowledgement. For a lone gap it sends little again, and
// narrows the window a little. For a second in one flight it halves the window and sends all.
func (o *outbox) resend() {
	o.round++
	o.lossy = true
	o.repairEnd, o.delivered = 0, 0
	if o.acked >= o.flightEnd && o.highest-o.acked > repairSize {
		o.repairEnd = o.acked + repairSize
		o.window = max(o.window-o.window/8, minWindow)
	} else {
		o.window = max(o.window/2, minWindow)
	}
	o.flightEnd = o.highest
	o.next, o.asked = o.acked, o.acked
}

package wire

import (
	"cmp"
	"time"
)

const (
	// ackDelay is how long an acknowledgement that was not asked for waits for a
	// message to ride with.
	ackDelay = 25 * time.Millisecond
	// assumedRoundTrip stands in until one is measured.
	assumedRoundTrip = 100 * time.Millisecond
	maxProbeDelay    = 2 * time.Second
	// writeGrace is how long a failed write waits for the read side to go quiet.
	writeGrace = time.Second
)

// clock holds a connection's deadlines. One timer serves them all, and is reset
// only when the earliest moves closer, so a busy link seldom touches it.
type clock struct {
	timer *time.Timer
	armed time.Time // when timer fires; zero if it has

	heard       time.Time // the peer's last valid frame
	progressed  time.Time // the last change in what is acknowledged
	probed      time.Time // the last probe, or progress since
	probeDelay  time.Duration
	ackAt       time.Time
	writeFailed time.Time
}

// progress restarts the wait for an acknowledgement.
func (c *Conn) progress(now time.Time) {
	c.clock.progressed, c.clock.probed = now, now
	c.clock.probeDelay = 2 * (cmp.Or(c.out.meter.roundTrip, assumedRoundTrip) + ackDelay)
}

// probeAt returns when to ask the peer for a frame: soon while something is
// unacknowledged, and on an idle link often enough to tell that it is alive.
func (c *Conn) probeAt() time.Time {
	switch {
	case c.in.closed, !c.client && !c.greeted():
		return time.Time{}
	case c.out.backlog() > 0, !c.greeted():
		return c.clock.probed.Add(min(c.clock.probeDelay, maxProbeDelay, c.opts.Stall/8))
	}
	return later(c.clock.heard.Add(c.opts.Stall/4), c.clock.probed.Add(c.opts.Stall/16))
}

// giveUpAt returns when the link counts as failed.
func (c *Conn) giveUpAt() time.Time {
	var at time.Time
	if c.greeted() && !c.in.closed {
		at = c.clock.heard.Add(c.opts.Stall)
	}
	if c.out.closed {
		at = sooner(at, c.clock.progressed.Add(c.opts.Stall))
	}
	if c.writeErr != nil {
		at = sooner(at, later(c.clock.writeFailed, c.clock.heard).Add(writeGrace))
	}
	return at
}

func (c *Conn) schedule() {
	at := sooner(c.clock.ackAt, sooner(c.probeAt(), c.giveUpAt()))
	if c.err == nil && !sooner(at, c.clock.armed).Equal(c.clock.armed) {
		c.clock.armed = at
		c.clock.timer.Reset(time.Until(at))
	}
}

func (c *Conn) tick() {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	due := func(at time.Time) bool { return !at.IsZero() && !at.After(now) }
	if due(c.giveUpAt()) {
		c.fail(cmp.Or(c.writeErr, stalled(c.opts.Stall)))
	}
	if due(c.clock.ackAt) {
		c.clock.ackAt = time.Time{}
		c.owe(flagLate)
	}
	if due(c.probeAt()) {
		c.clock.probed, c.clock.probeDelay = now, min(2*c.clock.probeDelay, maxProbeDelay)
		c.owe(flagAsk)
		if !c.greeted() {
			c.owe(flagGreeting)
		}
	}
	c.clock.armed = time.Time{}
	c.schedule()
}

// sooner returns the earlier of two deadlines, of which zero means never.
func sooner(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

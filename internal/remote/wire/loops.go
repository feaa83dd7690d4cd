package wire

import "time"

// batchSize is about how much goes into one Write.
const batchSize = 256 << 10

// readLoop never waits for the application or the write loop, so the peer's
// writes always finish and both ends can send at once.
func (c *Conn) readLoop(s *scanner) {
	for more := true; more; {
		h, payload, err := s.next()
		c.mu.Lock()
		switch {
		case err != nil:
			c.fail(lost(err))
		case c.err != nil, c.refusal != nil:
		case !c.client && !c.greeted():
			s.salt = c.handleGreeting(h)
		default:
			if err := c.handleFrame(h, payload); err != nil {
				c.fail(err)
			}
		}
		// A client's close is its last word. A server's may be followed by probes.
		more = c.err == nil && (c.client || !c.in.closed)
		c.mu.Unlock()
	}
}

// greeted reports whether the peer has sent a valid frame.
func (c *Conn) greeted() bool { return !c.clock.heard.IsZero() }

// handleGreeting returns the salt of the client's frames from here on.
func (c *Conn) handleGreeting(h header) uint32 {
	if h.flags != flagGreeting {
		return greetingSalt
	}
	now := time.Now()
	c.salt, c.clock.heard, c.clock.ackAt = ^h.offset, now, now.Add(ackDelay)
	c.progress(now)
	c.schedule()
	c.writable.Signal()
	if h.ack != uint32(c.opts.Version) {
		c.refusal = mismatch(c.opts.Version, h.ack)
		c.owe(flagRefusal)
	}
	return h.offset
}

func (c *Conn) handleFrame(h header, payload []byte) error {
	if h.flags&flagRefusal != 0 {
		return mismatch(c.opts.Version, h.ack)
	}
	now := time.Now()
	c.clock.heard = now

	moved, err := c.out.acknowledge(h, now)
	if err != nil {
		return lost(err)
	}
	if moved {
		c.progress(now)
		c.drained.Broadcast()
	}
	newGap, err := c.in.accept(h, payload)
	if err != nil {
		return lost(err)
	}
	if len(c.in.queue) > 0 {
		c.readable.Signal()
	}

	switch {
	case c.in.closed:
		if c.client {
			c.owe(flagAnswer)
		}
		c.wakeAll()
	case newGap, h.flags&flagAsk != 0:
		c.owe(flagAnswer)
	case len(payload) > 0 && c.clock.ackAt.IsZero():
		c.clock.ackAt = now.Add(ackDelay)
	}
	if c.sendable() > 0 {
		c.writable.Signal()
	}
	c.schedule()
	return nil
}

// owe makes the write loop send a frame with the given flags.
func (c *Conn) owe(f flags) {
	c.owed |= f
	c.writable.Signal()
}

func (c *Conn) sendable() int {
	if c.in.closed || !c.client && !c.greeted() {
		return 0
	}
	return c.out.sendable()
}

func (c *Conn) writeLoop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	var batch []byte
	for c.err == nil {
		if c.owed == 0 && c.sendable() == 0 {
			c.writable.Wait()
			continue
		}
		refusing := c.refusal != nil
		batch = c.appendBatch(batch[:0])
		c.writing = true
		c.mu.Unlock()
		_, err := c.stream.Write(batch)
		c.mu.Lock()
		if refusing {
			c.fail(c.refusal)
		}
		if err != nil {
			c.writeFailed(err)
			return
		}
		c.writing = false
		if c.out.closed {
			c.drained.Broadcast()
		}
	}
}

// writeFailed leaves the read loop time to collect the peer's last messages,
// which often say why it went away. Conn.writing stays set: the write never finished.
func (c *Conn) writeFailed(err error) {
	c.writeErr = lost(err)
	c.clock.writeFailed = time.Now()
	c.schedule()
	if c.in.closed {
		c.fail(c.writeErr)
	}
}

// appendBatch appends the frames that are due, at least one.
func (c *Conn) appendBatch(dst []byte) []byte {
	owed, version := c.owed, uint32(c.opts.Version)
	c.owed = 0
	if c.refusal != nil {
		return seal(header{flags: flagRefusal, ack: version}.append(dst), 0, c.salt)
	}
	if owed&flagGreeting != 0 {
		dst = seal(header{flags: flagGreeting, offset: c.salt, ack: version}.append(dst), 0, greetingSalt)
		owed &^= flagGreeting
	}
	now := time.Now()
	c.offered, c.clock.ackAt = c.in.room(), time.Time{}
	if c.out.next == c.out.highest {
		c.out.meter.sending(c.out.next, c.out.end-c.out.next, now)
	}
	for n := c.sendable(); owed != 0 || n > 0 && len(dst) < batchSize-maxFrame/2; n = c.sendable() {
		h := header{
			flags: owed, round: c.out.round, gapRound: c.in.gapRound, room: c.offered,
			size: uint16(n), offset: uint32(c.out.next), ack: uint32(c.in.received),
		}
		if c.in.gap {
			h.flags |= flagGap
		}
		if n > 0 && c.out.shouldAsk(n, c.greeted(), now) {
			h.flags |= flagAsk
		}
		dst = seal(c.out.take(h.append(dst), n), len(dst), c.salt)
		owed = 0
	}
	return dst
}

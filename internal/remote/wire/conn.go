// Package wire carries ordered messages, reliably, over a byte stream that may
// drop bytes or mix in others.
//
// Messages are cut into numbered, checksummed frames, which the peer acknowledges
// cumulatively. It keeps the frames that follow a gap, so the sender at first
// resends only a little. If that was not all that was lost, the sender halves its
// window and resends from the last acknowledgement. Silence draws only empty probes, which reveal a
// lost tail as a gap, so nothing is sent twice on a link that is merely slow.
package wire

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sow/sow/internal/base/bufpool"
	"github.com/sow/sow/internal/base/fault"
)

// Kind tells messages apart. Its values are the caller's.
type Kind uint8

// MaxMessage is the size of the largest body.
const MaxMessage = 24 << 20

const (
	defaultStall = 60 * time.Second
	// unblockWait is how long Close waits for a Read or Write that closing the
	// stream did not interrupt.
	unblockWait = 200 * time.Millisecond
)

// Options configure one end of a connection.
type Options struct {
	// Version is the protocol version. Ends that differ fail with "version_mismatch".
	Version uint16
	// Stall is how long the peer may send no valid frame; 0 means 60 s. It does not
	// apply before the peer's first frame, so a login prompt can take its time.
	Stall time.Duration
}

// Stats describe a connection so far.
type Stats struct {
	// Sent and Received count the stream's raw bytes.
	Sent, Received int64
	// Backlog counts the bytes accepted by Send and not yet acknowledged. It is 0
	// once they never will be, so that a sender who waits for it to shrink goes on to Send's error.
	Backlog int64
	// Rate is the link's recent delivery rate in bytes a second, while it had data
	// waiting. It is 0 if unknown.
	Rate float64
	// Burst is the highest rate at which some data was written, delivered and acknowledged
	// in the last second, round trip included. Busy cores at either end drag Rate down, but seldom every burst.
	Burst float64
	// RoundTrip is the shortest time that an acknowledgement took, or 0 if none was timed.
	RoundTrip time.Duration
}

// Nearby is the round trip below which a link is taken for fast until it is measured.
const Nearby = 5 * time.Millisecond

// Conn is one end of a connection. It must be ended with Close or Abort.
type Conn struct {
	stream      *countedStream
	closeStream func() error
	opts        Options
	client      bool
	done        chan struct{}
	markDone    func()
	loopsEnded  chan struct{}

	mu       sync.Mutex
	writable sync.Cond // the write loop may have work
	readable sync.Cond // Recv may go on
	drained  sync.Cond // Close may go on
	salt     uint32    // of the frames that this end sends
	out      outbox
	in       inbox
	clock    clock
	owed     flags // reasons to send a frame, with or without data
	offered  uint8 // the room last sent
	writing  bool
	writeErr error // held back until what the peer sent has been read
	refusal  error // held back until the client has been told
	aborted  bool
	err      error // once set, the connection is over
}

// Client starts the end that speaks first. It does not wait for the server.
func Client(rw io.ReadWriteCloser, o Options) *Conn {
	c := newConn(rw, o)
	c.client, c.salt, c.owed = true, rand.Uint32(), flagGreeting
	c.start(^c.salt)
	return c
}

// Server starts the end that is silent until the client has spoken.
func Server(rw io.ReadWriteCloser, o Options) *Conn {
	c := newConn(rw, o)
	c.start(greetingSalt)
	return c
}

func newConn(rw io.ReadWriteCloser, o Options) *Conn {
	o.Stall = cmp.Or(o.Stall, defaultStall)
	c := &Conn{
		stream:      &countedStream{rw: rw},
		closeStream: sync.OnceValue(rw.Close),
		opts:        o,
		done:        make(chan struct{}),
		loopsEnded:  make(chan struct{}),
		out:         outbox{window: initialWindow, room: maxWindow},
		offered:     maxWindow / roomUnit,
	}
	c.markDone = sync.OnceFunc(func() { close(c.done) })
	c.writable.L, c.readable.L, c.drained.L = &c.mu, &c.mu, &c.mu
	return c
}

func (c *Conn) start(peerSalt uint32) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.clock.timer = time.AfterFunc(c.opts.Stall, c.tick)
	c.progress(time.Now())
	c.schedule()
	go func() {
		var writer sync.WaitGroup
		writer.Go(c.writeLoop)
		c.readLoop(newScanner(c.stream, peerSalt))
		writer.Wait()
		close(c.loopsEnded)
	}()
}

// Send queues a message and takes ownership of body, which goes to bufpool once
// acknowledged. It never blocks, so the caller must bound what it has queued.
// It is safe for concurrent use.
func (c *Conn) Send(kind Kind, body []byte) error {
	if len(body) > MaxMessage {
		return fault.New(fault.Failed, "message_too_large",
			fmt.Sprintf("a message of %d bytes is over the limit of %d", len(body), MaxMessage),
			"sync fewer paths at a time")
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.sendErr(); err != nil {
		bufpool.Put(body)
		return err
	}
	c.enqueue(kind, uint32(len(body)), body)
	return nil
}

func (c *Conn) sendErr() error {
	switch {
	case c.err != nil:
		return c.err
	case c.in.closed:
		return lost(errPeerClosed)
	case c.out.closed:
		return lost(errClosed)
	}
	return nil
}

func (c *Conn) enqueue(kind Kind, size uint32, body []byte) {
	now := time.Now()
	if c.out.backlog() == 0 {
		c.progress(now)
	}
	c.out.push(kind, size, body, now)
	c.schedule()
	c.writable.Signal()
}

// Recv returns the next message, whose body comes from bufpool and is the caller's.
// After the peer's Close and all its messages it returns io.EOF. If the link fails,
// the messages that arrived come first, then a fault with the code "connection_lost"
// or "stalled". Only one goroutine may call it at a time.
func (c *Conn) Recv() (Kind, []byte, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.in.queue) == 0 && !c.in.closed && c.err == nil {
		c.readable.Wait()
	}
	switch {
	case c.aborted:
		return 0, nil, c.err
	case len(c.in.queue) > 0:
		m := c.in.pop()
		if int(c.in.room())-int(c.offered) >= maxWindow/8/roomUnit {
			c.owe(flagLate)
		}
		return m.kind, m.body, nil
	case c.in.closed:
		return 0, nil, io.EOF
	}
	return 0, nil, c.err
}

// Stats returns the connection's counters.
func (c *Conn) Stats() Stats {
	c.mu.Lock()
	defer c.mu.Unlock()
	stats := Stats{
		Sent: c.stream.sent.Load(), Received: c.stream.received.Load(),
		Rate: c.out.meter.rate(), Burst: c.out.meter.burst(time.Now()), RoundTrip: c.out.meter.roundTrip,
	}
	if c.err == nil && !c.in.closed {
		stats.Backlog = c.out.backlog()
	}
	return stats
}

// Done is closed once either end has closed or the link has failed, even if
// messages remain unread.
func (c *Conn) Done() <-chan struct{} { return c.done }

// Close ends the connection in order, and closes the stream.
//
// A client writes what is queued and a last acknowledgement, and waits for no
// reply: only an answer proves that a message arrived. A server waits until all it
// sent is acknowledged or the client has closed. Both give up after Stall without
// progress. The stream's own Close error is dropped, as it proves nothing.
func (c *Conn) Close() error {
	err := c.flush()
	_ = c.closeStream()
	select {
	case <-c.loopsEnded:
	case <-time.After(unblockWait):
	}
	return err
}

func (c *Conn) flush() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.out.closed {
		c.out.closed = true
		c.progress(time.Now())
		c.enqueue(0, endMark, nil)
		c.drained.Broadcast()
	}
	for c.err == nil && !c.flushed() {
		c.drained.Wait()
	}
	err := c.err
	if !c.aborted && (c.in.closed || c.flushed()) {
		err = nil
	}
	c.fail(lost(errClosed))
	return err
}

// flushed reports whether a closing end has nothing left to wait for.
func (c *Conn) flushed() bool {
	switch {
	case c.refusal != nil:
		return false
	case c.client:
		return !c.writing && (c.out.next == c.out.end || c.in.closed && c.owed == 0)
	}
	return c.in.closed || c.out.backlog() == 0 || !c.greeted()
}

// Abort fails pending and later calls with err, and closes the stream.
func (c *Conn) Abort(err error) {
	c.mu.Lock()
	if !c.aborted {
		c.fail(cmp.Or(err, lost(errClosed)))
		c.aborted, c.err = true, cmp.Or(err, c.err)
	}
	c.mu.Unlock()
	_ = c.closeStream()
}

// fail ends the connection with err, unless it is over already.
func (c *Conn) fail(err error) {
	if c.err != nil {
		return
	}
	c.err = cmp.Or(c.refusal, err)
	c.clock.timer.Stop()
	c.wakeAll()
}

func (c *Conn) wakeAll() {
	c.markDone()
	c.writable.Signal()
	c.readable.Broadcast()
	c.drained.Broadcast()
}

var (
	errClosed     = errors.New("this side has closed it")
	errPeerClosed = errors.New("the other side has closed it")
)

const resumeStep = "run the same command again to resume"

func lost(cause error) error {
	if errors.Is(cause, io.EOF) {
		cause = io.ErrUnexpectedEOF // io.EOF stands for an orderly close alone
	}
	return fault.Transient("connection_lost", "the connection was lost", resumeStep).Because(cause)
}

func stalled(after time.Duration) error {
	return fault.Transient("stalled", "the connection made no progress for "+after.String(), resumeStep)
}

func mismatch(ours uint16, theirs uint32) error {
	return fault.New(fault.Failed, "version_mismatch",
		fmt.Sprintf("this sow speaks protocol version %d, and the other side version %d", ours, theirs),
		"use sow and sow-agent from the same release")
}

type countedStream struct {
	rw             io.ReadWriter
	sent, received atomic.Int64
}

func (s *countedStream) Read(p []byte) (int, error) {
	n, err := s.rw.Read(p)
	s.received.Add(int64(n))
	return n, err
}

func (s *countedStream) Write(p []byte) (int, error) {
	n, err := s.rw.Write(p)
	s.sent.Add(int64(n))
	return n, err
}

package transport

import (
	"bytes"
	"context"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sow/sow/internal/remote/install"
	"github.com/sow/sow/internal/remote/relay"
)

const (
	// maxInline is the input of one call. In base64 it leaves room under 64 KiB for an SDK's own wrapping.
	maxInline = 42 << 10
	// maxReply is the output of one call, and stays under 1 MB in base64.
	maxReply = 700_000
	// minPut is where one put and a call beat several calls.
	minPut = 4 * maxInline
	// maxUnread is how much output may wait for Read before calls stop asking for more.
	maxUnread = 8 << 20
	// maxWaiters calls may wait at the relay, so that an answer in several pieces needs no new call.
	maxWaiters = 3
	// gatherInput lets writes that come in a burst leave in one call.
	gatherInput = 2 * time.Millisecond
	// longestWait is how long a call waits for output, where the provider allows that.
	// If the host is killed, the relay finds out only after such a call has ended.
	longestWait = 5 * time.Second
	// longestQuiet is how long the relay may go without a call while files are put or got.
	longestQuiet = relay.ShortStay / 4
	// leaveWait is how long the last call waits to see the relay end.
	leaveWait = 2 * time.Second
)

// callConn is a script that the relay runs behind a spool. This file decides
// which calls to make, and calls_exchange.go makes them.
type callConn struct {
	ctx        context.Context
	unwatch    func() bool
	sandbox    Sandbox
	installer  *install.Installer
	lease      *relay.Lease
	key        relay.HostKey
	scriptSize int
	// agent and spool are paths in the sandbox, known once the first call is done.
	agent, spool string
	finished     chan struct{} // closed after the last call
	answered     atomic.Bool   // some call has succeeded

	// life bounds the calls. It outlasts ctx once Close has been called.
	life context.Context
	kill context.CancelCauseFunc

	mu      sync.Mutex
	changed sync.Cond

	ciphers *relay.Ciphers // nil until the first call is answered

	unsent              bytes.Buffer
	sent, taken         int64
	inputEnded, endSent bool
	closed, leaveSent   bool
	used                bool // something has been written

	unread   bytes.Buffer
	received int64
	backlog  int // output that the relay holds, and no call has been made for
	exit     *relay.Reply
	err      error

	lastID   uint64
	underWay map[uint64]bool // by id: whether the call may be given output
	failing  int             // calls that are being tried again
	asking   int             // calls that are talking to the relay, and not moving a file
	pollDue  bool            // none has for longestQuiet
	quiet    *time.Timer

	// What the provider has been found to allow.
	wait       time.Duration
	replyLimit int
	canPut     bool
	canGet     bool
}

func newCallConn(ctx context.Context, s Sandbox, installer *install.Installer, script []byte) *callConn {
	c := &callConn{
		ctx: ctx, sandbox: s, installer: installer, finished: make(chan struct{}), underWay: map[uint64]bool{},
		lease: relay.LeaseFrom(ctx), scriptSize: len(script),
		wait: longestWait, replyLimit: maxReply, canPut: s.Put != nil, canGet: s.Get != nil,
	}
	c.changed.L = &c.mu
	c.unsent.Write(script)
	c.quiet = time.AfterFunc(longestQuiet, func() { c.update(func() { c.pollDue = c.asking == 0 }) })
	c.life, c.kill = context.WithCancelCause(context.WithoutCancel(ctx))
	c.unwatch = context.AfterFunc(ctx, func() { c.fail(ctx.Err()) })
	return c
}

func (c *callConn) update(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
	c.changed.Broadcast()
}

func (c *callConn) fail(err error) {
	c.update(func() {
		if c.err == nil && !c.complete() {
			c.err = err
		}
	})
	c.kill(err)
}

// complete reports whether the script has ended, and all of its output is here.
func (c *callConn) complete() bool { return c.exit != nil && c.received >= c.exit.OutputSize }

// run makes the calls, from the first to the last.
func (c *callConn) run() {
	defer close(c.finished)
	defer c.unwatch()
	defer c.quiet.Stop()
	var calls sync.WaitGroup
	if err := c.open(); err != nil {
		c.fail(err)
	}
	for r, ok := c.nextCall(); ok; r, ok = c.nextCall() {
		calls.Go(func() {
			if err := c.exchange(r); err != nil {
				c.fail(err)
			}
		})
	}
	c.mu.Lock()
	orderly := c.leaveSent
	c.mu.Unlock()
	if !orderly {
		c.kill(io.ErrClosedPipe)
	}
	calls.Wait()
	if !orderly || c.life.Err() != nil {
		c.abort()
	}
	c.fail(io.ErrClosedPipe)
}

// nextCall waits until a call is due and returns it, or false if no more are.
func (c *callConn) nextCall() (relay.Request, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for gathered := false; c.err == nil && !c.leaveSent && !c.complete(); {
		switch {
		case len(c.underWay) >= c.sandbox.MaxCalls, c.failing > 0:
			c.changed.Wait()
		case c.unsent.Len() > 0 && c.unsent.Len() < relay.MaxFile && !gathered && !c.closed:
			c.mu.Unlock()
			time.Sleep(gatherInput)
			c.mu.Lock()
			gathered = true
		case c.unsent.Len() > 0, c.inputEnded && !c.endSent, c.closed, c.needsPoll():
			if c.canPut && c.unsent.Len() >= minPut {
				return c.newRequest(relay.MaxFile), true
			}
			return c.newRequest(maxInline), true
		default:
			c.changed.Wait()
		}
	}
	return relay.Request{}, false
}

// needsPoll reports whether a call is due although it has no input to carry.
func (c *callConn) needsPoll() bool {
	// The relay must hear that the host is still there.
	if c.pollDue {
		return true
	}
	if c.unread.Len() >= maxUnread {
		return len(c.underWay) == 0
	}
	if c.backlog > 0 {
		return true
	}
	for _, takesOutput := range c.underWay {
		if takesOutput {
			return false
		}
	}
	return true
}

// newRequest returns the next call, with up to size bytes of input.
func (c *callConn) newRequest(size int) relay.Request {
	c.lastID++
	r := relay.Request{Input: bytes.Clone(c.unsent.Next(size))}
	if c.ciphers != nil {
		c.ciphers.Input.XORKeyStream(r.Input, r.Input)
	}
	r.ID, r.Offset, r.Wait = c.lastID, c.sent, c.wait
	r.Stay = relay.Stay{Since: r.ID, For: c.lease.Stay()}
	r.Waiters = uint8(min(maxWaiters, c.sandbox.MaxCalls-1))
	r.End = c.inputEnded && c.unsent.Len() == 0
	r.Leave = r.End && c.closed
	switch {
	case c.closed:
		r.Wait = min(r.Wait, leaveWait)
	case c.unread.Len() >= maxUnread:
	case c.canGet:
		r.Share = relay.MaxFile
	default:
		r.Share = uint32(c.replyLimit)
	}
	c.pollDue = false
	c.sent += int64(len(r.Input))
	c.endSent, c.leaveSent = r.End, r.Leave
	c.backlog = max(0, c.backlog-int(r.Share))
	c.underWay[r.ID] = r.Share > 0
	c.changed.Broadcast()
	return r
}

// oldestCall returns the lowest id whose reply is not yet here.
func (c *callConn) oldestCall() uint64 {
	oldest := c.lastID
	for id := range c.underWay {
		oldest = min(oldest, id)
	}
	return oldest
}

// finishCall hands a call's output to Read, once all that precedes it is there.
func (c *callConn) finishCall(id uint64, reply relay.Reply, output []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	defer c.changed.Broadcast()
	for len(output) > 0 && c.received < reply.Offset && c.err == nil && !c.closed {
		c.changed.Wait()
	}
	delete(c.underWay, id)
	if c.received == reply.Offset && !c.closed {
		c.ciphers.Output.XORKeyStream(output, output)
		c.unread.Write(output)
		c.received += int64(len(output))
	}
	c.taken, c.backlog = max(c.taken, reply.Taken), int(reply.Backlog)
	if reply.Exited {
		c.exit = &reply
	}
}

func (c *callConn) Read(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for {
		switch {
		case c.closed:
			return 0, io.ErrClosedPipe
		case c.ctx.Err() != nil:
			return 0, c.ctx.Err()
		case c.unread.Len() > 0:
			c.changed.Broadcast()
			return c.unread.Read(p)
		case c.err != nil, c.complete():
			return 0, io.EOF
		}
		c.changed.Wait()
	}
}

func (c *callConn) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for written := 0; ; {
		room := min(relay.MaxFile, int(relay.Window-(c.sent-c.taken))) - c.unsent.Len()
		switch {
		case c.ctx.Err() != nil:
			return written, c.ctx.Err()
		case c.inputEnded, c.err != nil, c.exit != nil:
			return written, io.ErrClosedPipe
		case room <= 0:
			c.changed.Wait()
			continue
		}
		n, _ := c.unsent.Write(p[written:min(len(p), written+room)])
		written, c.used = written+n, true
		c.changed.Broadcast()
		if written == len(p) {
			return written, nil
		}
	}
}

func (c *callConn) CloseWrite() error {
	c.update(func() { c.inputEnded = true })
	return nil
}

func (c *callConn) Wait() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.err == nil && !c.complete() {
		c.changed.Wait()
	}
	if c.err != nil {
		return c.err
	}
	return exitError(relay.Exit{Code: c.exit.Code, Stderr: c.exit.Stderr})
}

func (c *callConn) Close() error {
	c.mu.Lock()
	c.closed, c.inputEnded = true, true
	deliver := c.used && c.ctx.Err() == nil
	c.changed.Broadcast()
	c.mu.Unlock()
	if deliver {
		c.unwatch()
	}
	return nil
}

// Untimed reports that the connection keeps its own watch.
func (c *callConn) Untimed() bool { return true }

package protocol

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/sow/sow/internal/base/bufpool"
	"github.com/sow/sow/internal/base/codec"
	"github.com/sow/sow/internal/copy/delta"
	"github.com/sow/sow/internal/remote/wire"
)

// MaxMessage is the size of the largest message: room for a diff of ten million paths.
const MaxMessage = 640 << 20

// Peer is one end of a channel. Any goroutine may send, and one at a time receive. It implements delta.Peer.
type Peer struct {
	conn   *Conn
	id     uint64
	window int
	// announced means that both ends know of the channel. The connection's lock guards it.
	announced bool

	// arrived has a signal when inbox has grown, and done is closed when err is set.
	arrived, done chan struct{}
	cancelled     context.Context
	cancel        context.CancelFunc
	// sending keeps the parts of one message together.
	sending sync.Mutex
	// sent counts messages, and fetching means that the last was a KindFetch.
	sent     atomic.Uint64
	fetching atomic.Bool

	mu      sync.Mutex
	changed sync.Cond // Send or AwaitNews may go on
	inbox   []message
	err     error
	// unread is what the other end has yet to read of this one's messages.
	unread int
	// owed is the cost of the messages that have arrived and not been credited, and read the part of it that Recv has taken.
	owed, read int
	// news is the body of the latest KindNews, which may come at any time. heard is told of it.
	news  []byte
	heard chan<- struct{}
}

type message struct {
	kind wire.Kind
	body []byte
}

// cost is what a message takes of its channel's window.
func (m message) cost() int {
	const overhead, leastOfAStream = 64, 32 << 10
	// A piece of a command's stream may compress to nothing, and its writer is still to wait for its reader.
	if m.kind == KindStdin || m.kind == KindStdout || m.kind == KindStderr {
		return max(len(m.body), leastOfAStream)
	}
	return len(m.body) + overhead
}

func newPeer(c *Conn, id uint64, window int) *Peer {
	p := &Peer{conn: c, id: id, window: window, arrived: make(chan struct{}, 1), done: make(chan struct{})}
	p.changed.L = &p.mu
	p.cancelled, p.cancel = context.WithCancel(context.Background())
	return p
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// deliver takes a message from the connection. An error means that the other end breaks the rules.
func (p *Peer) deliver(m message) error {
	switch m.kind {
	case kindCancel:
		p.cancel()
		return nil
	case kindFailure:
		p.conn.abandon(p)
		p.end(decodeFailure(m.body))
		p.cancel()
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.err != nil:
		bufpool.Put(m.body)
	case m.kind == kindCredit:
		var credit int
		if err := codec.Decode(m.body, number(&credit)); err != nil || credit > p.unread {
			return errors.New("credit for what was never sent")
		}
		p.unread -= credit
		p.changed.Broadcast()
	case m.kind == KindNews:
		p.news = m.body
		p.changed.Broadcast()
		signal(p.heard)
	case p.owed >= p.window:
		return errors.New("messages past the channel's window")
	default:
		p.owed += m.cost()
		p.inbox = append(p.inbox, m)
		signal(p.arrived)
	}
	return nil
}

// end stops the channel, and reports whether it was still open. Recv returns err after the messages that have arrived.
func (p *Peer) end(err error) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.err != nil {
		return false
	}
	p.err = err
	close(p.done)
	p.changed.Broadcast()
	signal(p.heard)
	return true
}

// Send queues a message, and takes ownership of body. It blocks while the other end has a window's worth to read.
func (p *Peer) Send(kind wire.Kind, body []byte) error {
	p.sending.Lock()
	defer p.sending.Unlock()
	p.sent.Add(1)
	p.fetching.Store(kind == KindFetch)
	for ; len(body) > wire.MaxMessage; body = body[wire.MaxMessage:] {
		if err := p.transmit(message{kindPart, slices.Clone(body[:wire.MaxMessage])}); err != nil {
			return err
		}
	}
	return p.transmit(message{kind, body})
}

func (p *Peer) transmit(m message) error {
	p.mu.Lock()
	for p.err == nil && p.unread >= p.window {
		p.changed.Wait()
	}
	if m.kind != KindNews {
		p.unread += m.cost()
	}
	open := p.err == nil
	p.mu.Unlock()
	if open && p.conn.send(p, m.kind, m.body) == nil {
		return nil
	}
	// The reader has the better story, once it gets to the end.
	<-p.done
	return p.Err()
}

// Recv returns the next message. It returns io.EOF once the other end has closed the connection in order.
func (p *Peer) Recv() (wire.Kind, []byte, error) {
	var parts []byte
	for {
		p.Await(nil)
		m, err := p.take()
		switch {
		case err != nil:
			return 0, nil, err
		case len(parts)+len(m.body) > MaxMessage:
			return 0, nil, delta.Violation(errors.New("a message past the size limit"))
		case m.kind == kindPart:
			parts = append(parts, m.body...)
			bufpool.Put(m.body)
		case parts != nil:
			return m.kind, append(parts, m.body...), nil
		case m.kind == delta.KindAhead && !p.fetching.Load():
			// It was sent on the guess that a Fetch would come next.
			bufpool.Put(m.body)
		default:
			return m.kind, m.body, nil
		}
	}
}

// take returns the oldest message, and credits the other end once enough has been read.
func (p *Peer) take() (message, error) {
	p.mu.Lock()
	if len(p.inbox) == 0 {
		defer p.mu.Unlock()
		return message{}, p.err
	}
	m := p.inbox[0]
	p.inbox[0] = message{}
	p.inbox = p.inbox[1:]
	p.read += m.cost()
	credit := 0
	if p.read >= p.window/8 && p.err == nil {
		credit, p.owed, p.read = p.read, p.owed-p.read, 0
	}
	p.mu.Unlock()
	if credit > 0 {
		// A connection that has ended is for the next Recv to report.
		_ = p.conn.send(p, kindCredit, codec.Append(nil, number(&credit)))
	}
	return m, nil
}

// Await reports true once a message has begun to arrive or the channel has ended, or false once other has a signal.
// It is for the goroutine that calls Recv.
func (p *Peer) Await(other <-chan struct{}) bool {
	for {
		p.mu.Lock()
		ready := len(p.inbox) > 0 || p.err != nil
		p.mu.Unlock()
		if ready {
			return true
		}
		select {
		case <-p.arrived:
		case <-p.done:
		case <-other:
			return false
		}
	}
}

// Notify has heard signalled when news arrives, and when the channel ends.
func (p *Peer) Notify(heard chan<- struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.heard = heard
}

// AwaitNews returns once there is news to take, or the channel has ended.
func (p *Peer) AwaitNews() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.news == nil && p.err == nil {
		p.changed.Wait()
	}
}

// TakeNews returns the body of the latest KindNews, once, or else nil.
func (p *Peer) TakeNews() []byte {
	p.mu.Lock()
	defer p.mu.Unlock()
	news := p.news
	p.news = nil
	return news
}

// Messages returns how many messages have been sent.
func (p *Peer) Messages() uint64 { return p.sent.Load() }

// Stats returns the connection's counters.
func (p *Peer) Stats() wire.Stats { return p.conn.Stats() }

// Done is closed once the channel has ended.
func (p *Peer) Done() <-chan struct{} { return p.done }

// Err returns why the channel has ended, or nil.
func (p *Peer) Err() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.err
}

// Cancel asks the other end to wind the request up. It overtakes the messages that wait to be read there.
func (p *Peer) Cancel() { _ = p.conn.send(p, kindCancel, nil) }

// Cancelled ends once the other end has cancelled the request, or given the channel up.
func (p *Peer) Cancelled() context.Context { return p.cancelled }

// Close releases a channel whose conversation is over. It sends nothing.
func (p *Peer) Close() {
	p.conn.forget(p)
	p.end(io.ErrClosedPipe)
}

// Abort gives the channel up: every call at this end fails with cause, and the other end is told. The connection goes on.
func (p *Peer) Abort(cause error) {
	if !p.end(cause) {
		return
	}
	p.mu.Lock()
	p.inbox = nil
	p.mu.Unlock()
	p.conn.abandon(p)
	// The host's reasons may name its own paths, and are none of the remote's business.
	if p.conn.accept == nil {
		cause = context.Canceled
	}
	_ = p.conn.send(p, kindFailure, encodeFailure(cause))
}

package protocol

import (
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"

	"github.com/sow/sow/internal/base/bufpool"
	"github.com/sow/sow/internal/base/codec"
	"github.com/sow/sow/internal/copy/delta"
	"github.com/sow/sow/internal/remote/wire"
)

// The messages that manage channels. Each but the first two is about the
// channel that the last of those two named, as are all other messages.
const (
	kindOpen    wire.Kind = 240 + iota // opening
	kindSwitch                         // the id of an open channel
	kindCredit                         // how many bytes have been read
	kindPart                           // the start of a message too large for one
	kindCancel                         // asks the agent to wind the request up, and answer
	kindFailure                        // why this end gives the channel up
)

type opening struct {
	ID     uint64
	Window int
}

// Windows bound the bytes of a channel that its other end has not read yet.
const (
	// SyncWindow lets the sender compress well ahead of a slow link.
	SyncWindow = 20 << 20
	// CallWindow fills a link of 800 Mbit/s with a 40 ms round trip.
	CallWindow = 4 << 20
)

// Conn is one end of a connection. It is safe for concurrent use, and must be closed.
type Conn struct {
	wire *wire.Conn
	// explain improves on the error of a stream that broke.
	explain func(error) error
	// accept is given each channel that the other end opens. It is nil on the host.
	accept func(*Peer)
	// ended is closed once all that arrived has been handed to its channels, and err is set.
	ended chan struct{}
	err   error
	// abandoned means that a channel was given up, whose messages may still be queued.
	abandoned atomic.Bool

	mu       sync.Mutex
	channels map[uint64]*Peer
	// opened is the id of the newest channel, and sending that of the last message sent.
	opened, sending uint64
}

// Host starts the host's end. explain, unless nil, is given the errors of the stream, to say what lies behind them.
func Host(stream io.ReadWriteCloser, explain func(error) error) *Conn {
	return start(&Conn{wire: wire.Client(stream, wire.Options{Version: Version}), explain: explain})
}

// Agent starts the agent's end. accept is given each new channel, and must not block.
func Agent(stream io.ReadWriteCloser, accept func(*Peer)) *Conn {
	return start(&Conn{wire: wire.Server(stream, wire.Options{Version: Version}), accept: accept})
}

func start(c *Conn) *Conn {
	c.ended, c.channels = make(chan struct{}), map[uint64]*Peer{}
	go func() {
		err := c.read()
		c.mu.Lock()
		channels := c.channels
		c.channels, c.err = nil, err
		c.mu.Unlock()
		for _, p := range channels {
			p.end(err)
		}
		close(c.ended)
	}()
	return c
}

// read hands each message to its channel. It never waits for one, so that none holds up another.
func (c *Conn) read() error {
	var current *Peer
	for {
		kind, body, err := c.wire.Recv()
		switch {
		case err != nil && c.explain != nil:
			return c.explain(err)
		case err != nil:
			return err
		case kind == kindOpen:
			current, err = c.admit(body)
		case kind == kindSwitch:
			current, err = c.find(body)
		case current != nil:
			err = current.deliver(message{kind, body})
		default:
			// It was on its way when its channel was given up.
			bufpool.Put(body)
		}
		if err != nil {
			err = delta.Violation(err)
			c.wire.Abort(err)
			return err
		}
	}
}

func (c *Conn) admit(body []byte) (*Peer, error) {
	var o opening
	if err := codec.Decode(body, codec.Message(&o)); err != nil || c.accept == nil {
		return nil, errors.New("a channel that cannot be opened")
	}
	p := newPeer(c, o.ID, o.Window)
	c.mu.Lock()
	c.channels[o.ID], p.announced = p, true
	c.mu.Unlock()
	c.accept(p)
	return p, nil
}

func (c *Conn) find(body []byte) (*Peer, error) {
	var id uint64
	err := codec.Decode(body, number(&id))
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.channels[id], err
}

func number[T int | uint64](n *T) codec.Value {
	return codec.Func(func(c *codec.Codec) { codec.Uint(c, n) })
}

// Open returns a new channel with the given window. The agent learns of it with its first message.
func (c *Conn) Open(window int) *Peer {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.opened++
	p := newPeer(c, c.opened, window)
	if c.channels == nil {
		p.end(c.err)
	} else {
		c.channels[p.id] = p
	}
	return p
}

// send queues a message of the channel p.
func (c *Conn) send(p *Peer, kind wire.Kind, body []byte) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	// If one of these fails, so does the message.
	if !p.announced {
		_ = c.wire.Send(kindOpen, codec.Append(nil, codec.Message(&opening{p.id, p.window})))
	} else if c.sending != p.id {
		_ = c.wire.Send(kindSwitch, codec.Append(nil, number(&p.id)))
	}
	p.announced, c.sending = true, p.id
	return c.wire.Send(kind, body)
}

func (c *Conn) forget(p *Peer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.channels, p.id)
}

// abandon forgets a channel that failed.
func (c *Conn) abandon(p *Peer) {
	c.forget(p)
	c.abandoned.Store(true)
}

// Stats returns the connection's counters.
func (c *Conn) Stats() wire.Stats { return c.wire.Stats() }

// Done is closed once either end has closed, or the stream has broken.
func (c *Conn) Done() <-chan struct{} { return c.wire.Done() }

// Wait returns why the connection ended, once it has: io.EOF if the other end closed it in order.
func (c *Conn) Wait() error {
	<-c.ended
	return c.err
}

// Close ends the connection in order, unless that would mean sending on what nobody waits for.
func (c *Conn) Close() {
	const worthDropping = 64 << 10
	if c.abandoned.Load() && c.accept == nil && c.Stats().Backlog > worthDropping {
		c.wire.Abort(context.Canceled)
	}
	_ = c.wire.Close()
	<-c.ended
}

// Abort ends the connection at once, failing every channel with cause.
func (c *Conn) Abort(cause error) { c.wire.Abort(cause) }

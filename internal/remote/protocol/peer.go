package protocol

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"sync/atomic"

	"github.com/sow/sow/internal/base/bufpool"
	"github.com/sow/sow/internal/base/codec"
	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/copy/block"
	"github.com/sow/sow/internal/copy/delta"
	"github.com/sow/sow/internal/git/gitsync"
	"github.com/sow/sow/internal/remote/wire"
)

// MaxMessage is the size of the largest message: room for a diff of ten million paths.
const MaxMessage = 640 << 20

// Peer is one end of a connection. It implements delta.Peer.
type Peer struct {
	conn  *wire.Conn
	inbox chan message
	// awaited is the message that Await came upon.
	awaited *message
	// news holds the latest KindNews, which may come at any time.
	news chan []byte
	sent atomic.Uint64
	// fetching means that the last message sent was a KindFetch. Otherwise delta.KindAhead is dropped.
	fetching atomic.Bool
	// err says why inbox was closed.
	err error
	// explain improves on the error of a stream that broke.
	explain func(error) error
}

type message struct {
	kind wire.Kind
	body []byte
}

// Host starts the host's end. explain is given the errors of the stream, to say what lies behind them.
func Host(stream io.ReadWriteCloser, explain func(error) error) *Peer {
	return newPeer(wire.Client(stream, wire.Options{Version: Version}), explain)
}

// Agent starts the agent's end.
func Agent(stream io.ReadWriteCloser) *Peer {
	return newPeer(wire.Server(stream, wire.Options{Version: Version}), func(err error) error { return err })
}

func newPeer(conn *wire.Conn, explain func(error) error) *Peer {
	p := &Peer{conn: conn, inbox: make(chan message, 1), news: make(chan []byte, 1), explain: explain}
	go func() {
		defer close(p.news)
		defer close(p.inbox)
		p.err = p.read()
	}()
	return p
}

// read runs ahead of Recv, so that a failure ends a sender that is not listening.
func (p *Peer) read() error {
	var parts []byte
	for {
		kind, body, err := p.conn.Recv()
		if err != nil {
			return p.explain(err)
		}
		switch {
		case kind == kindFailure:
			err = decodeFailure(body)
		case len(parts)+len(body) > MaxMessage:
			err = delta.Violation(errors.New("a message past the size limit"))
		case kind == kindPart:
			parts = append(parts, body...)
			bufpool.Put(body)
		case parts != nil:
			p.deliver(message{kind, append(parts, body...)})
			parts = nil
		default:
			p.deliver(message{kind, body})
		}
		if err != nil {
			p.conn.Abort(err)
			return err
		}
	}
}

func (p *Peer) deliver(m message) {
	if m.kind != KindNews {
		p.inbox <- m
		return
	}
	select {
	case <-p.news:
	default:
	}
	p.news <- m.body
}

// News returns the channel that has the body of the latest KindNews. It is closed once Recv can say why the connection ended.
func (p *Peer) News() <-chan []byte { return p.news }

// Messages returns how many messages have been sent.
func (p *Peer) Messages() uint64 { return p.sent.Load() }

// Send queues a message, and takes ownership of body.
func (p *Peer) Send(kind wire.Kind, body []byte) error {
	p.sent.Add(1)
	p.fetching.Store(kind == KindFetch)
	var err error
	for ; len(body) > wire.MaxMessage && err == nil; body = body[wire.MaxMessage:] {
		err = p.conn.Send(kindPart, slices.Clone(body[:wire.MaxMessage]))
	}
	if err == nil {
		err = p.conn.Send(kind, body)
	}
	if err != nil {
		// The reader has the better story, once it gets to the end.
		return p.drain()
	}
	return nil
}

func (p *Peer) drain() error {
	for m := range p.inbox {
		bufpool.Put(m.body)
	}
	return p.err
}

// Recv returns the next message. It returns io.EOF once the other end has closed in order.
func (p *Peer) Recv() (wire.Kind, []byte, error) {
	if p.Await(nil); p.awaited == nil {
		return 0, nil, p.err
	}
	m := p.awaited
	p.awaited = nil
	return m.kind, m.body, nil
}

// Await reports true once Recv would not block, or false once other has a signal. It is for the goroutine that calls Recv.
func (p *Peer) Await(other <-chan struct{}) bool {
	for p.awaited == nil {
		select {
		case m, ok := <-p.inbox:
			if !ok {
				return true
			}
			if m.kind != delta.KindAhead || p.fetching.Load() {
				p.awaited = &m
			}
		case <-other:
			return false
		}
	}
	return true
}

// Stats returns the connection's counters.
func (p *Peer) Stats() wire.Stats { return p.conn.Stats() }

// Done is closed once the connection has ended.
func (p *Peer) Done() <-chan struct{} { return p.conn.Done() }

// Put sends a value, compressed.
func (p *Peer) Put(kind wire.Kind, v codec.Value) error {
	// A pooled buffer would waste memory on a smaller message, for as long as it waits.
	const worthCompressing, worthPooling, framing = 512, 32 << 10, 32
	encoded := codec.Append(bufpool.Get(dataPiece)[:0], v)
	defer bufpool.Put(encoded)
	var body []byte
	for raw := range slices.Chunk(encoded, block.MaxSize) {
		b := block.Block{Size: len(raw), Data: raw}
		if len(raw) >= worthCompressing && block.Promising(raw) {
			b = block.Compress(raw, block.Light)
			defer bufpool.Put(b.Data)
		}
		if body == nil && len(b.Data) >= worthPooling {
			body = bufpool.Get(len(b.Data) + framing)[:0]
		}
		body = codec.Append(body, &b)
	}
	return p.Send(kind, body)
}

// Decode reads the body of a message from [Peer.Put], and gives it up.
func Decode(body []byte, into codec.Value) error {
	defer bufpool.Put(body)
	var raw []byte
	for len(body) > 0 {
		var b block.Block
		var part []byte
		var err error
		if body, err = codec.DecodePrefix(body, &b); err == nil {
			part, err = b.Decompress()
		}
		if err == nil && len(raw)+len(part) > MaxMessage {
			err = errors.New("a message past the size limit")
		}
		if err != nil {
			return delta.Violation(err)
		}
		raw = append(raw, part...)
		bufpool.Put(part)
	}
	return delta.Violation(codec.Decode(raw, into))
}

func (p *Peer) next(kind wire.Kind) ([]byte, error) {
	got, body, err := p.Recv()
	if err == nil && got != kind {
		err = delta.Violation(fmt.Errorf("message %d where %d was due", got, kind))
	}
	return body, err
}

// Get receives a value, which must be of the given kind.
func (p *Peer) Get(kind wire.Kind, into codec.Value) error {
	body, err := p.next(kind)
	if err != nil {
		return err
	}
	return Decode(body, into)
}

// Call sends a request and receives its answer, which has the same kind.
func (p *Peer) Call(kind wire.Kind, request, answer codec.Value) error {
	if err := p.Put(kind, request); err != nil {
		return err
	}
	return p.Get(kind, answer)
}

// Git returns the channel for git's exchanges.
func (p *Peer) Git() gitsync.Channel { return gitChannel{p} }

type gitChannel struct{ peer *Peer }

func (g gitChannel) Send(body []byte) error { return g.peer.Send(KindGit, body) }
func (g gitChannel) Recv() ([]byte, error)  { return g.peer.next(KindGit) }

// Close ends the connection in order.
func (p *Peer) Close() {
	_ = p.conn.Close()
	_ = p.drain()
}

// Abort ends the connection at once, failing every call with cause.
func (p *Peer) Abort(cause error) { p.conn.Abort(cause) }

// Fail tells the other end why this one stops.
func (p *Peer) Fail(cause error) {
	e := fault.From(cause)
	f := failure{Class: e.Class, Code: e.Code, Message: e.Error(), Next: e.Next, Retryable: e.Retryable}
	_ = p.conn.Send(kindFailure, codec.Append(nil, codec.Func(f.fields)))
}

type failure fault.Error

func (f *failure) fields(c *codec.Codec) {
	codec.Uint(c, &f.Class)
	c.Bool(&f.Retryable)
	for _, text := range []*string{&f.Code, &f.Message, &f.Next} {
		c.String(text)
	}
}

func decodeFailure(body []byte) error {
	const maxText = 64 << 10
	var f failure
	if err := codec.Decode(body, codec.Func(f.fields)); err != nil || len(body) > maxText {
		return delta.Violation(errors.New("a malformed failure"))
	}
	if f.Class != fault.Usage && f.Class != fault.Refused {
		f.Class = fault.Failed
	}
	f.Message, f.Remote = "on the remote: "+f.Message, true
	return (*fault.Error)(&f)
}

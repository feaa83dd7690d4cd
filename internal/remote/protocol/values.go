package protocol

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sow/sow/internal/base/bufpool"
	"github.com/sow/sow/internal/base/codec"
	"github.com/sow/sow/internal/copy/block"
	"github.com/sow/sow/internal/copy/delta"
	"github.com/sow/sow/internal/git/gitsync"
	"github.com/sow/sow/internal/remote/wire"
)

// Put sends what message points to, compressed.
func (p *Peer) Put(kind wire.Kind, message any) error {
	// A pooled buffer would waste memory on a smaller message, for as long as it waits.
	const worthCompressing, worthPooling, framing = 512, 32 << 10, 32
	encoded := codec.Append(bufpool.Get(dataPiece)[:0], codec.Message(message))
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
func Decode(body []byte, into any) error {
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
	return delta.Violation(codec.Decode(raw, codec.Message(into)))
}

func (p *Peer) next(kind wire.Kind) ([]byte, error) {
	got, body, err := p.Recv()
	if err == nil && got != kind {
		err = delta.Violation(fmt.Errorf("message %d where %d was due", got, kind))
	}
	return body, err
}

// Get receives a message, which must be of the given kind.
func (p *Peer) Get(kind wire.Kind, into any) error {
	body, err := p.next(kind)
	if err != nil {
		return err
	}
	return Decode(body, into)
}

// Call sends a request and receives its answer, which has the same kind.
func (p *Peer) Call(kind wire.Kind, request, answer any) error {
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

// Distant waits, if no round trip has been timed yet, for as long as a near one would take.
func (g gitChannel) Distant() bool {
	if g.peer.Stats().RoundTrip == 0 {
		time.Sleep(wire.Nearby)
	}
	roundTrip := g.peer.Stats().RoundTrip
	return roundTrip == 0 || roundTrip >= wire.Nearby
}

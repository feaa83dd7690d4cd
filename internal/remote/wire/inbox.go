package wire

import (
	"encoding/binary"
	"errors"

	"github.com/sow/sow/internal/base/bufpool"
)

const (
	// maxUnread is the memory in unread messages at which the peer is offered no room.
	maxUnread = 16 << 20
	// hardUnread is where frames are dropped, whatever the peer makes of that offer.
	// It allows for a window in flight and for the largest message.
	hardUnread = 64 << 20
	// messageCost is what a queued message takes beyond its body.
	messageCost = 64
)

var errOversized = errors.New("the other side sent a message over the size limit")

type message struct {
	kind Kind
	body []byte
}

func (m message) cost() int { return cap(m.body) + messageCost }

// inbox turns payloads back into messages and keeps them until they are read.
type inbox struct {
	received int64 // stream position
	gap      bool  // bytes that the peer sent in gapRound are missing
	gapRound uint8
	closed   bool // endMark has arrived

	prefix    [prefixSize]byte
	prefixLen int
	body      []byte // of the message in progress, once its prefix is whole
	bodyLen   int

	queue  []message
	unread int // total cost of queue
}

// room returns what the peer may have in flight, in roomUnits.
func (in *inbox) room() uint8 {
	return uint8(min(max(maxUnread-in.unread, 0), maxWindow) / roomUnit)
}

// accept takes a frame's payload if it is the next in order, and reports whether
// the frame revealed a new gap. The stream keeps order, so any frame from beyond
// the expected position, even an empty one, proves a loss.
func (in *inbox) accept(h header, payload []byte) (newGap bool, err error) {
	switch pos := unwrap(h.offset, in.received); {
	case pos > in.received:
		newGap = !in.gap || in.gapRound != h.round
		in.gap, in.gapRound = true, h.round
	case pos == in.received && in.unread < hardUnread:
		in.gap = false
		in.received += int64(len(payload))
		err = in.assemble(payload)
	}
	return newGap, err
}

func (in *inbox) assemble(data []byte) error {
	for len(data) > 0 && !in.closed {
		if in.prefixLen < prefixSize {
			n := copy(in.prefix[in.prefixLen:], data)
			data = data[n:]
			if in.prefixLen += n; in.prefixLen < prefixSize {
				return nil
			}
			size := binary.LittleEndian.Uint32(in.prefix[1:])
			if in.closed = size == endMark; in.closed {
				return nil
			}
			if size > MaxMessage {
				return errOversized
			}
			in.body, in.bodyLen = bufpool.Get(int(size)), 0
		}
		n := copy(in.body[in.bodyLen:], data)
		data = data[n:]
		if in.bodyLen += n; in.bodyLen == len(in.body) {
			m := message{Kind(in.prefix[0]), in.body}
			in.queue = append(in.queue, m)
			in.unread += m.cost()
			in.prefixLen, in.body = 0, nil
		}
	}
	return nil
}

func (in *inbox) pop() message {
	m := in.queue[0]
	in.queue[0] = message{}
	in.queue = in.queue[1:]
	in.unread -= m.cost()
	return m
}

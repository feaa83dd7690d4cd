package wire

import (
	"encoding/binary"
	"errors"
	"slices"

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
	// maxSpans is how many separate runs of frames are kept beyond a gap.
	maxSpans = 16
)

var errOversized = errors.New("the other side sent a message over the size limit")

type message struct {
	kind Kind
	body []byte
}

func (m message) cost() int { return cap(m.body) + messageCost }

// span is a part of the message stream.
type span struct {
	start int64
	data  []byte
}

func (s span) end() int64 { return s.start + int64(len(s.data)) }

// inbox turns payloads back into messages and keeps them until they are read.
type inbox struct {
	received int64 // stream position
	gap      bool  // bytes that the peer sent in gapRound are missing
	gapRound uint8
	closed   bool   // endMark has arrived
	ahead    []span // what has arrived beyond the gap, in order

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

// accept takes a frame's payload, and reports whether the frame revealed a new gap. The stream
// keeps order, so any frame from beyond the expected position, even an empty one, proves a loss.
func (in *inbox) accept(h header, payload []byte) (newGap bool, err error) {
	frame := span{unwrap(h.offset, in.received), payload}
	if frame.start > in.received {
		newGap = !in.gap || in.gapRound != h.round
		in.gap, in.gapRound = true, h.round
		in.keepAhead(frame)
		return newGap, nil
	}
	if frame.end() < in.received || in.unread >= hardUnread {
		return false, nil
	}
	in.gap = false
	err = in.advance(frame)
	for err == nil && len(in.ahead) > 0 && in.ahead[0].start <= in.received {
		err = in.advance(in.ahead[0])
		in.ahead = slices.Delete(in.ahead, 0, 1)
	}
	return false, err
}

// keepAhead keeps a frame that follows a gap, if it also follows all that is kept.
func (in *inbox) keepAhead(frame span) {
	last := len(in.ahead) - 1
	switch {
	case len(frame.data) == 0, frame.end() > in.received+maxWindow:
	case last >= 0 && frame.start == in.ahead[last].end():
		in.ahead[last].data = append(in.ahead[last].data, frame.data...)
	case last < 0, frame.start > in.ahead[last].end() && len(in.ahead) < maxSpans:
		in.ahead = append(in.ahead, span{frame.start, slices.Clone(frame.data)})
	}
}

// advance takes what is new of a span that starts at or before the expected position.
func (in *inbox) advance(s span) error {
	fresh := s.data[min(in.received, s.end())-s.start:]
	in.received += int64(len(fresh))
	return in.assemble(fresh)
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

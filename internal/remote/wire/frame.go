package wire

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io"
)

// A frame is a header, a payload and a CRC-32C of both. Numbers are little-endian.
//
//	magic:2 flags:1 round:1 gapRound:1 room:1 size:2 offset:4 ack:4 payload crc:4
//
// This layout, the greeting and the refusal are the same in every protocol
// version, so that any two versions can tell that they differ.
const (
	magic0, magic1 = 0xF5, 0x9A // never part of UTF-8 text
	headerSize     = 16
	checksumSize   = 4
	frameOverhead  = headerSize + checksumSize
	maxFrame       = 64 << 10
	maxPayload     = maxFrame - frameOverhead
	roomUnit       = 64 << 10
)

type flags uint8

const (
	flagGreeting flags = 1 << iota // client only: offset is the connection's salt, ack its version
	flagRefusal                    // server only: ack is its version, which differs
	flagAsk                        // acknowledge at once
	flagAnswer                     // this acknowledgement was not delayed
	flagLate                       // this acknowledgement was, so it says nothing of the link's rate
	flagGap                        // bytes sent in gapRound were lost
)

// greetingSalt starts the checksum of a greeting. Other frames use the salt that
// the greeting names, inverted from server to client, so that neither an echo
// nor a payload that holds another connection's frames passes for a frame.
const greetingSalt = 0

type header struct {
	flags    flags
	round    uint8  // counts the times that the sender went back to resend
	gapRound uint8  // the peer's round that flagGap speaks of
	room     uint8  // how much the peer may send beyond ack, in roomUnits
	size     uint16 // of the payload
	offset   uint32 // of the payload in the sender's message stream, modulo 2^32
	ack      uint32 // how much of the peer's message stream has arrived, modulo 2^32
}

func (h header) append(dst []byte) []byte {
	dst = append(dst, magic0, magic1, byte(h.flags), h.round, h.gapRound, h.room)
	dst = binary.LittleEndian.AppendUint16(dst, h.size)
	dst = binary.LittleEndian.AppendUint32(dst, h.offset)
	return binary.LittleEndian.AppendUint32(dst, h.ack)
}

func parseHeader(b []byte) header {
	return header{
		flags: flags(b[2]), round: b[3], gapRound: b[4], room: b[5],
		size:   binary.LittleEndian.Uint16(b[6:]),
		offset: binary.LittleEndian.Uint32(b[8:]),
		ack:    binary.LittleEndian.Uint32(b[12:]),
	}
}

func checksum(salt uint32, b []byte) uint32 {
	return crc32.Update(salt, crc32.MakeTable(crc32.Castagnoli), b)
}

// seal ends the frame that starts at dst[start] with its checksum.
func seal(dst []byte, start int, salt uint32) []byte {
	return binary.LittleEndian.AppendUint32(dst, checksum(salt, dst[start:]))
}

// unwrap returns the stream position nearest to near whose low bits are low.
func unwrap(low uint32, near int64) int64 {
	return near + int64(int32(low-uint32(near)))
}

const (
	// The buffer is small until a read fills it, since a process may have hundreds of quiet connections.
	firstBufferSize, fullBufferSize = 8 << 10, 512 << 10
	// tailSize is how much of an unfinished frame's end is searched for a whole one.
	tailSize = 256
)

// scanner finds the valid frames in a stream and skips everything else.
type scanner struct {
	src    io.Reader
	salt   uint32
	buf    []byte
	unread []byte // a part of buf
	err    error
}

func newScanner(src io.Reader, salt uint32) *scanner {
	buf := make([]byte, firstBufferSize)
	return &scanner{src: src, salt: salt, buf: buf, unread: buf[:0]}
}

// next returns the next frame. Its payload is valid until the following call.
func (s *scanner) next() (header, []byte, error) {
	for {
		s.unread = skipToMagic(s.unread)
		size, unfinished := s.measure(s.unread)
		switch {
		case size > 0:
			frame := s.unread[:size]
			s.unread = s.unread[size:]
			return parseHeader(frame), frame[headerSize : size-checksumSize], nil
		case unfinished && s.err == nil && !s.overtaken():
			s.fill()
		case len(s.unread) == 0:
			return header{}, nil, s.err
		default:
			s.unread = s.unread[1:]
		}
	}
}

func skipToMagic(b []byte) []byte {
	if i := bytes.IndexByte(b, magic0); i >= 0 {
		return b[i:]
	}
	return b[len(b):]
}

// measure returns the size of the valid frame at the start of b. Without one it
// returns 0, and whether more input could make one.
func (s *scanner) measure(b []byte) (size int, unfinished bool) {
	if len(b) < frameOverhead {
		return 0, true
	}
	size = frameOverhead + int(parseHeader(b).size)
	if b[1] != magic1 || size > maxFrame {
		return 0, false
	}
	if size > len(b) {
		return 0, true
	}
	if checksum(s.salt, b[:size-checksumSize]) != binary.LittleEndian.Uint32(b[size-checksumSize:]) {
		return 0, false
	}
	return size, false
}

// overtaken reports whether a whole frame has arrived inside the unfinished one,
// whose rest is then lost. Otherwise it would swallow the peer's probes.
func (s *scanner) overtaken() bool {
	tail := s.unread[max(0, len(s.unread)-tailSize):]
	for tail = skipToMagic(tail); len(tail) >= frameOverhead; tail = skipToMagic(tail[1:]) {
		if size, _ := s.measure(tail); size > 0 {
			return true
		}
	}
	return false
}

func (s *scanner) fill() {
	if len(s.unread) == cap(s.unread) && len(s.buf) < fullBufferSize {
		s.buf = make([]byte, fullBufferSize)
	}
	if len(s.unread) == 0 || cap(s.unread) < 2*maxFrame {
		s.unread = append(s.buf[:0], s.unread...)
	}
	var n int
	n, s.err = s.src.Read(s.unread[len(s.unread):cap(s.unread)])
	s.unread = s.unread[:len(s.unread)+n]
}

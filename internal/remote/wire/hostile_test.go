package wire

import (
	"bytes"
	"errors"
	"io"
	"testing"
	"testing/iotest"

	"github.com/sow/sow/internal/base/fault"
)

const testSalt = 0x1234567

type discard struct{}

func (discard) Write(p []byte) (int, error) { return len(p), nil }
func (discard) Close() error                { return nil }

func appendFrame(dst []byte, salt uint32, h header, payload []byte) []byte {
	h.size = uint16(len(payload))
	return seal(append(h.append(dst), payload...), len(dst), salt)
}

// serve runs a server on a greeting followed by input.
func serve(input io.Reader) *Conn {
	greeting := appendFrame(nil, greetingSalt, header{flags: flagGreeting, offset: testSalt}, nil)
	return Server(duplex{io.NopCloser(io.MultiReader(bytes.NewReader(greeting), input)), discard{}}, Options{})
}

func TestLiesEndTheConnection(t *testing.T) {
	for want, frame := range map[error][]byte{
		errFalseAck:  appendFrame(nil, testSalt, header{ack: 1}, nil),
		errOversized: appendFrame(nil, testSalt, header{}, []byte{0, 1, 0, 0x80, 1}),
	} {
		c := serve(bytes.NewReader(frame))
		if _, _, err := c.Recv(); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
		_ = c.Close()
	}
}

func TestPeerThatIgnoresRoomIsBounded(t *testing.T) {
	var input []byte
	emptyMessages := make([]byte, 13000*prefixSize)
	for i := range 120 {
		input = appendFrame(input, testSalt, header{offset: uint32(i * len(emptyMessages))}, emptyMessages)
	}
	c := serve(bytes.NewReader(input))
	<-c.Done()
	_ = c.Close()
	if got := c.in.unread; got < hardUnread || got > hardUnread+1<<20 {
		t.Errorf("holds %d bytes", got)
	}
}

// FuzzScanner checks that no garbage hides the frame after it, however it is read.
func FuzzScanner(f *testing.F) {
	f.Add([]byte("Last login: today\r\n"))
	f.Add(appendFrame(nil, testSalt, header{}, make([]byte, 900))[:40])
	f.Add(bytes.Repeat([]byte{magic0, magic1}, 100))
	f.Fuzz(func(t *testing.T, garbage []byte) {
		want := header{flags: flagAsk, offset: 77, ack: 99}
		input := appendFrame(bytes.Clone(garbage), testSalt, want, nil)
		for _, src := range []io.Reader{bytes.NewReader(input), iotest.OneByteReader(bytes.NewReader(input))} {
			s := newScanner(src, testSalt)
			var last header
			for h, _, err := s.next(); err == nil; h, _, err = s.next() {
				last = h
			}
			if last != want {
				t.Errorf("last frame %+v", last)
			}
		}
	})
}

// FuzzFrames gives a server well-sealed frames with arbitrary headers and payloads.
func FuzzFrames(f *testing.F) {
	f.Add(append(header{size: 12}.append(nil), "\x01\x02\x00\x00\x00hi\x00\xff\xff\xff\xff"...))
	f.Add(header{flags: flagGap | flagAnswer, room: 255, ack: 3}.append(header{flags: flagAsk, offset: 9}.append(nil)))
	f.Fuzz(func(t *testing.T, script []byte) {
		var input []byte
		for len(script) >= headerSize {
			h := parseHeader(script)
			end := min(len(script), headerSize+int(h.size))
			input, script = appendFrame(input, testSalt, h, script[headerSize:end]), script[end:]
		}
		c := serve(bytes.NewReader(input))
		_ = c.Send(1, make([]byte, 5000))
		delivered := 0
		_, got, err := c.Recv()
		for ; err == nil; _, got, err = c.Recv() {
			delivered += prefixSize + len(got)
		}
		if delivered > len(input) {
			t.Errorf("delivered %d bytes of %d", delivered, len(input))
		}
		if !errors.Is(err, io.EOF) && !fault.Is(err, "connection_lost") && !fault.Is(err, "version_mismatch") {
			t.Errorf("ended with %v", err)
		}
		_ = c.Close()
	})
}

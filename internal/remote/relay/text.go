package relay

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"sync"
	"time"
)

// A packet is a frame in a stream of text. Its body is:
//
//	number:4 kind:1 data
const (
	packetHeader = 5
	// packetData keeps a line under 4096 bytes, which a pipe writes whole and a terminal accepts.
	packetData = 3000
	// writeData keeps one write of text under 400 kB.
	writeData = 256 << 10

	kindData = 0
	// kindEnd ends the stream. From the relay, its data is the exit code and the standard error.
	kindEnd = 1

	// linger is how long the relay waits for the host to leave first, since some
	// channels lose the output of a command that ends at once.
	linger = 2 * time.Second
)

// ErrGap means that the channel lost or changed some text.
var ErrGap = errors.New("a part of the stream was lost")

// TextWriter sends a stream as text, and holds nothing back. It is safe for concurrent use.
type TextWriter struct {
	To        io.Writer
	Direction Direction

	mu    sync.Mutex
	next  uint32
	ended bool
}

// Write sends p. If p is empty, that is a sign of life.
func (w *TextWriter) Write(p []byte) (int, error) {
	for sent := 0; ; {
		part := p[sent:min(len(p), sent+writeData)]
		if err := w.send(kindData, part); err != nil {
			return sent, err
		}
		if sent += len(part); sent == len(p) {
			return sent, nil
		}
	}
}

// End ends the stream.
func (w *TextWriter) End(e Exit) error { return w.send(kindEnd, append([]byte{e.Code}, e.Stderr...)) }

func (w *TextWriter) send(kind byte, data []byte) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ended {
		return io.ErrClosedPipe
	}
	w.ended = kind == kindEnd
	var text, body []byte
	for more := true; more; more = len(data) > 0 {
		size := len(data)
		if kind == kindData {
			size = min(size, packetData)
		}
		body = append(binary.LittleEndian.AppendUint32(body[:0], w.next), kind)
		body = append(body, data[:size]...)
		text = w.Direction.AppendFrame(text, body)
		data = data[size:]
		w.next++
	}
	_, err := w.To.Write(text)
	return err
}

// CopyText passes the stream that a TextWriter sends to write, packet by packet, up to its end.
func CopyText(write func([]byte) (int, error), src *bufio.Reader, d Direction) (Exit, error) {
	for next := uint32(0); ; {
		body, err := d.ReadFrame(src)
		if err != nil {
			return Exit{}, err
		}
		if len(body) < packetHeader {
			continue
		}
		kind, data := body[packetHeader-1], body[packetHeader:]
		switch ahead := int32(binary.LittleEndian.Uint32(body) - next); {
		case ahead < 0:
			continue // A provider that resumes its log may repeat some.
		case ahead > 0:
			return Exit{}, ErrGap
		case kind == kindEnd && len(data) > 0:
			return Exit{Code: data[0], Stderr: data[1:min(len(data), 1+MaxStderr)]}, nil
		}
		if _, err := write(data); err != nil {
			return Exit{}, err
		}
		next++
	}
}

func serveText(stdin io.Reader, stdout io.Writer) {
	out := &TextWriter{To: stdout, Direction: ToHost}
	in, feed := io.Pipe()
	left, leave := context.WithCancel(context.Background())
	aborted, abort := context.WithCancel(context.Background())
	defer abort()
	go func() {
		defer leave()
		text := bufio.NewReaderSize(stdin, 64<<10)
		if _, err := text.Peek(1); err == nil {
			_, _ = out.Write(nil) // The host learns that its input arrives.
		}
		_, err := CopyText(feed.Write, text, ToRemote)
		if errors.Is(err, ErrGap) {
			abort()
		}
		_ = feed.Close()
		_, _ = io.Copy(io.Discard, text)
	}()
	exit := job{in: in, out: out, left: left, aborted: aborted}.run()
	if aborted.Err() != nil {
		exit = Exit{Code: 255, Stderr: []byte(ErrGap.Error())}
	}
	_ = out.End(exit)
	select {
	case <-left.Done():
	case <-time.After(linger):
	}
}

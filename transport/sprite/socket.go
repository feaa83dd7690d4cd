package sprite

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/transport"
)

// The first byte of a binary message.
const (
	streamStdin byte = iota
	streamStdout
	streamStderr
	streamExit
	streamStdinEOF
)

const (
	stdinPiece   = 32 << 10
	maxMessage   = 32 << 20
	pingInterval = 15 * time.Second
	// silentPings is how many intervals may pass with no sign of the service.
	silentPings = 3
	// closeGrace bounds the delivery of written bytes after Close.
	closeGrace = 10 * time.Second
	// closePause is the most that Close waits for the socket to take the end of input.
	closePause = 20 * time.Millisecond
)

var errSilent = errors.New("the service stopped answering")

// socket is a command that runs over a WebSocket.
type socket struct {
	client *Client
	name   string
	ws     *websocket.Conn
	stdout *io.PipeReader

	// life ends when the socket is to be dropped; its cause says why.
	life context.Context
	drop context.CancelCauseFunc

	// outbox carries whole messages to the sender, and spare brings the buffer back.
	outbox, spare chan []byte
	// input ends with the command's input, or with life.
	input     context.Context
	endInput  context.CancelFunc
	inputSent chan struct{}

	closed atomic.Bool
	// alive is set by each message, and delivering while the reader holds things up.
	alive, delivering atomic.Bool

	done   chan struct{}
	result error
}

func (c *Client) dial(ctx context.Context, name string, argv []string) (transport.Conn, error) {
	r := on(name, http.MethodGet, "/exec", "run a command on")
	r.query = url.Values{"cmd": argv, "path": argv[:1], "stdin": {"true"}, "max_run_after_disconnect": {c.maxRun.String()}}
	s := &socket{
		client: c, name: name,
		outbox: make(chan []byte), spare: make(chan []byte, 2),
		inputSent: make(chan struct{}), done: make(chan struct{}),
	}
	// Dialling again is safe: the launcher runs nothing until it is sent a script.
	if err := c.retry(ctx, r, func(ctx context.Context, _ func()) (resp *http.Response, err error) {
		s.ws, resp, err = websocket.Dial(ctx, c.url(r), &websocket.DialOptions{HTTPClient: c.http, HTTPHeader: c.header})
		if resp != nil && resp.StatusCode != http.StatusSwitchingProtocols {
			return resp, nil
		}
		return nil, err
	}); err != nil {
		return nil, err
	}
	s.ws.SetReadLimit(maxMessage)
	for range cap(s.spare) {
		s.spare <- make([]byte, 0, 1+stdinPiece)
	}
	var stdout *io.PipeWriter
	s.stdout, stdout = io.Pipe()
	s.life, s.drop = context.WithCancelCause(context.Background())
	s.input, s.endInput = context.WithCancel(s.life)
	context.AfterFunc(s.life, func() { _ = s.ws.CloseNow() })
	stopWatching := context.AfterFunc(ctx, func() {
		if !s.closed.Load() {
			s.drop(fault.From(ctx.Err()))
			stdout.CloseWithError(context.Cause(s.life))
		}
	})
	go s.sendInput()
	go s.ping()
	go func() {
		s.result = s.receive(stdout)
		stopWatching()
		_ = stdout.Close()
		close(s.done)
		// The service takes seconds to close its end, and nothing is left to hear.
		s.drop(nil)
	}()
	return s, nil
}

func (s *socket) Read(p []byte) (int, error) { return s.stdout.Read(p) }

func (s *socket) Write(p []byte) (n int, err error) {
	for piece := range slices.Chunk(p, stdinPiece) {
		if s.input.Err() != nil || !s.enqueue(piece) {
			return n, io.ErrClosedPipe
		}
		n += len(piece)
	}
	return n, nil
}

func (s *socket) enqueue(piece []byte) bool {
	var message []byte
	select {
	case message = <-s.spare:
	case <-s.input.Done():
		return false
	}
	select {
	case s.outbox <- append(append(message[:0], streamStdin), piece...):
		return true
	case <-s.input.Done():
		return false
	}
}

// sendInput alone writes messages, so that Close never has to break into one.
func (s *socket) sendInput() {
	defer close(s.inputSent)
	for {
		select {
		case message := <-s.outbox:
			// After a failure the receiver still has the exit, or the reason, to read.
			_ = s.ws.Write(context.Background(), websocket.MessageBinary, message)
			s.spare <- message
		case <-s.input.Done():
			// On a socket that is dropped, a clean end would pass a part of the input off as the whole.
			if s.life.Err() == nil {
				_ = s.ws.Write(context.Background(), websocket.MessageBinary, []byte{streamStdinEOF})
			}
			return
		}
	}
}

func (s *socket) CloseWrite() error {
	s.endInput()
	return nil
}

func (s *socket) Wait() error {
	<-s.done
	return s.result
}

func (s *socket) Close() error {
	if s.closed.Swap(true) {
		return nil
	}
	s.endInput()
	_ = s.stdout.Close()
	go func() {
		cutOff := time.AfterFunc(closeGrace, func() { s.drop(nil) })
		defer cutOff.Stop()
		<-s.inputSent
		_ = s.ws.Close(websocket.StatusNormalClosure, "")
		s.drop(nil)
	}()
	// The program may exit next, and then only what the kernel holds is sent.
	select {
	case <-s.inputSent:
	case <-time.After(closePause):
	}
	return nil
}

// receive delivers output until either form of exit, and returns the command's result.
func (s *socket) receive(stdout io.Writer) error {
	var buffer bytes.Buffer
	var stderr []byte
	mark := []byte(s.client.stderrMark())
	key := sessionKey{sprite: s.name}
	defer func() { s.client.sessions.Delete(key) }()
	exit := func(code int) error {
		if code == 0 {
			return nil
		}
		return &transport.ExitError{Code: code, Stderr: string(stderr)}
	}
	for {
		kind, r, err := s.ws.Reader(context.Background())
		buffer.Reset()
		if err == nil {
			_, err = buffer.ReadFrom(r)
		}
		if err != nil {
			return s.lost(err)
		}
		s.alive.Store(true)
		switch message := buffer.Bytes(); {
		case kind == websocket.MessageText:
			var notice struct {
				Type, Error string
				ExitCode    *int      `json:"exit_code"`
				Session     sessionID `json:"session_id"`
			}
			_ = json.Unmarshal(message, &notice) // Other notices have other shapes.
			if notice.Type == "session_info" {
				key.id = notice.Session
				s.client.sessions.Store(key, nil)
			}
			if notice.Type == "exit" && notice.ExitCode != nil {
				return exit(*notice.ExitCode)
			}
			if notice.Type == "error" {
				return fault.Transient(CodeUnavailable,
					"Sprite "+s.name+" could not run a command: "+s.client.excerpt(notice.Error), runAgain)
			}
		case len(message) < 2:
		case message[0] == streamExit:
			return exit(int(message[1]))
		case message[0] == streamStdout, message[0] == streamStderr:
			output, complaint, _ := bytes.Cut(message[1:], mark)
			stderr = append(stderr, complaint...)
			if message[0] == streamStderr {
				stderr = append(stderr, output...)
			} else if len(output) > 0 {
				s.delivering.Store(true)
				_, _ = stdout.Write(output) // After Close, output is discarded.
				s.delivering.Store(false)
			}
			stderr = stderr[max(0, len(stderr)-transport.MaxStderr):]
		}
	}
}

// lost explains a socket that ended with no exit, which is never a success.
func (s *socket) lost(err error) error {
	cause := context.Cause(s.life)
	if typed, ok := errors.AsType[*fault.Error](cause); ok {
		return typed
	}
	if errors.Is(cause, errSilent) {
		err = cause
	}
	return fault.Transient(CodeDisconnected, "the connection to Sprite "+s.name+" ended before the command did",
		runAgain+"; a Sprite drops its connections when it sleeps or is restored").Because(err)
}

// ping keeps proxies from closing a quiet socket, and drops a dead one.
func (s *socket) ping() {
	ticker := time.NewTicker(pingInterval)
	defer ticker.Stop()
	for silent := 0; silent < silentPings; silent++ {
		select {
		case <-ticker.C:
		case <-s.life.Done():
			return
		}
		// A ping would queue behind input that the command is slow to read. TCP
		// notices a dead peer then, since it has bytes to deliver.
		sending := len(s.spare) < cap(s.spare)
		if sending || s.delivering.Load() || s.answersPing() || s.alive.Swap(false) {
			silent = -1
		}
	}
	s.drop(errSilent)
}

func (s *socket) answersPing() bool {
	ctx, cancel := context.WithTimeout(s.life, pingInterval)
	defer cancel()
	return s.ws.Ping(ctx) == nil
}

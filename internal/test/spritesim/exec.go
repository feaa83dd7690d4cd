package spritesim

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/coder/websocket"
)

// The first byte of a binary message.
const (
	streamStdin byte = iota
	streamStdout
	streamStderr
	streamExit
	streamStdinEOF
)

const outputPiece = 32 << 10

var signals = map[string]syscall.Signal{
	"HUP": syscall.SIGHUP, "INT": syscall.SIGINT, "QUIT": syscall.SIGQUIT, "KILL": syscall.SIGKILL,
	"TERM": syscall.SIGTERM, "USR1": syscall.SIGUSR1, "USR2": syscall.SIGUSR2,
}

type sessionInfo struct {
	// ID is a JSON string, or a number.
	ID      json.RawMessage `json:"id"`
	Command string          `json:"command"`
	Workdir string          `json:"workdir"`
	Created time.Time       `json:"created"`
	Active  bool            `json:"is_active"`
	TTY     bool            `json:"tty"`
}

// notice is a text message, in either direction.
type notice struct {
	Type      string `json:"type"`
	SessionID string `json:"session_id,omitempty"`
	ExitCode  *int   `json:"exit_code,omitempty"`
	Error     string `json:"error,omitempty"`
	Signal    string `json:"signal,omitempty"`
}

// session is one exec: a process, and the socket that it may outlive.
type session struct {
	id      string
	command command
	created time.Time
	// lastUsed is the time of its last input or output, in Unix nanoseconds.
	lastUsed atomic.Int64
	ws       *websocket.Conn
	faults   Faults
	muted    bool
	// connected ends when the client is gone or is to be dropped.
	connected  context.Context
	disconnect context.CancelFunc
	// attachAt is when the socket starts to carry the process's streams.
	attachAt time.Time
	// loseBefore is the time before which an exit takes all output with it.
	loseBefore  time.Time
	clientSpoke atomic.Bool
}

func isUpgrade(r *http.Request) bool { return strings.EqualFold(r.Header.Get("Upgrade"), "websocket") }

func (s *session) use() { s.lastUsed.Store(time.Now().UnixNano()) }

// active reports whether the session had input or output lately. One that was detached has had none since.
func (s *session) active(lately time.Duration) bool {
	return time.Since(time.Unix(0, s.lastUsed.Load())) < lately
}

func (s *Server) listSessions(w http.ResponseWriter, sp *sprite) {
	odd := s.has(OddLists)
	sp.mu.Lock()
	defer sp.mu.Unlock()
	list := []sessionInfo{}
	for ses := range sp.sessions {
		info := sessionInfo{
			ID: []byte(strconv.Quote(ses.id)), Command: strings.Join(ses.command.Args, " "),
			Workdir: ses.command.Dir, Created: ses.created, Active: ses.active(sp.idleAfter),
		}
		if odd {
			info.ID, info.Command = []byte(ses.id), ses.command.Args[0]
		}
		list = append(list, info)
	}
	if odd {
		reply(w, http.StatusOK, list)
	} else {
		reply(w, http.StatusOK, map[string][]sessionInfo{"sessions": list})
	}
}

func (s *Server) exec(w http.ResponseWriter, r *http.Request, sp *sprite) {
	if !isUpgrade(r) {
		s.listSessions(w, sp)
		return
	}
	query := r.URL.Query()
	grace, err := time.ParseDuration(cmp.Or(query.Get("max_run_after_disconnect"), "10s"))
	if err != nil || query.Get("cmd") == "" || query.Get("tty") == "true" {
		replyError(w, http.StatusBadRequest, "exec needs a cmd and a valid max_run_after_disconnect; TTYs are not simulated")
		return
	}
	ws, err := websocket.Accept(w, r, nil)
	if err != nil {
		return
	}
	ws.SetReadLimit(-1)
	c := command{Path: cmp.Or(query.Get("path"), query.Get("cmd")), Args: query["cmd"], Env: query["env"], Dir: cmp.Or(query.Get("dir"), home)}
	ses := s.newSession(ws, c)
	_, ses.muted = w.(muted)
	ses.connected, ses.disconnect = context.WithCancel(r.Context())
	defer ses.disconnect()
	context.AfterFunc(ses.connected, func() { _ = ws.CloseNow() })

	p, err := sp.launch(ses, c)
	if err != nil {
		ses.notify(notice{Type: "error", Error: err.Error()})
		return
	}
	if query.Get("stdin") != "true" {
		_ = p.stdin.Close()
	}
	ses.notify(notice{Type: "debug"})
	ses.notify(notice{Type: "session_info", SessionID: ses.id})

	finished := make(chan struct{})
	s.work.Go(func() {
		ses.receive(p)
		ses.disconnect()
		ses.lastUsed.Store(0)
		if grace > 0 {
			select {
			case <-time.After(grace):
				p.signal(syscall.SIGKILL)
			case <-finished:
			}
		}
	})
	code, heard := ses.relay(p)
	close(finished)
	sp.forget(ses)
	p.release()
	if heard {
		ses.send([]byte{streamExit, byte(code)})
		ses.notify(notice{Type: "exit", ExitCode: &code})
	}
	if ses.faults&SlowClose != 0 {
		ses.pauseUntil(time.Now().Add(closeDelay))
	}
	_ = ws.Close(websocket.StatusNormalClosure, "")
}

func (s *Server) newSession(ws *websocket.Conn, c command) *session {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.execs++
	now := time.Now()
	ses := &session{ws: ws, faults: s.faults, id: strconv.Itoa(s.execs), command: c, created: now.UTC()}
	ses.use()
	if s.faults&LateAttach != 0 {
		ses.attachAt = now.Add(attachDelay)
	}
	if s.faults&LostShortExec != 0 && s.execs%shortExecEvery == 1 {
		ses.loseBefore = now.Add(shortExec)
	}
	return ses
}

func (s *session) pauseUntil(t time.Time) {
	if d := time.Until(t); d > 0 {
		select {
		case <-time.After(d):
		case <-s.connected.Done():
		}
	}
}

// send ignores failure: a process keeps running, unheard, after its client has gone.
func (s *session) send(message []byte) {
	if s.muted {
		s.disconnect()
	} else if s.connected.Err() == nil {
		_ = s.ws.Write(context.Background(), websocket.MessageBinary, message)
	}
}

func (s *session) notify(n notice) {
	if text, err := json.Marshal(n); err == nil && !s.muted && s.connected.Err() == nil {
		_ = s.ws.Write(context.Background(), websocket.MessageText, text)
	}
}

// receive feeds the client's messages to the process until the socket ends.
// Like the real service, it does not take a disconnect for the end of stdin.
func (s *session) receive(p *process) {
	s.pauseUntil(s.attachAt)
	var buffer bytes.Buffer
	for {
		kind, r, err := s.ws.Reader(context.Background())
		if err != nil {
			return
		}
		buffer.Reset()
		if _, err := buffer.ReadFrom(r); err != nil {
			return
		}
		s.clientSpoke.Store(true)
		s.use()
		switch message := buffer.Bytes(); {
		case kind == websocket.MessageText:
			var n notice
			if json.Unmarshal(message, &n) == nil && n.Type == "signal" {
				p.signal(signals[strings.TrimPrefix(n.Signal, "SIG")])
			}
		case len(message) == 0:
		case message[0] == streamStdin:
			_, _ = p.stdin.Write(message[1:])
		case message[0] == streamStdinEOF:
			_ = p.stdin.Close()
		}
	}
}

// relay sends the process's output until it has exited, and reports its exit
// code and whether the client is to hear of it.
func (s *session) relay(p *process) (code int, heard bool) {
	var lost atomic.Bool
	var pumps sync.WaitGroup
	var loss lossy
	stderrMessages := 0
	forward := func(message []byte) {
		s.pauseUntil(s.loseBefore)
		if !lost.Load() {
			s.send(message)
		}
	}
	pumps.Go(func() {
		s.pump(p.stdout, func(message []byte) {
			message[0] = streamStdout
			if s.faults&StdoutLoss == 0 || !loss.drops(len(message)-1, s.clientSpoke.Swap(false)) {
				forward(message)
			}
		})
	})
	pumps.Go(func() {
		s.pump(p.stderr, func(message []byte) {
			message[0] = streamStderr
			if stderrMessages++; s.faults&StderrAsStdout != 0 && stderrMessages%2 == 1 {
				message[0] = streamStdout
			}
			forward(message)
		})
	})
	code, exited := p.wait()
	lost.Store(time.Now().Before(s.loseBefore))
	pumps.Wait()
	return code, exited && !lost.Load()
}

// pump passes each piece of from to deliver, after one spare byte for the stream id.
func (s *session) pump(from deadlineReader, deliver func(message []byte)) {
	if !s.attachAt.IsZero() {
		_ = from.SetReadDeadline(s.attachAt)
		early, _ := io.ReadAll(from)
		_ = from.SetReadDeadline(time.Time{})
		if len(early) > 0 {
			deliver(append([]byte{0}, early[max(0, len(early)-earlyOutput):]...))
		}
	}
	buffer := make([]byte, 1+outputPiece)
	for {
		n, err := from.Read(buffer[1:])
		if err != nil {
			return
		}
		s.use()
		deliver(buffer[:1+n])
	}
}

type deadlineReader interface {
	io.Reader
	SetReadDeadline(time.Time) error
}

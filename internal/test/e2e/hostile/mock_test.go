// Package hostile_test runs sow against a mock agent that lies, to show that the host
// reads only what is selected and writes only inside the workspace.
package hostile_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/remote/agent"
	"github.com/sow/sow/internal/remote/protocol"
	"github.com/sow/sow/internal/remote/wire"
	"github.com/sow/sow/internal/test/e2e"
)

func TestMain(m *testing.M) { os.Exit(e2e.Main(m)) }

// mock stands between the host and a real agent, and so lies only where a test tells it to.
type mock struct {
	// intercept may answer a request in the agent's place, and then returns true.
	intercept func(host *conversation, kind wire.Kind, body []byte) bool
	// tamper may change one of the agent's messages on its way.
	tamper func(kind wire.Kind, body []byte) []byte
	// loses is told of each write to the host, and the bytes before it. It returns true to drop the write.
	loses func(offset, size int) bool
	// patience, if set, is how long the mock stays: a garbled message can leave both ends waiting.
	patience time.Duration
}

// conversation is the mock's connection to the host.
type conversation struct {
	*protocol.Peer
	// heard is all that the host has said.
	heard []byte
}

func (c *conversation) Recv() (wire.Kind, []byte, error) {
	kind, body, err := c.Peer.Recv()
	c.heard = append(c.heard, body...)
	return kind, body, err
}

type lossy struct {
	io.WriteCloser
	loses  func(offset, size int) bool
	offset int
}

func (l *lossy) Write(data []byte) (int, error) {
	start := l.offset
	if l.offset += len(data); l.loses(start, len(data)) {
		return len(data), nil
	}
	return l.WriteCloser.Write(data)
}

// mockRSH returns an --rsh that joins the host to the mock's FIFOs in dir. The remote command comes first, as a line.
func mockRSH(dir string) string {
	return `sh -c 'cat "$0/answers" & exec > "$0/requests"; printf "%s\n" "$*"; exec cat' ` + quote.Shell(dir)
}

// fifo puts a new FIFO at path. Being open at both ends, it neither blocks nor ends before the host comes.
func fifo(t testing.TB, path string) *os.File {
	e2e.Must(t, errors.Join(os.RemoveAll(path), syscall.Mkfifo(path, 0o600)))
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	e2e.Must(t, err)
	return file
}

// run runs sow against the mock, and returns also what the host said to it.
func (m mock) run(w *e2e.World, args ...string) (e2e.Output, []byte) {
	w.Helper()
	requests, answers := fifo(w, w.Dir+"/requests"), fifo(w, w.Dir+"/answers")
	hangUp := func() { _, _ = requests.Close(), answers.Close() }
	heard := make(chan []byte)
	go func() { heard <- m.serve(bufio.NewReader(requests), answers, w.Dir+"/remote-state", hangUp) }()
	out := e2e.Run(w, w.Command(args...))
	hangUp()
	return out, <-heard
}

// launch answers as the launch script does where the agent is installed.
func launch(in *bufio.Reader, out io.Writer) bool {
	command, err := in.ReadString('\n')
	if err != nil {
		return false
	}
	_, token, _ := strings.Cut(command, "k=")
	token, _, _ = strings.Cut(token, " ")
	_, _ = fmt.Fprintf(out, "\n%s run %s\n\xff\x00\r\n\x80.", token, platform)
	_, err = in.ReadString('\n')
	_, _ = fmt.Fprintf(out, "\n%s ok\n", token)
	return err == nil
}

func (m mock) serve(in *bufio.Reader, out io.WriteCloser, stateDir string, hangUp func()) []byte {
	if !launch(in, out) {
		return nil
	}
	if m.patience > 0 {
		defer time.AfterFunc(m.patience, hangUp).Stop()
	}
	if m.loses != nil {
		out = &lossy{WriteCloser: out, loses: m.loses}
	}
	// A push or a pull opens one channel.
	channels := make(chan *protocol.Peer, 1)
	toHost := protocol.Agent(struct {
		io.Reader
		io.WriteCloser
	}{in, out}, func(p *protocol.Peer) { channels <- p })
	defer toHost.Close()
	host := new(conversation)
	select {
	case host.Peer = <-channels:
	case <-toHost.Done():
		return nil
	}
	near, far := net.Pipe()
	toAgent := protocol.Host(near, nil)
	honest := toAgent.Open(protocol.SyncWindow)
	var running sync.WaitGroup
	running.Go(func() { _ = agent.Serve(context.Background(), far, stateDir) })
	// answered gets a value for each greeting that the agent has answered.
	answered := make(chan struct{}, 1)
	running.Go(func() {
		defer close(answered)
		m.relayAnswers(honest, host.Peer, answered)
	})
	for {
		kind, body, err := host.Recv()
		if err != nil {
			break
		}
		if m.intercept != nil && m.intercept(host, kind, body) {
			continue
		}
		if honest.Send(kind, body) == nil && kind == protocol.KindHello {
			// The next request is on its way already, and the mock's answer to it must not overtake.
			<-answered
		}
	}
	toAgent.Abort(io.EOF)
	running.Wait()
	return host.heard
}

func (m mock) relayAnswers(honest, host *protocol.Peer, answered chan<- struct{}) {
	for {
		kind, body, err := honest.Recv()
		if err != nil {
			host.Abort(err)
			return
		}
		if m.tamper != nil {
			body = m.tamper(kind, slices.Clone(body))
		}
		if _ = host.Send(kind, body); kind == protocol.KindHello {
			answered <- struct{}{}
		}
	}
}

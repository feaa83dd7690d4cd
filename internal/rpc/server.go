// Package rpc is `sow serve`: the Go API as JSON-RPC 2.0, one message a line.
// docs/serve.md describes the protocol, and [Methods] lists what it offers.
package rpc

//go:generate go run ./sdkgen

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/sow/sow/internal/base/fault"
)

// Protocol changes when a method or a field goes, or changes its meaning.
const Protocol = 1

// shutdownGrace bounds the wait for cancelled requests, which a client that reads nothing can hold up.
const shutdownGrace = 10 * time.Second

type server struct {
	version  string
	client   *client
	links    links
	requests sync.WaitGroup
	// running maps the id of each request under way to its context.CancelFunc.
	running sync.Map
}

// Serve answers the requests on in, all at once, until in or ctx ends or out
// fails. Then it cancels those under way, and closes the links. One Read of in may outlast it.
func Serve(ctx context.Context, in io.Reader, out io.Writer, version string) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	s := &server{version: version, links: links{open: map[int64]*openLink{}}}
	s.client = &client{out: out, gone: stop, done: ctx.Done(), waiting: map[string]chan message{}}

	messages, failed := make(chan message), make(chan error, 1)
	go func() {
		failed <- readAll(ctx, in, messages)
		stop()
	}()
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		s.dispatchAll(ctx, messages)
		s.requests.Wait()
		s.links.closeAll()
	}()

	<-ctx.Done()
	select {
	case <-closed:
	case <-time.After(shutdownGrace):
	}
	select {
	case err := <-failed:
		return fault.Typed(err)
	default:
		return nil
	}
}

func readAll(ctx context.Context, in io.Reader, messages chan<- message) error {
	lines := bufio.NewReaderSize(in, 64<<10)
	for {
		m, err := readMessage(lines, MaxMessage)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		select {
		case messages <- m:
		case <-ctx.Done():
			return nil
		}
	}
}

func (s *server) dispatchAll(ctx context.Context, messages <-chan message) {
	for {
		select {
		case m := <-messages:
			s.dispatch(ctx, m)
		case <-ctx.Done():
			return
		}
	}
}

// dispatch starts the work that a message asks for. It never waits for the client, which may be busy writing.
func (s *server) dispatch(ctx context.Context, m message) {
	switch {
	case m.isReply && m.id != nil:
		s.client.deliver(m)
	case m.isReply && m.err == nil:
	case m.err != nil:
		s.requests.Go(func() { s.client.reply(m.id, nil, m.err) })
	case m.method == "cancel":
		if cancel, ok := s.running.Load(string(m.params["id"])); ok {
			cancel.(context.CancelFunc)()
		}
		if m.id != nil {
			s.requests.Go(func() { s.client.reply(m.id, nil, nil) })
		}
	default:
		s.start(ctx, m)
	}
}

func (s *server) start(ctx context.Context, m message) {
	ctx, cancel := context.WithCancel(ctx)
	if m.id != nil {
		if _, taken := s.running.LoadOrStore(string(m.id), cancel); taken {
			cancel()
			problem := invalidRequest(fmt.Sprintf("a request with the id %.80s is under way", m.id))
			s.requests.Go(func() { s.client.reply(nil, nil, problem) })
			return
		}
	}
	s.requests.Go(func() {
		result, err := s.run(ctx, m)
		cancel()
		if m.id != nil {
			s.running.Delete(string(m.id))
			s.client.reply(m.id, result, err)
		}
	})
}

func (s *server) run(ctx context.Context, m message) (any, error) {
	at := slices.IndexFunc(Methods, func(known Method) bool { return known.Name == m.method })
	if at < 0 {
		return nil, protocolError(codeUnknownMethod, "unknown_method", fmt.Sprintf("there is no method %.80q", m.method), seeDocs)
	}
	return Methods[at].run(ctx, s, m.params)
}

package rpc

import (
	"cmp"
	"context"
	"io"
	"time"

	"github.com/sow/sow/internal/rpc/shape"
	"github.com/sow/sow/transport"
)

// closeGrace is how long a process may go on after the end of its input, and how long the client has to kill it.
const closeGrace = 3 * time.Second

// process is a script that the client has spawned in its sandbox.
type process struct {
	io.Reader
	io.Writer
	sandbox *sandbox
	handle  shape.Handle
	// ctx ends with Close.
	ctx   context.Context
	close context.CancelFunc
	// ended is closed once err says how the script ended.
	ended chan struct{}
	err   error
}

// Start implements transport.Transport.
func (s *sandbox) Start(ctx context.Context, script string) (transport.Conn, error) {
	p := &process{sandbox: s, ended: make(chan struct{})}
	if err := s.call(ctx, callback{method: "spawn", Handle: s.handle, Script: script}, &p.handle); err != nil {
		return nil, err
	}
	p.ctx, p.close = context.WithCancel(ctx)
	streams := handles{p.ctx, s.call}
	p.Reader, p.Writer = streams.Input(p.handle), streams.Output(p.handle)

	alive, abandon := context.WithCancel(context.Background())
	s.processes.Go(func() {
		err := p.await(alive)
		// A script that ends after Close ends because of it.
		p.err = cmp.Or(p.ctx.Err(), err)
		close(p.ended)
	})
	s.processes.Go(func() {
		defer abandon()
		<-p.ctx.Done()
		p.stop()
	})
	return p, nil
}

// await drains the standard error, and returns how the script ended.
func (p *process) await(ctx context.Context) error {
	stderr := capture{limit: transport.MaxStderr}
	_, _ = io.Copy(&stderr, &input{handles: handles{ctx, p.sandbox.call}, next: callback{method: "read_stderr", Handle: p.handle}})
	var exit int
	if err := p.call(ctx, "wait", &exit); err != nil || exit == 0 {
		return err
	}
	text, _ := stderr.text()
	return &transport.ExitError{Code: exit, Stderr: text}
}

// stop lets the script end by itself if it will. The kill also frees the handle, so it is always sent.
func (p *process) stop() {
	grace, cancel := context.WithTimeout(context.Background(), closeGrace)
	defer cancel()
	_ = p.call(grace, "close_stdin", nil)
	select {
	case <-p.ended:
	case <-grace.Done():
	}
	killing, cancel := context.WithTimeout(context.Background(), closeGrace)
	defer cancel()
	_ = p.call(killing, "kill", nil)
}

func (p *process) call(ctx context.Context, method string, result any) error {
	return p.sandbox.call(ctx, callback{method: method, Handle: p.handle}, result)
}

func (p *process) CloseWrite() error { return p.call(p.ctx, "close_stdin", nil) }

func (p *process) Wait() error {
	select {
	case <-p.ended:
	case <-p.ctx.Done():
	}
	select {
	case <-p.ended:
		return p.err
	default:
		return p.ctx.Err()
	}
}

func (p *process) Close() error {
	p.close()
	return nil
}

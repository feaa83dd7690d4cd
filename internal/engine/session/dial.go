package session

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/remote/agent"
	"github.com/sow/sow/internal/remote/bootstrap"
	"github.com/sow/sow/internal/remote/protocol"
	"github.com/sow/sow/manifest"
	"github.com/sow/sow/transport"
	"github.com/sow/sow/transport/sprite"
)

// remote is one connection to the agent.
type remote struct {
	// ready closes once peer and agent, or else err, are set.
	ready chan struct{}
	peer  *protocol.Peer
	agent *bootstrap.Agent
	err   error
	// stop cuts the connection off, and wait returns once an agent in this process has ended.
	stop context.CancelCauseFunc
	wait func()
	// sprite is the client of a connection to a Sprite, and letSleep ends its lease on staying awake.
	sprite   *sprite.Client
	letSleep func() error

	// asked means that a greeting is on its way, and welcome is the answer to the last.
	asked   bool
	welcome *protocol.Welcome
	// baseline is the root hash of the remote's copy.
	baseline manifest.Hash
}

type traffic struct{ sent, received int64 }

// dial starts to connect, unless the session is connected. With scan, the remote's tree will be the first request.
func (s *Session) dial(scan bool) {
	if r := s.remote; r != nil {
		if <-r.ready; r.err == nil && !closed(r.peer.Done()) {
			return
		}
		s.abort(errors.New("connection lost"))
	}
	ctx, stop := context.WithCancelCause(context.Background())
	r := &remote{ready: make(chan struct{}), stop: stop, wait: func() {}}
	s.remote = r
	s.current.Store(r)
	if s.Target.Kind == transport.Local {
		r.err = r.startHere(ctx, cmp.Or(s.Link.Settings.RemoteState, s.StateDir))
		close(r.ready)
		return
	}
	var err error
	if s.Target.Kind == transport.Sprite {
		r.sprite, err = s.Sprite()
	}
	var t transport.Transport
	if err == nil {
		t, err = s.Transport()
	}
	awake, name, seed := s.KeepsAwake(), s.Target.Host, s.seedCommand()
	options := bootstrap.Options{CacheDir: s.cacheDir(), RemoteState: s.Link.Settings.RemoteState, Platform: s.Link.Platform, Link: s.Link.ID, Scan: scan}
	go func() {
		defer close(r.ready)
		if r.err = err; err == nil && awake {
			r.letSleep, r.err = r.sprite.KeepAwake(ctx, name)
		}
		if r.err == nil {
			r.agent, r.err = bootstrap.Start(ctx, t, options)
		}
		if fault.Is(r.err, sprite.CodeNotFound) {
			r.err = fault.New(fault.Failed, sprite.CodeNotFound, "there is no Sprite "+name, "create it with `"+seed+"`, or check which organization your token is for")
		}
		if r.err == nil {
			r.peer = protocol.Host(r.agent, r.agent.Explain)
		}
	}()
}

func closed(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}

// Transport returns the way to the link's target.
func (s *Session) Transport() (transport.Transport, error) {
	if s.Target.Kind == transport.Sprite {
		client, err := s.Sprite()
		if err != nil {
			return nil, err
		}
		return client.Transport(s.Target.Host), nil
	}
	return transport.New(s.Target, transport.Options{RSH: s.Link.Settings.RSH, ControlDir: filepath.Join(s.StateDir, "ssh")})
}

// startHere runs the agent in this process: a local target needs no binary.
func (r *remote) startHere(ctx context.Context, stateDir string) error {
	stateDir, err := filepath.Abs(stateDir)
	if err != nil {
		return err
	}
	hostIn, agentOut := io.Pipe()
	agentIn, hostOut := io.Pipe()
	done := make(chan struct{})
	go func() {
		defer close(done)
		_ = agent.Serve(ctx, duplex{agentIn, agentOut}, stateDir)
	}()
	r.peer, r.wait = protocol.Host(duplex{hostIn, hostOut}, func(err error) error { return err }), func() { <-done }
	return nil
}

type duplex struct {
	*io.PipeReader
	*io.PipeWriter
}

func (d duplex) Close() error {
	return errors.Join(d.PipeReader.CloseWithError(os.ErrClosed), d.PipeWriter.Close())
}

// Connect returns the connection to the agent, dialling if need be.
func (s *Session) Connect(ctx context.Context) (*protocol.Peer, error) {
	if s.remote == nil {
		s.dial(false)
	}
	select {
	case <-s.remote.ready:
		return s.remote.peer, s.remote.err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// Peer returns the connection, which [Session.Connect] must have made.
func (s *Session) Peer() *protocol.Peer { return s.remote.peer }

// Interruptible cuts the connection off if ctx ends, until the function that it returns is called.
func (s *Session) Interruptible(ctx context.Context) (release func() bool) {
	return context.AfterFunc(ctx, func() {
		if r := s.current.Load(); r != nil {
			r.cut(context.Cause(ctx))
		}
	})
}

func (r *remote) cut(cause error) {
	r.stop(cause)
	if <-r.ready; r.peer != nil {
		r.peer.Abort(cause)
	}
}

func (s *Session) abort(cause error) {
	if s.remote != nil {
		s.remote.cut(cause)
		s.Disconnect()
	}
}

// Disconnect ends the connection, if there is one. The next operation dials again.
func (s *Session) Disconnect() {
	r := s.remote
	if r == nil {
		return
	}
	if !closed(r.ready) {
		r.cut(context.Canceled)
	}
	if r.peer != nil {
		r.peer.Close()
	}
	r.wait()
	if r.letSleep != nil {
		// A lease that is not given back runs out by itself.
		_ = r.letSleep()
	}
	r.stop(nil)
	s.moved, s.remote = s.traffic(), nil
	s.current.Store(nil)
}

func (s *Session) traffic() traffic {
	total := s.moved
	if r := s.remote; r != nil && closed(r.ready) && r.peer != nil {
		stats := r.peer.Stats()
		total.sent, total.received = total.sent+stats.Sent, total.received+stats.Received
		if r.agent != nil {
			total.sent += r.agent.Uploaded()
		}
	}
	return total
}

// Package session is an open link. It queues the link's syncs, runs each under
// the workspace's lock with the link's state up to date, and runs commands and
// file calls beside them, all over one connection.
package session

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/handle"
	"github.com/sow/sow/internal/copy/cache/bucket"
	"github.com/sow/sow/internal/engine/host"
	"github.com/sow/sow/internal/engine/report"
	"github.com/sow/sow/internal/remote/client"
	"github.com/sow/sow/internal/remote/protocol"
	"github.com/sow/sow/internal/remote/relay"
	"github.com/sow/sow/internal/state/registry"
	"github.com/sow/sow/internal/state/undo"
	"github.com/sow/sow/link"
	"github.com/sow/sow/transport"
)

// Session is one link, open. It is safe for concurrent use.
type Session struct {
	Host     *host.Host
	Client   *client.Client
	Progress *report.Progress
	name     string
	target   transport.Target
	options  Options

	// open ends when the session is closed, which then waits for calls.
	open  context.Context
	close context.CancelCauseFunc
	calls sync.WaitGroup
	// turns counts those that have begun.
	turns atomic.Uint64

	mu sync.Mutex
	// record is the link as it was opened. stored means that it has been on disk since.
	record registry.Link
	stored bool
	// supply is the way to the cache that was last asked for, or nil.
	supply *bucket.Supply

	// syncing is held by the sync that runs, and guards state.
	syncing chan struct{}
	state   syncState
}

func newSession(h *host.Host, record *registry.Link, target transport.Target, o Options) *Session {
	s := &Session{
		Host: h, Client: &client.Client{IdleTimeout: o.IdleTimeout}, Progress: &report.Progress{Tell: o.Progress},
		name: record.Name, target: target, options: o, record: *record, stored: record.Stored(), syncing: make(chan struct{}, 1),
	}
	s.open, s.close = context.WithCancelCause(context.Background())
	log := undo.Open(record.Dir)
	s.state = syncState{remote: client.NewRemote(s.Client), undo: log, pulled: log.Pulled()}
	return s
}

// Of returns the session behind a public link.
func Of(l *link.Link) *Session { return handle.Unwrap(l).Session.(*Session) }

// Close ends the calls that are running, and then the session. Only its first call does anything.
func (s *Session) Close() {
	s.mu.Lock()
	first := s.open.Err() == nil
	s.close(fault.New(fault.Usage, link.CodeLinkClosed, "the link "+s.name+" is closed", "open it again"))
	s.mu.Unlock()
	if first {
		s.calls.Wait()
		s.Client.Close()
		s.Host.Close()
	}
}

// Use runs work while the session is open. Closing the session ends the context that work is given, and waits for it.
func (s *Session) Use(ctx context.Context, work func(context.Context) error) error {
	s.mu.Lock()
	if err := context.Cause(s.open); err != nil {
		s.mu.Unlock()
		return err
	}
	s.calls.Add(1)
	s.mu.Unlock()
	defer s.calls.Done()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(s.open, func() { cancel(context.Cause(s.open)) })()
	err := work(ctx)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return fault.Typed(err)
}

// Call runs a command or a file call on a channel of its own, beside whatever else the link does.
// It takes no lock, and no round trip but talk's own. talk must heed its context.
// It is called once more if the relay of a sandbox had left before anything of it arrived.
func (s *Session) Call(ctx context.Context, talk func(context.Context, *protocol.Peer, Snapshot) error) error {
	return s.Use(ctx, func(ctx context.Context) error {
		now, err := s.Load()
		if err != nil {
			return err
		}
		defer s.Client.Hold()()
		defer s.Client.Lease.Keep()()
		if err = s.call(ctx, now, talk); errors.Is(err, relay.ErrLapsed) {
			err = s.call(ctx, now, talk)
		}
		return err
	})
}

func (s *Session) call(ctx context.Context, now Snapshot, talk func(context.Context, *protocol.Peer, Snapshot) error) error {
	peer, err := s.Client.Open(ctx, s.route(now), protocol.CallWindow)
	if err != nil {
		return err
	}
	defer peer.Close()
	if err = peer.Put(protocol.KindCall, new(now.hello())); err == nil {
		err = talk(ctx, peer, now)
	}
	if err != nil {
		peer.Abort(err)
	}
	return err
}

package agent

import (
	"context"
	"errors"
	"io"
	"sync"

	"github.com/sow/sow/internal/copy/delta"
	"github.com/sow/sow/internal/remote/protocol"
)

// Serve answers one host on stream until that closes, keeping state in stateDir.
func Serve(ctx context.Context, stream io.ReadWriteCloser, stateDir string) error {
	s := newServer(stateDir)
	shared, release := shareStore(stateDir)
	defer release()
	s.store = shared
	return s.run(ctx, stream)
}

// run serves each channel of a connection in a goroutine of its own. The syncs are s's to answer.
func (s *server) run(ctx context.Context, stream io.ReadWriteCloser) error {
	defer s.close()
	var channels sync.WaitGroup
	defer channels.Wait()
	// A sync that the host has given up may still be at work when the next one's channel opens.
	var syncing sync.Mutex
	conn := protocol.Agent(stream, func(peer *protocol.Peer) {
		channels.Go(func() {
			if err := s.serveChannel(ctx, peer, &syncing); err != nil {
				peer.Abort(err)
			}
			peer.Close()
		})
	})
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Abort(context.Cause(ctx)) })()
	if err := conn.Wait(); !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

func (s *server) serveChannel(ctx context.Context, peer *protocol.Peer, syncing *sync.Mutex) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(peer.Cancelled(), cancel)()
	kind, hello, err := peer.Recv()
	switch {
	case err != nil:
		return err
	case kind == protocol.KindHello:
		syncing.Lock()
		defer syncing.Unlock()
		return s.serveSyncs(ctx, peer, hello)
	case kind == protocol.KindCall:
		// A call shares nothing with the syncs, so that neither waits for the other.
		call := newServer(s.stateDir)
		defer call.close()
		call.peer, call.turns = peer, s.turns
		return decoded((*server).serveCall)(call, ctx, hello)
	}
	return delta.Violation(errors.New("a request before the greeting"))
}

// serveCall answers the one request that follows a KindCall.
func (s *server) serveCall(ctx context.Context, m *protocol.Hello) error {
	if err := s.address(m); err != nil {
		return err
	}
	if err := s.openRoot(); err != nil {
		return err
	}
	kind, body, err := s.peer.Recv()
	if err != nil {
		return err
	}
	return s.handle(ctx, kind, body, callRequests)
}

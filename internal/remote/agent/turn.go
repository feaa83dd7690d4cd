package agent

import (
	"context"

	"github.com/sow/sow/internal/remote/protocol"
)

type turn struct{ started, ended chan struct{} }

// turn joins a held command to the sync that starts it, whichever arrives first.
func (s *server) turn(id uint64) turn {
	found, _ := s.turns.LoadOrStore(id, turn{started: make(chan struct{}), ended: make(chan struct{})})
	return found.(turn)
}

// hold waits until the command of a turn may start. end must be called in any case, once it is over.
func (s *server) hold(ctx context.Context, id uint64) (end func(), err error) {
	if id == 0 {
		return func() {}, nil
	}
	t := s.turn(id)
	end = func() {
		s.turns.Delete(id)
		close(t.ended)
	}
	select {
	case <-t.started:
		return end, nil
	case <-ctx.Done():
		return end, context.Cause(ctx)
	case <-s.peer.Done():
		return end, s.peer.Err()
	}
}

func (s *server) assume(ctx context.Context, m *protocol.Assume) error {
	w, err := s.welcome(ctx)
	if err == nil && w.Fingerprint() != m.Fingerprint {
		err = stale()
	}
	return err
}

func (s *server) proceed(ctx context.Context, m *protocol.Proceed) error {
	if err := s.peer.Put(protocol.KindProceed, protocol.Empty); err != nil {
		return err
	}
	return s.runTurn(ctx, m)
}

// runTurn starts a turn's command, and reports how it left the remote, unless the host speaks first.
func (s *server) runTurn(ctx context.Context, m *protocol.Proceed) (err error) {
	if m.Turn == 0 {
		return nil
	}
	t := s.turn(m.Turn)
	close(t.started)
	if !m.Report || s.peer.Await(t.ended) {
		return nil
	}
	news := protocol.News{Turn: m.Turn}
	if news.Welcome, err = s.welcome(ctx); err != nil {
		return err
	}
	if news.Scanned, err = s.scanWorkspace(ctx, &m.Scan); err != nil {
		return err
	}
	return s.peer.Put(protocol.KindNews, &news)
}

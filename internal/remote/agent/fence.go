package agent

import (
	"context"
	"path/filepath"
	"sync"
	"time"

	"github.com/sow/sow/internal/base/wait"
	"github.com/sow/sow/internal/state/durable"
)

// An agent can outlive its host's command, on a link that is dead or still
// draining. It stages under the same names as the next one, so only one may be at it.

func (s *server) transferLock() string { return filepath.Join(s.linkDir(), "transfer-lock") }

// fence makes this the link's only agent that writes to the workspace, until
// release. It cuts the connection off once another begins a generation.
func (s *server) fence(ctx context.Context) (release func(), err error) {
	const poll = 250 * time.Millisecond
	unlock, err := durable.Lock(ctx, s.transferLock(), nil)
	if err != nil {
		return nil, err
	}
	own := s.begun.Generation
	if err := s.expect(own); err != nil {
		unlock()
		return nil, err
	}
	held, stop := context.WithCancel(context.Background())
	var watching sync.WaitGroup
	watching.Go(func() {
		for wait.Sleep(held, poll) == nil {
			if id, known, _, _ := s.identify(); known && id.Generation != own {
				s.peer.Abort(stale())
				return
			}
		}
	})
	return func() {
		stop()
		watching.Wait()
		unlock()
	}, nil
}

// awaitEarlierAgent returns once no agent of an earlier generation writes to the workspace.
func (s *server) awaitEarlierAgent(ctx context.Context) error {
	unlock, err := durable.Lock(ctx, s.transferLock(), nil)
	if err == nil {
		unlock()
	}
	return err
}

// Package agent is the remote end of a link: it answers the host's requests.
//
// Its state is a cache, but for the generation, which says which state of the
// link the workspace is in. That is kept in the workspace's .sow directory, so
// that it is rewound with the files, and again in the state directory.
package agent

import (
	"context"
	"path/filepath"
	"sync"

	"github.com/sow/sow/internal/fs/tree"
	"github.com/sow/sow/internal/remote/protocol"
	"github.com/sow/sow/internal/state/durable"
	"github.com/sow/sow/internal/state/journal"
	"github.com/sow/sow/internal/state/store"
	"github.com/sow/sow/manifest"
)

// server answers the requests of one channel at a time: a link's syncs, or a single call.
type server struct {
	peer     *protocol.Peer
	stateDir string
	store    *store.Store
	// turns has a turn for each id. All servers of a connection share it.
	turns *sync.Map

	link, root string
	// workspace is nil while the root does not exist.
	workspace *tree.Workspace
	baseline  *journal.Journal

	// begun is what this agent last made the remote's identity.
	begun identity
	// scanned is the tree that a Fetch reads from.
	scanned *manifest.Node
	// ahead has the paths whose patches have gone ahead of it.
	ahead     map[string]bool
	stopAhead func()
	// told is what the last News said, or nil.
	told *sight
}

func newServer(stateDir string) *server {
	return &server{stateDir: stateDir, store: openStore(stateDir), turns: new(sync.Map), stopAhead: func() {}}
}

// close saves the caches.
func (s *server) close() {
	if s.workspace != nil {
		s.workspace.Close()
	}
	if s.store.Close() && claimTrim(s.stateDir) {
		Trim(s.stateDir, store.Limit)
	}
}

// serveSyncs answers the requests of a channel, starting with its greeting, until one fails or the channel ends.
func (s *server) serveSyncs(ctx context.Context, peer *protocol.Peer, hello []byte) (err error) {
	s.peer, s.told = peer, nil
	defer func() { s.stopAhead() }()
	for kind, body := protocol.KindHello, hello; err == nil; kind, body, err = peer.Recv() {
		s.stopAhead()
		// While it waits for any other answer, the host drops the patches that went ahead.
		if kind != protocol.KindBegin && kind != protocol.KindBaseline && kind != protocol.KindFetch {
			s.ahead = nil
		}
		if err := s.handle(ctx, kind, body, syncRequests, callRequests); err != nil {
			return err
		}
	}
	return err
}

func linksDir(stateDir string) string { return filepath.Join(stateDir, "remote", "links") }

func (s *server) linkDir() string { return filepath.Join(linksDir(s.stateDir), s.link) }

// lock keeps the other agents and channels of this link from changing its state.
func (s *server) lock(ctx context.Context) (unlock func(), err error) {
	return durable.Lock(ctx, filepath.Join(s.linkDir(), "lock"), nil)
}

// locked runs work under the lock, with the copy of the baseline up to date.
func (s *server) locked(ctx context.Context, work func() error) error {
	unlock, err := s.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	if err := s.loadBaseline(); err != nil {
		return err
	}
	return work()
}

func (s *server) loadBaseline() (err error) {
	if s.baseline == nil {
		s.baseline, err = journal.OpenCache(s.linkDir(), s.workspace.Known)
	} else {
		err = s.baseline.Refresh()
	}
	if err != nil {
		s.baseline = nil
	}
	return err
}

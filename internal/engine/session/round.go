package session

import (
	"fmt"
	"sync"

	"github.com/sow/sow/internal/copy/delta"
	"github.com/sow/sow/internal/fs/tree"
	"github.com/sow/sow/manifest"
)

// Round is what the pushes of one workspace share when they run side by side: a scan, and
// each compressed segment. A nil one shares nothing.
type Round struct {
	segments *delta.Shared

	mu    sync.Mutex
	scans map[string]*sharedScan
}

type sharedScan struct {
	tree    *manifest.Node
	takenBy map[*Session]bool
}

// NewRound returns the round for the given number of pushes.
func NewRound(pushes int) *Round {
	return &Round{segments: delta.NewShared(pushes), scans: map[string]*sharedScan{}}
}

// Segments returns the segments that the round's senders share.
func (r *Round) Segments() *delta.Shared {
	if r == nil {
		return nil
	}
	return r.segments
}

// scan returns the tree that another session has scanned with the same options, or else that of run.
// A session that asks a second time knows that the tree has changed, and scans for itself.
func (r *Round) scan(s *Session, o tree.ScanOptions, run func() (*manifest.Node, error)) (*manifest.Node, error) {
	if r == nil || o.Lazy {
		return run()
	}
	key := fmt.Sprintf("%s %#v", o.Base.Hash, o.Rules)
	r.mu.Lock()
	defer r.mu.Unlock()
	shared := r.scans[key]
	if shared == nil || shared.takenBy[s] {
		scanned, err := run()
		if err != nil {
			return nil, err
		}
		shared = &sharedScan{tree: scanned, takenBy: map[*Session]bool{}}
		r.scans[key] = shared
	}
	shared.takenBy[s] = true
	return shared.tree, nil
}

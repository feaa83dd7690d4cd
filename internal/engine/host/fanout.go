package host

import (
	"context"
	"fmt"
	"sync"

	"github.com/sow/sow/internal/copy/delta"
	"github.com/sow/sow/internal/fs/tree"
	"github.com/sow/sow/manifest"
)

// FanOut is what the pushes of one workspace share when they run side by side: a scan, and
// each compressed segment. A nil one shares nothing.
type FanOut struct {
	segments *delta.Shared

	mu    sync.Mutex
	scans map[string]*sharedScan
}

type sharedScan struct {
	tree *manifest.Node
	// takenBy has the ids of the links that were given the tree.
	takenBy map[string]bool
}

// NewFanOut returns what the given number of pushes share.
func NewFanOut(pushes int) *FanOut {
	return &FanOut{segments: delta.NewShared(pushes), scans: map[string]*sharedScan{}}
}

// Segments returns the segments that the senders share.
func (f *FanOut) Segments() *delta.Shared {
	if f == nil {
		return nil
	}
	return f.segments
}

// Scan returns the tree that another link has scanned with the same options, or else scans.
// A link that asks a second time knows that the tree has changed, and scans for itself.
func (f *FanOut) Scan(ctx context.Context, h *Host, linkID string, o tree.ScanOptions) (*manifest.Node, error) {
	if f == nil || o.Lazy {
		return h.Scan(ctx, o)
	}
	key := fmt.Sprintf("%s %#v", o.Base.Hash, o.Rules)
	f.mu.Lock()
	defer f.mu.Unlock()
	shared := f.scans[key]
	if shared == nil || shared.takenBy[linkID] {
		scanned, err := h.Scan(ctx, o)
		if err != nil {
			return nil, err
		}
		shared = &sharedScan{tree: scanned, takenBy: map[string]bool{}}
		f.scans[key] = shared
	}
	shared.takenBy[linkID] = true
	return shared.tree, nil
}

// Package host is the local side of a workspace's links: its tree, its store, its git, and the lock over them.
package host

import (
	"context"
	"path/filepath"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/sow/sow/internal/copy/cache/bucket"
	"github.com/sow/sow/internal/fs/tree"
	"github.com/sow/sow/internal/git/gitsync"
	"github.com/sow/sow/internal/state/durable"
	"github.com/sow/sow/internal/state/registry"
	"github.com/sow/sow/internal/state/store"
	"github.com/sow/sow/manifest"
)

// Host is a local workspace, which the links that were opened together share.
type Host struct {
	registry.Workspace
	StateDir string
	Tree     *tree.Workspace
	Store    *store.Store
	// Buckets are the caches that the links use.
	Buckets bucket.Buckets

	// scanning lets one link scan at a time, since they share the hash cache.
	scanning sync.Mutex
	// users counts the links that are open.
	users atomic.Int32
	// watches counts the watches that follow Tree.
	watches atomic.Int32

	// queue is where the links wait for the lock, so that only the first of hundreds polls its file.
	queue *semaphore.Weighted

	mu sync.Mutex
	// holders counts the operations that share the lock.
	holders int
	unlock  func()
}

// Open opens a workspace for the given number of users, each of which must call Close once.
func Open(stateDir string, w registry.Workspace, users int) (*Host, error) {
	t, err := tree.Open(w.Root, w.Dir)
	if err != nil {
		return nil, err
	}
	h := &Host{Workspace: w, StateDir: stateDir, Tree: t, Store: store.Open(w.StoreDir()), queue: semaphore.NewWeighted(1)}
	h.users.Store(int32(users))
	return h, nil
}

// Close releases the workspace once its last user has called it.
func (h *Host) Close() {
	if h.users.Add(-1) == 0 {
		h.Store.Close()
		h.Tree.Close()
	}
}

// Lock takes the workspace's lock, and opens the root again if another directory has taken its path.
// waiting is called if another command has it.
func (h *Host) Lock(ctx context.Context, waiting func()) (unlock func(), err error) {
	if !h.queue.TryAcquire(1) {
		waiting()
		if err := h.queue.Acquire(ctx, 1); err != nil {
			return nil, err
		}
	}
	unlockFile, err := durable.Lock(ctx, h.LockPath(), waiting)
	if err != nil {
		h.queue.Release(1)
		return nil, err
	}
	unlock = sync.OnceFunc(func() {
		unlockFile()
		h.queue.Release(1)
	})
	if err := h.followRoot(); err != nil {
		unlock()
		return nil, err
	}
	return unlock, nil
}

// LockShared is Lock for the operations of a fan-out, which only read the tree, and so take it together.
func (h *Host) LockShared(ctx context.Context, waiting func()) (unlock func(), err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.holders == 0 {
		if h.unlock, err = h.Lock(ctx, waiting); err != nil {
			return nil, err
		}
	}
	h.holders++
	return h.unlockShared, nil
}

func (h *Host) unlockShared() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.holders--
	if h.holders == 0 {
		h.unlock()
	}
}

// CacheDir returns the directory for what can be made again.
func (h *Host) CacheDir() string { return filepath.Join(h.StateDir, "cache") }

// Scan returns the local tree. With o.FollowEvents it starts to watch the workspace, and from then on looks only where events point.
func (h *Host) Scan(ctx context.Context, o tree.ScanOptions) (*manifest.Node, error) {
	h.scanning.Lock()
	defer h.scanning.Unlock()
	if o.FollowEvents {
		h.watcher(ctx)
	}
	return h.Tree.Scan(ctx, o)
}

// ScanDebounced is Scan for a watch: it leaves out a burst of changes that is still going on.
func (h *Host) ScanDebounced(ctx context.Context, o tree.ScanOptions) (*manifest.Node, error) {
	h.scanning.Lock()
	defer h.scanning.Unlock()
	return h.watcher(ctx).ScanDebounced(ctx, o)
}

func (h *Host) watcher(ctx context.Context) *tree.Watcher {
	watcher := h.Tree.Watch(false)
	watcher.FollowIndex(gitsync.ReadState(ctx, h.Root).IndexKey())
	return watcher
}

package host

import (
	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/fs/rootfs"
	"github.com/sow/sow/internal/fs/tree"
	"github.com/sow/sow/link"
)

// Watch starts to follow the tree for a watch, until stop is called. A watch cannot tell when a
// directory that takes the root's place is complete, so meanwhile that ends every operation.
func (h *Host) Watch(poll bool) (watcher *tree.Watcher, stop func()) {
	h.scanning.Lock()
	defer h.scanning.Unlock()
	h.watches.Add(1)
	return h.Tree.Watch(poll), func() { h.watches.Add(-1) }
}

// followRoot makes Tree the directory that is at the root's path now. The caller has just taken the lock.
func (h *Host) followRoot() error {
	if h.Tree.Root.AtPath() {
		return nil
	}
	gone := fault.New(fault.Failed, link.CodeWorkspaceGone, quote.Name(h.Root)+" was moved or removed",
		"run the same command again once it is back")
	if h.watches.Load() > 0 {
		return gone
	}
	now, err := tree.Open(h.Root, h.Dir)
	if rootfs.Missing(err) {
		return gone
	} else if err != nil {
		return err
	}
	h.scanning.Lock()
	defer h.scanning.Unlock()
	h.Tree.Close()
	h.Tree = now
	return nil
}

package host

import (
	"github.com/sow/sow/internal/state/journal"
	"github.com/sow/sow/internal/state/registry"
	"github.com/sow/sow/internal/state/store"
	"github.com/sow/sow/internal/state/undo"
	"github.com/sow/sow/manifest"
)

// Pin makes sure that the store has the local files that changes bring into
// the baseline without a transfer, so that later edits have a base.
func (h *Host) Pin(changes []manifest.Change) {
	batch := h.Store.Batch()
	defer batch.Flush()
	for _, c := range changes {
		if c.NeedsContent() && c.New.Size <= store.MaxFile && !h.Store.Has(c.New.Hash) {
			if content, ok := h.Tree.Content(c.Path, c.New); ok && store.IsText(content) {
				batch.Add(c.New.Hash, content)
			}
		}
	}
}

// TrimStore closes the store, and holds it to its limit. Opening it again reads all its index.
func (h *Host) TrimStore() {
	if h.Store.Close() && h.Store.Size() > store.Limit {
		if pinned, err := Pinned(h.Workspace); err == nil {
			h.Store.Trim(store.Limit, pinned)
		}
	}
}

// Pinned returns the test for content that a baseline of the workspace has, and merges may therefore need.
func Pinned(w registry.Workspace) (func(manifest.Hash) bool, error) {
	pinned := map[manifest.Hash]bool{}
	for _, name := range w.Names() {
		baseline, err := journal.Open(w.LinkDir(name), nil)
		if err != nil {
			return nil, err
		}
		for _, n := range baseline.Tree.Where(func(n *manifest.Node) bool { return n.Kind == manifest.File }) {
			pinned[n.Hash] = true
		}
		// An undo brings these back into the baseline.
		bases, err := undo.Open(w.LinkDir(name)).Bases()
		if err != nil {
			return nil, err
		}
		for _, hash := range bases {
			pinned[hash] = true
		}
	}
	return func(hash manifest.Hash) bool { return pinned[hash] }, nil
}

// Package tree reads and changes a workspace on disk: the scan with its hash
// cache, and the transaction that applies changes only where the old version
// still stands. Both ends of a link run this same code.
package tree

import (
	"errors"
	"io/fs"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/sow/sow/internal/base/heap"
	"github.com/sow/sow/internal/fs/rootfs"
	"github.com/sow/sow/internal/state/durable"
	"github.com/sow/sow/manifest"
)

var cacheFormat = durable.Format{Name: "hashes", Version: 1}

// Workspace is a directory tree, and what sow remembers of it.
type Workspace struct {
	Root *rootfs.Root
	// stateDir holds the hash cache, the record of patterns, and the lists of staging places.
	stateDir string
	native   bool
	// KeepsModes reports whether the disk remembers the executable bit.
	KeepsModes func() bool

	// watcher is nil unless the workspace is watched.
	watcher *Watcher
	// background is what transactions leave running.
	background sync.WaitGroup
	saving     sync.Mutex
	// noting guards the record of patterns.
	noting sync.Mutex
	// peeked is the tree of the last Peek, or nil.
	peeked atomic.Pointer[manifest.Node]

	mu sync.Mutex
	// cache is the last scan, or nil before it is loaded. It is trusted for a path only while its Stat matches.
	cache   *manifest.Node
	unsaved bool
	links   linkIndex
}

// Open opens the workspace at path, whose state is in stateDir.
func Open(path, stateDir string) (*Workspace, error) {
	root, err := rootfs.Open(path)
	if err != nil {
		return nil, err
	}
	w := &Workspace{Root: root, stateDir: stateDir, native: root.Native()}
	w.KeepsModes = sync.OnceValue(w.probeModes)
	return w, nil
}

// Close saves the hash cache and releases the workspace.
func (w *Workspace) Close() {
	if w.watcher != nil {
		w.watcher.close()
	}
	w.Save()
	w.background.Wait()
	w.Root.Close()
}

func (w *Workspace) cachePath() string { return filepath.Join(w.stateDir, "hashes") }

// Cached returns the last scan, which may be out of date or empty.
func (w *Workspace) Cached() *manifest.Node {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.cache == nil {
		_ = cacheFormat.View(w.cachePath(), func(data []byte) (err error) {
			const growth = 2 // from the encoding to the nodes
			heap.Expect(growth * len(data))
			w.cache, err = manifest.DecodeTree(data)
			return err
		})
	}
	if w.cache == nil {
		w.cache = manifest.Empty()
	}
	return w.cache
}

// Known returns the tree with the given root hash, if that is what the last scan carried, or else nil.
func (w *Workspace) Known(root manifest.Hash) *manifest.Node {
	if w == nil {
		return nil
	}
	if carried := w.Cached().Carried(); carried.Hash == root {
		return carried
	}
	return nil
}

func (w *Workspace) remember(tree *manifest.Node, changed bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.cache, w.unsaved = tree, w.unsaved || changed
}

// Reseal completes a lazy scan whose hashes have since been filled in.
func (w *Workspace) Reseal(tree *manifest.Node) {
	tree.SealAll()
	w.remember(tree, true)
}

// Meanwhile starts work that need only be done by the time the workspace closes.
func (w *Workspace) Meanwhile(work func()) { w.background.Go(work) }

// SaveMeanwhile starts to save the hash cache. A watched workspace leaves that for its end.
func (w *Workspace) SaveMeanwhile() {
	if w.watcher == nil {
		w.background.Go(w.Save)
	}
}

// Save writes the hash cache if it changed. Failing to only makes the next scan slower.
func (w *Workspace) Save() {
	w.saving.Lock()
	defer w.saving.Unlock()
	w.mu.Lock()
	cache, unsaved := w.cache, w.unsaved
	w.unsaved = false
	w.mu.Unlock()
	if unsaved {
		_ = cacheFormat.WriteCache(w.cachePath(), manifest.AppendTree(nil, cache, true))
	}
}

// probeModes reports whether the disk remembers the executable bit, by trying it.
func (w *Workspace) probeModes() bool {
	if w.native {
		return true
	}
	const name = tempPrefix + "modes"
	file, err := w.Root.Create(name, 0o600)
	if errors.Is(err, fs.ErrExist) {
		file, err = w.Root.Update(name, 0o600)
	}
	if err != nil {
		return true
	}
	defer func() { _ = w.Root.Remove(name) }()
	defer file.Discard()
	for _, perm := range []uint16{0o700, 0o600} {
		_ = file.Chmod(perm)
		if info, err := w.Root.Lstat(name); err == nil && info.Exec() != (perm == 0o700) {
			return false
		}
	}
	return true
}

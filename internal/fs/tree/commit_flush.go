package tree

import (
	"errors"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/sow/sow/internal/fs/rootfs"
	"github.com/sow/sow/manifest"
)

// fewFlushes is the number of paths up to which flushing each beats flushing the filesystem.
const fewFlushes = 12

// stagedPaths yields where the new versions wait.
func (c *committer) stagedPaths(yield func(string) bool) {
	for i := range c.steps {
		if s := &c.steps[i]; s.state == staged && !yield(c.stagedPath(s)) {
			return
		}
	}
}

// changedPaths yields every path that the commit writes, removes or moves.
func (c *committer) changedPaths(yield func(string) bool) {
	for i := range c.steps {
		if !yield(c.steps[i].Path) {
			return
		}
	}
	for _, m := range c.moved {
		if !yield(m.From) || !yield(m.To) {
			return
		}
	}
}

func (c *committer) flushStaged() error {
	var paths []string
	for path := range c.stagedPaths {
		paths = append(paths, path)
		if len(paths) > fewFlushes {
			break
		}
	}
	var group errgroup.Group
	if c.Keeper != nil {
		group.Go(c.Keeper.Flush)
	}
	// A seed's large files too: one with holes from a power cut could not be told from an edit.
	if len(paths) > fewFlushes {
		group.Go(func() error { return c.Root.SyncPaths(c.stagedPaths) })
		return group.Wait()
	}
	for _, path := range paths {
		group.Go(func() error { return c.flush(path) })
	}
	return group.Wait()
}

// flush makes one file or directory durable. One that has gone since needs none.
func (c *committer) flush(path string) error {
	if path == "" {
		return c.Root.Sync()
	}
	cursor := c.Root.Cursor()
	defer cursor.Close()
	dir, name, err := cursor.Parent(path)
	file := rootfs.NoFile
	if err == nil {
		file, err = dir.OpenBare(name)
	}
	if rootfs.Missing(err) {
		return nil
	} else if err != nil {
		return c.Root.SyncAll()
	}
	defer file.Discard()
	return file.Sync()
}

func (c *committer) flushApplied() error {
	dirty := map[string]bool{}
	for i := 0; i < len(c.steps) && len(dirty) <= fewFlushes; i++ {
		s := &c.steps[i]
		parent, _ := manifest.Split(s.Path)
		dirty[parent] = true
		if s.New.Kind == manifest.File && !s.NeedsContent() {
			dirty[s.Path] = true
		}
		for above := range manifest.Ancestors(s.Path) {
			// A directory that was made on the way has its name in the one above.
			if len(above) > int(s.stagedIn) && s.NeedsContent() {
				parent, _ = manifest.Split(above)
				dirty[parent] = true
			}
		}
	}
	if c.Direct || len(c.moves) > 0 || len(dirty) > fewFlushes {
		return c.Root.SyncPaths(c.changedPaths)
	}
	var group errgroup.Group
	for path := range dirty {
		group.Go(func() error { return c.flush(path) })
	}
	return group.Wait()
}

// earlyFlush keeps the disk busy while files still arrive, so that the commit's own flush has little left.
type earlyFlush struct {
	running sync.WaitGroup

	mu      sync.Mutex
	pending int64
	busy    bool
	err     error
}

// wrote counts a small file, and starts a flush if enough is waiting.
func (f *earlyFlush) wrote(root *rootfs.Root, size int64) {
	const overhead, enough = 4 << 10, 16 << 20
	if !rootfs.SyncsFilesystems {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.pending += size + overhead; f.pending < enough || f.busy || f.err != nil {
		return
	}
	f.pending, f.busy = 0, true
	f.running.Go(func() {
		err := root.SyncAll()
		f.mu.Lock()
		defer f.mu.Unlock()
		f.busy, f.err = false, errors.Join(f.err, err)
	})
}

// wait returns what went wrong, which the system reports to only one flush.
func (f *earlyFlush) wait() error {
	f.running.Wait()
	return f.err
}

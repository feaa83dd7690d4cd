package pullback

import (
	"context"
	"slices"

	"github.com/sow/sow/internal/git/gitsync"
	"github.com/sow/sow/internal/state/store"
	"github.com/sow/sow/manifest"
)

// startOfWork returns the tree that the remote's work began from. That is the baseline, unless the
// remote has since moved to other commits of this side, as by a rebase: their changes are not its work.
func (p *puller) startOfWork(ctx context.Context, c *gitsync.Comparison) (*manifest.Node, error) {
	var moved []manifest.Change
	for _, shared := range c.Shared {
		if !p.selection.Selects(shared.Path, false) {
			continue
		}
		base, remote := p.Baseline.Tree.At(shared.Path), p.remote.At(shared.Path)
		version := base
		switch {
		case shared.After.Read().Is(remote):
			version = remote
		case !c.Amended:
			var err error
			if version, err = p.withSharedChange(ctx, shared, base); err != nil {
				return nil, err
			}
		}
		if !version.Same(base) {
			moved = append(moved, manifest.Change{Path: shared.Path, New: version})
		}
	}
	manifest.Sort(moved)
	return manifest.Apply(p.Baseline.Tree, moved), c.Err()
}

// withSharedChange returns the baseline's version of a file with a committed change made to it.
// Uncommitted edits that were sent stay in it, except where the commit has overtaken them.
func (p *puller) withSharedChange(ctx context.Context, shared gitsync.Committed, base manifest.Entry) (manifest.Entry, error) {
	before, after := shared.Before.CheckedOut(), shared.After.CheckedOut()
	if before.Is(base) || shared.Before.Absent() {
		p.keepAsBase(after)
		return after.Entry, nil
	}
	sent, ok := p.textOf(shared.Path, base)
	if !ok || !isSmallText(before) || !isSmallText(after) {
		return base, nil
	}
	content, _, err := p.mergeText(ctx, sent, before.Content, after.Content, "--theirs")
	if err != nil || content == nil {
		return base, err
	}
	merged := gitsync.NewFile(content, after.Exec)
	p.keepAsBase(merged)
	return merged.Entry, nil
}

func isSmallText(file gitsync.File) bool {
	return file.Content != nil && file.Size <= store.MaxFile && store.IsText(file.Content)
}

// textOf returns a version that the remote's work began from, if it is a small text file that is still to be had.
func (p *puller) textOf(path string, version manifest.Entry) ([]byte, bool) {
	if version.Kind != manifest.File || version.Size > store.MaxFile {
		return nil, false
	}
	content, ok := p.baseContent(path, version)
	return content, ok && store.IsText(content)
}

// keepAsBase keeps a small text file as the base of merges and diffs: in the store for later operations, and
// among the previews for this one. If that fails, edits on both sides conflict.
func (p *puller) keepAsBase(file gitsync.File) {
	if !isSmallText(file) || p.Host.Store.Has(file.Hash) {
		return
	}
	batch := p.Host.Store.Batch()
	batch.Add(file.Hash, file.Content)
	batch.Flush()
	_ = p.previews.add("", file.Entry, file.Content)
}

// storedBase returns the content of a version that the remote's changes are measured from.
func (p *puller) storedBase(version manifest.Entry) ([]byte, bool) {
	if content, ok := p.Host.Store.Get(version.Hash); ok {
		return content, true
	}
	return p.previews.content(version)
}

// baselineChanges returns what takes the baseline to start, with the versions that remote has at paths.
func (p *puller) baselineChanges(start, remote *manifest.Node, paths []string) []manifest.Change {
	paths = slices.SortedFunc(slices.Values(paths), manifest.ComparePaths)
	var taken []manifest.Change
	for _, path := range slices.Compact(paths) {
		if version := remote.At(path); version.Kind != manifest.Opaque {
			taken = append(taken, manifest.Change{Path: path, New: version})
		}
	}
	return manifest.Diff(p.Baseline.Tree, manifest.Apply(start, taken))
}

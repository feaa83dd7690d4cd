package ledger

import (
	"context"
	"slices"

	"github.com/sow/sow/internal/engine/report"
	"github.com/sow/sow/internal/git/gitsync"
	"github.com/sow/sow/internal/remote/protocol"
	"github.com/sow/sow/internal/state/store"
	"github.com/sow/sow/manifest"
)

// Adopt takes over a remote with no baseline. The new one has the paths on which both sides agree,
// and for the rest, the files of the newest commit that they share.
func (l *Ledger) Adopt(ctx context.Context, result *report.Draft) error {
	l.forgetRemote()
	git, err := l.Git(ctx)
	if err != nil {
		return err
	}
	if err := l.restart(protocol.Begin{Claim: true}); err != nil {
		return err
	}
	ancestor, err := git.Ancestor(ctx)
	if err != nil {
		return err
	}
	result.GitNotes(ancestor.Notes)
	local, err := l.Scan(ctx)
	if err != nil {
		return err
	}
	committed := slices.DeleteFunc(ancestor.Paths(), func(path string) bool { return !git.Selected(path) })
	found, err := l.RemoteVersions(protocol.Durable, allPaths(local), committed)
	if err != nil {
		return err
	}
	var base []manifest.Change
	batch := l.Host.Store.Batch()
	for _, there := range found {
		version, content := commonVersion(ancestor, there.Path, local.At(there.Path), there.New)
		if version.Kind != manifest.Absent {
			base = append(base, manifest.Change{Path: there.Path, New: version})
		}
		if len(content) > 0 && store.IsText(content) {
			batch.Add(version.Hash, content)
		}
	}
	batch.Flush()
	l.Host.Pin(base)
	// The operation that adopts goes on to read these.
	l.Host.Store.Refresh()
	if err := l.Link.Save(); err != nil {
		return err
	}
	return l.Commit(manifest.Apply(manifest.Empty(), base))
}

// commonVersion returns the version that both sides' files at path come from, or absence if none is known.
// It returns the content of one that neither side has any more, for merges.
func commonVersion(ancestor gitsync.Ancestor, path string, here, there manifest.Entry) (version manifest.Entry, content []byte) {
	// Only a commit makes absence a deletion: a checkout may be sparse, or unfinished.
	knownHere := here.IsLeaf() || here.Kind != manifest.Opaque && ancestor.RemovedHere(path)
	knownThere := there.IsLeaf() || there.Kind != manifest.Opaque && ancestor.RemovedThere(path)
	switch {
	case here.Same(there) && here.Kind != manifest.Opaque:
		return there, nil
	case !knownHere || !knownThere || !here.IsLeaf() && !there.IsLeaf():
		return manifest.Entry{}, nil
	case there.IsLeaf() && ancestor.Has(path, there):
		return there, nil
	case here.IsLeaf() && ancestor.Has(path, here):
		return here, nil
	}
	if file, content, ok := ancestor.File(path, store.MaxFile); ok {
		return file, content
	}
	return manifest.Entry{}, nil
}

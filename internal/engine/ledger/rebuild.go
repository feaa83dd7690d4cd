package ledger

import (
	"context"
	"maps"
	"slices"

	"github.com/sow/sow/internal/engine/report"
	"github.com/sow/sow/internal/remote/protocol"
	"github.com/sow/sow/internal/state/journal"
	"github.com/sow/sow/internal/state/registry"
	"github.com/sow/sow/internal/state/store"
	"github.com/sow/sow/manifest"
)

// rewind follows a remote that was restored to an earlier generation. A version
// there that the baseline has held since is no edit, however it got there.
func (l *Ledger) rewind(past *journal.Past, result *report.Draft) error {
	unsettled, _ := l.intended(false)
	for _, c := range unsettled {
		past.Seen[c.Path] = append(past.Seen[c.Path], c.Old, c.New)
	}
	found, err := l.RemoteVersions(protocol.Durable, slices.Collect(maps.Keys(past.Seen)))
	if err != nil {
		return err
	}
	seen := slices.DeleteFunc(found, func(c manifest.Change) bool { return !slices.ContainsFunc(past.Seen[c.Path], c.New.Same) })
	next := manifest.Apply(past.Tree, seen)
	if next.Hash != l.Baseline.Tree.Hash {
		result.Note("remote_restored", "the remote was restored to an earlier state; what it lost is not read as an edit",
			"`sow push` brings it up to date")
		l.Link.Sent = nil
	}
	l.Link.Git.Restored(l.Remote.Welcome.Git)
	if err := l.Link.Save(); err != nil {
		return err
	}
	l.open = []registry.Intent{{Generation: l.Remote.Welcome.Generation}}
	return l.Commit(next)
}

// resumeSeed works out how far an interrupted seed came. Its files were
// written in place and not flushed, so none is believed until it is hashed.
// Without sending, the seed is given up where it stands.
func (l *Ledger) resumeSeed(ctx context.Context, sending bool) error {
	_, sent := l.intended(false)
	if err := l.begin(registry.Intent{}, protocol.Begin{Seeding: true}); err != nil {
		return err
	}
	if err := l.keepArrived(ctx, sent, sending); err != nil || sending {
		return err
	}
	if err := l.begin(registry.Intent{}, protocol.Begin{}); err != nil {
		return err
	}
	return l.Commit(l.Baseline.Tree)
}

// cutShort reports whether the remote's file is the start of the local one, or zeros, as a kill or a crash leaves it.
func (l *Ledger) cutShort(path string, local, found manifest.Entry) bool {
	if found.Kind != manifest.File || local.Kind != manifest.File || found.Size > min(local.Size, store.MaxFile) {
		return false
	}
	_, prefix := l.Host.Tree.Content(path, found)
	return prefix || found.Hash == manifest.Sum(make([]byte, found.Size))
}

// keepArrived makes the baseline the remote's version of each path, where that is the local version too, or one that sow put there.
func (l *Ledger) keepArrived(ctx context.Context, sent map[string]manifest.Change, sending bool) error {
	local, err := l.Scan(ctx)
	if err != nil {
		return err
	}
	found, err := l.RemoteVersions(protocol.Durable, allPaths(local), allPaths(l.Baseline.Tree), slices.Collect(maps.Keys(sent)))
	if err != nil {
		return err
	}
	var agreed []manifest.Change
	for _, there := range found {
		path, e := there.Path, there.New
		ours := e.Same(local.At(path)) || e.Same(sent[path].New) || e.Same(there.Old)
		if (e.IsLeaf() || e.Kind == manifest.Dir) && (ours || sending && l.cutShort(path, local.At(path), e)) {
			agreed = append(agreed, manifest.Change{Path: path, New: e})
		}
	}
	l.Host.Pin(agreed)
	return l.Commit(manifest.Apply(manifest.Empty(), agreed))
}

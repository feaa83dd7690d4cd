// Package ledger keeps a link's baseline true. It writes each change down as an
// intent before either tree changes, commits it afterwards, and recovers from
// whatever a killed run, a restore or a replaced remote has left.
package ledger

import (
	"context"
	"slices"

	"github.com/sow/sow/internal/engine/authorship"
	"github.com/sow/sow/internal/engine/host"
	"github.com/sow/sow/internal/git/gitsync"
	"github.com/sow/sow/internal/remote/client"
	"github.com/sow/sow/internal/remote/protocol"
	"github.com/sow/sow/internal/state/journal"
	"github.com/sow/sow/internal/state/registry"
	"github.com/sow/sow/internal/state/undo"
	"github.com/sow/sow/manifest"
)

// Ledger is a link's baseline and open intents, for one operation under the workspace's lock.
type Ledger struct {
	Link     *registry.Link
	Baseline *journal.Journal
	Undo     *undo.Log
	Host     *host.Host
	Remote   *client.Remote
	// Authorship knows which side wrote what.
	Authorship authorship.Records
	// Scan returns the local tree under the link's selection, with all its hashes.
	Scan func(context.Context) (*manifest.Node, error)
	// Git returns the link's git, once the remote has been greeted.
	Git func(context.Context) (*gitsync.Link, error)

	intents *registry.Intents
	open    []registry.Intent
	// unmounted has the paths whose volume is away, and rootChecked means that the root's identity is on record.
	unmounted   []string
	rootChecked bool
}

// Load reads the intents that earlier runs left open. It comes before all else.
func (l *Ledger) Load() (err error) {
	l.intents, l.open, err = l.Link.Intents(l.Baseline.Position())
	return err
}

// Begin opens a change to either tree: it makes intent durable here, and then
// has the remote enter a new generation, before anything else that it is asked.
func (l *Ledger) Begin(intent registry.Intent) error {
	return l.begin(intent, protocol.Begin{Seeding: l.Remote.Welcome.Seeding})
}

// begin is Begin for a message whose generations are still to be filled in.
func (l *Ledger) begin(intent registry.Intent, m protocol.Begin) error {
	w := l.Remote.Welcome
	intent.Generation = w.Generation.Next()
	if err := l.Link.Save(); err != nil {
		return err
	}
	if err := l.intend(intent); err != nil {
		return err
	}
	m.Previous, m.Next = w.Generation, intent.Generation
	w.Generation, w.Seeding = m.Next, m.Seeding
	w.Known, w.Marked = true, true
	return l.Remote.Peer().Put(protocol.KindBegin, &m)
}

// BeginOffline opens a change to the local tree that the remote has no part in.
func (l *Ledger) BeginOffline(intent registry.Intent) error {
	intent.Generation, intent.Local = l.Baseline.Generation, true
	return l.intend(intent)
}

// Intend adds to the open intent changes whose hashes were not known when it began.
func (l *Ledger) Intend(changes []manifest.Change) error {
	return l.intents.Add(registry.Intent{Position: l.Baseline.Position(), Generation: l.generation(), Changes: changes}, false)
}

func (l *Ledger) intend(intent registry.Intent) error {
	intent.Position = l.Baseline.Position()
	if err := l.intents.Add(intent, true); err != nil {
		return err
	}
	l.open = append(l.open, registry.Intent{Generation: intent.Generation, Local: intent.Local})
	return nil
}

// Interrupted reports whether an earlier push or seed did not finish.
func (l *Ledger) Interrupted() bool { return len(l.open) > 0 }

func (l *Ledger) generation() journal.Generation {
	if len(l.open) > 0 {
		return l.open[len(l.open)-1].Generation
	}
	return l.Baseline.Generation
}

// Commit makes next the baseline, and closes the open intent.
func (l *Ledger) Commit(next *manifest.Node) error {
	return l.commit(next, manifest.Diff(l.Baseline.Tree, next))
}

func (l *Ledger) commit(next *manifest.Node, changes []manifest.Change) error {
	var passed []journal.Generation
	for _, intent := range l.open {
		if intent.Generation != l.generation() {
			passed = append(passed, intent.Generation)
		}
	}
	if err := l.Baseline.AdvanceBy(journal.Record{Generation: l.generation(), Passed: passed, Changes: changes}, next); err != nil {
		return err
	}
	l.open = nil
	return l.intents.Clear()
}

// CommitPush is Commit for the changes of a push, after which the remote has advanced its own copy to the given hash.
func (l *Ledger) CommitPush(next *manifest.Node, changes []manifest.Change, remote manifest.Hash) error {
	l.Remote.Pushed(remote)
	return l.commit(next, changes)
}

// Advance commits sorted changes to the baseline, and tells the remote if it is connected.
func (l *Ledger) Advance(changes []manifest.Change) error {
	before := l.Baseline.Tree
	if len(changes) == 0 && len(l.open) == 0 {
		return nil
	}
	if err := l.Commit(manifest.ApplyLike(before, l.Host.Tree.Cached(), changes)); err != nil {
		return err
	}
	l.Remote.Advanced(before)
	return nil
}

// RemoteVersions returns, for each path in the lists, the change from the baseline's version
// to the one that a view of the remote has, even if those are the same. They are sorted.
func (l *Ledger) RemoteVersions(view protocol.View, lists ...[]string) ([]manifest.Change, error) {
	paths := slices.Concat(lists...)
	slices.SortFunc(paths, manifest.ComparePaths)
	paths = slices.Compact(paths)
	found, err := l.Remote.PeekAt(view, paths)
	changes := make([]manifest.Change, len(found))
	for i, entry := range found {
		changes[i] = manifest.Change{Path: paths[i], Old: l.Baseline.Tree.At(paths[i]), New: entry}
	}
	return changes, err
}

// allPaths returns every path of a tree.
func allPaths(tree *manifest.Node) []string { return manifest.Paths(manifest.Diff(nil, tree)) }

package ledger

import (
	"context"
	"maps"
	"slices"

	"github.com/sow/sow/internal/engine/guard"
	"github.com/sow/sow/internal/engine/report"
	"github.com/sow/sow/internal/fs/tree"
	"github.com/sow/sow/internal/state/registry"
	"github.com/sow/sow/internal/state/undo"
	"github.com/sow/sow/manifest"
)

// intended returns the changes of the open intents on one side, sorted, and by path what each does to its receiver.
func (l *Ledger) intended(local bool) (changes []manifest.Change, writes map[string]manifest.Change) {
	writes = map[string]manifest.Change{}
	for _, intent := range l.open {
		if intent.Local != local {
			continue
		}
		changes = append(changes, intent.Changes...)
		for _, c := range slices.Concat(intent.Changes, intent.Writes) {
			writes[c.Path] = c
		}
	}
	manifest.Sort(changes)
	return changes, writes
}

// reached returns sorted changes as far as their writes came, given what the
// receiver holds. A path that was left between two kinds is one that was removed. It reuses the slice.
func reached(
	changes []manifest.Change, writes map[string]manifest.Change,
	found func(path string) manifest.Entry, made func(write manifest.Change) bool,
) []manifest.Change {
	halfway := func(path string) bool { return tree.Halfway(writes[path], found(path)) }
	for i, c := range changes {
		if halfway(c.Path) {
			changes[i].New = manifest.Entry{}
		}
	}
	return manifest.Without(changes, func(c manifest.Change) bool { return !halfway(c.Path) && !made(writes[c.Path]) })
}

// RecoverLocal closes the intent of a pull, resolve or undo that was killed: a
// path that holds what was to be written advances, and the rest stay.
func (l *Ledger) RecoverLocal(ctx context.Context) error {
	if len(l.open) == 0 || !l.open[len(l.open)-1].Local {
		return nil
	}
	last := l.open[len(l.open)-1]
	changes, writes := l.intended(true)
	// On a disk that folds case, a name that was written must be found in the spelling that it was given.
	intended := manifest.Apply(l.Baseline.Tree, last.Changes)
	found, err := l.Host.Tree.Peek(ctx, intended, slices.Collect(maps.Keys(writes)))
	if err == nil {
		err = l.Host.Tree.Root.SyncPaths(maps.Keys(writes))
	}
	if err != nil {
		return err
	}
	made := func(write manifest.Change) bool { return found.At(write.Path).Same(write.New) }
	// Unless something shows that the remote entered the new generation, the intent stays open until it is asked.
	entered := last.Generation == l.Baseline.Generation ||
		slices.ContainsFunc(last.Writes, func(c manifest.Change) bool { return made(c) || tree.Halfway(c, found.At(c.Path)) })
	changes = reached(changes, writes, found.At, made)
	if !entered {
		changes = nil
	}
	if err := l.narrowUndo(last.Operation, writes, found, changes); err != nil || !entered {
		return err
	}
	return l.AdvanceOffline(changes)
}

// narrowUndo cuts the undo data of a killed operation down to what it did. A
// path that is neither old nor new may have been replaced and then edited, so its old version stays.
func (l *Ledger) narrowUndo(id int64, writes map[string]manifest.Change, found *manifest.Node, baseline []manifest.Change) error {
	all, err := l.Undo.All()
	if err != nil {
		return err
	}
	at := slices.IndexFunc(all, func(o *undo.Operation) bool { return o.ID == id })
	touched := func(write manifest.Change) bool { return !found.At(write.Path).Same(write.Old) }
	if at < 0 {
		for _, write := range writes {
			if write.Old.IsLeaf() && touched(write) {
				// Its record may have been damaged, and its files be the only copies.
				return nil
			}
		}
		return l.Undo.Discard(id)
	}
	operation := all[at]
	written := reached(slices.Clone(operation.Writes), writes, found.At, touched)
	operation.Counts = report.Counts(written, nil)
	return l.Undo.Narrow(operation, written, baseline)
}

// AdvanceOffline commits sorted changes to the baseline that no generation of the
// remote's vouches for. A snapshot keeps them safe from damage to the journal.
func (l *Ledger) AdvanceOffline(changes []manifest.Change) error {
	if err := l.Advance(changes); err != nil {
		return err
	}
	return l.Baseline.Snapshot()
}

// RecoverRemote closes the intent of a push that was killed, if there is one,
// for an operation that is otherwise offline.
func (l *Ledger) RecoverRemote(ctx context.Context, result *report.Draft) error {
	if !l.Interrupted() {
		return nil
	}
	_, err := l.Ready(ctx, guard.Purpose{Yes: true}, result)
	return err
}

func (l *Ledger) recoverPush() error {
	if !l.Interrupted() {
		return nil
	}
	changes, writes := l.intended(false)
	// A new generation first, so that the killed run's agent can commit nothing after the look.
	if err := l.Begin(registry.Intent{}); err != nil {
		return err
	}
	entries, err := l.Remote.Peek(manifest.Paths(changes))
	if err != nil {
		return err
	}
	found := map[string]manifest.Entry{}
	for i, c := range changes {
		found[c.Path] = entries[i]
	}
	return l.Advance(reached(changes, writes, func(path string) manifest.Entry { return found[path] },
		func(write manifest.Change) bool { return found[write.Path].Same(write.New) }))
}

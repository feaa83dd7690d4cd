package gitsync

import (
	"context"
	"os"
	"path/filepath"
	"slices"
)

// The files by which git knows of a merge that the user is to conclude. The first decides.
const (
	mergeHeadFile    = "MERGE_HEAD"
	mergeMessageFile = "MERGE_MSG"
)

// openMerge leaves the repository as git does after a merge with conflicts. The index
// goes first: with MERGE_HEAD alone, a commit would record a merge that takes nothing.
func (leg *joinLeg) openMerge() {
	leg.needHeadAt(leg.step.move.from)
	edits := slices.Clone(leg.step.move.edits)
	for _, conflict := range leg.step.conflicts {
		edits = append(edits, change{path: conflict.path})
	}
	leg.forceIndex(leg.Index().Sum, edits, leg.conflicts)
	// Git's own commands take a file whose times the index lacks for an edited one.
	leg.refresh(leg.step.move.edits)
	leg.do(func() error {
		return os.WriteFile(filepath.Join(leg.GitDir, mergeMessageFile), []byte(leg.message()), 0o666)
	})
	leg.do(func() error {
		return os.WriteFile(filepath.Join(leg.GitDir, mergeHeadFile), []byte(leg.theirs.head+"\n"), 0o666)
	})
}

// mergeState is what has become of a merge that sow left to the user.
type mergeState uint8

const (
	mergeOpen      mergeState = iota // it still waits
	mergeCommitted                   // HEAD is the commit that concluded it
	mergeBuiltOn                     // HEAD has that commit in its history
	mergeGone                        // git was told to give it up, or HEAD has left it
)

func (r *repo) mergeState(step undoStep) mergeState {
	now, from := r.head(), step.move.from
	if now == from {
		merging := readLine(filepath.Join(r.GitDir, mergeHeadFile))
		if merging == step.merging || merging == "" && r.Index().Unmerged {
			return mergeOpen
		}
		return mergeGone
	}
	if !r.contains(now.head, step.merging) {
		return mergeGone
	}
	if now.branch == from.branch && slices.Equal(r.lines("", "rev-parse", now.head+"^@"), []string{from.head, step.merging}) {
		return mergeCommitted
	}
	return mergeBuiltOn
}

// abandon takes back a merge that waits, or that the last commit concluded, as far as its conflicts go.
// It returns the move that is left to reverse.
func (r *repo) abandon(step undoStep) move {
	switch r.mergeState(step) {
	case mergeBuiltOn, mergeGone:
		return step.move
	case mergeCommitted:
		step.move.to.head = r.head().head
		r.backUp(step.move.to.head)
	}
	// MERGE_HEAD goes first, for the reason that it came last.
	for _, name := range []string{mergeHeadFile, mergeMessageFile} {
		if path := filepath.Join(r.GitDir, name); exists(path) {
			r.do(func() error { return os.Remove(path) })
		}
	}
	r.forceIndex(r.Index().Sum, reversed(step.conflicts), nil)
	return step.move
}

// Abandoning returns the conflicted paths of the merges that [Revert] would abandon.
// Their files go back even if they were edited, since those edits are part of the merge.
func Abandoning(ctx context.Context, root string, undo Undo) ([]string, error) {
	var paths []string
	err := undo.eachMerge(ctx, root, func(step undoStep, state mergeState) {
		if state <= mergeCommitted {
			paths = append(paths, pathsOf(step.before.path, step.conflicts)...)
		}
	})
	return paths, err
}

// Merging reports that a join has left a merge to the user, and that [Link.CloseMerge] has yet to see it end.
func (m *Memory) Merging() bool { return m.merging }

// Opens reports that the operation left a merge to the user.
func (u Undo) Opens() bool {
	return slices.ContainsFunc(u.steps, func(s undoStep) bool { return s.merging != "" })
}

// CloseMerge looks at what became of the merge that undo belongs to. If the user had git give
// it up, it calls rollBack, which must take the baseline back, and then forgets the join.
func (l *Link) CloseMerge(ctx context.Context, undo Undo, rollBack func() error) error {
	var open, gone bool
	err := undo.eachMerge(ctx, l.Root, func(_ undoStep, state mergeState) {
		open, gone = open || state == mergeOpen, gone || state == mergeGone
	})
	if err != nil || open {
		return err
	}
	if gone {
		if err := rollBack(); err != nil {
			return err
		}
		for _, step := range undo.steps {
			l.Memory.restore(undo, step)
		}
	}
	l.Memory.merging = false
	return nil
}

func (u Undo) eachMerge(ctx context.Context, root string, visit func(undoStep, mergeState)) error {
	t := newTask(ctx)
	for _, step := range u.steps {
		if _, there := repoAt(root, step.before.path); there && step.merging != "" {
			visit(step, t.openHostRepo(root, step.before.path).mergeState(step))
		}
	}
	return t.Err()
}

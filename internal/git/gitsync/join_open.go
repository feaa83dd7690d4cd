package gitsync

import (
	"context"
	"errors"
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
func (leg *joinLeg) openMerge(ctx context.Context, message string) error {
	if readHead(ctx, leg.Repo) != leg.step.move.from {
		return errMoved("HEAD moved in " + leg.Top + " while sow was running")
	}
	edits := slices.Clone(leg.step.move.edits)
	for _, conflict := range leg.step.conflicts {
		edits = append(edits, change{path: conflict.path})
	}
	if err := leg.forceIndex(ctx, leg.Index().Sum, edits, leg.conflicts); err != nil {
		return err
	}
	// Git's own commands take a file whose times the index lacks for an edited one.
	leg.refresh(ctx, pathsOf("", filter(leg.step.move.edits, func(edit change) bool { return edit.to.id != "" })))
	if err := os.WriteFile(filepath.Join(leg.GitDir, mergeMessageFile), []byte(message), 0o666); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(leg.GitDir, mergeHeadFile), []byte(leg.theirs.head+"\n"), 0o666)
}

// mergeState is what has become of a merge that sow left to the user.
type mergeState uint8

const (
	mergeOpen      mergeState = iota // it still waits
	mergeCommitted                   // HEAD is the commit that concluded it
	mergeBuiltOn                     // HEAD has that commit in its history
	mergeGone                        // git was told to give it up, or HEAD has left it
)

func (r *repo) mergeState(ctx context.Context, step undoStep) (mergeState, error) {
	now := readHead(ctx, r.Repo)
	if now == step.move.from {
		merging := readLine(filepath.Join(r.GitDir, mergeHeadFile))
		if merging == step.merging || merging == "" && r.Index().Unmerged {
			return mergeOpen, nil
		}
		return mergeGone, nil
	}
	if joined, err := r.contains(ctx, now.head, step.merging); err != nil || !joined {
		return mergeGone, err
	}
	parents, err := r.lines(ctx, "", "rev-parse", now.head+"^@")
	if now.branch == step.move.from.branch && slices.Equal(parents, []string{step.move.from.head, step.merging}) {
		return mergeCommitted, err
	}
	return mergeBuiltOn, err
}

// abandon takes back a merge that waits, or that the last commit concluded, as far as its conflicts go.
// It returns the move that is left to reverse.
func (r *repo) abandon(ctx context.Context, step undoStep) (move, error) {
	state, err := r.mergeState(ctx, step)
	if err != nil || state > mergeCommitted {
		return step.move, err
	}
	if state == mergeCommitted {
		step.move.to.head = readHead(ctx, r.Repo).head
		if err := r.run(ctx, "", "update-ref", backupPrefix+step.move.to.head, step.move.to.head); err != nil {
			return step.move, err
		}
	}
	// MERGE_HEAD goes first, for the reason that it came last.
	for _, name := range []string{mergeHeadFile, mergeMessageFile} {
		if err := os.Remove(filepath.Join(r.GitDir, name)); err != nil && !errors.Is(err, os.ErrNotExist) {
			return step.move, err
		}
	}
	return step.move, r.forceIndex(ctx, r.Index().Sum, reversed(step.conflicts), nil)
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
	for _, step := range u.steps {
		if _, there := repoAt(root, step.before.path); step.merging == "" || !there {
			continue
		}
		r, err := openHostRepo(ctx, root, step.before.path)
		if err != nil {
			return err
		}
		state, err := r.mergeState(ctx, step)
		if err != nil {
			return err
		}
		visit(step, state)
	}
	return nil
}

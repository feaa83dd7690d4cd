package session

import (
	"context"
	"slices"

	"github.com/sow/sow/internal/git/gitsync"
	"github.com/sow/sow/internal/state/undo"
	"github.com/sow/sow/manifest"
)

// closeMerge takes note of the end of a merge that sow left to the user. If git was told to give it up,
// the baseline goes back as after an undo: else the files that git reset would read as local edits.
func (op *Operation) closeMerge(ctx context.Context, git *gitsync.Link) error {
	if !git.Memory.Merging() {
		return nil
	}
	all, err := op.Undo.All()
	if err != nil {
		return err
	}
	merge := new(undo.Operation)
	for _, o := range all {
		if o.Git.Opens() && !o.Undone {
			merge = o
		}
	}
	err = git.CloseMerge(ctx, merge.Git, func() error {
		op.Result.Note("git_merge_abandoned",
			"the merge that `sow pull --merge` began is not in this branch, so the remote's work is still to be taken",
			"if git reset a file that had uncommitted edits, `sow restore PATH` brings them back")
		var back []manifest.Change
		for _, c := range merge.Baseline {
			back = append(back, c.Reverse())
		}
		return op.Ledger.AdvanceOffline(slices.DeleteFunc(back, func(c manifest.Change) bool { return !op.Baseline.Tree.At(c.Path).Same(c.Old) }))
	})
	if err != nil {
		return err
	}
	return op.Link.Save()
}

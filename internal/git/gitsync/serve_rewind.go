package gitsync

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"

	"github.com/sow/sow/internal/base/fault"
)

// rewind can be repeated after a kill at any step. The backups come first.
func (s server) rewind(ctx context.Context, q rewind) (a rewound, err error) {
	r, err := openRepo(ctx, s.root, s.path)
	if err != nil {
		return a, err
	}
	now := readRepo(ctx, s.path, r.Repo)
	branches, err := r.refsUnder(ctx, headsPrefix)
	if err != nil {
		return a, err
	}
	if q.to, err = r.rewindTarget(ctx, q, now); err != nil {
		return a, err
	}
	if a.backups, err = r.backUp(ctx, q.to.head, r.stagedCommit(ctx, now.Head), now.Head, lookup(branches, q.to.branch)); err != nil {
		return a, err
	}
	if err := r.quitOperations(ctx); err != nil {
		return a, err
	}
	// It may be in the way of the other, as "fix" is of "fix/one".
	if tip := lookup(branches, q.drop); tip != "" && tip == now.Head {
		if err := r.moveBranch(ctx, q.drop, tip, ""); err != nil {
			return a, err
		}
	}
	if err := r.forceHead(ctx, q.to, lookup(branches, q.to.branch)); err != nil {
		return a, err
	}
	a.state = ReadState(ctx, s.root)
	return a, nil
}

// rewindTarget returns where HEAD can go.
func (r *repo) rewindTarget(ctx context.Context, q rewind, now RepoState) (position, error) {
	if q.snapshot {
		head, err := r.text(ctx, "", "rev-list", "--max-count=1", "--fixed-strings", "--grep="+snapshotMessage, "HEAD")
		return position{now.Branch, cmp.Or(head, now.Head)}, err
	}
	present, err := r.present(ctx, "commit", distinct(q.to.head))
	if err != nil {
		return q.to, err
	}
	if len(present) == 0 {
		q.to = position{branch: cmp.Or(q.to.branch, "main")}
	}
	inUse, err := r.checkedOut(ctx)
	if q.to.branch != now.Branch && slices.Contains(inUse, q.to.branch) {
		err = fault.New(fault.Refused, "git_branch_in_use", describe(q.to.branch)+" is checked out in another working tree",
			"find it with `sow exec --no-push -- git worktree list` and put it on another branch, then run the same command again")
	}
	return q.to, err
}

// stagedCommit returns a commit of the index on top of head, or "" if nothing is staged.
// An index with conflicts has no tree, and its versions are those of commits.
func (r *repo) stagedCommit(ctx context.Context, head string) string {
	if staged, err := r.staged(ctx, head); err != nil || len(staged) == 0 {
		return ""
	}
	tree, err := r.text(ctx, "", "write-tree")
	if err != nil {
		return ""
	}
	commit, _ := r.commit(ctx, tree, head, "What was staged before sow reset")
	return commit
}

// backUp gives a ref to each of tips that neither base nor an earlier one of them contains, and returns those.
func (r *repo) backUp(ctx context.Context, base string, tips ...string) (backups []string, err error) {
	for _, tip := range distinct(tips...) {
		covered, err := r.containsAny(ctx, append(distinct(base), backups...), tip)
		if err == nil && !covered {
			backups = append(backups, tip)
			err = r.run(ctx, "", "update-ref", backupPrefix+tip, tip)
		}
		if err != nil {
			return nil, err
		}
	}
	return backups, nil
}

func (r *repo) containsAny(ctx context.Context, tips []string, commit string) (bool, error) {
	for _, tip := range tips {
		if contained, err := r.contains(ctx, tip, commit); err != nil || contained {
			return contained, err
		}
	}
	return false, nil
}

// quitOperations ends the commands that span several commits, and leaves HEAD and the files alone. A reset ends the others.
func (r *repo) quitOperations(ctx context.Context) error {
	for _, op := range []struct{ marker, command string }{
		{"rebase-apply/applying", "am"}, {"rebase-apply", "rebase"}, {"rebase-merge", "rebase"}, {"sequencer", "cherry-pick"},
	} {
		if exists(filepath.Join(r.GitDir, op.marker)) {
			// git am wants to know the committer even to quit.
			if err := r.asSow().run(ctx, "", op.command, "--quit"); err != nil {
				return err
			}
		}
	}
	return nil
}

// forceHead puts HEAD at to, whose branch is at tip, and makes the index match it.
func (r *repo) forceHead(ctx context.Context, to position, tip string) error {
	if to.branch != "" {
		if err := r.moveBranch(ctx, to.branch, tip, to.head); err != nil {
			return err
		}
	}
	if err := r.moveHead(ctx, position{}, to); err != nil {
		return err
	}
	return r.run(ctx, "", "reset", "--quiet", "--mixed")
}

package gitsync

import (
	"cmp"
	"path/filepath"
	"slices"
)

// rewind can be repeated after a kill at any step. The backups come first.
func (s server) rewind(q rewind) rewound {
	r := s.open()
	defer handOver(r.Repo)
	now, branches := r.head(), r.refsUnder(headsPrefix)
	to := r.rewindTarget(q, now)
	displaced := lookup(branches, to.branch)
	backups := r.backUpBeyond(to.head, r.stagedCommit(now.head), now.head, displaced)
	r.quitOperations()
	// It may be in the way of the other, as "fix" is of "fix/one".
	if lookup(branches, q.drop) == now.head {
		r.moveBranch(q.drop, now.head, "")
	}
	r.moveBranch(to.branch, displaced, to.head)
	r.moveHead(position{}, to)
	r.run("", "reset", "--quiet", "--mixed")
	return rewound{backups, ReadState(s.ctx, s.root)}
}

// rewindTarget returns where HEAD can go.
func (r *repo) rewindTarget(q rewind, now position) position {
	if q.snapshot {
		head := r.text("", "rev-list", "--max-count=1", "--fixed-strings", "--grep="+snapshotMessage, "HEAD")
		return position{now.branch, cmp.Or(head, now.head)}
	}
	if r.firstPresent(q.to.head) == "" {
		q.to = position{branch: cmp.Or(q.to.branch, "main")}
	}
	if q.to.branch != now.branch && slices.Contains(r.checkedOut(), q.to.branch) {
		r.refuse("git_branch_in_use", describe(q.to.branch)+" is checked out in another working tree",
			"find it with `sow exec --no-push -- git worktree list` and put it on another branch, then run the same command again")
	}
	return q.to
}

// stagedCommit returns a commit of the index on top of head, or "" if nothing is staged.
// An index with conflicts has no tree, and its versions are those of commits.
func (r *repo) stagedCommit(head string) string {
	trial := r.attempt()
	if len(trial.staged(head)) == 0 {
		return ""
	}
	return trial.asSow().commit(trial.text("", "write-tree"), "What was staged before sow reset\n", head)
}

// backUpBeyond gives a ref to each of tips that neither base nor an earlier one of them contains, and returns those.
func (r *repo) backUpBeyond(base string, tips ...string) (backups []string) {
	for _, tip := range distinct(tips...) {
		holds := func(kept string) bool { return r.contains(kept, tip) }
		if !holds(base) && !slices.ContainsFunc(backups, holds) {
			r.backUp(tip)
			backups = append(backups, tip)
		}
	}
	return backups
}

// quitOperations ends the commands that span several commits, and leaves HEAD and the files alone. A reset ends the others.
func (r *repo) quitOperations() {
	for _, op := range []struct{ marker, command string }{
		{"rebase-apply/applying", "am"}, {"rebase-apply", "rebase"}, {"rebase-merge", "rebase"}, {"sequencer", "cherry-pick"},
	} {
		if exists(filepath.Join(r.GitDir, op.marker)) {
			// git am wants to know the committer even to quit.
			r.asSow().run("", op.command, "--quit")
		}
	}
}

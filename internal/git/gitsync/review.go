package gitsync

import (
	"context"
	"slices"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
)

// Review is a local branch that holds the remote's work.
type Review struct {
	Commit string
	// Changes holds what the branch changes since it parted from the local HEAD. The engine names the held ones.
	Changes []Committed
	Notes   Notes
}

// Review puts the remote's commits, and one more of its uncommitted, selected
// files, on a local branch. It changes neither side's files, index or HEAD, and
// works while the link is blocked. An existing branch moves only forward, or
// away from where an earlier Review left it.
func (l *Link) Review(ctx context.Context, branch string) (Review, error) {
	if !validName(branch) {
		return Review{}, fault.New(fault.Usage, "bad_branch", quote.Name(branch)+" is not a valid branch name",
			"give --branch a name such as review/agent")
	}
	if err := l.needCommits("--branch"); err != nil {
		return Review{}, err
	}
	p := l.openTop(ctx)
	p.needUnused(branch)
	work := p.fetch(order{commit: true, paths: filter(p.remoteDirty(), l.Selected)}).work
	if work == "" {
		p.fail(fault.New(fault.Failed, "git_nothing", "the remote has neither commits nor files to commit", "run `sow push` first"))
	}
	p.needFit(work)
	branches := p.refsUnder(headsPrefix)
	p.needRoom(branches, branch, "git")
	old := lookup(branches, branch)
	if !p.contains(work, old) && old != lookup(l.Memory.reviews, branch) {
		p.refuse("git_branch_exists", describe(branch)+" has commits of its own", "give --branch another name")
	}
	p.moveBranch(branch, old, work)
	if p.failed() {
		return Review{}, p.Err()
	}
	l.Memory.reviews = append(slices.DeleteFunc(l.Memory.reviews, func(r ref) bool { return r.name == branch }), ref{branch, work})
	base := p.mergeBase(p.local.Head, work)
	look := "git log --patch " + quote.Shell(branch) + " --"
	if base != "" {
		look = "git diff " + quote.Shell("HEAD..."+branch) + " --"
	}
	note := Note{Code: "git_review", Message: "your files, index and HEAD are as they were", Next: "see the work with `" + look + "`"}
	return Review{work, p.committed(p.diff(base, work)), Notes{note}}, p.Err()
}

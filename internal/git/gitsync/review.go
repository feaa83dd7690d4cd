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
		return Review{}, fault.New(fault.Usage, "bad_branch", quote.Name(branch)+" is not a valid branch name", "give --branch a name such as review/agent")
	}
	if err := l.needCommits("--branch"); err != nil {
		return Review{}, err
	}
	p, err := l.openPair(ctx, l.Local.Repos[0])
	if err != nil {
		return Review{}, err
	}
	if err := p.needUnused(ctx, branch); err != nil {
		return Review{}, err
	}
	dirty, err := l.remoteDirty("")
	if err != nil {
		return Review{}, err
	}
	f, err := l.fetch(ctx, p, order{commit: true, paths: filter(dirty, l.Selected)})
	if err != nil {
		return Review{}, err
	}
	if f.work == "" {
		return Review{}, fault.New(fault.Failed, "git_nothing", "the remote has neither commits nor files to commit", "run `sow push` first")
	}
	if err := p.needFit(ctx, f.work); err != nil {
		return Review{}, err
	}
	branches, err := p.refsUnder(ctx, headsPrefix)
	if err != nil {
		return Review{}, err
	}
	if err := needRoom(branches, branch, "git"); err != nil {
		return Review{}, err
	}
	old := lookup(branches, branch)
	if forward, err := p.contains(ctx, f.work, old); err != nil {
		return Review{}, err
	} else if !forward && old != lookup(l.Memory.reviews, branch) {
		return Review{}, fault.New(fault.Refused, "git_branch_exists", describe(branch)+" has commits of its own", "give --branch another name")
	}
	if err := p.moveBranch(ctx, branch, old, f.work); err != nil {
		return Review{}, err
	}
	l.Memory.reviews = append(slices.DeleteFunc(l.Memory.reviews, func(r ref) bool { return r.name == branch }), ref{branch, f.work})
	base, err := p.mergeBase(ctx, p.local.Head, f.work)
	if err != nil {
		return Review{}, err
	}
	changes, err := p.diff(ctx, base, f.work)
	look := "git log --patch " + quote.Shell(branch) + " --"
	if base != "" {
		look = "git diff " + quote.Shell("HEAD..."+branch) + " --"
	}
	return Review{f.work, p.committed(changes), Notes{{
		Code: "git_review", Message: "your files, index and HEAD are as they were", Next: "see the work with `" + look + "`",
	}}}, err
}

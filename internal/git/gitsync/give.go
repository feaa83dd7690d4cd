package gitsync

import (
	"cmp"
	"context"
	"strings"

	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/link"
)

// homePrefix holds, on the remote, the host's branches that it was given to rebase on.
const homePrefix = sidePrefix + "home/"

// Give sends the local branch to the remote's sow/home/BRANCH, with its upstream and tags.
// It changes no file, branch or index there. It returns nil if there is no commit that may go.
func (l *Link) Give(ctx context.Context) (*link.GitMove, Notes, error) {
	if !l.SharesHistory() || l.Local.Repos[0].Head == "" {
		return nil, nil, nil
	}
	pairs, err := l.carriedPairs(ctx)
	if err != nil {
		return nil, nil, err
	}
	p := &Push{Guidance: newGuidance(), link: l, implied: map[string]int64{}}
	for _, pair := range pairs {
		if _, there := l.Remote.own(pair.local.Path); there && pair.local.Head != "" {
			if err := p.give(ctx, &pushLeg{pair: pair}); err != nil {
				return nil, nil, err
			}
		}
	}
	if len(p.legs) == 0 || p.legs[0].local.Path != "" {
		return nil, p.Notes, nil
	}
	top := p.legs[0]
	l.Memory.given, l.Memory.deepen = top.local.position(), false
	theirs, err := l.preview(ctx, top.pair)
	if err != nil {
		return nil, nil, err
	}
	commits, err := top.countCommits(ctx, []string{top.local.Head}, distinct(theirs.head))
	return &link.GitMove{
		Action: link.Given, Branch: top.local.Branch, From: theirs.branch, Commit: top.local.Head, Commits: commits,
		Ref: strings.TrimPrefix(top.home().name, "remotes/"),
	}, p.Notes, err
}

// home returns the ref, named without "refs/", at which the remote is given the local HEAD.
func (p pair) home() ref {
	return ref{strings.TrimPrefix(homePrefix, "refs/") + cmp.Or(p.local.Branch, detachedSide), p.local.Head}
}

// give sends one repository's commits, and nothing that is only staged.
func (p *Push) give(ctx context.Context, leg *pushLeg) error {
	leg.creation = creation{sha256: leg.sha256()}
	refs, err := leg.localRefs(ctx, leg.local.Branch)
	if err != nil {
		return err
	}
	if err := p.inspect(ctx, leg, refs); err != nil {
		return err
	}
	delivered := len(p.legs)
	if err := p.deliver(ctx, leg, refs); err != nil || len(p.legs) == delivered {
		return err
	}
	q := leg.finishing
	q.refs = append(q.refs, leg.home())
	if err := p.link.ask(header{verbFinish, leg.local.Path}, &q, &leg.receipt); err != nil {
		return err
	}
	p.link.Remote, leg.memory.tags = leg.receipt.state, leg.tags
	return nil
}

// Move describes what [Push.Finish] did to the remote's own branch. It returns nil if that stayed.
func (p *Push) Move(ctx context.Context) (*link.GitMove, error) {
	if len(p.legs) == 0 || p.legs[0].local.Path != "" {
		return nil, nil
	}
	leg := p.legs[0]
	now, _ := p.link.Remote.own("")
	if now.position() == leg.remote.position() {
		return nil, nil
	}
	move := &link.GitMove{Action: link.Pushed, Branch: leg.local.Branch, From: now.Branch, Commit: leg.local.Head}
	if p.options.Lead {
		move.Action = link.Led
	}
	had, err := leg.present(ctx, "commit", distinct(leg.remote.Head))
	if err == nil {
		move.Commits, err = leg.countCommits(ctx, distinct(leg.local.Head), had)
	}
	return move, err
}

// Unpushed says what git has to push, if anything.
func (l *Link) Unpushed(ctx context.Context) (Notes, error) {
	if !l.Check().Ahead {
		return nil, nil
	}
	note := Note{Code: "git_to_push", Message: "git has a branch, a tag or staged changes to push"}
	if !l.SharesHistory() {
		return Notes{note}, nil
	}
	p, err := l.openPair(ctx, l.Local.Repos[0])
	if err != nil {
		return nil, err
	}
	had, err := p.present(ctx, "commit", distinct(p.remote.Head))
	if err == nil && len(had) == 0 {
		had, err = p.present(ctx, "commit", distinct(p.memory.head))
	}
	if err != nil {
		return nil, err
	}
	commits, err := p.countCommits(ctx, distinct(p.local.Head), had)
	if commits > 0 {
		note.Message = describe(p.local.Branch) + " has " + quote.Count(commits, "commit", "commits") + " to push"
	}
	return Notes{note}, err
}

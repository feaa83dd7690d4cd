package gitsync

import (
	"cmp"
	"context"
	"strings"

	"github.com/sow/sow/link"
)

// homePrefix holds, on the remote, the host's branches that it was given to rebase on.
const homePrefix = sidePrefix + "home/"

// Give sends the local branch to the remote's sow/home/BRANCH, with its upstream and tags.
// It changes no file, branch or index there. It returns nil if there is no commit that may go.
func (l *Link) Give(ctx context.Context) (*link.GitMove, Notes, error) {
	if !l.pullable() || l.Local.Repos[0].Head == "" {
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
		Ref: strings.TrimPrefix(homeRef(top.local.Branch), remotesPrefix),
	}, p.Notes, err
}

func homeRef(branch string) string { return homePrefix + cmp.Or(branch, detachedSide) }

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
	q := leg.settlement
	q.refs = append(q.refs, ref{strings.TrimPrefix(homeRef(leg.local.Branch), "refs/"), leg.local.Head})
	if err := p.link.ask(header{verbSettle, leg.local.Path}, &q, &leg.receipt); err != nil {
		return err
	}
	p.link.Remote, leg.memory.tags = leg.receipt.state, leg.tags
	return nil
}

// Led describes a push that took the remote to the new local branch. It returns nil before [Push.Finish] has done that.
func (p *Push) Led(ctx context.Context) (*link.GitMove, error) {
	if !p.options.Lead || len(p.legs) == 0 || p.link.Check().Apart {
		return nil, nil
	}
	leg := p.legs[0]
	commits, err := leg.countCommits(ctx, distinct(leg.local.Head), distinct(leg.remote.Head))
	return &link.GitMove{Action: link.Led, Branch: leg.local.Branch, From: leg.local.Branch, Commit: leg.local.Head, Commits: commits}, err
}

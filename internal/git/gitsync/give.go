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
	p := l.newPush(ctx, PushOptions{})
	var top *pushLeg
	for _, pair := range l.carriedPairs(p.task) {
		leg := &pushLeg{pair: pair}
		if _, there := l.Remote.own(pair.local.Path); there && pair.local.Head != "" && p.give(leg) && pair.local.Path == "" {
			top = leg
		}
	}
	if top == nil || p.failed() {
		return nil, p.Notes, p.Err()
	}
	l.Memory.given, l.Memory.deepen = top.local.position(), false
	theirs := top.preview()
	return &link.GitMove{
		Action: link.Given, Branch: top.local.Branch, From: theirs.branch, Commit: top.local.Head,
		Commits: top.countCommits([]string{top.local.Head}, theirs.head), Ref: strings.TrimPrefix(top.home().name, "remotes/"),
	}, p.Notes, p.Err()
}

// home returns the ref, named without "refs/", at which the remote is given the local HEAD.
func (p pair) home() ref {
	return ref{strings.TrimPrefix(homePrefix, "refs/") + cmp.Or(p.local.Branch, detachedSide), p.local.Head}
}

// give sends one repository's commits, and nothing that is only staged. It reports whether they went.
func (p *Push) give(leg *pushLeg) bool {
	leg.creation = creation{sha256: leg.sha256()}
	refs := leg.localRefs(leg.local.Branch)
	p.inspect(leg, refs)
	if !p.deliver(leg, refs) {
		return false
	}
	leg.finishing.refs = append(leg.finishing.refs, leg.home())
	leg.receipt = ask[receipt](leg.pair, verbFinish, &leg.finishing)
	leg.giveLFS()
	if p.failed() {
		return false
	}
	p.link.Remote, leg.memory.tags = leg.receipt.state, leg.tags
	return true
}

// Move describes what [Push.Finish] did to the remote's own branch. It returns nil if that stayed.
func (p *Push) Move() (*link.GitMove, error) {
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
	move.Commits = leg.countCommits([]string{leg.local.Head}, leg.lastKnown(leg.remote.Head))
	return move, p.Err()
}

// lastKnown returns the first of heads that is here, or else, as in a new clone, the last such commit that the sides agreed on.
func (p pair) lastKnown(heads ...string) string {
	if heads[0] == "" {
		return p.firstPresent(heads...)
	}
	return p.firstPresent(append(heads, p.memory.earlier...)...)
}

// Unpushed says what git has to push, if anything. It names the remote's own reset for as long as that stands.
func (l *Link) Unpushed(ctx context.Context) (Notes, error) {
	verdict := l.Check()
	mayBeReset := l.SharesHistory() && verdict.Blocked == nil && !l.level()
	if !verdict.Ahead && !mayBeReset {
		return nil, nil
	}
	note := Note{Code: "git_to_push", Message: "git has a branch, a tag or staged changes to push"}
	if !l.SharesHistory() {
		return Notes{note}, nil
	}
	p := l.openTop(ctx)
	if notes := p.askTakenBack(p.remote.Head); notes != nil || !verdict.Ahead {
		return notes, p.Err()
	}
	if commits := p.countCommits([]string{p.local.Head}, p.lastKnown(p.remote.Head, p.memory.head)); commits > 0 {
		note.Message = describe(p.local.Branch) + " has " + quote.Count(commits, "commit", "commits") + " to push"
	}
	return Notes{note}, p.Err()
}

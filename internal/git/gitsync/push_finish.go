package gitsync

import (
	"cmp"
	"slices"

	"github.com/sow/sow/internal/base/codec"
	"github.com/sow/sow/internal/base/quote"
)

// FinishEarly returns what Finish would ask of new repositories, which does not depend on how the
// files fare. The remote is to [Serve] each once it has answered for those, and then Collect is due.
func (p *Push) FinishEarly() (requests [][]byte) {
	for _, leg := range p.legs {
		if leg.finishing.goal.from.head == "" && !leg.early && !leg.gives {
			leg.early, p.uncollected = true, append(p.uncollected, leg)
			requests = append(requests, codec.Append([]byte{pieceLast}, header{verbFinish, leg.local.Path}.with(&leg.finishing)))
		}
	}
	return requests
}

// Collect reads the answers to the last FinishEarly.
func (p *Push) Collect() (err error) {
	for _, leg := range p.uncollected {
		err = cmp.Or(err, receiveValue(p.link.Channel, &leg.receipt))
	}
	p.uncollected = nil
	return err
}

// Finish moves the remote's branch and index, once the engine has sent the
// files. applied reports whether a path is now the same on both sides, or
// differs only by an edit that the remote made on top: it is false for a
// conflict, and for a file that was skipped.
func (p *Push) Finish(applied func(path string) bool) error {
	if p.snapshot != nil {
		return p.finishSnapshot()
	}
	if len(p.legs) == 0 {
		return nil
	}
	l := p.link
	fetched := l.Memory.fetched == l.Remote.refsSum() ||
		!slices.ContainsFunc(p.legs, func(leg *pushLeg) bool { return leg.remote.Head != "" || len(leg.report.branches) > 0 })
	together := true
	for _, leg := range p.legs {
		together = p.finishLeg(leg, applied) && together
	}
	if p.failed() {
		return p.Err()
	}
	if p.deferred {
		l.Memory.deepen = true
	} else if !p.unfinished {
		l.Memory.pushed, l.Memory.deepen = l.pushMark(), false
	}
	// What the remote did meanwhile is still to be pulled.
	if fetched = fetched && !slices.ContainsFunc(p.legs, func(leg *pushLeg) bool { return leg.disturbed(l.Remote) }); fetched {
		l.Memory.fetched = l.Remote.refsSum()
	}
	if fetched && together {
		l.Memory.pulled = l.pullMark()
	}
	return nil
}

// finishLeg reports whether the remote's HEAD and index now equal the local ones.
func (p *Push) finishLeg(leg *pushLeg, applied func(string) bool) bool {
	q, path := leg.finishing, leg.local.Path
	// A remote without commits has none to mistake a missing file for, and a switch has been checked beforehand.
	if q.move && q.goal.from.head != "" && !p.Switching {
		commits := leg.diff(leg.firstPresent(q.goal.from.head), q.goal.to.head)
		arrived := func(path string) bool { return applied(path) || !p.link.Selected(path) }
		if behind := leg.unapplied(commits, arrived); len(behind) > 0 {
			q.move, p.unfinished = false, true
			why, next := "until "+quote.Some(behind)+" can be sent", "settle that with `sow resolve`"
			if absence, ok := leg.firstAbsence(commits); ok {
				why, next = "while "+absence.String(), absence.Remedy(p.link.Root)
			}
			p.pending("git_not_moved", "the remote's branch stays behind"+where(path)+" "+why, next+", then run `sow push`")
		}
		q.goal.skipped = leg.unapplied(q.goal.staged, arrived)
		p.unfinished = p.unfinished || len(q.goal.skipped) > 0
	}
	if leg.gives {
		q.refs = append(q.refs, leg.home())
	}
	if !leg.early {
		leg.receipt = ask[receipt](leg.pair, verbFinish, &q)
	}
	if leg.gives {
		leg.giveLFS()
	}
	if p.failed() {
		return false
	}
	if leg.gives && path == "" {
		p.link.Memory.given = leg.local.position()
	}
	a := leg.receipt
	p.link.Remote, leg.memory.tags = a.state, leg.tags
	if a.lacksLFS && q.goal.from.head == "" {
		p.note("git_lfs_missing", "git-lfs is not installed on the remote, so git there sees LFS files as modified",
			"install git-lfs there")
	}
	if len(a.unsafe) > 0 {
		p.unfinished = true
		p.pending("git_not_moved", "the remote's branch stays behind"+where(path)+": it has staged its own "+quote.Some(a.unsafe),
			unstageRemote(path))
	}
	if !q.move || len(a.unsafe) > 0 {
		return false
	}
	leg.memory.met(q.goal, a.outcome)
	leg.unmarkWatched()
	leg.memory.branch = leg.local.Branch
	if path == "" {
		// A floating HEAD stands for the remote's branch.
		leg.memory.branch = cmp.Or(leg.local.Branch, q.goal.to.branch)
		p.link.Memory.Branch = leg.memory.branch
	}
	p.Moved = p.Moved || q.goal.from != q.goal.to
	now, _ := a.state.own(path)
	return len(a.kept) == 0 && now.position() == q.goal.to && now.Index == a.index
}

// disturbed reports whether someone else changed a ref on the remote during the push, which has left it at remote.
func (leg *pushLeg) disturbed(remote State) bool {
	before := leg.receipt.before
	asFinished, _ := leg.receipt.state.own(leg.local.Path)
	now, _ := remote.own(leg.local.Path)
	// A repository that the push made has no sums to start from.
	made := leg.remote.Branches == 0 && leg.remote.Refs == 0
	return leg.receipt.raced || now != asFinished || before.Branches != leg.remote.Branches || before.Refs != leg.remote.Refs && !made ||
		now.Head != before.Head && now.Head != leg.finishing.goal.to.head
}

func unstageRemote(path string) string {
	return "commit that there, or unstage it with `" + remoteGit(path) + " reset --quiet`, then run the same command again; " +
		"what is staged has a copy there under " + backupPrefix
}

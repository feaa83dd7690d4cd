package gitsync

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/link"
)

// PullOptions are the flags of a pull that concern git.
type PullOptions struct {
	// Switch takes the local HEAD to the remote's, whatever it is on.
	Switch bool
	// Follow takes it to the remote's new branch. [Link.Follows] must hold.
	Follow bool
}

// Pull is a pull whose commits are on the side refs, and whose files are still to come.
type Pull struct {
	Guidance
	// Blocked, if set, says why no files may be pulled. The pull ends here.
	Blocked *fault.Error
	// Arriving holds what the incoming commits change, and then what the remote has staged.
	Arriving []Committed
	// Declined, which the engine sets before Prepare, has the held paths whose committed version is in no file on either side.
	Declined map[string]bool
	// Moved reports, after Finish, that a local HEAD has moved. Move says how, if that is the workspace's own.
	Moved bool
	Move  *link.GitMove

	link    *Link
	options PullOptions
	legs    []*pullLeg
	// open reports that Finish has something to record, and unfinished that the next pull must ask again.
	open, unfinished bool
	// behind reports that the remote has yet to get something from here.
	behind bool
}

// pullLeg is the pull of a repository whose HEAD or index may follow the remote's.
type pullLeg struct {
	pair
	goal    goal
	commits []change
	// shadowed holds incoming paths where something unselected lies, which git must not start to track.
	shadowed set
	// stagedOnly holds the paths whose staged version is in no file, and would be replaced.
	stagedOnly []string

	ready   bool
	move    move
	outcome outcome
}

// Pull fetches the remote's commits and plans what follows. It moves no branch.
func (l *Link) Pull(ctx context.Context, options PullOptions) (*Pull, error) {
	p := &Pull{Guidance: newGuidance(ctx), link: l, options: options}
	l.noteMissingGit(&p.Guidance)
	verdict := l.Check()
	if options.Switch {
		if err := l.needCommits("--switch"); err != nil {
			return nil, err
		}
		if busy := l.busy(); busy != nil {
			return nil, busy
		}
	} else if verdict.Blocked != nil && !options.Follow {
		blocked := *verdict.Blocked
		blocked.Class, blocked.Message = fault.Pending, blocked.Message+", so no files were pulled"
		p.Blocked = &blocked
	}
	if !verdict.Pull && !options.Switch && !options.Follow {
		return p, nil
	}
	p.open = p.Blocked == nil
	for _, pair := range l.sharedPairs(p.task) {
		f := pair.fetch(order{})
		p.add(pair.arrivals(f)...)
		if p.open {
			p.relate(pair, f)
		} else if pair.local.Path == "" && f.head != "" && f.head != pair.memory.head && verdict.Busy {
			side := l.sideName(f.branch)
			p.note(codeFetched, "the remote's commits are on "+quote.Name(side), "see them with `git log "+quote.Shell(side)+" --`")
		}
	}
	if p.failed() {
		return nil, p.Err()
	}
	l.Memory.fetched = l.Remote.refsSum()
	return p, nil
}

// needCommits refuses a flag that has no meaning unless the link carries commits.
func (l *Link) needCommits(flag string) error {
	if l.SharesHistory() {
		return nil
	}
	return fault.New(fault.Usage, "git_unavailable",
		flag+" needs a link whose two sides share git history, and this one carries only files", "run `sow pull` without it")
}

// relate decides whether one local HEAD is to follow the remote's.
func (p *Pull) relate(pair pair, f fetched) {
	local, remote, memory, options := pair.local.Head, f.head, pair.memory, p.options
	submodule := pair.local.Path != ""
	if !submodule && f.branch != pair.remote.Branch && !options.Switch && remote != "" {
		p.fail(errMoved("the remote changed branch while sow was running"))
	}
	if f.tree == "" {
		p.refuse(codeBusy, "the remote has unresolved conflicts"+where(pair.local.Path),
			"resolve and stage them there, or take the files as they are with `sow pull --branch NAME`")
	}
	leg := &pullLeg{pair: pair}
	leg.goal = goal{from: pair.local.position(), to: position{pair.local.Branch, remote}, staged: f.staged, shared: memory.staged}
	if (options.Switch || options.Follow) && !submodule {
		leg.goal.to.branch = f.branch
	}
	base := pair.mergeBase(local, remote)
	unmoved := memory.stays(remote, local, base)
	switch {
	case options.Switch && (base != local || leg.goal.to.branch != pair.local.Branch):
		p.prepareSwitch(leg)
	case options.Follow && !submodule && base != local:
		p.fail(errMoved("the remote's branch changed while sow was running"))
	case options.Follow && !submodule:
		p.follow(leg)
	case remote == "" && pair.remote.Index == 0: // the first push has not finished
		p.behind = true
	case local == remote, base == local && (!unmoved || options.Switch),
		submodule && pair.local.Branch == "" && local == memory.head && remote != "":
		p.follow(leg)
	case unmoved:
		p.behind = true
	case base == remote:
		p.behind = true
		p.add(pair.askTakenBack(remote)...)
		p.leaveMerged(pair, remote)
	default:
		p.diverge(pair, f, base)
	}
}

func (p *Pull) follow(leg *pullLeg) {
	leg.commits = leg.diff(leg.goal.from.head, leg.goal.to.head)
	leg.shadowed, leg.stagedOnly = set{}, leg.findStagedOnly()
	arriving := slices.Concat(leg.commits, leg.goal.staged)
	for _, ch := range arriving {
		here, path := filepath.Join(leg.Top, ch.path), leg.inWorkspace(ch.path)
		hidden := ch.to.mode != "" && !p.link.Selected(path) && exists(here)
		newSubmodule := ch.to.mode == modeGitlink && ch.from.mode != modeGitlink
		if hidden || newSubmodule && exists(filepath.Join(here, ".git")) && !p.link.Memory.knows(path) {
			leg.shadowed[ch.path] = true
		}
	}
	p.Arriving = append(p.Arriving, leg.committed(arriving)...)
	p.legs = append(p.legs, leg)
}

func (leg *pullLeg) shadowedIn(changes []change) []string {
	return filter(pathsOf("", changes), leg.shadowed.has)
}

// toClear returns the advice for local files that are in the way: move, unless one of them must not be moved yet.
func (p pair) toClear(paths []string, move string) string {
	for _, path := range paths {
		if path = p.inWorkspace(path); p.link.InUse != nil && p.link.InUse(path) {
			return quote.Name(path) + " is a database in use; " + fault.CloseDatabase
		}
	}
	return move
}

// leaveMerged keeps the files of remote commits that the user has merged from arriving a second time.
func (p *Pull) leaveMerged(pair pair, remote string) {
	if pair.contains(remote, pair.memory.head) {
		p.unfinished, pair.remote.Head = true, remote
		pair.merged(&p.Guidance, p.joined, pair.remoteDirty())
	}
}

func (p *Pull) diverge(pair pair, f fetched, base string) {
	incoming := pair.parted(f.head, base)
	pair.addPaths(p.leave, pathsOf("", incoming))
	p.Arriving = append(p.Arriving, pair.committed(incoming)...)
	p.Diverged, p.unfinished = true, true
	message, next := "both sides have new commits", "join them with `sow pull --merge`"
	if pair.local.Head == pair.memory.head {
		message, next = "the remote has rewritten commits", next+", or take just its version with `sow pull --switch`"
	}
	side := quote.Name(p.link.sideName(f.branch))
	p.pending(link.CodeDiverged, message+where(pair.local.Path)+"; the remote's are on "+side+", and their files were left alone", next)
}

// prepareSwitch refuses to move HEAD over anything that exists only here.
func (p *Pull) prepareSwitch(leg *pullLeg) {
	refuse := func(message, next string) { p.refuse("git_not_carried", message+where(leg.local.Path), next) }
	p.follow(leg)
	leg.needFit(leg.goal.to.head)
	m, o := leg.planMove(leg.goal)
	if len(o.unsafe) > 0 {
		refuse("the switch would replace your staged "+quote.Some(o.unsafe), "commit that, then run the same command again")
	}
	if shadowed := leg.shadowedIn(leg.commits); len(shadowed) > 0 {
		refuse("the remote has committed "+quote.Some(shadowed)+", which exists here outside the selection",
			leg.toClear(shadowed, "move that away, then run the same command again"))
	}
	if !leg.contains(m.to.head, m.displaced) && m.displaced != leg.memory.head && !slices.Contains(leg.memory.tips, m.displaced) {
		refuse(describe(m.to.branch)+" has commits here that the remote lacks",
			"join both sides' work with `sow pull --merge`, or put the remote's on another branch with `sow pull --branch NAME`")
	}
	if m.to.branch != m.from.branch && m.to.branch != "" {
		leg.needUnused(m.to.branch)
		leg.needRoom(leg.refsUnder(headsPrefix), m.to.branch, leg.git())
	}
	leg.guideSwitch(&p.Guidance, leg.goal, leg.dirty(), p.link.LocalAbsences)
}

// needUnused refuses a branch that a working tree has checked out.
func (r *repo) needUnused(branch string) {
	if slices.Contains(r.checkedOut(), branch) {
		r.refuse("git_branch_in_use", describe(branch)+" is checked out in a working tree here",
			"name another branch with `sow pull --branch NAME`")
	}
}

// Blobs returns the content of Arriving, which spares the files a second crossing.
func (p *Pull) Blobs() *Blobs {
	return newBlobs(p.ctx, func(into versionsByPath) {
		for _, c := range p.Arriving {
			if !c.After.Absent() {
				into[c.Path] = c.After
			}
		}
	})
}

// Prepare decides what moves, once the engine has applied the files, and
// returns the Undo to store before Finish. It changes nothing.
//
// applied reports whether the pull took the remote's version of a path, or had
// none to take. It is false for a conflict, a skipped or unrequested path, and
// a held one. A commit can differ from the remote's tree, so it is also false
// where the version in Arriving would be held or left out.
func (p *Pull) Prepare(applied func(path string) bool) (Undo, error) {
	undo := Undo{pushed: p.link.Memory.pushed, taken: p.link.Memory.taken}
	for _, leg := range p.legs {
		if why, next := p.plan(leg, applied); why != "" {
			p.unfinished = true
			side := quote.Name(p.link.sideName(leg.remote.Branch)) + where(leg.local.Path)
			p.pending("git_not_advanced", "the remote's commits are on "+side+", and HEAD stays where it is: "+why, next)
			continue
		}
		p.spareStagedOnly(leg)
		leg.ready = true
		p.unfinished = p.unfinished || len(leg.goal.skipped) > 0
		p.behind = p.behind || len(leg.outcome.kept) > 0
		if leg.move.from != leg.move.to || len(leg.move.edits) > 0 {
			undo.steps = append(undo.steps, undoStep{before: *leg.memory, move: leg.move})
		}
	}
	return undo, p.Err()
}

// plan plans the move of one repository, or says why it must stay and what to do about that.
func (p *Pull) plan(leg *pullLeg, applied func(string) bool) (why, next string) {
	if shadowed := leg.shadowedIn(leg.commits); len(shadowed) > 0 {
		return "they add " + quote.Some(shadowed) + ", which exists here outside the selection",
			leg.toClear(shadowed, "have the remote stop tracking that, or move the local one away, then run `sow pull`")
	}
	if unfit := leg.unfit(leg.goal.to.head); unfit != nil {
		return unfit.Message, unfit.Next
	}
	if behind := leg.unapplied(leg.commits, applied); len(behind) > 0 && !p.Switching {
		return p.explainUnapplied(transform(behind, leg.inWorkspace))
	}
	// What the remote has unstaged stays staged here while its file waits.
	unapplied := leg.unapplied(slices.Concat(leg.goal.staged, leg.goal.shared), applied)
	leg.goal.skipped = slices.Concat(unapplied, leg.shadowedIn(leg.goal.staged), leg.findFlaws(nil, leg.goal.staged).paths())
	leg.move, leg.outcome = leg.planMove(leg.goal)
	if len(leg.outcome.unsafe) > 0 {
		return "you have staged your own " + quote.Some(leg.outcome.unsafe),
			"what is staged has a copy at " + leg.backUpIndex() + "; unstage it with `" + leg.git() + " reset --quiet`, then run `sow pull`"
	}
	return "", ""
}

// explainUnapplied says why the commits that change paths must wait, and what to do about that.
func (p *Pull) explainUnapplied(paths []string) (why, next string) {
	const again = ", then run `sow pull`"
	if absence, ok := p.link.absenceOver(paths[0]); ok {
		return absence.String(), absence.Remedy(p.link.Root) + again
	}
	if open := filter(paths, func(path string) bool { return !p.Declined[path] }); len(open) > 0 {
		return "they change " + quote.Some(open) + ", which was not applied",
			"settle that with `sow resolve` or `sow pull PATH`, or have the remote commit the file as it is there; then run `sow pull`"
	}
	return "they change " + quote.Some(paths) + ", which is held, and is not what the remote's file has", p.link.CommitThere(paths) + again
}

// Finish moves what Prepare decided on.
func (p *Pull) Finish() error {
	if !p.open || p.failed() {
		return p.Err()
	}
	l := p.link
	nothingToPush := l.Memory.pushed.sender == l.pushMark().sender && !p.behind && !p.unfinished
	for _, leg := range filter(p.legs, func(leg *pullLeg) bool { return leg.ready }) {
		leg.apply(leg.move)
		if p.failed() {
			return p.Err()
		}
		leg.ready = false
		sent := l.Memory.lastTaken().sent
		leg.memory.met(leg.goal, leg.outcome)
		leg.memory.received = leg.receivedAfter()
		p.Moved = p.Moved || leg.move.from != leg.move.to
		if leg.local.Path != "" {
			continue
		}
		to := leg.goal.to
		branch := to.branch
		if l.Local.Floating {
			branch = leg.remote.Branch
		}
		l.Memory.Branch, leg.memory.branch = branch, branch
		l.Memory.taken = taken{head: to.head, sent: sent, from: branch, into: branch}
		if leg.move.from != to {
			p.describeMove(leg)
		}
	}
	before := l.Local
	l.Local = ReadState(p.ctx, l.Root)
	if !p.unfinished {
		l.Memory.pulled = l.pullMark()
	}
	if nothingToPush && p.reached(before) {
		l.Memory.pushed = l.pushMark()
	}
	return p.Err()
}

func (p *Pull) describeMove(leg *pullLeg) {
	to := leg.move.to
	p.Move = &link.GitMove{Action: link.FastForwarded, Branch: to.branch, From: to.branch, Commit: to.head}
	switch {
	case p.options.Follow:
		p.Move.Action = link.Followed
	case p.Switching:
		p.Move.Action = link.Switched
	}
	p.Move.Commits = leg.countCommits([]string{to.head}, leg.move.from.head)
}

// reached reports that nothing was committed, staged or tagged here while the pull ran, which found git at before.
func (p *Pull) reached(before State) bool {
	return slices.EqualFunc(before.Repos, p.link.Local.Repos, func(want, now RepoState) bool {
		for _, leg := range p.legs {
			if leg.local.Path == want.Path {
				want.Branch, want.Head, want.Index = leg.goal.to.branch, leg.goal.to.head, leg.ownIndex
			}
		}
		want.Branches = now.Branches
		return want == now
	})
}

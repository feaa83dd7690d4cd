package gitsync

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"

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
	p := &Pull{Guidance: newGuidance(), link: l, options: options}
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
	for _, local := range l.Local.Repos {
		if _, ok := l.Remote.own(local.Path); !ok || local.Path != "" && !l.Memory.knows(local.Path) {
			continue
		}
		pair, err := l.openPair(ctx, local)
		if err != nil {
			return nil, err
		}
		f, err := l.fetch(ctx, pair, order{})
		if err != nil {
			return nil, err
		}
		p.Notes = append(p.Notes, l.arrivals(local.Path, f)...)
		if p.Blocked != nil {
			if local.Path == "" && f.head != "" && f.head != pair.memory.head && verdict.Busy {
				p.note(codeFetched, "the remote's commits are on "+quote.Name(l.sideName(f.branch)),
					"see them with `git log "+quote.Shell(l.sideName(f.branch))+" --`")
			}
			continue
		}
		if err := p.relate(ctx, pair, f); err != nil {
			return nil, err
		}
	}
	l.Memory.fetched = l.Remote.refsSum()
	return p, nil
}

// needCommits refuses a flag that has no meaning unless the link carries commits.
func (l *Link) needCommits(flag string) error {
	if l.SharesHistory() {
		return nil
	}
	return fault.New(fault.Usage, "git_unavailable", flag+" needs a link whose two sides share git history, and this one carries only files",
		"run `sow pull` without it")
}

// sideName returns the short name of the side ref for a branch of the remote.
func (l *Link) sideName(branch string) string {
	return strings.TrimPrefix(l.sideRefs(), remotesPrefix) + cmp.Or(branch, detachedSide)
}

// relate decides whether one local HEAD is to follow the remote's.
func (p *Pull) relate(ctx context.Context, pair pair, f fetched) error {
	local, remote, memory, options := pair.local.Head, f.head, pair.memory, p.options
	submodule := pair.local.Path != ""
	if !submodule && f.branch != pair.remote.Branch && !options.Switch && remote != "" {
		return errMoved("the remote changed branch while sow was running")
	}
	if f.tree == "" {
		return fault.New(fault.Refused, codeBusy, "the remote has unresolved conflicts"+where(pair.local.Path),
			"resolve and stage them there, or take the files as they are with `sow pull --branch NAME`")
	}
	base, err := pair.mergeBase(ctx, local, remote)
	if err != nil {
		return err
	}
	leg := &pullLeg{pair: pair, goal: goal{from: pair.local.position(), to: position{pair.local.Branch, remote}, staged: f.staged, shared: memory.staged}}
	if (options.Switch || options.Follow) && !submodule {
		leg.goal.to.branch = f.branch
	}
	unmoved := memory.stays(remote, local, base)
	switch {
	case options.Switch && (base != local || leg.goal.to.branch != pair.local.Branch):
		return p.prepareSwitch(ctx, leg)
	case options.Follow && !submodule && base != local:
		return errMoved("the remote's branch changed while sow was running")
	case options.Follow && !submodule:
		return p.follow(ctx, leg)
	case remote == "" && pair.remote.Index == 0: // the first push has not finished
	case local == remote, base == local && (!unmoved || options.Switch),
		submodule && pair.local.Branch == "" && local == memory.head && remote != "":
		return p.follow(ctx, leg)
	case unmoved:
	case base == remote:
		p.behind = true
		return p.leaveMerged(ctx, pair, remote)
	default:
		return p.diverge(ctx, pair, f, base)
	}
	p.behind = true
	return nil
}

func (p *Pull) follow(ctx context.Context, leg *pullLeg) (err error) {
	if leg.commits, err = leg.diff(ctx, leg.goal.from.head, leg.goal.to.head); err != nil {
		return err
	}
	leg.shadowed, leg.stagedOnly = set{}, leg.findStagedOnly(ctx)
	for _, ch := range slices.Concat(leg.commits, leg.goal.staged) {
		here := filepath.Join(leg.Top, ch.path)
		hidden := ch.to.mode != "" && !p.link.Selected(under(leg.local.Path, ch.path)) && exists(here)
		annexed := ch.to.mode == modeGitlink && ch.from.mode != modeGitlink && exists(filepath.Join(here, ".git")) &&
			!p.link.Memory.knows(under(leg.local.Path, ch.path))
		if hidden || annexed {
			leg.shadowed[ch.path] = true
		}
	}
	p.Arriving = append(p.Arriving, leg.committed(slices.Concat(leg.commits, leg.goal.staged))...)
	p.legs = append(p.legs, leg)
	return nil
}

func (leg *pullLeg) shadowedIn(changes []change) []string {
	return filter(pathsOf("", changes), func(path string) bool { return leg.shadowed[path] })
}

// leaveMerged keeps the files of remote commits that the user has merged from arriving a second time.
func (p *Pull) leaveMerged(ctx context.Context, pair pair, remote string) error {
	if ahead, err := pair.contains(ctx, remote, pair.memory.head); err != nil || !ahead {
		return err
	}
	p.unfinished = true
	dirty, err := p.link.remoteDirty(pair.local.Path)
	if err != nil {
		return err
	}
	pair.remote.Head = remote
	return pair.merged(ctx, &p.Guidance, p.joined, dirty)
}

func (p *Pull) diverge(ctx context.Context, pair pair, f fetched, base string) error {
	incoming, err := pair.parted(ctx, f.head, base)
	if err != nil {
		return err
	}
	pair.addPaths(p.leave, incoming)
	p.Arriving = append(p.Arriving, pair.committed(incoming)...)
	p.Diverged, p.unfinished = true, true
	message, next := "both sides have new commits", "join them with `sow pull --merge`"
	if pair.local.Head == pair.memory.head {
		message, next = "the remote has rewritten commits", next+", or take just its version with `sow pull --switch`"
	}
	side := p.link.sideName(f.branch)
	p.pending(link.CodeDiverged, message+where(pair.local.Path)+"; the remote's are on "+quote.Name(side)+", and their files were left alone", next)
	return nil
}

// prepareSwitch refuses to move HEAD over anything that exists only here.
func (p *Pull) prepareSwitch(ctx context.Context, leg *pullLeg) error {
	refuse := func(message, next string) error {
		return fault.New(fault.Refused, "git_not_carried", message+where(leg.local.Path), next)
	}
	if err := p.follow(ctx, leg); err != nil {
		return err
	}
	if err := leg.needFit(ctx, leg.goal.to.head); err != nil {
		return err
	}
	m, o, err := leg.planMove(ctx, leg.goal)
	if err != nil {
		return err
	}
	if len(o.unsafe) > 0 {
		return refuse("the switch would replace your staged "+some(o.unsafe), "commit that, then run the same command again")
	}
	if shadowed := leg.shadowedIn(leg.commits); len(shadowed) > 0 {
		return refuse("the remote has committed "+some(shadowed)+", which exists here outside the selection", "move that away, then run the same command again")
	}
	if kept, err := leg.contains(ctx, m.to.head, m.displaced); err != nil {
		return err
	} else if !kept && m.displaced != leg.memory.head && !slices.Contains(leg.memory.tips, m.displaced) {
		return refuse(describe(m.to.branch)+" has commits here that the remote lacks",
			"join both sides' work with `sow pull --merge`, or put the remote's on another branch with `sow pull --branch NAME`")
	}
	if m.to.branch != m.from.branch && m.to.branch != "" {
		if err := leg.needUnused(ctx, m.to.branch); err != nil {
			return err
		}
		branches, err := leg.refsUnder(ctx, headsPrefix)
		if err != nil {
			return err
		}
		if err := needRoom(branches, m.to.branch, gitIn(p.link.Root, leg.local.Path)); err != nil {
			return err
		}
	}
	dirty, err := leg.dirty(ctx)
	if err != nil {
		return err
	}
	return leg.guideSwitch(ctx, &p.Guidance, leg.goal, dirty)
}

// needUnused refuses a branch that a working tree has checked out.
func (r *repo) needUnused(ctx context.Context, branch string) error {
	used, err := r.checkedOut(ctx)
	if slices.Contains(used, branch) {
		return fault.New(fault.Refused, "git_branch_in_use", describe(branch)+" is checked out in a working tree here",
			"name another branch with `sow pull --branch NAME`")
	}
	return err
}

// Blobs returns the content of Arriving, which spares the files a second crossing.
func (p *Pull) Blobs(ctx context.Context) *Blobs {
	return newBlobs(ctx, func(into map[string]blob) {
		for _, c := range p.Arriving {
			if !c.After.Absent() {
				into[c.Path] = blob{c.After.repo, c.After.id}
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
func (p *Pull) Prepare(ctx context.Context, applied func(path string) bool) (Undo, error) {
	undo := Undo{pushed: p.link.Memory.pushed, taken: p.link.Memory.taken}
	for _, leg := range p.legs {
		stay := func(why, next string) {
			p.unfinished = true
			p.pending("git_not_advanced", "the remote's commits are on "+quote.Name(p.link.sideName(leg.remote.Branch))+where(leg.local.Path)+
				", and HEAD stays where it is: "+why, next)
		}
		if shadowed := leg.shadowedIn(leg.commits); len(shadowed) > 0 {
			stay("they add "+some(shadowed)+", which exists here outside the selection",
				"have the remote stop tracking that, or move the local one away, then run `sow pull`")
			continue
		}
		if unfit, err := leg.unfit(ctx, leg.goal.to.head); err != nil {
			return Undo{}, err
		} else if unfit != nil {
			stay(unfit.Message, unfit.Next)
			continue
		}
		if behind := leg.unapplied(leg.commits, applied); len(behind) > 0 && !p.Switching {
			stay("they change "+some(behind)+", which was not applied",
				"settle that with `sow resolve` or `sow pull PATH`, or have the remote commit the file as it is there; then run `sow pull`")
			continue
		}
		flawed, err := leg.findFlaws(ctx, nil, leg.goal.staged)
		if err != nil {
			return Undo{}, err
		}
		// What the remote has unstaged stays staged here while its file waits.
		unapplied := leg.unapplied(slices.Concat(leg.goal.staged, leg.goal.shared), applied)
		leg.goal.skipped = slices.Concat(unapplied, leg.shadowedIn(leg.goal.staged), flawed.paths())
		if leg.move, leg.outcome, err = leg.planMove(ctx, leg.goal); err != nil {
			return Undo{}, err
		}
		if len(leg.outcome.unsafe) > 0 {
			backup, err := leg.backUpIndex(ctx)
			if err != nil {
				return Undo{}, err
			}
			stay("you have staged your own "+some(leg.outcome.unsafe), "what is staged has a copy at "+backup+
				"; unstage it with `"+gitIn(p.link.Root, leg.local.Path)+" reset --quiet`, then run `sow pull`")
			continue
		}
		if err := p.spareStagedOnly(ctx, leg); err != nil {
			return Undo{}, err
		}
		leg.ready = true
		p.unfinished = p.unfinished || len(leg.goal.skipped) > 0
		p.behind = p.behind || len(leg.outcome.kept) > 0
		if leg.move.from != leg.move.to || len(leg.move.edits) > 0 {
			undo.steps = append(undo.steps, undoStep{before: *leg.memory, move: leg.move})
		}
	}
	return undo, nil
}

// Finish moves what Prepare decided on.
func (p *Pull) Finish(ctx context.Context) error {
	if !p.open {
		return nil
	}
	l := p.link
	nothingToPush := l.Memory.pushed.sender == l.pushMark().sender && !p.behind && !p.unfinished
	for _, leg := range filter(p.legs, func(leg *pullLeg) bool { return leg.ready }) {
		if err := leg.apply(ctx, leg.move); err != nil {
			return err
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
			if err := p.describeMove(ctx, leg); err != nil {
				return err
			}
		}
	}
	before := l.Local
	l.Local = ReadState(ctx, l.Root)
	if !p.unfinished {
		l.Memory.pulled = l.pullMark()
	}
	if nothingToPush && p.reached(before) {
		l.Memory.pushed = l.pushMark()
	}
	return nil
}

func (p *Pull) describeMove(ctx context.Context, leg *pullLeg) (err error) {
	to := leg.move.to
	p.Move = &link.GitMove{Action: link.FastForwarded, Branch: to.branch, From: to.branch, Commit: to.head}
	switch {
	case p.options.Follow:
		p.Move.Action = link.Followed
	case p.Switching:
		p.Move.Action = link.Switched
	}
	p.Move.Commits, err = leg.countCommits(ctx, distinct(to.head), distinct(leg.move.from.head))
	return err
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

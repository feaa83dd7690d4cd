package gitsync

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/sow/sow/link"
)

// PushOptions are the flags of a seed or push that concern git.
type PushOptions struct {
	// Switch takes the remote to the local HEAD, whatever it is on.
	Switch bool
	// Lead takes it to the branch that was made here. [Link.Leads] must hold.
	Lead bool
	// FromOrigin has the remote fetch what it can from a public origin.
	FromOrigin bool
	// HeadStart is taken over if its guess holds, and stopped otherwise.
	HeadStart *HeadStart
}

// Push is a push whose objects are on the remote, and whose files are still to go.
type Push struct {
	Guidance
	// Moved reports, after Finish, that a HEAD on the remote has moved.
	Moved bool
	// Cached reports that the remote downloaded packs from the cache.
	Cached bool

	link    *Link
	options PushOptions
	legs    []*pushLeg
	// uncollected are the early legs whose receipts are still to be read.
	uncollected []*pushLeg
	snapshot    *snapshot
	// implied gives the size that a path's file has if it equals its blob.
	implied map[string]int64
	// unfinished reports that the next push has work to do even if nothing changes.
	unfinished bool
	// deferred means that it has left older history for the next.
	deferred bool
}

// pushLeg is the push of one repository.
type pushLeg struct {
	pair
	creation  creation
	finishing finishRequest
	// tags is what memory.tags becomes.
	tags uint64
	// report is what the remote said of itself.
	report report
	// receipt is its answer to the finishRequest.
	receipt receipt
	// early means that the request went with the files.
	early bool
	// gives means that the remote's HEAD cannot follow, and that it gets the branch to rebase on.
	gives bool
}

// Push sends the objects that the remote lacks, and creates its repositories
// and their directories. It moves nothing. If Check is Blocked, so is Push,
// unless it switches or leads.
func (l *Link) Push(ctx context.Context, options PushOptions) (*Push, error) {
	if !options.Switch && !options.FromOrigin && options.HeadStart.fits(l) {
		return options.HeadStart.finish(l)
	}
	options.HeadStart.Stop()
	p := l.newPush(ctx, options)
	l.noteMissingGit(&p.Guidance)
	verdict := l.Check()
	crossesOver := options.Switch || options.Lead
	if verdict.Busy || verdict.Apart && !crossesOver {
		return nil, verdict.Blocked
	}
	if !verdict.Push && (!crossesOver || !l.active()) {
		return p, nil
	}
	if l.Memory.Mode == ModeUndecided {
		p.decideMode()
	}
	switch {
	case l.Memory.Mode == ModeSnapshot && !l.offline:
		p.prepareSnapshot()
	case l.Memory.Mode == ModeFull && !l.Local.Enclosed:
		for _, pair := range l.carriedPairs(p.task) {
			p.carry(&pushLeg{pair: pair})
		}
	}
	return p, p.Err()
}

func (l *Link) newPush(ctx context.Context, options PushOptions) *Push {
	return &Push{Guidance: newGuidance(ctx), link: l, options: options, implied: map[string]int64{}}
}

// carriedPairs opens the workspace's repository and its submodules. The remote
// can write .gitmodules, so only the index makes a nested repository a submodule.
func (l *Link) carriedPairs(t *task) []pair {
	var pairs []pair
	submodules := set{"": true}
	for _, local := range l.Local.Repos {
		if !submodules[local.Path] {
			continue
		}
		p := l.openPair(t, local)
		pairs = append(pairs, p)
		if len(l.Local.Repos) == 1 {
			break
		}
		for _, path := range pathsOf(local.Path, filter(p.staged(""), change.ofSubmodule)) {
			_, frozen := l.absenceOver(path)
			submodules[path] = l.Selected(path) && !frozen
		}
	}
	return pairs
}

// Implied reports that the remote's Blobs probably give the file at path. It is safe for concurrent use.
func (p *Push) Implied(path string) bool {
	size, ok := p.implied[path]
	if !ok {
		return false
	}
	info, err := os.Lstat(filepath.Join(p.link.Root, path))
	return err == nil && info.Size() == size // a filter or other line endings change the size
}

// carry sends one repository's objects, and decides what Finish will ask for.
func (p *Push) carry(leg *pushLeg) {
	leg.creation = creation{leg.sha256(), cmp.Or(leg.local.Branch, "main")}
	if _, ok := p.link.Remote.own(leg.local.Path); !ok {
		leg.remote.Branch = leg.creation.branch
	}
	g := &leg.finishing.goal
	*g = goal{from: leg.remote.position(), to: leg.local.position()}
	if leg.remote.Index != 0 {
		g.shared = leg.memory.staged
	}
	if leg.local.Path != "" && leg.remote.Head != "" && leg.local.Branch == leg.memory.branch && !p.options.Switch {
		g.to.branch = g.from.branch // a submodule keeps a branch that the remote made for it
	}
	if leg.local.Path == "" && leg.remote.Head != "" && p.link.floats(g.from.branch) && !p.options.Switch {
		g.to.branch = g.from.branch
	}
	if g.to.head == "" && g.to.branch == "" {
		g.to.branch = leg.creation.branch
	}
	g.staged = leg.staged(leg.local.Head)
	refs := leg.localRefs(leg.local.Branch)
	p.inspect(leg, refs)
	p.relate(leg)
	if p.deliver(leg, refs) {
		p.legs = append(p.legs, leg)
	}
}

// inspect learns which commits the remote has, after any fetch from the origin.
func (p *Push) inspect(leg *pushLeg, refs localRefs) {
	var public []string
	if p.options.FromOrigin && leg.remote.Head == "" && leg.local.Head != "" {
		public = p.fetchFromOrigin(leg, refs)
	}
	if _, ok := p.link.Remote.own(leg.local.Path); !ok && len(public) == 0 {
		return
	}
	heads := []string{leg.local.Head, leg.remote.Head, leg.memory.head}
	offered := leg.presentCommits(slices.Concat(heads, targets(refs.tracking), leg.memory.tips, public)...)
	q := inspection{creation: leg.creation, commits: offered}
	q.dirty = leg.remote.Head != "" && (p.options.Switch || leg.remote.Head != leg.memory.head)
	leg.report = ask[report](leg.pair, verbInspect, &q)
	leg.report.commits = filter(offered, setOf(leg.report.commits).has)
}

// fetchFromOrigin has the remote fetch the newest commits that the origin is known to hold, and returns those that it got.
func (p *Push) fetchFromOrigin(leg *pushLeg, refs localRefs) []string {
	unpushed := leg.listCommits(leg.local.Head+"\n", "--boundary", "--not", "--remotes=origin", "--not")
	q := inspection{creation: leg.creation, commits: boundaryOf(unpushed), origin: publicURL(leg.config["remote.origin.url"])}
	if len(unpushed) == 0 {
		q.commits = []string{leg.local.Head}
	}
	if q.origin != "" && len(q.commits) > 0 {
		q.depth = p.link.Memory.History.depth()
		// The history must reach the point where each ref that goes along parts from it.
		for _, other := range targets(refs.tracking) {
			if q.depth > 0 {
				q.depth = max(q.depth, leg.countCommits(q.commits[:1], other)+1)
			}
		}
		if len(ask[report](leg.pair, verbInspect, &q).commits) > 0 {
			return q.commits
		}
	}
	p.note("git_origin_failed",
		"the remote could not fetch from the origin without credentials"+where(leg.local.Path)+", so all objects went from here", "")
	return nil
}

// relate decides whether the remote's HEAD is to follow the local one.
func (p *Push) relate(leg *pushLeg) {
	local, remote, memory := leg.local.Head, leg.remote.Head, leg.memory
	base := leg.mergeBase(local, remote)
	unmoved := memory.stays(remote, local, base)
	follows := unmoved || base == remote && !p.leavesBack(leg)
	leg.finishing.move = follows || p.options.Switch
	switch g := leg.finishing.goal; {
	case p.options.Switch && remote != "" && (!follows || g.from.branch != g.to.branch):
		p.prepareSwitch(leg)
	case unmoved:
	case follows:
		if leg.contains(remote, memory.head) {
			leg.merged(&p.Guidance, p.replaceable, slices.Concat(leg.report.dirty, leg.report.hidden))
		}
	case base == local || base == remote || local == memory.head || local == memory.sent:
	case base == "" && len(memory.tips) == 0 && slices.Contains(leg.report.commits, local):
		// An adopted clone that has the local commits, and more.
	default:
		p.Diverged, p.unfinished = true, true
		p.pending(link.CodeDiverged, "both sides have new commits"+where(leg.local.Path)+", so the local ones and their files stay here",
			"join them with `sow pull --merge`, then run `sow push`")
		leg.gives = true
		for _, path := range pathsOf(leg.local.Path, leg.parted(local, base)) {
			// The directories that only these commits make stay too.
			for ; path != "."; path = filepath.Dir(path) {
				p.leave[path] = true
			}
		}
	}
}

// prepareSwitch refuses to take the remote away from commits that have not come home.
func (p *Push) prepareSwitch(leg *pushLeg) {
	path, branch := leg.local.Path, leg.local.Branch
	home := setOf(slices.Concat(targets(leg.refsUnder(p.link.sideRefs())), leg.memory.tips))
	for _, tip := range distinct(leg.remote.Head, lookup(leg.report.branches, branch)) {
		if !home[tip] && !leg.contains(leg.local.Head, tip) {
			p.refuse("git_not_carried", "the remote has commits that have not come home"+where(path),
				"run `sow pull` to fetch them, then `sow push --switch`")
		}
	}
	if branch != leg.remote.Branch && slices.Contains(leg.report.checkedOut, branch) {
		p.refuse("git_branch_in_use", describe(branch)+" is checked out in another working tree on the remote"+where(path),
			"find it with `"+remoteGit(path)+" worktree list` and put it on another branch, then run the same command again")
	}
	p.needRoom(leg.report.branches, branch, remoteGit(path))
	leg.guideSwitch(&p.Guidance, leg.finishing.goal, leg.report.dirty, p.link.RemoteAbsences)
}

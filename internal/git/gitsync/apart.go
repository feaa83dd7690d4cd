package gitsync

import (
	"context"
	"slices"
	"strings"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/git/join"
	"github.com/sow/sow/link"
)

// Apart says why no file crosses unasked, or returns nil.
func (l *Link) Apart() *fault.Error {
	if l.Fork && !l.awaitsFirstPush() {
		return fault.New(fault.Refused, link.CodeFork, "the link "+l.Name+" is a fork, so nothing crosses unasked",
			"take its work with `sow pull --merge`")
	}
	if !l.active() {
		return nil
	}
	m, local := l.Memory, l.Local.Repos[0]
	remote, ok := l.Remote.own("")
	switch {
	case m.Mode == ModeSnapshot && remote.Head != "":
		remote.Branch = m.Branch
	case m.Mode == ModeSnapshot || !ok || l.Local.Enclosed:
		return nil
	case remote.Head == "" && (m.Mode == ModeUndecided || remote.Index == 0 || local.Branch == ""):
		return nil // the first push has not finished
	}
	if local.Branch != remote.Branch && !l.floats(remote.Branch) {
		return fault.New(fault.Refused, link.CodeApart,
			"this side is on "+describe(local.Branch)+" and the remote has the files of "+describe(remote.Branch), l.waysTogether(remote))
	}
	if taken := m.lastTaken(); taken.into != m.Branch && local.Branch == m.Branch && local.Head != taken.head {
		// A push would read the missing commits as an amend, and take them from the remote.
		return fault.New(fault.Refused, link.CodeApart,
			"the remote's work was joined into "+describe(taken.into)+", and this side is on "+describe(local.Branch),
			"join it into this branch too with `sow pull --merge`")
	}
	return nil
}

// floats reports that one side's HEAD is floating, and the other is on the link's branch. theirs is the remote's.
func (l *Link) floats(theirs string) bool {
	return l.Local.Floating && theirs == l.Memory.Branch || l.Remote.Floating && l.Local.Repos[0].Branch == l.Memory.Branch
}

// awaitsFirstPush reports that the link's first push has yet to give the remote its HEAD.
func (l *Link) awaitsFirstPush() bool {
	remote, _ := l.Remote.own("")
	return l.active() && remote.Head == "" && l.Memory.pushed == mark{}
}

// waysTogether returns the next steps for sides on different branches, the likeliest first.
func (l *Link) waysTogether(remote RepoState) string {
	m := l.Memory
	lead := "take the remote to " + describe(l.Local.Repos[0].Branch) + " with `sow push --switch`"
	ways := []string{"join the remote's work into yours with `sow pull --merge`", lead}
	if remote.Head == m.of("").head {
		// It has no new commit. Whether it has edits takes a scan to tell.
		ways = []string{lead + " (if it has uncommitted edits, first run `sow pull --merge`)"}
	}
	if m.Mode != ModeSnapshot {
		ways = append(ways, "go to its branch with `sow pull --switch`")
	}
	if m.Mode != ModeUndecided && remote.Branch == m.Branch && m.Branch != "" {
		ways = append(ways, "go back with `git switch "+quote.Shell(m.Branch)+"`")
	}
	last := len(ways) - 1
	if last > 0 {
		ways[last] = "or " + ways[last]
	}
	return strings.Join(ways, ", ")
}

// parting returns what is known without I/O of a leader that is on another branch than its follower.
func (l *Link) parting(leader, follower RepoState) join.Parting {
	return join.Parting{
		Fork:          l.Fork,
		Detached:      leader.Branch == "",
		FollowerMoved: follower.position() != position{l.Memory.Branch, l.Memory.of("").head},
		NameTaken:     leader.Branch == follower.Branch,
	}
}

// Busy reports whether a git command is unfinished in one of the repositories.
func (s State) Busy() bool {
	return slices.ContainsFunc(s.Repos, func(r RepoState) bool { return r.Busy != 0 })
}

// mayFollow reports that the sides share commits, and that neither is in the middle of a git command.
func (l *Link) mayFollow() bool { return l.SharesHistory() && l.Memory.knows("") && l.busy() == nil }

// Follows reports whether the local HEAD is to follow the remote to a branch that it made. It moves no ref.
func (l *Link) Follows(ctx context.Context) (bool, error) {
	if !l.mayFollow() {
		return false, nil
	}
	parting := l.parting(l.Remote.Repos[0], l.Local.Repos[0])
	if !parting.Follows() {
		return false, nil
	}
	p := l.openTop(ctx)
	parting.NameTaken = takesName(p.branches(), p.remote.Branch)
	if parting.Follows() {
		parting.BuildsElsewhere = !p.contains(p.preview().head, p.memory.head)
	}
	return parting.Follows() && !p.failed(), p.Err()
}

// Leads reports whether the remote is to follow the local HEAD to a branch that was made here.
func (l *Link) Leads(ctx context.Context) (bool, error) {
	if !l.mayFollow() {
		return false, nil
	}
	parting := l.parting(l.Local.Repos[0], l.Remote.Repos[0])
	if !parting.Follows() {
		return false, nil
	}
	p := l.openTop(ctx)
	parting.BuildsElsewhere = !p.contains(p.local.Head, p.memory.head)
	if parting.Follows() {
		parting.NameTaken = takesName(ask[report](p, verbInspect, &inspection{}).branches, p.local.Branch)
	}
	return parting.Follows() && !p.failed(), p.Err()
}

// takesName reports whether one of branches has name, or is in its way. Some disks fold the case of names.
func takesName(branches []ref, name string) bool {
	name = strings.ToLower(name) + "/"
	return slices.ContainsFunc(branches, func(b ref) bool {
		other := strings.ToLower(b.name) + "/"
		return strings.HasPrefix(name, other) || strings.HasPrefix(other, name)
	})
}

// preview makes sure that the remote's HEAD is among the local objects, and returns it. It sets no ref.
func (p pair) preview() position {
	head, memory := p.remote.Head, p.link.Memory
	// Only a commit that has crossed is taken on the remote's word: it could name a private one.
	crossed := head == "" || head == p.memory.head || head == memory.previewed || slices.Contains(p.memory.tips, head)
	if crossed && p.hasCommits(head) {
		return p.remote.position()
	}
	f := p.fetchObjects(order{haves: p.presentCommits(memory.previewed)})
	if p.local.Path == "" && !p.failed() {
		memory.previewed = f.head
	}
	return f.position
}

// uncommittedRef returns the ref that holds the remote's commits and one more of its uncommitted work.
func (l *Link) uncommittedRef() string { return "refs/" + l.sideDir() + "uncommitted" }

// NameWork says where the remote's work is, after a [Link.Pull] that was blocked. If isNew holds
// for one of the files that are uncommitted there, it first fetches those too, as one more commit.
// It returns nil if the link carries no commits, or the remote has none.
func (l *Link) NameWork(ctx context.Context, isNew func(path string) bool) (*link.GitMove, error) {
	if !l.SharesHistory() {
		return nil, nil
	}
	p := l.openTop(ctx)
	at := ref{l.sideName(p.remote.Branch), p.remote.Head}
	script := "delete " + l.uncommittedRef() + "\n"
	if dirty := p.remoteDirty(); slices.ContainsFunc(dirty, isNew) {
		if f := p.fetch(order{commit: true, paths: filter(dirty, l.Selected)}); f.work != f.head && f.work != "" {
			at = ref{strings.TrimPrefix(l.uncommittedRef(), "refs/"), f.work}
			script = "update " + l.uncommittedRef() + " " + f.work + "\n"
		}
	}
	p.run(script, "update-ref", "--no-deref", "--stdin")
	commits := p.countCommits([]string{p.remote.Head}, p.local.Head)
	if at.id == "" || p.failed() {
		return nil, p.Err()
	}
	return &link.GitMove{
		Action: link.Fetched, Branch: p.local.Branch, From: p.remote.Branch, Commit: at.id, Commits: commits, Ref: at.name,
	}, nil
}

package gitsync

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/sow/sow/internal/base/codec"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/link"
)

// rewind asks the remote to put a repository back where the sides last stood together.
type rewind struct {
	// to is where HEAD goes. If the remote lacks its commit, the branch is left unborn.
	to position
	// drop is a branch to delete, or "".
	drop string
	// snapshot replaces to by the commit that sow made there.
	snapshot bool
}

func (q *rewind) Code(c *codec.Codec) {
	q.to.Code(c)
	codeOptional(c, &q.drop, validName)
	c.Bool(&q.snapshot)
}

// rewound is the answer to a rewind.
type rewound struct {
	// backups are the commits that now have a ref below backupPrefix.
	backups []string
	state   State
}

func (a *rewound) Code(c *codec.Codec) {
	codeIDs(c, &a.backups)
	a.state.Code(c)
}

// Discardable describes, a line each, the work in git that [Link.Rewind] would take off the
// remote's HEAD and index, and the work that it leaves. It refuses while git is busy here.
func (l *Link) Discardable(ctx context.Context) (discarded, left []string, err error) {
	if !l.active() {
		return nil, nil, nil
	}
	here := Link{Root: l.Root, Memory: l.Memory, Local: l.Local}
	if busy := here.busy(); busy != nil {
		return nil, nil, busy
	}
	works, err := l.Inventory(ctx, InventoryOptions{})
	for _, work := range works {
		if path := string(work.Path); !work.Nested {
			discarded = append(discarded, l.discardable(work, path)...)
			left = append(left, beyondHead(work, path)...)
		}
	}
	return discarded, left, err
}

func (l *Link) discardable(work link.GitWork, path string) (lines []string) {
	memory := l.Memory.of(path)
	// Commits that this side sent, and has rewritten since, are not the remote's work.
	if work.Ahead > 0 && work.Commit != memory.head && work.Commit != memory.sent {
		lines = append(lines, quote.Count(work.Ahead, "commit", "commits")+" on "+describe(work.Branch)+where(path))
	}
	if len(work.Staged) > 0 {
		lines = append(lines, quote.Count(len(work.Staged), "staged version", "staged versions")+where(path))
	}
	if remote, _ := l.Remote.own(path); remote.Busy != 0 {
		lines = append(lines, "an unfinished "+cmp.Or(remote.Busy.String(), "merge")+where(path))
	}
	return lines
}

func beyondHead(work link.GitWork, path string) (lines []string) {
	add := func(n int, one, many string) {
		if n > 0 {
			lines = append(lines, quote.Count(n, one, many)+where(path))
		}
	}
	add(len(work.Stashes), "stash", "stashes")
	add(len(work.Branches), "other branch", "other branches")
	add(len(work.Worktrees), "other worktree", "other worktrees")
	return lines
}

// Rewind puts the remote's HEADs on the local branches, at the commits where the sides last stood
// together, with nothing staged, so that a push can take them on. It changes no file there.
// Each commit that it leaves behind gets a backup ref, which a note names.
func (l *Link) Rewind(ctx context.Context) (notes Notes, err error) {
	if !l.active() {
		return nil, nil
	}
	t := newTask(ctx)
	for _, remote := range slices.Clone(l.Remote.Repos) {
		q, due := l.planRewind(t, remote)
		if !due {
			continue
		}
		var a rewound
		t.do(func() error { return l.ask(header{verbRewind, remote.Path}, &q, &a) })
		if t.failed() {
			return notes, t.Err()
		}
		l.Remote = a.state
		if l.fetchedBefore(remote.Path, q.drop) {
			l.Memory.fetched = l.Remote.refsSum()
		}
		if !q.snapshot {
			l.Memory.of(remote.Path).branch = q.to.branch
		}
		for _, commit := range a.backups {
			notes = append(notes, Note{
				Code:    "git_backup",
				Message: "the remote keeps what was discarded in git" + where(remote.Path) + " as " + backupPrefix + commit,
				Next: fmt.Sprintf("to have it back, run `%s branch discarded-%.7s %s`, then `sow pull`",
					remoteGit(remote.Path), commit, commit),
			})
		}
	}
	l.Memory.Rewound()
	l.Memory.Branch, l.Memory.taken = l.Local.Repos[0].Branch, taken{}
	return notes, nil
}

// fetchedBefore reports that a rewind has left the remote's refs as they were last fetched, apart from its own work:
// HEAD's branch and the dropped one, in the repository at path, then stood at other commits that have crossed.
func (l *Link) fetchedBefore(path, dropped string) bool {
	i := slices.IndexFunc(l.Remote.Repos, func(r RepoState) bool { return r.Path == path })
	if i < 0 || !l.Memory.knows(path) {
		return false
	}
	then, now := l.Remote, l.Remote.Repos[i]
	then.Repos = slices.Clone(then.Repos)
	others := now.Branches - branchSum(now.Branch, now.Head)
	tips := append([]string{""}, l.Memory.of(path).tips...)
	for _, tip := range tips {
		for _, droppedTip := range tips {
			then.Repos[i].Branches = others + branchSum(now.Branch, tip) + branchSum(dropped, droppedTip)
			if then.refsSum() == l.Memory.fetched {
				return true
			}
		}
	}
	return false
}

// branchSum returns what a branch adds to [RepoState.Branches]. Without a name or a commit there is none.
func branchSum(branch, tip string) uint64 {
	if branch == "" || tip == "" {
		return 0
	}
	return ref{headsPrefix + branch, tip}.digest()
}

// planRewind reports false for a repository that the link does not carry.
func (l *Link) planRewind(t *task, remote RepoState) (q rewind, due bool) {
	if l.Remote.Enclosed {
		return q, false
	}
	if l.Memory.Mode == ModeSnapshot {
		return rewind{snapshot: true}, remote.Path == "" && remote.Head != ""
	}
	local, ok := l.Local.own(remote.Path)
	if !ok || remote.Path != "" && !l.Memory.knows(remote.Path) {
		return q, false
	}
	q.to = position{branch: local.Branch, head: l.Memory.of(local.Path).head}
	if remote.Branch != local.Branch && t.openHostRepo(l.Root, local.Path).tipOf(remote.Branch) == "" {
		q.drop = remote.Branch
	}
	return q, true
}

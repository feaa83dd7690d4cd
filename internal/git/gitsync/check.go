package gitsync

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
)

const codeBusy = "git_busy"

// Verdict is what git needs of a link.
type Verdict struct {
	// Push and Pull report that there may be commits, refs or staged changes to carry that way.
	Push, Pull bool
	// Ahead and Behind are for people: this side, or the remote, has something that was not carried.
	Ahead, Behind bool
	// Diverged, which only Forecast sets, reports that both sides have commits that the other lacks.
	Diverged bool
	// Blocked, if set, says why no files may be mixed.
	Blocked *fault.Error
	// Apart reports that the link is a fork, or that the sides are on different branches.
	// Busy reports that a git command is unfinished on one side, which Blocked then names.
	Apart, Busy bool
}

// Check compares Memory with the two States. It does no I/O.
func (l *Link) Check() Verdict {
	m := l.Memory
	apart := l.Apart()
	if !l.active() {
		return Verdict{Blocked: apart, Apart: apart != nil}
	}
	busy := l.busy()
	v := Verdict{Blocked: cmp.Or(busy, apart), Apart: apart != nil, Busy: busy != nil}
	if m.Mode == ModeSnapshot {
		remote, _ := l.Remote.own("")
		v.Push = remote.Head == "" || m.Branch != l.Local.Repos[0].Branch
		v.Ahead = v.Push
		return v
	}
	push, pull := l.pushMark(), l.pullMark()
	v.Push, v.Pull = m.pushed != push, l.SharesHistory() && m.pulled != pull
	level, back := l.level(), l.wentBack()
	v.Ahead = v.Push && (back || m.pushed.refs != push.refs || m.pushed.sender != push.sender && !level)
	v.Behind = v.Pull && !back && (m.fetched != pull.refs || m.pulled.sender != pull.sender && !level)
	return v
}

// Forecast is Check, sharpened by the local history where both sides have moved. It fetches nothing.
func (l *Link) Forecast(ctx context.Context) (Verdict, error) {
	v := l.Check()
	if sharing := v.Blocked == nil && l.SharesHistory() && l.Memory.knows(""); !sharing {
		return v, nil
	}
	local, remote, memory := l.Local.Repos[0].Head, l.Remote.Repos[0].Head, l.Memory.of("")
	if local == remote || local == memory.head || local == memory.sent || memory.stays(remote, local, "") {
		return v, nil
	}
	p := l.openTop(ctx)
	base := p.mergeBase(local, remote)
	if base == remote && l.Memory.fetched == l.Remote.refsSum() && len(l.Remote.Repos) == 1 {
		v.Behind = false // its commits have been merged here
	}
	// A commit that has crossed may be one that the remote has built on, unseen.
	v.Diverged = base != local && base != remote && (base != "" || !slices.Contains(memory.tips, local))
	return v, p.Err()
}

// level reports that both sides have the same HEADs and indexes.
func (l *Link) level() bool {
	return slices.EqualFunc(l.Local.Repos, l.Remote.Repos, func(a, b RepoState) bool {
		return a.Path == b.Path && a.position() == b.position() && a.Index == b.Index
	})
}

// wentBack reports that the remote has lost its repository, or stands where the sides stood earlier.
func (l *Link) wentBack() bool {
	remote, _ := l.Remote.own("")
	return slices.ContainsFunc(l.Memory.repos, func(r *carried) bool {
		return r.path == "" && remote.Head != r.head && (remote.Head == "" || slices.Contains(r.earlier, remote.Head))
	})
}

func (l *Link) active() bool {
	m := l.Memory
	return m.Mode != ModeNone && m.History != HistoryNone && len(l.Local.Repos) > 0 && l.Local.HasGit && l.Remote.HasGit
}

// SharesHistory reports whether the remote's commits belong in the local repository.
func (l *Link) SharesHistory() bool {
	_, local := l.Local.own("")
	_, remote := l.Remote.own("")
	return l.active() && local && remote && l.Memory.Mode != ModeSnapshot
}

// noteMissingGit says why a repository is not carried, if that is for want of git.
func (l *Link) noteMissingGit(g *Guidance) {
	if len(l.Local.Repos) == 0 || l.Memory.Mode == ModeNone || l.Memory.History == HistoryNone || l.active() {
		return
	}
	side := "on the remote"
	if !l.Local.HasGit {
		side = "here"
	}
	g.note("git_missing", "git is not installed "+side+", so files sync and commits do not",
		"install git "+side+" and run `sow push`, or pass --history none")
}

func (l *Link) busy() *fault.Error {
	refuse := func(side string, r RepoState, git string) *fault.Error {
		if r.Busy == unmerged {
			return fault.New(fault.Refused, codeBusy, "git has unresolved conflicts "+side+where(r.Path),
				"resolve and stage the files that `"+git+" status` names, then run the same command again")
		}
		// Git's --abort would take uncommitted edits with it, so it is never advised.
		// No editor may open, since there may be no terminal.
		finish := "-c core.editor=true " + r.Busy.String() + " --continue"
		if r.Busy.String() == "merge" {
			finish = "commit --no-edit"
		}
		next := "resolve and stage what `" + git + " status` lists, then finish it with `" + git + " " + finish + "`"
		return fault.New(fault.Refused, codeBusy, fmt.Sprintf("a git %s is unfinished %s%s", r.Busy, side, where(r.Path)), next)
	}
	for _, local := range l.Local.Repos {
		if local.Busy != 0 {
			refusal := refuse("here", local, gitIn(l.Root, local.Path))
			if l.Memory.merging {
				refusal.Next = concludeOrUndo(gitIn(l.Root, local.Path))
			}
			return refusal
		}
		if remote, _ := l.Remote.own(local.Path); remote.Busy != 0 {
			return refuse("on the remote", remote, remoteGit(remote.Path))
		}
	}
	return nil
}

// gitIn starts a git command for the repository at path.
func gitIn(root, path string) string {
	if path == "" {
		return "git"
	}
	return "git -C " + quote.Shell(filepath.Join(root, path))
}

// remoteGit starts a git command for the remote's repository at path.
func remoteGit(path string) string { return "sow exec --no-push -- " + gitIn(".", path) }

// CommitThere returns the step that commits the remote's files at paths, and nothing else. It is for the repository of the first.
func (l *Link) CommitThere(paths []string) string {
	dir := ""
	for _, r := range l.Remote.Repos {
		if strings.HasPrefix(paths[0], r.Path+"/") {
			dir = r.Path
		}
	}
	git, files := remoteGit(dir), strings.Join(transform(cutPrefixes(paths, under(dir, "")), quote.Word), " ")
	return "have the remote commit the file as it is there, with `" + git + " update-index --add --remove -- " + files +
		"` and `" + git + " commit -m 'Take back a held change' -- " + files + "`"
}

func describe(branch string) string {
	if branch == "" {
		return "a detached HEAD"
	}
	return "branch " + quote.Name(branch)
}

// needRoom refuses a branch that another is in the way of, as "a" is of "a/b". git starts a command on that side.
func (t *task) needRoom(branches []ref, branch, git string) {
	for _, b := range branches {
		if strings.HasPrefix(b.name, branch+"/") || strings.HasPrefix(branch, b.name+"/") {
			aside := strings.ReplaceAll(b.name, "/", "-") + "-" + b.id[:7]
			t.refuse("git_branch_exists", describe(b.name)+" is in the way of "+describe(branch),
				"rename it with `"+git+" branch -m "+quote.Shell(b.name)+" "+quote.Shell(aside)+"`, then run the same command again")
		}
	}
}

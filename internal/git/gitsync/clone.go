package gitsync

import (
	"cmp"
	"context"
)

// Clone is how a clone stands before its files come.
type Clone struct {
	Notes Notes
	// Ref names the remote's HEAD among the side refs.
	Ref string
	// Tracked holds the files of the remote's HEAD and index.
	Tracked []string
	// Detached reports that the local branch is unborn, and the remote's HEAD is not on it.
	Detached bool
}

// StartClone gives an empty workspace a repository like the remote's, if that has one, and fetches its
// commits. It copies no hook or setting and checks nothing out: a pull does the rest. It may be repeated.
func (l *Link) StartClone(ctx context.Context) (c Clone, err error) {
	remote, ok := l.Remote.own("")
	if !ok || l.Memory.History == HistoryNone {
		return c, nil
	}
	if !l.Local.HasGit || !l.Remote.HasGit {
		c.Notes = Notes{{Code: "git_missing", Message: "git is not installed on both sides, so the clone has the files and no commits"}}
		return c, nil
	}
	if _, made := l.Local.own(""); !made {
		const sha256Digits = 64
		if err := initRepo(ctx, l.Root, creation{len(remote.Head) == sha256Digits, cmp.Or(remote.Branch, "main")}); err != nil {
			return c, err
		}
		l.Local, l.Memory.Mode = ReadState(ctx, l.Root), ModeFull
	}
	if !l.SharesHistory() {
		return c, nil
	}
	p := l.openTop(ctx)
	f := p.fetch(order{})
	files := validFiles(append(p.diff("", f.head), f.staged...))
	c.Notes, c.Tracked = p.arrivals(f), distinct(pathsOf("", files)...)
	c.Ref = l.sideName(f.branch)
	if p.local.Head != "" {
		return c, p.Err()
	}
	c.Detached = l.Check().Apart
	// What is named like a secret is selected only once git tracks it. An intent to add does that, with no content.
	var intents []change
	for _, path := range filter(c.Tracked, func(path string) bool { return !l.Selected(path) }) {
		intents = append(intents, change{path: path, to: entry{mode: modeIntent}})
	}
	p.editIndex(intents)
	return c, p.Err()
}

// EndClone takes note, after the pull, that all which is here came from the remote.
func (l *Link) EndClone() {
	if l.SharesHistory() {
		l.Memory.pushed = l.pushMark()
	}
}

package gitsync

import (
	"cmp"
	"context"
)

// StartClone gives an empty workspace a repository like the remote's, if that has one, and fetches its
// commits. It copies no hook or setting and checks nothing out: a pull does the rest. It may be repeated.
func (l *Link) StartClone(ctx context.Context) (Notes, error) {
	remote, ok := l.Remote.own("")
	if !ok || l.Memory.History == HistoryNone {
		return nil, nil
	}
	if !l.Local.HasGit || !l.Remote.HasGit {
		return Notes{{Code: "git_missing", Message: "git is not installed on both sides, so the clone has the files and no commits"}}, nil
	}
	if _, made := l.Local.own(""); !made {
		const sha256Digits = 64
		if err := initRepo(ctx, l.Root, creation{len(remote.Head) == sha256Digits, cmp.Or(remote.Branch, "main")}); err != nil {
			return nil, err
		}
		l.Local = StateReader{Root: l.Root}.Read(ctx)
	}
	l.Memory.Mode = ModeFull
	p, err := l.openPair(ctx, l.Local.Repos[0])
	if err != nil || p.local.Head != "" {
		return nil, err
	}
	f, err := l.fetch(ctx, p, order{})
	if err != nil {
		return nil, err
	}
	files, err := p.diff(ctx, "", f.head)
	if err != nil {
		return nil, err
	}
	// What is ignored or named like a secret is selected only once git tracks it. An intent to add does that, with no content.
	var intents []change
	for _, ch := range files {
		if !ch.ofSubmodule() && validPath(ch.path) && !l.Selected(ch.path) {
			intents = append(intents, change{path: ch.path, to: entry{mode: modeIntent}})
		}
	}
	return l.tagNotes("", f), p.editIndex(ctx, intents)
}

// EndClone takes note, after the pull, that the remote lacks nothing if both sides are level.
func (l *Link) EndClone() {
	if l.pullable() && l.Local.Repos[0].position() == l.Remote.Repos[0].position() {
		l.Memory.pushed = l.pushMark()
	}
}

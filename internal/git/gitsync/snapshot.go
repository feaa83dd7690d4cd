package gitsync

import (
	"cmp"
	"context"
	"slices"

	"github.com/sow/sow/internal/git/gitcmd"
)

// decideMode chooses, at a link's first push, what kind of repository the remote gets.
func (p *Push) decideMode(ctx context.Context) error {
	memory := p.link.Memory
	why, err := p.link.whySnapshot(ctx)
	if err != nil {
		return err
	}
	memory.Mode, memory.Branch = ModeFull, p.link.Local.Repos[0].Branch
	if why == "" {
		return nil
	}
	r, err := p.link.openEnclosing(ctx)
	if err != nil {
		return err
	}
	// A directory of which git knows nothing only happens to lie in a repository.
	if tracked, err := r.text(ctx, "", "ls-files"); err != nil || tracked == "" {
		memory.Mode = ModeNone
		return err
	}
	memory.Mode = ModeSnapshot
	message := "the remote gets a new repository with one commit of the selected files, and its commits come home as file edits: " + why
	if memory.History == HistoryDefault {
		p.note("git_snapshot", message, "to send history all the same, seed with --history N or --history all")
	} else {
		p.note("git_snapshot", message, "")
	}
	return nil
}

// whySnapshot says why the remote cannot have the local repository's commits, or returns "".
func (l *Link) whySnapshot(ctx context.Context) (string, error) {
	if l.Local.Enclosed {
		return "the workspace is a subdirectory of its repository", nil
	}
	pairs, err := l.carriedPairs(ctx)
	if err != nil {
		return "", err
	}
	for _, p := range pairs {
		staged, err := p.staged(ctx, p.local.Head)
		if err != nil {
			return "", err
		}
		tree, err := p.treeWith(ctx, p.local.Head, staged)
		if err != nil {
			return "", err
		}
		for _, tip := range distinct(p.local.Head, tree) {
			if why, err := p.obstacle(ctx, "", tip, l.withheld(p.local.Path)); err != nil || why != "" {
				return why + where(p.local.Path), err
			}
		}
	}
	return "", nil
}

// openEnclosing opens the repository that holds the workspace, with git running in the workspace.
func (l *Link) openEnclosing(ctx context.Context) (*repo, error) {
	at, ok := gitcmd.Find(l.Root)
	if !ok {
		return nil, errMoved("the workspace is no longer in a git repository")
	}
	r, err := openHostRepo(ctx, at.Top, "")
	if err == nil {
		r.Top = l.Root
	}
	return r, err
}

// prepareSnapshot lists the files of the remote's one commit, unless that is made already.
func (p *Push) prepareSnapshot(ctx context.Context) error {
	l, local := p.link, p.link.Local.Repos[0]
	if remote, _ := l.Remote.own(""); remote.Head != "" {
		l.Memory.Branch = local.Branch
		return nil
	}
	r, err := l.openEnclosing(ctx)
	if err != nil {
		return err
	}
	tracked, err := r.records(ctx, "", "ls-files", "-z", "--cached", "--recurse-submodules")
	if err != nil {
		return err
	}
	untracked, err := r.records(ctx, "", "ls-files", "-z", "--others", "--exclude-standard")
	if err != nil {
		return err
	}
	p.snapshot = &snapshot{
		creation: creation{r.sha256(), cmp.Or(local.Branch, "main")},
		settings: r.basicSettings(),
		paths:    filter(slices.Concat(tracked, untracked), func(path string) bool { return validPath(path) && l.Selected(path) }),
	}
	if l.Memory.History == HistoryDefault || local.Head == "" {
		return nil
	}
	// History that the user asked for goes beneath the snapshot.
	if why, err := r.obstacle(ctx, "", local.Head, nil); err != nil || why != "" {
		return err
	}
	s := survey{head: local.Head, history: l.Memory.History}
	sel, err := r.choose(ctx, s)
	if err != nil {
		return err
	}
	view, done, err := r.cutAt(sel.cuts)
	if err != nil {
		return err
	}
	defer done()
	packs, err := view.packers(ctx, l.route(), local.Head+"\n", s, sel)
	if err != nil {
		return err
	}
	p.snapshot.parent = local.Head
	_, err = l.store(ctx, "", delivery{creation: p.snapshot.creation, shallow: sel.cuts, tree: local.Head}, packs)
	return err
}

func (p *Push) finishSnapshot() error {
	var state State
	if err := p.link.ask(header{verb: verbSnapshot}, p.snapshot, &state); err != nil {
		return err
	}
	p.link.Remote, p.link.Memory.Branch, p.Moved, p.snapshot = state, p.link.Local.Repos[0].Branch, true, nil
	return nil
}

package gitsync

import (
	"cmp"
	"slices"

	"github.com/sow/sow/internal/git/gitcmd"
)

// decideMode chooses, at a link's first push, what kind of repository the remote gets.
func (p *Push) decideMode() {
	memory, mode, why := p.link.Memory, ModeFull, p.whySnapshot()
	switch {
	case why == "":
	case p.openEnclosing().text("", "ls-files") == "":
		// A directory of which git knows nothing only happens to lie in a repository.
		mode = ModeNone
	default:
		mode = ModeSnapshot
		next := ""
		if memory.History == HistoryDefault {
			next = "to send history all the same, seed with --history N or --history all"
		}
		p.note("git_snapshot",
			"the remote gets a new repository with one commit of the selected files, and its commits come home as file edits: "+why, next)
	}
	if !p.failed() {
		memory.Mode, memory.Branch = mode, p.link.Local.Repos[0].Branch
	}
}

// whySnapshot says why the remote cannot have the local repository's commits, or returns "".
func (p *Push) whySnapshot() string {
	if p.link.Local.Enclosed {
		return "the workspace is a subdirectory of its repository"
	}
	for _, pair := range p.link.carriedPairs(p.task) {
		head, path := pair.local.Head, pair.local.Path
		for _, tip := range distinct(head, pair.treeWith(head, pair.staged(head))) {
			if why := pair.obstacle("", tip, p.link.withheld(path)); why != "" {
				return why + where(path)
			}
		}
	}
	return ""
}

// openEnclosing opens the repository that holds the workspace, with git running in the workspace.
func (p *Push) openEnclosing() *repo {
	at, ok := gitcmd.Find(p.link.Root)
	if !ok {
		p.fail(errMoved("the workspace is no longer in a git repository"))
	}
	r := p.openHostRepo(at.Top, "")
	r.Top = p.link.Root
	return r
}

// prepareSnapshot lists the files of the remote's one commit, unless that is made already.
func (p *Push) prepareSnapshot() {
	l, local := p.link, p.link.Local.Repos[0]
	if remote, _ := l.Remote.own(""); remote.Head != "" {
		l.Memory.Branch = local.Branch
		return
	}
	r := p.openEnclosing()
	tracked := r.records("", "ls-files", "-z", "--cached", "--recurse-submodules")
	untracked := r.records("", "ls-files", "-z", "--others", "--exclude-standard")
	p.snapshot = &snapshot{
		creation: creation{r.sha256(), cmp.Or(local.Branch, "main")},
		settings: r.basicSettings(),
		paths:    filter(slices.Concat(tracked, untracked), func(path string) bool { return validPath(path) && l.Selected(path) }),
	}
	if l.Memory.History == HistoryDefault || local.Head == "" || r.obstacle("", local.Head, nil) != "" {
		return
	}
	// History that the user asked for goes beneath the snapshot.
	s := survey{head: local.Head, history: l.Memory.History}
	sel := r.choose(s)
	view, done := r.cutAt(sel.cuts)
	defer done()
	p.snapshot.parent = local.Head
	d := delivery{creation: p.snapshot.creation, shallow: sel.cuts, tree: local.Head}
	p.store("", d, view.packers(l.route(), local.Head+"\n", s, sel))
}

func (p *Push) finishSnapshot() error {
	var state State
	if err := p.link.ask(header{verb: verbSnapshot}, p.snapshot, &state); err != nil {
		return err
	}
	p.link.Remote, p.link.Memory.Branch, p.Moved, p.snapshot = state, p.link.Local.Repos[0].Branch, true, nil
	return nil
}

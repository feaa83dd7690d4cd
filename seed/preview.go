package seed

import (
	"context"
	"maps"
	"slices"

	"github.com/sow/sow/internal/engine/decide"
	"github.com/sow/sow/internal/engine/session"
	"github.com/sow/sow/internal/git/gitsync"
	"github.com/sow/sow/link"
	"github.com/sow/sow/manifest"
)

// previewFirst reports what a first copy would hold.
func (p *pusher) previewFirst(ctx context.Context) error {
	local, err := p.Scanner(true)(ctx)
	if err != nil {
		return err
	}
	firstCopy(local, p.Result)
	return nil
}

// preview reports what a push would do, given what the remote holds now.
func (p *pusher) preview(ctx context.Context, git *gitsync.Link) error {
	verdict := git.Check()
	if verdict.Blocked != nil && !p.Switch {
		return verdict.Blocked
	}
	if verdict.Ahead {
		p.Result.Notes = append(p.Result.Notes, link.Note{Code: "git_to_push", Message: "git has commits, refs or staged changes to push"})
	}
	changes, err := p.outgoing()
	if err != nil || len(changes) == 0 {
		return err
	}
	remote, err := p.remoteAround(ctx, changes)
	if err != nil {
		return err
	}
	moves, _ := p.moves(p.Baseline.Tree, changes)
	left := map[string]bool{}
	for _, step := range decide.Conflicts(changes, moves, remote) {
		left[step.Path] = true
	}
	p.Result.Record(manifest.Without(changes, func(c manifest.Change) bool {
		if left[c.Path] {
			p.Result.Problem(c.Path, link.Conflict, "")
		}
		return left[c.Path]
	}), nil)
	return nil
}

// remoteAround returns a tree that is the remote's at the changed paths, above
// them, and in the directories that a file is to replace.
func (p *pusher) remoteAround(ctx context.Context, changes []manifest.Change) (*manifest.Node, error) {
	remote := p.Baseline.Tree
	if slices.ContainsFunc(changes, func(c manifest.Change) bool { return c.RemovesDir() && c.New.IsLeaf() }) {
		scan, err := p.ScanRemote(ctx, session.ScanOptions{Inherited: p.selection.Inherited()})
		if err == nil {
			remote, err = scan.Tree(ctx)
		}
		if err != nil {
			return nil, err
		}
	}
	wanted := map[string]bool{}
	for _, c := range changes {
		wanted[c.Path] = true
		for dir := range manifest.Ancestors(c.Path) {
			wanted[dir] = true
		}
	}
	paths := slices.SortedFunc(maps.Keys(wanted), manifest.ComparePaths)
	found, err := p.Remote.Peek(paths)
	if err != nil {
		return nil, err
	}
	there := make([]manifest.Change, len(paths))
	for i, path := range paths {
		there[i] = manifest.Change{Path: path, New: found[i]}
	}
	return manifest.Apply(remote, there), nil
}

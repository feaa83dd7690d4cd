package seed

import (
	"context"

	"github.com/sow/sow/internal/fs/tree"
	"github.com/sow/sow/internal/git/gitsync"
	"github.com/sow/sow/link"
	"github.com/sow/sow/manifest"
)

// previewFirst reports what a first copy would hold.
func (p *pusher) previewFirst(ctx context.Context) error {
	local, err := p.Scanner(tree.ScanOptions{Lazy: true})(ctx)
	if err != nil {
		return err
	}
	firstCopy(local, p.Result)
	return nil
}

// preview reports what a push would do, given what the remote holds now.
func (p *pusher) preview(ctx context.Context, git *gitsync.Link) error {
	notes, err := git.Unpushed(ctx)
	if err != nil {
		return err
	}
	p.Result.GitNotes(notes)
	if !p.Switch {
		if p.git, err = git.ForecastPush(ctx); err != nil {
			return err
		}
	}
	if p.git != nil {
		p.Result.GitNotes(p.git.Notes)
	}
	changes, err := p.outgoing()
	if err != nil || len(changes) == 0 {
		return err
	}
	moves, _ := p.moves(p.Baseline.Tree, changes)
	conflicts, err := p.Conflicts(ctx, changes, moves, p.selection)
	if err != nil {
		return err
	}
	left := map[string]bool{}
	for _, step := range conflicts {
		left[step.Path] = true
	}
	p.Result.Record(manifest.Without(changes, func(c manifest.Change) bool {
		if left[c.Path] {
			p.Result.Problem(c.Path, link.Conflict, "")
		}
		return left[c.Path]
	}), nil)
	return p.NameDiscards(ctx, p.local)
}

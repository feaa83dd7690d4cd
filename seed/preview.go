package seed

import (
	"context"

	"github.com/sow/sow/internal/gitsync"
	"github.com/sow/sow/internal/report"
	"github.com/sow/sow/internal/session"
	"github.com/sow/sow/manifest"
)

// previewFirst reports what a first copy would hold.
func (p *pusher) previewFirst(ctx context.Context) error {
	local, err := p.Scan(ctx, true)
	if err != nil {
		return err
	}
	firstCopy(local, p.result)
	return nil
}

// preview reports what a push would do, given what the remote holds now.
func (p *pusher) preview(git *gitsync.Link) error {
	verdict := git.Check()
	if verdict.Blocked != nil && !p.Switch {
		return verdict.Blocked
	}
	if verdict.Ahead {
		p.result.Notes = append(p.result.Notes, report.Note{Code: "git_to_push", Message: "git has commits, refs or staged changes to push"})
	}
	changes, err := p.outgoing()
	if err != nil || len(changes) == 0 {
		return err
	}
	found, err := p.Peek(session.PathsOf(changes))
	if err != nil {
		return err
	}
	there := make([]manifest.Change, len(changes))
	for i, c := range changes {
		there[i] = manifest.Change{Path: c.Path, New: found[i]}
	}
	left := map[string]bool{}
	for _, step := range manifest.Plan(changes, manifest.Apply(p.Baseline.Tree, there)) {
		if step.Action == manifest.Clash || step.Action == manifest.Skip {
			left[step.Path] = true
			p.result.Problem(step.Path, report.Conflict, "")
		}
	}
	p.result.Record(manifest.Without(changes, func(c manifest.Change) bool { return left[c.Path] }), nil)
	return nil
}

package pullback

import (
	"context"
	"slices"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/engine/decide"
)

// Side is how a conflict or a held path is settled.
type Side string

// The ways to settle.
const (
	// Local keeps the local version, which the next push sends. The remote's is saved as undo data.
	Local Side = "local"
	// Remote takes the remote version that was last shown.
	Remote Side = "remote"
	// Merge writes both into the local file, with conflict markers.
	Merge Side = "merge"
)

// ResolveOptions say what to settle, and how.
type ResolveOptions struct {
	Side Side
	// Paths are relative to the workspace. A directory stands for all that waits below it.
	Paths  []string
	DryRun bool
}

// Resolve settles conflicts and held paths. [Undo] takes it back.
func Resolve(ctx context.Context, l *Link, o ResolveOptions) (*Result, error) {
	if len(o.Paths) == 0 || !slices.Contains([]Side{Local, Remote, Merge}, o.Side) {
		return nil, fault.New(fault.Usage, "usage", "resolve needs a side and a path", "run `sow resolve --local|--remote|--merge PATH`")
	}
	return run(ctx, l, Options{Paths: o.Paths, DryRun: o.DryRun}, func(p *puller, ctx context.Context) error { return p.resolve(ctx, o.Side) })
}

func (p *puller) resolve(ctx context.Context, side Side) error {
	// Naming a path chooses among what waits. It fetches nothing that is ignored, unless that was shown as waiting.
	asked := p.only
	p.named, p.only = nil, nil
	for _, c := range p.pending.Shown {
		if c.New.IsLeaf() && !p.selection.Selects(c.Path, false) && (len(asked) == 0 || within(c.Path, asked)) {
			p.named = append(p.named, c.Path)
		}
	}
	if err := p.look(ctx); err != nil {
		return err
	}
	var err error
	if p.remote, err = p.scan.Tree(ctx); err != nil {
		return err
	}
	plan, err := p.plan(ctx)
	if err != nil {
		return err
	}
	p.Result.Problems = p.Result.Problems[:0]
	chosen, err := p.choose(plan, asked, side)
	if err != nil {
		return err
	}
	e, saved, err := p.settlement(ctx, plan, chosen, side)
	if err != nil {
		return err
	}
	if p.DryRun {
		p.Result.Record(e.writes, e.mergedPaths())
		return nil
	}
	operation, err := p.Undo.Start("resolve")
	if err != nil {
		return err
	}
	if err := p.previews.fetch(ctx, saved); err != nil {
		return err
	}
	operation.Saved = saved
	if err := p.apply(ctx, e, operation); err != nil {
		return err
	}
	if next, ok := afterResolving[side]; ok {
		p.Result.Note("resolved", "the remote's version is saved as undo data", next)
	}
	return nil
}

// afterResolving has the next step for the sides that pass over the remote's version.
var afterResolving = map[Side]string{Local: "`sow push` sends the local one", Merge: "edit out the <<<<<<< markers, then run `sow push`"}

// choose returns the cases that the paths ask for.
func (p *puller) choose(plan *plan, asked []string, side Side) ([]decide.Case, error) {
	chosen, unmatched := plan.Choose(asked)
	switch {
	case len(unmatched) > 0 && len(asked) == 0:
		return nil, fault.New(fault.Failed, "nothing_to_resolve", "nothing is in conflict or held", "`sow pull` takes the remote's changes")
	case len(unmatched) > 0:
		return nil, fault.New(fault.Failed, "nothing_to_resolve", quote.Name(unmatched[0])+" is neither in conflict nor held",
			"`sow status` lists what is; `sow pull` takes the rest")
	case side == Local:
		return chosen, nil
	}
	for _, c := range chosen {
		if refuse, ok := objections[c.Objection(p.pending.Shown)]; ok {
			return nil, refuse(c.Path)
		}
		if side == Merge && c.Held != "" {
			return nil, fault.New(fault.Refused, "held", quote.Name(c.Path)+" is held: "+c.Held+"; nothing was changed", "settle it with --remote or --local")
		}
	}
	return chosen, nil
}

var objections = map[decide.Objection]func(path string) error{
	decide.InTheWay:          inTheWay,
	decide.NameClash:         hasTwin,
	decide.ChangedSinceShown: changedMeanwhile,
	decide.NotShown:          notShown,
}

func notShown(path string) error {
	return fault.New(fault.Refused, "not_shown", quote.Name(path)+" is held, and has not been shown yet; nothing was changed",
		"read it with `sow diff "+quote.Operand(path)+"`, then resolve it")
}

func inTheWay(path string) error {
	return fault.New(fault.Refused, "in_the_way", "a local file that sow does not carry is at "+quote.Name(path)+"; nothing was changed", "move it away, then run `sow pull`")
}

func changedMeanwhile(path string) error {
	return fault.New(fault.Refused, "changed_since_shown", "the remote's "+quote.Name(path)+" has changed since it was shown; nothing was changed",
		"read it again with `sow diff "+quote.Operand(path)+"`, then resolve it")
}

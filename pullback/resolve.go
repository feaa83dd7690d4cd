package pullback

import (
	"context"
	"slices"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/link"
	"github.com/sow/sow/manifest"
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
	chosen, err := p.choose(plan.waiting, asked, side)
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
	if next, ok := map[Side]string{Local: "`sow push` sends the local one", Merge: "edit out the <<<<<<< markers, then run `sow push`"}[side]; ok {
		p.Result.Note("resolved", "the remote's version is saved as undo data", next)
	}
	return nil
}

// choose returns the decisions that the paths ask for.
func (p *puller) choose(waiting []decision, asked []string, side Side) ([]decision, error) {
	for _, path := range asked {
		if !slices.ContainsFunc(waiting, func(d decision) bool { return manifest.Within(d.Path, path) }) {
			return nil, fault.New(fault.Failed, "nothing_to_resolve", quote.Name(path)+" is neither in conflict nor held", "`sow status` lists what is; `sow pull` takes the rest")
		}
	}
	var chosen []decision
	for _, d := range waiting {
		if len(asked) > 0 && !within(d.Path, asked) {
			continue
		}
		at, wasShown := manifest.Search(p.pending.Shown, d.Path)
		switch {
		case side == Local:
		case d.cause == link.Blocked || d.Action == manifest.Skip:
			return nil, inTheWay(d.Path)
		case d.twin:
			return nil, hasTwin(d.Path)
		case wasShown && !p.pending.Shown[at].New.Same(d.New):
			return nil, changedMeanwhile(d.Path)
		case !wasShown && d.held != "":
			return nil, fault.New(fault.Refused, "not_shown", quote.Name(d.Path)+" is held, and has not been shown yet; nothing was changed",
				"read it with `sow diff "+quote.Operand(d.Path)+"`, then resolve it")
		case side == Merge && d.held != "":
			return nil, fault.New(fault.Refused, "held", quote.Name(d.Path)+" is held: "+d.held+"; nothing was changed", "settle it with --remote or --local")
		}
		chosen = append(chosen, d)
	}
	if len(chosen) == 0 {
		return nil, fault.New(fault.Failed, "nothing_to_resolve", "nothing is in conflict or held", "`sow pull` takes the remote's changes")
	}
	return chosen, nil
}

func inTheWay(path string) error {
	return fault.New(fault.Refused, "in_the_way", "a local file that sow does not carry is at "+quote.Name(path)+"; nothing was changed", "move it away, then run `sow pull`")
}

func changedMeanwhile(path string) error {
	return fault.New(fault.Refused, "changed_since_shown", "the remote's "+quote.Name(path)+" has changed since it was shown; nothing was changed",
		"read it again with `sow diff "+quote.Operand(path)+"`, then resolve it")
}

// settlement returns the edit that settles the chosen decisions, and the remote versions that it passes over.
func (p *puller) settlement(ctx context.Context, plan *plan, chosen []decision, side Side) (e edit, saved []manifest.Change, err error) {
	if side == Merge {
		return p.withMarkers(ctx, chosen)
	}
	local, err := p.localTree(ctx, chosen)
	if err != nil {
		return e, nil, err
	}
	// A file against a directory is settled as a whole, from where they meet.
	roots, above := map[string]bool{}, map[string]bool{}
	for _, d := range chosen {
		root := d.Path
		for dir := range manifest.Ancestors(d.Path) {
			if local.At(dir).IsLeaf() {
				root = dir
			}
		}
		roots[root] = true
		for dir := range manifest.Ancestors(root) {
			above[dir] = true
		}
	}
	// The directories above come with their first file, and go with their last.
	inside := func(c manifest.Change) bool {
		return roots[c.Path] || above[c.Path] && (c.MakesDir() || side == Remote && c.New.Kind == manifest.Absent) ||
			slices.ContainsFunc(slices.Collect(manifest.Ancestors(c.Path)), func(dir string) bool { return roots[dir] })
	}
	// What the host's rules let in is all that may be written, and a held path only if it was chosen.
	passed := map[string]bool{}
	for _, d := range plan.waiting {
		passed[d.Path] = side == Remote && d.held != "" && !slices.ContainsFunc(chosen, func(c decision) bool { return c.Path == d.Path })
	}
	incoming, _, err := p.incoming()
	if err != nil {
		return e, nil, err
	}
	p.Result.Problems = p.Result.Problems[:0]
	e.baseline = manifest.Without(incoming, func(c manifest.Change) bool { return !inside(c) || passed[c.Path] })
	if side == Local {
		return e, slices.DeleteFunc(slices.Clone(e.baseline), func(c manifest.Change) bool { return c.New.Kind != manifest.File }), nil
	}
	for _, c := range manifest.Diff(local, manifest.Apply(p.Baseline.Tree, e.baseline)) {
		if !inside(c) {
			continue
		}
		if c.Old.Kind == manifest.Opaque {
			return e, nil, inTheWay(c.Path)
		}
		e.writes = append(e.writes, c)
	}
	return e, nil, nil
}

// localTree scans the workspace, and adds the chosen paths that are outside the selection.
func (p *puller) localTree(ctx context.Context, chosen []decision) (*manifest.Node, error) {
	local, err := p.Scan(ctx)
	if err != nil {
		return nil, err
	}
	var outside []manifest.Change
	for _, d := range chosen {
		if local.At(d.Path).Kind == manifest.Opaque && d.Action == manifest.Take {
			outside = append(outside, manifest.Change{Path: d.Path, New: d.Have})
		}
	}
	return manifest.Apply(local, outside), nil
}

func (p *puller) withMarkers(ctx context.Context, chosen []decision) (e edit, saved []manifest.Change, err error) {
	for _, d := range chosen {
		e.baseline = append(e.baseline, d.Change)
	}
	if err := p.previews.fetch(ctx, e.baseline); err != nil {
		return e, nil, err
	}
	e.merged = map[string][]byte{}
	for _, d := range chosen {
		entry, content, ok, err := p.merge(ctx, d.Step, true)
		if err != nil {
			return e, nil, err
		}
		if !ok {
			return e, nil, fault.New(fault.Failed, "not_mergeable", quote.Name(d.Path)+" cannot be merged: that takes git, and text files of up to 1 MiB on both sides",
				"settle it with --local or --remote")
		}
		e.writes, e.merged[d.Path] = append(e.writes, manifest.Change{Path: d.Path, Old: d.Have, New: entry}), content
	}
	return e, e.baseline, nil
}

package pullback

import (
	"context"
	"slices"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/engine/decide"
	"github.com/sow/sow/manifest"
)

// resolution returns the edit that settles the chosen decisions, and the remote versions that it passes over.
func (p *puller) resolution(ctx context.Context, plan *plan, local *manifest.Node, chosen []decide.Case, side Side) (e edit, saved []manifest.Change, err error) {
	if side == Merge {
		return p.withMarkers(ctx, chosen)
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
	for _, d := range plan.Waiting {
		passed[d.Path] = side == Remote && d.Held != "" && !slices.ContainsFunc(chosen, func(c decide.Case) bool { return c.Path == d.Path })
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
			return e, nil, inTheWay(c.Path, c.Old)
		}
		e.writes = append(e.writes, c)
	}
	return e, nil, nil
}

// withUnselected adds to a local scan the chosen paths that are outside the selection, or withheld as secrets.
func withUnselected(local *manifest.Node, chosen []decide.Case) *manifest.Node {
	var outside []manifest.Change
	for _, d := range chosen {
		here := local.At(d.Path)
		if here.Kind == manifest.Opaque && (d.Action == manifest.Take || here.Why == manifest.Secret && d.Have.IsLeaf()) {
			outside = append(outside, manifest.Change{Path: d.Path, New: d.Have})
		}
	}
	return manifest.Apply(local, outside)
}

func (p *puller) withMarkers(ctx context.Context, chosen []decide.Case) (e edit, saved []manifest.Change, err error) {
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
			return e, nil, fault.New(fault.Failed, "not_mergeable",
				quote.Name(d.Path)+" cannot be merged: that takes git, text files of up to 1 MiB on both sides, and attributes that allow a merge by line",
				"settle it with --local or --remote")
		}
		e.writes, e.merged[d.Path] = append(e.writes, manifest.Change{Path: d.Path, Old: d.Have, New: entry}), content
	}
	return e, e.baseline, nil
}

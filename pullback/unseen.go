package pullback

import (
	"context"
	"slices"

	"github.com/sow/sow/internal/engine/decide"
	"github.com/sow/sow/internal/engine/hold"
	"github.com/sow/sow/manifest"
)

// refusedCreations returns the paths at which a push of outgoing could not make something new. The plan
// of a pull need not show them: what is in the way may be a path that the rules leave out on the remote.
func (p *puller) refusedCreations(ctx context.Context, outgoing []manifest.Change) ([]string, error) {
	creates := func(c manifest.Change) bool { return !c.Old.IsLeaf() && c.New.Kind != manifest.Absent }
	if !slices.ContainsFunc(outgoing, creates) {
		return nil, nil
	}
	moves, _ := manifest.Moves(p.Baseline.Tree, outgoing)
	conflicts, err := p.Conflicts(ctx, outgoing, moves, p.selection)
	var paths []string
	for _, s := range conflicts {
		// A directory speaks for its contents.
		if creates(s.Change) && !decide.Within(s.Path, paths[max(len(paths)-1, 0):]) {
			paths = append(paths, s.Path)
		}
	}
	return paths, err
}

// unexplained returns those of paths about which the plan has nothing to settle.
func (p *plan) unexplained(paths []string) []string {
	if len(paths) == 0 {
		return nil
	}
	_, unmatched := p.Choose(paths)
	return unmatched
}

// twinOf returns a name beside path that a disk which folds case or accents takes for the same, or "".
func twinOf(local *manifest.Node, path string) string {
	parent, name := manifest.Split(path)
	if local.Find(path) == nil {
		return ""
	}
	for _, other := range local.Find(parent).Children {
		if other.Name != name && hold.Fold(other.Name) == hold.Fold(name) {
			return manifest.Join(parent, other.Name)
		}
	}
	return ""
}

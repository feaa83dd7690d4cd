package decide

import (
	"slices"

	"github.com/sow/sow/link"
	"github.com/sow/sow/manifest"
)

// Plan is what a pull does, and what it leaves. Each list is sorted.
type Plan struct {
	// Writes go from the local version to the new one, and Baseline from the baseline's to the remote's.
	Writes, Baseline []manifest.Change
	// Agreed are the changes that both sides made.
	Agreed []manifest.Change
	// Merging are the files that the pull merges. Until it has, a push finds them in conflict.
	Merging []Case
	// Waiting are the changes that are left, and Problems what the user is told of them.
	Waiting  []Case
	Problems []link.Problem
}

// Pull plans sorted cases.
func Pull(cases []Case) Plan {
	var plan Plan
	left := map[string]bool{}
	writes := map[string]manifest.Change{}
	for _, c := range cases {
		plan.Baseline = append(plan.Baseline, c.Change)
		switch c.Situation() {
		case Agreed:
			plan.Agreed = append(plan.Agreed, c.Change)
		case RemoteOnly:
			writes[c.Path] = manifest.Change{Path: c.Path, Old: c.Have, New: c.New}
		case Merges:
			plan.Merging = append(plan.Merging, c)
			if !c.Merged.Same(c.Have) {
				writes[c.Path] = manifest.Change{Path: c.Path, Old: c.Have, New: *c.Merged}
			}
		default:
			left[c.Path] = true
			plan.Waiting = append(plan.Waiting, c)
		}
	}
	plan.Baseline = withoutLeft(plan.Baseline, left)
	for _, c := range plan.Baseline {
		if write, ok := writes[c.Path]; ok {
			plan.Writes = append(plan.Writes, write)
		}
	}
	plan.Problems = problems(plan.Waiting)
	return plan
}

// problems describes what waits. A directory that cannot be made speaks for its contents,
// unless it is held: then each of them has to be seen.
func problems(waiting []Case) []link.Problem {
	var all []link.Problem
	unmade := ""
	for _, c := range waiting {
		if unmade != "" && manifest.Within(c.Path, unmade) {
			continue
		}
		all = append(all, c.Problem())
		if c.MakesDir() && c.Situation() != Held {
			unmade = c.Path
		}
	}
	return all
}

// withoutLeft returns sorted changes less those that are left, and less
// the new directories that would arrive with none of their contents.
func withoutLeft(changes []manifest.Change, left map[string]bool) []manifest.Change {
	if len(left) == 0 {
		return changes
	}
	filled, thinned, dropped := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for _, c := range slices.Backward(changes) {
		parent, _ := manifest.Split(c.Path)
		hollow := addsDir(c) && thinned[c.Path] && !filled[c.Path]
		if hollow || left[c.Path] {
			dropped[c.Path], thinned[parent] = true, true
		} else {
			filled[parent] = true
		}
	}
	return manifest.Without(changes, func(c manifest.Change) bool { return dropped[c.Path] })
}

// Unopposed returns the outgoing changes that meet none of the plan's. It reuses the slice.
func (p Plan) Unopposed(outgoing []manifest.Change) []manifest.Change {
	met := map[string]bool{}
	// Nothing can be pushed below a path where the remote has put a file.
	var files []string
	for _, c := range p.Waiting {
		met[c.Path] = c.Action == manifest.Clash
		if met[c.Path] && c.New.IsLeaf() && c.Have.Kind == manifest.Dir {
			files = append(files, c.Path)
		}
	}
	for _, c := range p.Agreed {
		met[c.Path] = true
	}
	return slices.DeleteFunc(outgoing, func(c manifest.Change) bool { return met[c.Path] || Within(c.Path, files) })
}

// Within reports whether path is one of dirs, or lies in one.
func Within(path string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return manifest.Within(path, dir) })
}

// Discarding returns the changes that wait since they throw away this side's uncommitted work.
func (p Plan) Discarding() []manifest.Change {
	var changes []manifest.Change
	for _, c := range p.Waiting {
		if c.Discards {
			changes = append(changes, c.Change)
		}
	}
	return changes
}

// Removing returns the changes by which a mass deletion is judged. Once any file is to go, those that wait count too.
func (p Plan) Removing() []manifest.Change {
	discarding := p.Discarding()
	if len(discarding) == 0 || manifest.Removals(p.Writes) == 0 {
		return p.Writes
	}
	return append(discarding, p.Writes...)
}

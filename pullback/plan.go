package pullback

import (
	"context"
	"slices"
	"sync"

	"github.com/sow/sow/internal/copy/delta"
	"github.com/sow/sow/internal/engine/hold"
	"github.com/sow/sow/internal/fs/ignore"
	"github.com/sow/sow/link"
	"github.com/sow/sow/manifest"
)

// edit is a set of changes to the local tree, and to the baseline with it.
type edit struct {
	// writes go from the local version to the new one. Both lists are sorted.
	writes, baseline []manifest.Change
	// merged has the content of the writes that is made here.
	merged map[string][]byte
	// attrs and source give the modes and the content of writes that restore a past version.
	attrs  map[string]delta.Attrs
	source delta.Source
}

func (e edit) mergedPaths() map[string]bool {
	paths := make(map[string]bool, len(e.merged))
	for path := range e.merged {
		paths[path] = true
	}
	return paths
}

// decision is a remote change that waits for the user.
type decision struct {
	manifest.Step
	cause link.Cause
	// held says why, if the change is held. It may be a conflict as well.
	held string
	// twin means that the local disk has the path under another spelling.
	twin bool
}

// plan is what a pull does, and what it leaves.
type plan struct {
	edit
	waiting []decision
	// agreed are the changes that both sides made.
	agreed []manifest.Change
}

// plan decides every incoming change, looking only at the local paths that they name.
func (p *puller) plan(ctx context.Context) (*plan, error) {
	changes, unselected, err := p.incoming()
	if err != nil || len(changes) == 0 {
		return new(plan), err
	}
	paths := manifest.Paths(changes)
	if p.fetching {
		p.Host.Store.Expect(manifest.ContentSize(changes))
	}
	var linking sync.WaitGroup
	linking.Go(func() { p.policy.AddLinks(p.Host.Tree.Symlinks()...) })
	local, err := p.Host.Tree.Peek(ctx, p.Baseline.Tree, paths)
	if linking.Wait(); err != nil {
		return nil, err
	}
	// The look at the paths has listed their directories.
	p.policy.Survey(paths)
	steps := manifest.Plan(changes, local)
	var arriving, previewed []manifest.Change
	for i := range steps {
		s := &steps[i]
		if s.Action == manifest.Clash && s.Have.Kind != manifest.Dir && s.New.Kind != manifest.Dir && p.git != nil && p.git.Replaceable(s.Path) {
			s.Action = manifest.Take
		}
		if s.Action == manifest.Take || s.Action == manifest.Clash {
			arriving = append(arriving, s.Change)
		}
		if s.Action != manifest.Agree && s.New.Kind == manifest.File &&
			(hold.IsGitIgnore(s.Path) && s.New.Size <= ignore.MaxFileSize || s.Action == manifest.Clash && mergeable(*s) && !unselected[s.Path] && !p.Clashes.Has(*s)) {
			previewed = append(previewed, s.Change)
		}
	}
	if err := p.previews.fetch(ctx, previewed); err != nil {
		return nil, err
	}
	return p.decide(ctx, steps, obstacles{held: p.held(arriving), unselected: unselected, twins: p.twins(steps, local)})
}

// obstacles are what a three-way plan does not see, by path.
type obstacles struct {
	held              map[string]string
	unselected, twins map[string]bool
}

func (p *puller) decide(ctx context.Context, steps []manifest.Step, o obstacles) (*plan, error) {
	result := &plan{edit: edit{merged: map[string][]byte{}}}
	left := map[string]bool{}
	writes := map[string]manifest.Change{}
	// below is the directory whose own trouble is all that need be said of its contents.
	below := ""
	for _, s := range steps {
		result.baseline = append(result.baseline, s.Change)
		d := decision{Step: s, cause: link.Conflict, held: o.held[s.Path], twin: o.twins[s.Path]}
		switch {
		case s.Action == manifest.Agree:
			result.agreed = append(result.agreed, s.Change)
			continue
		case s.Action == manifest.Skip && s.Have.Why == manifest.Unreadable:
			d.cause = link.Unwritable
		case s.Action == manifest.Skip && s.Have.Why == manifest.Unstable:
			d.cause = link.Unstable
		case s.Action == manifest.Skip:
			d.cause = link.Blocked
		case s.Action == manifest.Clash && o.unselected[s.Path] && s.Have.Kind != manifest.Absent:
			d.cause = link.Blocked
		case d.twin:
		case d.held != "":
			d.cause = link.Held
		case s.Action == manifest.Take:
			writes[s.Path] = manifest.Change{Path: s.Path, Old: s.Have, New: s.New}
			continue
		case p.Clashes.Has(s):
		default:
			entry, content, ok, err := p.merge(ctx, s, false)
			if err != nil {
				return nil, err
			}
			if ok {
				if !entry.Same(s.Have) {
					writes[s.Path], result.merged[s.Path] = manifest.Change{Path: s.Path, Old: s.Have, New: entry}, content
				}
				continue
			}
			p.Clashes.Add(s)
		}
		left[s.Path], result.waiting = true, append(result.waiting, d)
		if below == "" || !manifest.Within(s.Path, below) {
			p.Result.Problem(s.Path, d.cause, d.detail())
			if s.MakesDir() && d.cause != link.Held {
				below = s.Path
			}
		}
	}
	result.baseline = prune(result.baseline, func(c manifest.Change) bool { return !left[c.Path] })
	for _, c := range result.baseline {
		if write, ok := writes[c.Path]; ok {
			result.writes = append(result.writes, write)
		}
	}
	return result, nil
}

// prune returns the sorted changes that keep names, less the new directories that would arrive with none of their contents.
func prune(changes []manifest.Change, keep func(manifest.Change) bool) []manifest.Change {
	filled, thinned := map[string]bool{}, map[string]bool{}
	dropped := map[string]bool{}
	for _, c := range slices.Backward(changes) {
		hollow := c.MakesDir() && c.Old.Kind == manifest.Absent && thinned[c.Path] && !filled[c.Path]
		if parent, _ := manifest.Split(c.Path); hollow || !keep(c) {
			dropped[c.Path], thinned[parent] = true, true
		} else {
			filled[parent] = true
		}
	}
	return manifest.Without(changes, func(c manifest.Change) bool { return dropped[c.Path] })
}

func (d decision) detail() string {
	switch {
	case d.cause == link.Held:
		return d.held
	case d.cause == link.Blocked:
		return "a local file that sow does not carry is there"
	case d.twin:
		return "this disk cannot tell it from a name that it has already; rename one on the remote"
	case d.cause == link.Unwritable:
		return "the local one, or a directory above it, cannot be read"
	case d.cause == link.Unstable:
		return "here"
	case d.New.Kind == manifest.Absent:
		return "deleted on the remote, changed here"
	case d.Have.Kind == manifest.Absent && d.Old.Kind != manifest.Absent:
		return "changed on the remote, deleted here"
	case d.Have.Kind == manifest.Absent:
		return "its directory on the remote is a file here"
	case d.Have.Kind != d.New.Kind:
		return "a " + d.Have.Kind.String() + " here, a " + d.New.Kind.String() + " on the remote"
	case hold.IsGitIgnore(d.Path):
		return "changed on both sides; with --remote, files that only the local rules hide will be sent"
	case d.Old.Kind == manifest.Absent:
		return "added on both sides"
	}
	return "changed on both sides"
}

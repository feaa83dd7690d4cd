package pullback

import (
	"context"
	"sync"

	"github.com/sow/sow/internal/copy/delta"
	"github.com/sow/sow/internal/engine/authorship"
	"github.com/sow/sow/internal/engine/decide"
	"github.com/sow/sow/internal/engine/hold"
	"github.com/sow/sow/internal/fs/ignore"
	"github.com/sow/sow/link"
	"github.com/sow/sow/manifest"
	"golang.org/x/sync/errgroup"
)

// edit is a set of changes to the local tree, and to the baseline with it.
type edit struct {
	// writes go from the local version to the new one. Both lists are sorted.
	writes, baseline []manifest.Change
	// renamed has the files that take this side's uncommitted work to another path.
	renamed []manifest.Move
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

// plan is what a pull does, and what it leaves.
type plan struct {
	decide.Plan
	edit
}

// plan decides every incoming change, looking only at the local paths that they name.
func (p *puller) plan(ctx context.Context) (*plan, error) {
	changes, unselected, err := p.incoming()
	if err != nil || len(changes) == 0 {
		return new(plan), err
	}
	if p.fetching {
		p.Host.Store.Expect(manifest.ContentSize(changes))
	}
	cases, renamed, err := p.cases(ctx, changes, unselected)
	if err != nil {
		return nil, err
	}
	merged, err := p.mergeAll(ctx, cases)
	if err != nil {
		return nil, err
	}
	decided := decide.Pull(cases)
	for i, problem := range decided.Problems {
		if path := string(problem.Path); problem.Cause == link.Conflict && p.remote.Find(path) == nil && p.selection.IsEncrypted(path) {
			decided.Problems[i].Detail = "deleted on the remote, encrypted here"
		}
	}
	p.Result.Problems = append(p.Result.Problems, decided.Problems...)
	return &plan{decided, edit{writes: decided.Writes, baseline: decided.Baseline, renamed: renamed, merged: merged}}, nil
}

// cases gathers the facts about each change, but for whether it merges. It also returns the renames of this side's work.
func (p *puller) cases(ctx context.Context, changes []manifest.Change, unselected map[string]bool) ([]decide.Case, []manifest.Move, error) {
	local, err := p.peek(ctx, manifest.Paths(changes))
	if err != nil {
		return nil, nil, err
	}
	steps := manifest.Plan(changes, local)
	p.keepPointedTo(steps)
	var arriving, previewed []manifest.Change
	for i := range steps {
		s := &steps[i]
		if s.Action == manifest.Clash && p.replaceable(*s) {
			s.Action = manifest.Take
		}
		switch {
		case s.Action == manifest.Agree || !p.isPlaintext(s.Path, s.Have):
		case s.New.Kind == manifest.Absent:
			// Only the filter could tell whether the plaintext has edits, so the user decides.
			s.Action = manifest.Clash
		default:
			s.Action, s.Have = manifest.Skip, manifest.Entry{Kind: manifest.Opaque, Why: manifest.Secret}
		}
		if s.Action == manifest.Take || s.Action == manifest.Clash {
			arriving = append(arriving, s.Change)
		}
		mayMerge := s.Action == manifest.Clash && mergeable(*s) && !unselected[s.Path] && !p.Clashes.Has(*s)
		changesRules := s.Action != manifest.Agree && hold.IsGitIgnore(s.Path) && s.New.Size <= ignore.MaxFileSize
		if mayMerge || changesRules {
			previewed = append(previewed, s.Change)
		}
	}
	if err := p.previews.fetch(ctx, previewed); err != nil {
		return nil, nil, err
	}
	fate, err := p.JudgeWork(ctx, authorship.Incoming{
		Steps: steps, Local: local, Waiting: p.pending.Discarded, Settling: p.settling,
		Fetch: p.previews.fetch, Fetched: p.previews.content,
	})
	if err != nil {
		return nil, nil, err
	}
	held, twins := p.held(arriving), p.twins(steps, local)
	cases := make([]decide.Case, len(steps))
	for i, s := range steps {
		cases[i] = decide.Case{Step: s, Held: held[s.Path], Twin: twins[s.Path], Discards: fate.Discarded[s.Path]}
		// The rules may leave out a directory, and carry a file of its name.
		cases[i].Unselected = unselected[s.Path] && !p.selection.Selects(s.Path, s.Have.Kind == manifest.Dir)
	}
	return cases, fate.Renamed, nil
}

// peek looks at the local paths, and readies the policy for held paths to judge them.
func (p *puller) peek(ctx context.Context, paths []string) (*manifest.Node, error) {
	var linking sync.WaitGroup
	linking.Go(func() { p.policy.AddLinks(p.Host.Tree.Symlinks()...) })
	local, err := p.Host.Tree.Peek(ctx, p.Baseline.Tree, paths)
	linking.Wait()
	if err == nil {
		// The look at the paths has listed their directories.
		p.policy.Survey(paths)
	}
	return local, err
}

// replaceable reports a local file that git has committed, so that the remote's may take its place.
func (p *puller) replaceable(s manifest.Step) bool {
	return s.Have.Kind != manifest.Dir && s.New.Kind != manifest.Dir && p.git != nil && p.git.Replaceable(s.Path, s.Have)
}

// mergeAll merges what it can of the files that both sides changed, and returns the content that is to be written.
func (p *puller) mergeAll(ctx context.Context, cases []decide.Case) (map[string][]byte, error) {
	contents := make([][]byte, len(cases))
	var tried []int
	var paths []string
	for i, c := range cases {
		if c.Situation() == decide.BothChanged && !p.Clashes.Has(c.Step) {
			tried, paths = append(tried, i), append(paths, c.Path)
		}
	}
	if err := p.learnMergeRules(ctx, paths); err != nil {
		return nil, err
	}
	merging, ctx := errgroup.WithContext(ctx)
	merging.SetLimit(delta.Workers())
	for _, i := range tried {
		merging.Go(func() error {
			entry, content, ok, err := p.merge(ctx, cases[i].Step, false)
			if ok {
				cases[i].Merged, contents[i] = &entry, content
			}
			return err
		})
	}
	if err := merging.Wait(); err != nil {
		return nil, err
	}
	merged := map[string][]byte{}
	for _, i := range tried {
		if c := cases[i]; c.Merged == nil {
			p.Clashes.Add(c.Step)
		} else if !c.Merged.Same(c.Have) {
			merged[c.Path] = contents[i]
		}
	}
	return merged, nil
}

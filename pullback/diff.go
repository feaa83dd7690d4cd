package pullback

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/copy/delta"
	"github.com/sow/sow/internal/engine/report"
	"github.com/sow/sow/internal/engine/session"
	"github.com/sow/sow/internal/git/gitpatch"
	"github.com/sow/sow/internal/state/store"
	"github.com/sow/sow/link"
	"github.com/sow/sow/manifest"
)

// MaxDiffSize is the size of the largest file whose content a diff shows.
const MaxDiffSize = 64 << 20

// Direction says which command would make a change.
type Direction string

// The directions.
const (
	ToPush Direction = "push" // from the remote's version, which is the baseline's, to the local one
	ToPull Direction = "pull" // from the local version to what a pull leaves
)

// DiffOptions adjust a diff.
type DiffOptions struct {
	// Paths, relative to the workspace, limit the diff. As for a pull, they may be ignored ones.
	Paths []string
	// Only limits it to one direction, unless it is empty.
	Only Direction
	// Binary includes the content of binary files, which `git apply` needs.
	Binary bool
}

// FileDiff is the change to one file or symlink.
type FileDiff struct {
	Change
	Direction Direction `json:"direction"`
	// Waits is "conflict" or "held" for a change that no pull makes, but `sow resolve --remote`.
	Waits      link.Cause `json:"waits,omitempty"`
	Insertions int        `json:"insertions"`
	Deletions  int        `json:"deletions"`
	Binary     bool       `json:"binary"`
	// Patch is in git's format. It holds remote text, and like a Path need not be UTF-8.
	Patch Path `json:"patch"`
}

// Differences is what push and pull would do to the content of files.
type Differences struct {
	Link   string `json:"link"`
	Target Path   `json:"target"`
	// Files has what is to push, then what is to pull, then what waits. In that
	// order, the first two take the state of the last sync to that of the next.
	Files    []FileDiff `json:"files"`
	Problems []Problem  `json:"problems"`
	Notes    []Note     `json:"notes"`
	// RemoteWithheld is as in a [Result].
	RemoteWithheld []LeftOut `json:"remote_withheld,omitempty"`
	// Remote is as in a [Report]. While the sides are apart, Files has the remote's work
	// since they agreed, committed or not, from the versions that it began with.
	Remote *link.RemoteState `json:"remote,omitempty"`
}

// Diff shows what push and pull would do. It changes neither tree, and shows no secret.
func Diff(ctx context.Context, l *Link, o DiffOptions) (*Differences, error) {
	d := new(Differences)
	result, err := start(ctx, l, Options{Paths: o.Paths, DryRun: true}, session.Mode{Connect: true}, func(p *puller, ctx context.Context) error {
		c, err := p.compare(ctx, p.Settings.Access() != link.ReadWrite)
		if err != nil {
			return err
		}
		shown := p.withoutSecrets(c.shown(o.Only), c.local)
		if p.apart() {
			shown = keepShown(c.plan.work(), o.Only)
		}
		if err := p.fetchShown(ctx, shown); err != nil {
			return err
		}
		d.Files, err = p.fileDiffs(ctx, shown, o.Binary)
		return err
	})
	if err != nil {
		return nil, err
	}
	d.Link, d.Target, d.Problems, d.Notes = result.Link, result.Target, result.Problems, result.Notes
	d.Remote, d.RemoteWithheld = result.Remote, result.RemoteWithheld
	// That note would advise a diff.
	d.Notes = slices.DeleteFunc(d.Notes, func(n Note) bool { return n.Code == link.CodeFork })
	return d, nil
}

// shownChange is a change that a diff lists.
type shownChange struct {
	manifest.Change
	direction Direction
	waits     link.Cause
	// merged is the new content, if a merge makes it.
	merged []byte
}

func (c comparison) shown(only Direction) []shownChange {
	var shown []shownChange
	for _, change := range c.outgoing {
		// A push leaves a file that a pull has yet to merge.
		if _, merges := c.plan.merged[change.Path]; !merges || only != ToPush {
			shown = append(shown, shownChange{Change: change, direction: ToPush})
		}
	}
	for _, change := range c.plan.writes {
		shown = append(shown, shownChange{Change: change, direction: ToPull, merged: c.plan.merged[change.Path]})
	}
	for _, d := range c.plan.Waiting {
		// What blocks a path is a local file outside the selection, which may be a secret.
		if d.Cause() != link.Blocked && d.Cause() != link.Busy {
			shown = append(shown, shownChange{Change: manifest.Change{Path: d.Path, Old: d.Have, New: d.New}, direction: ToPull, waits: d.Cause()})
		}
	}
	return keepShown(shown, only)
}

// work returns the remote's changes as it made them, whatever this side has done since. Those that need the user's word come last.
func (p *plan) work() []shownChange {
	var shown, withheld []shownChange
	for _, change := range p.baseline {
		shown = append(shown, shownChange{Change: change, direction: ToPull})
	}
	for _, c := range p.Waiting {
		if cause := c.Cause(); cause == link.Held || cause == link.Discarded {
			withheld = append(withheld, shownChange{Change: c.Change, direction: ToPull, waits: cause})
		} else if cause != link.Blocked {
			shown = append(shown, shownChange{Change: c.Change, direction: ToPull})
		}
	}
	slices.SortFunc(shown, func(a, b shownChange) int { return manifest.ComparePaths(a.Path, b.Path) })
	return append(shown, withheld...)
}

// keepShown returns the changes to files and symlinks in one direction, or in both.
func keepShown(shown []shownChange, only Direction) []shownChange {
	return slices.DeleteFunc(shown, func(s shownChange) bool {
		return only != "" && s.direction != only || !s.Old.IsLeaf() && !s.New.IsLeaf() || s.Old.Same(s.New)
	})
}

// needsContent reports whether the patch is made from the two versions' content.
func (s shownChange) needsContent() bool {
	return max(s.Old.Size, s.New.Size) <= MaxDiffSize && (s.Old.Kind != s.New.Kind || s.Old.Hash != s.New.Hash)
}

// fetchShown previews the versions that only the remote has.
func (p *puller) fetchShown(ctx context.Context, shown []shownChange) error {
	var wanted []manifest.Change
	for _, s := range shown {
		version := s.New
		if s.direction == ToPush {
			version = s.Old
		}
		if s.needsContent() && p.remote != nil && p.remote.At(s.Path).Same(version) && (s.direction == ToPull || !p.Host.Store.Has(version.Hash)) {
			wanted = append(wanted, manifest.Change{Path: s.Path, New: version})
		}
	}
	manifest.Sort(wanted)
	return p.previews.fetch(ctx, wanted)
}

func (p *puller) fileDiffs(ctx context.Context, shown []shownChange, binary bool) ([]FileDiff, error) {
	patches := make([]gitpatch.Patch, len(shown))
	var group errgroup.Group
	group.SetLimit(delta.Workers())
	for i := 0; i < len(shown) && ctx.Err() == nil; i++ {
		group.Go(func() error {
			patches[i] = p.patch(shown[i], binary)
			return nil
		})
	}
	_ = group.Wait()
	files := make([]FileDiff, len(shown))
	for i, s := range shown {
		patch := patches[i]
		if patch.Omitted {
			p.Result.Note("diff_omitted",
				"the content of "+quote.Name(s.Path)+" is left out: it is over 64 MiB, or one version is no longer to be had", "")
		}
		var described report.Draft
		described.Record([]manifest.Change{s.Change}, map[string]bool{s.Path: s.merged != nil})
		files[i] = FileDiff{
			Change: described.Changes[0], Direction: s.direction, Waits: s.waits,
			Insertions: patch.Insertions, Deletions: patch.Deletions, Binary: patch.Binary, Patch: Path(patch.Text),
		}
	}
	return files, context.Cause(ctx)
}

func (p *puller) patch(s shownChange, binary bool) gitpatch.Patch {
	before, after := gitpatch.Version{Entry: s.Old}, gitpatch.Version{Entry: s.New, Content: s.merged}
	if s.needsContent() {
		before.Content = p.contentOf(s.Path, s.Old)
		if s.merged == nil {
			after.Content = p.contentOf(s.Path, s.New)
		}
	}
	before.Binary, after.Binary = !store.IsText(before.Content), !store.IsText(after.Content)
	return gitpatch.Make(s.Path, before, after, binary)
}

// contentOf returns a version of a file from wherever it is, or nil.
func (p *puller) contentOf(path string, version manifest.Entry) []byte {
	if version.Kind != manifest.File {
		return nil
	}
	content, ok := p.previews.content(version)
	if !ok {
		content, ok = p.Host.Tree.Content(path, version)
	}
	// The store serves other links too, so the remote's word is no key to it.
	if !ok && p.base().At(path).Hash == version.Hash {
		content, ok = p.Host.Store.Get(version.Hash)
	}
	if !ok {
		return nil
	}
	return content
}

package pullback

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/copy/delta"
	"github.com/sow/sow/internal/engine/hold"
	"github.com/sow/sow/internal/engine/session"
	"github.com/sow/sow/internal/fs/ignore"
	"github.com/sow/sow/internal/fs/tree"
	"github.com/sow/sow/internal/state/undo"
	"github.com/sow/sow/link"
	"github.com/sow/sow/manifest"
)

// RestoreOptions say what to restore.
type RestoreOptions struct {
	// Paths are relative to the workspace. A directory stands for all that one operation displaced below it.
	Paths []string
	// From is the Number of the operation, as [Log] gives it. If it is 0, each path takes the last that displaced it.
	From int
	// DryRun reports what would be restored, and changes no file.
	DryRun bool
}

// Restore puts back the versions that sow displaced, on either side, as local edits
// which the next push sends. What they replace is kept in turn, and [Undo] takes them back.
// A version from the remote is held where a pull would hold it. The remote is asked only for what is not here.
func Restore(ctx context.Context, l *Link, o RestoreOptions) (*Result, error) {
	if len(o.Paths) == 0 || o.From < 0 {
		return nil, fault.New(fault.Usage, "usage", "restore needs a path, and operations are numbered from 1",
			"run `sow restore PATH [--from N]`; `sow log` has the numbers")
	}
	options := Options{Paths: o.Paths, DryRun: o.DryRun}
	return start(ctx, l, options, session.Mode{}, func(p *puller, ctx context.Context) error { return p.restore(ctx, o.From) })
}

func (p *puller) restore(ctx context.Context, from int) error {
	all, err := p.Undo.All()
	if err != nil {
		return err
	}
	versions, err := p.chooseVersions(all, from)
	if err != nil {
		return err
	}
	local, err := p.Host.Tree.Peek(ctx, p.Baseline.Tree, versionPaths(versions))
	if err != nil {
		return err
	}
	filled := parentsOf(versions)
	versions = slices.DeleteFunc(versions, func(v undo.Version) bool { return !p.restorable(v, local) })
	source := &keptSource{Operation: p.Operation, all: all}
	if versions, err = source.gather(ctx, versions); err != nil {
		return err
	}
	if versions, err = p.withoutHeld(versions, local, source); err != nil {
		return err
	}
	// A directory comes back with its files, and not without them.
	needed := parentsOf(slices.DeleteFunc(slices.Clone(versions), func(v undo.Version) bool { return filled[v.Path] }))
	versions = slices.DeleteFunc(versions, func(v undo.Version) bool { return filled[v.Path] && !needed[v.Path] })
	e := restoration(versions, local)
	e.source = source
	if p.DryRun || len(e.writes) == 0 {
		p.Result.Record(e.writes, nil)
		return nil
	}
	if err := p.Ledger.RecoverRemote(ctx, p.Result); err != nil {
		return err
	}
	operation, err := p.Undo.Start("restore")
	if err != nil {
		return err
	}
	return p.apply(ctx, e, operation)
}

// chooseVersions returns the sorted versions that the paths ask for.
func (p *puller) chooseVersions(all []*undo.Operation, from int) ([]undo.Version, error) {
	which := "no operation of the link " + p.Link.Name + " has displaced"
	if from > 0 {
		at := slices.IndexFunc(all, func(o *undo.Operation) bool { return o.Number == from })
		if at < 0 {
			return nil, fault.New(fault.Failed, link.CodeNothingToRestore, fmt.Sprintf("the link %s has no operation %d", p.Link.Name, from),
				"`sow log` lists them")
		}
		all, which = all[at:at+1], fmt.Sprintf("operation %d did not displace", from)
	}
	paths := p.only
	if len(paths) == 0 {
		paths = []string{""}
	}
	// Where paths overlap, the more exact one decides.
	paths = slices.SortedFunc(slices.Values(paths), func(a, b string) int { return len(b) - len(a) })
	var versions []undo.Version
	for _, path := range paths {
		found := undo.LastDisplaced(all, path)
		if len(found) == 0 {
			return nil, fault.New(fault.Failed, link.CodeNothingToRestore,
				which+" "+quote.Name(cmp.Or(path, "any file"))+"; nothing was changed",
				"`sow log --saved` lists what each one did")
		}
		versions = append(versions, found...)
	}
	slices.SortStableFunc(versions, func(a, b undo.Version) int { return manifest.ComparePaths(a.Path, b.Path) })
	return slices.CompactFunc(versions, func(a, b undo.Version) bool { return a.Path == b.Path }), nil
}

func parentsOf(versions []undo.Version) map[string]bool {
	parents := map[string]bool{}
	for _, v := range versions {
		for dir := range manifest.Ancestors(v.Path) {
			parents[dir] = true
		}
	}
	return parents
}

func versionPaths(versions []undo.Version) []string {
	paths := make([]string, len(versions))
	for i, v := range versions {
		paths[i] = v.Path
	}
	return paths
}

// restorable reports whether a version may go to its path, and differs from what is there. It names what is in its way.
func (p *puller) restorable(v undo.Version, local *manifest.Node) bool {
	have := local.At(v.Path)
	switch {
	case tree.Reserved(v.Path) || have.Same(v.Entry) || !v.IsLeaf() && v.Kind != manifest.Dir:
		return false
	// The remote chooses some of these paths, so one that is not carried must be named.
	case v.Foreign && !p.selection.Selects(v.Path, v.Kind == manifest.Dir) && !slices.Contains(p.named, v.Path):
		p.Result.Problem(v.Path, link.Blocked, "it is outside the selection; name it to restore it")
		return false
	case isBusy(have):
		p.Result.Problem(v.Path, link.Busy, "here")
		return false
	case have.Kind == manifest.Opaque || have.Kind == manifest.Dir && len(local.Find(v.Path).Children) > 0:
		p.Result.Problem(v.Path, link.Blocked, "a directory, or something that sow does not carry, is there")
		return false
	}
	return true
}

// withoutHeld leaves out the remote's versions that a pull would hold, and says where they can be read.
func (p *puller) withoutHeld(versions []undo.Version, local *manifest.Node, source *keptSource) ([]undo.Version, error) {
	var foreign []manifest.Change
	for _, v := range versions {
		if !v.Foreign {
			continue
		}
		c := manifest.Change{Path: v.Path, Old: local.At(v.Path), New: v.Entry}
		foreign = append(foreign, c)
		if hold.IsGitIgnore(v.Path) && v.Kind == manifest.File && v.Size <= ignore.MaxFileSize {
			err := source.read(v.Entry, func(from io.Reader) error {
				content, err := io.ReadAll(from)
				return errors.Join(err, p.previews.add(v.Path, v.Entry, content))
			})
			if err != nil {
				return nil, err
			}
		}
	}
	p.policy.AddLinks(p.Host.Tree.Symlinks()...)
	p.policy.Survey(manifest.Paths(foreign))
	held := p.held(foreign)
	var free []undo.Version
	for _, v := range versions {
		reason, isHeld := held[v.Path]
		switch {
		case !isHeld:
			free = append(free, v)
			continue
		case v.Kind == manifest.Symlink:
			reason += "; it led to " + quote.Name(v.Target)
		case v.Kind == manifest.File && !p.DryRun:
			file, err := source.fileOf(v)
			if err != nil {
				return nil, err
			}
			reason += "; that version is in " + quote.Name(file)
		}
		p.Result.Problem(v.Path, link.Held, reason)
	}
	return free, nil
}

// restoration returns the edit that puts sorted versions in place, with the directories that they need.
func restoration(versions []undo.Version, local *manifest.Node) edit {
	e := edit{attrs: map[string]delta.Attrs{}}
	written := map[string]bool{}
	for _, v := range versions {
		for dir := range manifest.Ancestors(v.Path) {
			if !written[dir] && local.At(dir).Kind == manifest.Absent {
				written[dir] = true
				e.writes = append(e.writes, manifest.Change{Path: dir, New: manifest.Entry{Kind: manifest.Dir}})
			}
		}
		written[v.Path] = true
		e.writes = append(e.writes, manifest.Change{Path: v.Path, Old: local.At(v.Path), New: v.Entry})
		if v.Perm != 0 && v.Kind != manifest.Symlink {
			e.attrs[v.Path] = delta.Attrs{HasPerm: true, Perm: v.Perm}
		}
	}
	manifest.Sort(e.writes)
	return e
}

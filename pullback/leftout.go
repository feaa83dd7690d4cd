package pullback

import (
	"context"
	"io"
	"maps"
	"slices"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/engine/decide"
	"github.com/sow/sow/internal/fs/ignore"
	"github.com/sow/sow/internal/fs/tree"
	"github.com/sow/sow/link"
	"github.com/sow/sow/manifest"
)

// LeftOut is a file with work in it that sow does not carry.
type LeftOut = link.LeftOut

// pulls reports whether a pull brings a path unasked. The remote has no key, so its version of an encrypted file is never one to take.
func (p *puller) pulls(path string, isDir bool) bool {
	verdict := p.selection.Why(path, isDir).Verdict
	return verdict.Carried() && verdict != ignore.Encrypted
}

// isPlaintext reports whether the local version of path is the plaintext of an encrypted file, which nothing may replace.
func (p *puller) isPlaintext(path string, local manifest.Entry) bool {
	if local.Kind != manifest.File || !p.selection.IsEncrypted(path) {
		return false
	}
	stored, err := p.selection.Committed("HEAD", path, io.Discard)
	return err != nil || stored.Hash != local.Hash
}

// refuseForeign fails for a named path that nothing releases.
func (p *puller) refuseForeign() error {
	for _, path := range p.named {
		if why := p.selection.Why(path, true); why.Verdict == ignore.Foreign {
			return fault.New(fault.Usage, "bad_path", quote.Name(path)+" is "+why.String(),
				"name another path, or look at a file with `sow read PATH`")
		}
	}
	return nil
}

func (p *puller) leftOut(path string, version manifest.Entry) LeftOut {
	return LeftOut{Path: Path(path), Remote: true, Size: version.Size, Reason: p.selection.Why(path, false).Brief()}
}

// unpulled returns the remote's new and edited files that a pull passes over, and that the result does not name as problems.
func (p *puller) unpulled() []manifest.Change {
	wanted, _ := ignore.Compile(p.Settings.PullInclude()) // the selection has read the same patterns
	return slices.DeleteFunc(manifest.Diff(p.Baseline.Tree, p.remote), func(c manifest.Change) bool {
		if !c.New.IsLeaf() || !p.covers(c.Path) || p.pulls(c.Path, false) || p.isSecret(c.Path) || wanted.Covers(c.Path, false) {
			return true
		}
		return slices.ContainsFunc(p.Result.Problems, func(problem Problem) bool {
			return problem.Path == Path(c.Path) && problem.Cause.Pending()
		})
	})
}

// writtenThere returns the files that the remote has committed or staged, if its git has anything that has not come home.
func (p *puller) writtenThere() ([]string, error) {
	if p.repositories == nil {
		return nil, nil
	}
	if verdict := p.repositories.Check(); !verdict.Behind && !verdict.Apart && (!verdict.Pull || p.DryRun) {
		return nil, nil
	}
	return p.repositories.WrittenThere()
}

// nameWithheld lists in the result the secrets that the remote has made or
// edited, and the files outside the selection that it has committed or staged.
func (p *puller) nameWithheld() error {
	if p.Automatic || p.remote == nil {
		return nil
	}
	named := map[string]LeftOut{}
	for _, c := range p.unpulled() {
		if p.selection.IsSecret(c.Path) && !decide.Within(c.Path, p.named) {
			named[c.Path] = p.leftOut(c.Path, c.New)
		}
	}
	committed, err := p.writtenThere()
	if err != nil {
		return err
	}
	// The remote's scan has not looked at what is ignored there.
	var unseen []string
	for _, path := range committed {
		there := p.remote.At(path)
		arrived := there.IsLeaf() && there.Same(p.Baseline.Tree.At(path))
		if !p.covers(path) || p.pulls(path, false) || arrived || tree.Reserved(path) {
			continue
		}
		file := p.leftOut(path, there)
		file.Committed = true
		named[path] = file
		if there.Kind == manifest.Opaque || there.Kind == manifest.Absent {
			unseen = append(unseen, path)
		}
	}
	if err := p.addSizes(named, unseen); err != nil {
		return err
	}
	for _, path := range slices.SortedFunc(maps.Keys(named), manifest.ComparePaths) {
		p.Result.RemoteWithheld = append(p.Result.RemoteWithheld, named[path])
	}
	return p.selection.Err()
}

// addSizes asks the remote about those of the named files that are at paths.
func (p *puller) addSizes(named map[string]LeftOut, paths []string) error {
	if len(paths) == 0 {
		return nil
	}
	slices.SortFunc(paths, manifest.ComparePaths)
	paths = slices.Compact(paths)
	found, err := p.Remote.Peek(paths)
	for i, version := range found {
		file := named[paths[i]]
		file.Size = version.Size
		named[paths[i]] = file
	}
	return err
}

// frozen returns the files that have left the selection, and that either side has edited since. Secrets are named elsewhere.
func (p *puller) frozen(ctx context.Context, local *manifest.Node) ([]LeftOut, error) {
	var paths []string
	for _, c := range manifest.Diff(p.Baseline.Tree, local) {
		if c.New.Kind != manifest.Opaque || c.New.Why > manifest.Excluded {
			continue
		}
		if c.Old.IsLeaf() {
			paths = append(paths, c.Path)
		}
		for below := range p.Baseline.Tree.Find(c.Path).Where(func(n *manifest.Node) bool { return n.IsLeaf() }) {
			paths = append(paths, c.Path+"/"+below)
		}
	}
	paths = slices.DeleteFunc(paths, func(path string) bool { return !p.covers(path) || p.isSecret(path) })
	var edited []LeftOut
	if len(paths) > 0 {
		now, err := p.Host.Tree.Peek(ctx, p.Baseline.Tree, paths)
		if err != nil {
			return nil, err
		}
		for _, path := range paths {
			if version := now.At(path); version.IsLeaf() && !version.Same(p.Baseline.Tree.At(path)) {
				file := p.leftOut(path, version)
				file.Remote = false
				edited = append(edited, file)
			}
		}
	}
	if p.remote == nil {
		return edited, p.selection.Err()
	}
	for _, c := range p.unpulled() {
		if c.Old.IsLeaf() && !p.selection.IsSecret(c.Path) {
			edited = append(edited, p.leftOut(c.Path, c.New))
		}
	}
	for _, c := range p.absentEdits {
		if p.covers(c.Path) && p.pulls(c.Path, false) {
			edited = append(edited, LeftOut{Path: Path(c.Path), Remote: true, Size: c.New.Size, Reason: "not checked out"})
		}
	}
	return edited, p.selection.Err()
}

// withoutSecrets shows a remote change to a withheld secret against the baseline, so that no local line of it is printed.
func (p *puller) withoutSecrets(shown []shownChange, local *manifest.Node) []shownChange {
	for i, s := range shown {
		if here := local.At(s.Path); here.Kind == manifest.Opaque && here.Why == manifest.Secret && s.Old.IsLeaf() {
			shown[i].Old, shown[i].New, shown[i].merged = p.Baseline.Tree.At(s.Path), p.remote.At(s.Path), nil
		}
	}
	return shown
}

package seed

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/sow/sow/internal/copy/delta"
	"github.com/sow/sow/internal/fs/rootfs"
	"github.com/sow/sow/internal/git/gitsync"
	"github.com/sow/sow/internal/state/durable"
	"github.com/sow/sow/link"
	"github.com/sow/sow/manifest"
)

// sendCommitted gives the remote the committed versions of the secrets that are withheld, and of the files
// that a seed has skipped, so that its checkout is whole.
// They are sent from a directory of their own, so that no working file can be read in their place.
func (p *pusher) sendCommitted(ctx context.Context) error {
	if !p.carried && !p.Result.Seeded && len(p.discarded) == 0 {
		return nil // neither a commit nor a reset has made any due
	}
	secrets, err := p.committedDue()
	if err != nil {
		return err
	}
	skipped, err := p.committedSkipped()
	paths := slices.Concat(secrets, skipped)
	if err != nil || len(paths) == 0 {
		return err
	}
	// The link's lock keeps the directory to one command, and the next clears what a killed one left.
	dir := filepath.Join(p.Link.Dir, "committed")
	defer func() { _ = os.RemoveAll(dir) }()
	if err := errors.Join(os.RemoveAll(dir), durable.MkdirAll(dir)); err != nil {
		return err
	}
	committed, err := p.checkOut(dir, paths)
	if err != nil {
		return err
	}
	problems, err := p.transferFrom(ctx, dir, committed)
	// The remote's own version of an encrypted file is never pulled, so there is nothing to resolve. A skipped file is named already.
	p.Result.Troubles(slices.DeleteFunc(problems, func(problem delta.Problem) bool {
		return problem.Trouble == delta.Conflict && p.selection.IsEncrypted(problem.Path) || slices.Contains(skipped, problem.Path)
	}))
	return err
}

// transferFrom sends what a tree has beyond the baseline, with its files read from dir.
func (p *pusher) transferFrom(ctx context.Context, dir string, tree *manifest.Node) ([]delta.Problem, error) {
	root, err := rootfs.Open(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	local, lazy, git := p.local, p.lazy, p.git
	defer func() { p.root, p.local, p.lazy, p.git = nil, local, lazy, git }()
	// What the packs imply is said of the working files.
	p.root, p.local, p.lazy, p.git = root, tree, false, new(gitsync.Push)
	return p.transfer(ctx, manifest.Diff(p.Baseline.Tree, tree), false)
}

// committedDue returns the withheld secrets whose version in HEAD the remote is to get.
func (p *pusher) committedDue() (paths []string, err error) {
	for path := range p.local.Where(func(n *manifest.Node) bool { return n.Kind == manifest.Opaque && n.Why == manifest.Secret }) {
		inPush := p.covers(manifest.Change{Path: path}) && !p.git.Leave(path) && p.hasRoomFor(path)
		if !inPush || !p.selection.Why(path, false).Verdict.CommittedOnly() {
			continue
		}
		head, err := p.selection.Committed("HEAD", path, io.Discard)
		if err != nil {
			return nil, err
		}
		base := p.Baseline.Tree.At(path)
		if !head.IsLeaf() || head.Same(base) {
			continue
		}
		// As in a checkout, only the version of the last commit gives way. Any other may be the remote's work.
		last, err := p.lastCommitted(path)
		if err != nil {
			return nil, err
		}
		if base.Kind == manifest.Absent || p.discarded[path] || base.Hash == last.Hash && base.Target == last.Target {
			paths = append(paths, path)
		}
	}
	return paths, p.selection.Err()
}

// committedSkipped returns the files in HEAD that a seed could not read whole, such as a database in use.
// The remote's git would take them for deleted. A later push needs none of this: it leaves the remote's branch behind.
func (p *pusher) committedSkipped() (paths []string, err error) {
	if !p.Result.Seeded || p.Link.Git.Mode != gitsync.ModeFull {
		return nil, nil
	}
	for _, problem := range p.Result.Problems {
		path := string(problem.Path)
		skipped := problem.Cause == link.Busy || problem.Cause == link.Unstable || problem.Cause == link.Unreadable
		if !skipped || p.Baseline.Tree.At(path).Kind != manifest.Absent || !p.hasRoomFor(path) {
			continue
		}
		head, err := p.selection.Committed("HEAD", path, io.Discard)
		if err != nil {
			return nil, err
		}
		if head.IsLeaf() {
			paths = append(paths, path)
		}
	}
	return paths, nil
}

// hasRoomFor reports whether the baseline has no directory at path, and nothing else above it.
func (p *pusher) hasRoomFor(path string) bool {
	for dir := range manifest.Ancestors(path) {
		if p.Baseline.Tree.At(dir).IsLeaf() {
			return false
		}
	}
	return p.Baseline.Tree.At(path).Kind != manifest.Dir
}

// lastCommitted returns the version of path in the commit where the sides last stood together.
func (p *pusher) lastCommitted(path string) (manifest.Entry, error) {
	repository, err := filepath.Rel(p.Host.Root, p.selection.RepositoryOf(path))
	commit := p.Link.Git.LastShared(repository)
	if err != nil || commit == "" {
		return manifest.Entry{}, err
	}
	return p.selection.Committed(commit, path, io.Discard)
}

// checkOut writes the files at paths below dir as HEAD stores them, and returns the baseline with those versions.
func (p *pusher) checkOut(dir string, paths []string) (*manifest.Node, error) {
	var changes []manifest.Change
	for _, path := range paths {
		version, err := p.writeCommitted(filepath.Join(dir, path), path)
		if err != nil {
			return nil, err
		}
		changes = append(changes, manifest.Change{Path: path, New: version})
		// A directory whose files are all withheld may not have been made.
		for above := range manifest.Ancestors(path) {
			changes = append(changes, manifest.Change{Path: above, New: manifest.Entry{Kind: manifest.Dir}})
		}
	}
	manifest.Sort(changes)
	return manifest.ApplyEach(p.Baseline.Tree, len(changes), func(i int) (*manifest.Change, *manifest.Stat) {
		stat := manifest.Stat{Perm: 0o644}
		if changes[i].New.Exec || changes[i].New.Kind == manifest.Dir {
			stat.Perm = 0o755
		}
		return &changes[i], &stat
	}), nil
}

func (p *pusher) writeCommitted(to, path string) (manifest.Entry, error) {
	if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
		return manifest.Entry{}, err
	}
	file, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return manifest.Entry{}, err
	}
	version, err := p.selection.Committed("HEAD", path, file)
	return version, errors.Join(err, file.Close())
}

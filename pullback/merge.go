package pullback

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/sow/sow/internal/git/gitcmd"
	"github.com/sow/sow/internal/state/store"
	"github.com/sow/sow/manifest"
)

// mergeable reports whether all three versions of a path are small files.
func mergeable(s manifest.Step) bool {
	return !slices.ContainsFunc([]manifest.Entry{s.Old, s.Have, s.New}, func(e manifest.Entry) bool {
		return e.Kind != manifest.File || e.Size > store.MaxFile
	})
}

// merge joins the local and remote versions of a file, whose remote content must
// have been previewed. It reports false if they cannot be joined. With markers,
// overlapping changes are written out as git does, and a base is not needed.
func (p *puller) merge(ctx context.Context, s manifest.Step, markers bool) (entry manifest.Entry, content []byte, ok bool, err error) {
	if markers && s.Old.Kind != manifest.File {
		s.Old = manifest.Entry{Kind: manifest.File, Hash: manifest.Sum(nil), Exec: s.Have.Exec}
	}
	if !mergeable(s) {
		return entry, nil, false, nil
	}
	ours, haveOurs := p.Host.Tree.Content(s.Path, s.Have)
	theirs, haveTheirs := p.previews.content(s.New)
	switch {
	case !haveOurs || !haveTheirs:
		return entry, nil, false, nil
	case s.New.Hash == s.Old.Hash || s.New.Hash == s.Have.Hash:
		content = ours
	case s.Have.Hash == s.Old.Hash:
		content = theirs
	default:
		base, haveBase := p.storedBase(s.Old)
		allText := store.IsText(ours) && store.IsText(base) && store.IsText(theirs)
		if !haveBase && !markers || !allText || !gitcmd.Available() {
			return entry, nil, false, nil
		}
		if byLine, err := p.mergesByLine(ctx, s.Path); err != nil || !byLine {
			return entry, nil, false, err
		}
		var clean bool
		if content, clean, err = p.mergeText(ctx, ours, base, theirs); err != nil || content == nil || !clean && !markers {
			return entry, nil, false, err
		}
	}
	executable := s.Have.Exec
	if s.New.Exec != s.Old.Exec {
		executable = s.New.Exec
	}
	return manifest.Entry{Kind: manifest.File, Size: int64(len(content)), Hash: manifest.Sum(content), Exec: executable}, content, true, nil
}

// learnMergeRules asks git about many paths at once, ahead of mergesByLine.
func (p *puller) learnMergeRules(ctx context.Context, paths []string) (err error) {
	if !gitcmd.Available() {
		return nil
	}
	files := make([]string, len(paths))
	for i, path := range paths {
		files[i] = filepath.Join(p.Host.Root, path)
	}
	p.byLine, err = gitcmd.MergeByLine(ctx, files...)
	return err
}

// mergesByLine reports whether the attributes of a path let it be merged as text.
func (p *puller) mergesByLine(ctx context.Context, path string) (bool, error) {
	file := filepath.Join(p.Host.Root, path)
	if byLine, known := p.byLine[file]; known {
		return byLine, nil
	}
	byLine, err := gitcmd.MergeByLine(ctx, file)
	return byLine[file], err
}

// mergeText runs git merge-file, with any more options. It returns nil if git will not merge the files.
func (p *puller) mergeText(ctx context.Context, ours, base, theirs []byte, options ...string) (merged []byte, clean bool, err error) {
	scratch, err := p.previews.directory()
	if err != nil {
		return nil, false, err
	}
	dir, err := os.MkdirTemp(scratch, "merge")
	if err != nil {
		return nil, false, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	names := []string{"local", "base", "remote"}
	for i, content := range [][]byte{ours, base, theirs} {
		if err := os.WriteFile(filepath.Join(dir, names[i]), content, 0o600); err != nil {
			return nil, false, err
		}
	}
	merged, err = gitcmd.Output(ctx, dir, slices.Concat([]string{"merge-file", "--stdout"}, options, names)...)
	exit, failed := errors.AsType[*exec.ExitError](err)
	// The exit status is the number of conflicts, up to 127, and beyond that an error.
	switch {
	case err == nil:
		return append([]byte{}, merged...), true, nil
	case !failed:
		return nil, false, err
	case exit.ExitCode() > 0 && exit.ExitCode() <= 127:
		return merged, false, nil
	}
	return nil, false, nil
}

package gitsync

import (
	"cmp"
	"context"
	"io"
	"maps"
	"slices"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/manifest"
)

// Ancestor is the files of the newest commit that both sides have, in each repository of an adopted remote.
// It can be asked until the context that made it ends. The zero Ancestor has no file.
type Ancestor struct {
	// Notes names the tags and branches that came.
	Notes Notes

	files storedFiles
	// removedHere and removedThere hold its paths that each side's commits have deleted since.
	removedHere, removedThere set
}

// Ancestor finds where the sides' histories part, for a link with no baseline. It fetches the remote's commits.
func (l *Link) Ancestor(ctx context.Context) (Ancestor, error) {
	a := Ancestor{files: storedFiles{}, removedHere: set{}, removedThere: set{}}
	if !l.SharesHistory() {
		return a, nil
	}
	pairs, err := l.carriedPairs(ctx)
	if err != nil {
		return a, err
	}
	fetchedAll := true
	for _, p := range pairs {
		if p.remote.Head == "" {
			continue
		}
		f, err := l.fetch(ctx, p, order{})
		switch {
		case err == nil:
			a.Notes = append(a.Notes, l.arrivals(p.local.Path, f)...)
		case fault.Is(err, codeHistoryGap) || fault.Is(err, codeBadObjects):
			// The files can still be adopted. A pull says why the commits cannot.
			fetchedAll = false
		default:
			return a, err
		}
		base, err := p.mergeBase(ctx, p.local.Head, p.remote.Head)
		if err != nil {
			return a, err
		}
		if base == "" {
			continue
		}
		files, filesErr := p.diff(ctx, "", base)
		here, hereErr := p.diff(ctx, base, p.local.Head)
		there, thereErr := p.diff(ctx, base, p.remote.Head)
		if err := cmp.Or(filesErr, hereErr, thereErr); err != nil {
			return a, err
		}
		a.files.add(p.prover(ctx), p.local.Path, filter(files, func(ch change) bool { return !ch.ofSubmodule() && validPath(ch.path) }))
		p.addRemoved(a.removedHere, here)
		p.addRemoved(a.removedThere, there)
	}
	if fetchedAll {
		l.Memory.fetched = l.Remote.refsSum()
	}
	return a, nil
}

func (p pair) addRemoved(s set, changes []change) {
	for _, ch := range changes {
		s[under(p.local.Path, ch.path)] = ch.to.id == ""
	}
}

// Paths returns its files and symlinks, in no order.
func (a Ancestor) Paths() []string { return slices.Collect(maps.Keys(a.files)) }

// Has reports whether file is its version of path.
func (a Ancestor) Has(path string, file manifest.Entry) bool { return a.files[path].is(file) }

// RemovedHere reports that the local commits have deleted path since.
func (a Ancestor) RemovedHere(path string) bool { return a.removedHere[path] }

// RemovedThere reports that the remote's commits have deleted path since.
func (a Ancestor) RemovedThere(path string) bool { return a.removedThere[path] }

// File returns its regular file at path as git stores it, if that is at most limit bytes.
func (a Ancestor) File(path string, limit int64) (file manifest.Entry, content []byte, ok bool) {
	f := a.files[path]
	if f.mode != modeFile && f.mode != modeExecutable {
		return file, nil, false
	}
	err := f.read(f.id, func(size int64, from io.Reader) (err error) {
		if ok = size <= limit; ok {
			content, err = io.ReadAll(from)
		}
		return err
	})
	file = manifest.Entry{Kind: manifest.File, Size: int64(len(content)), Hash: manifest.Sum(content), Exec: f.mode == modeExecutable}
	return file, content, ok && err == nil
}

package gitsync

import (
	"context"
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

	files versionsByPath
	// removedHere and removedThere hold its paths that each side's commits have deleted since.
	removedHere, removedThere set
}

// Ancestor finds where the sides' histories part, for a link with no baseline. It fetches the remote's commits.
func (l *Link) Ancestor(ctx context.Context) (Ancestor, error) {
	a := Ancestor{files: versionsByPath{}, removedHere: set{}, removedThere: set{}}
	if !l.SharesHistory() {
		return a, nil
	}
	t, fetchedAll := newTask(ctx), true
	for _, p := range l.carriedPairs(t) {
		if p.remote.Head == "" {
			continue
		}
		trial := p
		trial.repo = p.attempt()
		f := trial.fetch(order{})
		if err := trial.Err(); fault.Is(err, codeHistoryGap) || fault.Is(err, codeBadObjects) {
			// The files can still be adopted. A pull says why the commits cannot.
			fetchedAll = false
		} else {
			t.fail(err)
			a.Notes = append(a.Notes, p.arrivals(f)...)
		}
		if base := p.mergeBase(p.local.Head, p.remote.Head); base != "" {
			p.addVersions(a.files, validFiles(p.diff("", base)))
			p.addPaths(a.removedHere, removed(p.diff(base, p.local.Head)))
			p.addPaths(a.removedThere, removed(p.diff(base, p.remote.Head)))
		}
	}
	if fetchedAll && !t.failed() {
		l.Memory.fetched = l.Remote.refsSum()
	}
	return a, t.Err()
}

func removed(changes []change) []string {
	return pathsOf("", filter(changes, func(ch change) bool { return !ch.writes() }))
}

// validFiles returns the changes to files and symlinks whose paths are safe to use.
func validFiles(changes []change) []change {
	return filter(changes, func(ch change) bool { return ch.isFile() && validPath(ch.path) })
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
	v := a.files[path]
	if v.Absent() || v.Symlink() {
		return file, nil, false
	}
	content, err := v.Content(limit)
	return NewFile(content, v.mode == modeExecutable).Entry, content, err == nil
}

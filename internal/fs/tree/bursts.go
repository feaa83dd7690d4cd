package tree

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/sow/sow/internal/git/gitcmd"
	"github.com/sow/sow/manifest"
)

// A burst is over when no event has come for a time that grows with its paths, or has lasted patience such times.
const (
	quietLeast   = time.Millisecond
	quietPerPath = 200 * time.Microsecond
	quietMost    = 50 * time.Millisecond
	patience     = 10
)

// How long git is given to finish what it does to the files.
const (
	// afterIndex covers the time from git's writing the index to its moving HEAD.
	afterIndex = 250 * time.Millisecond
	// busyIndex limits that wait, for an index that is written again and again.
	busyIndex = 5 * time.Second
	// lockedQuiet without an event means that the index's lock is held for something else, such as an editor.
	lockedQuiet = 2 * time.Second
	staleLock   = 2 * time.Minute
	gitPoll     = 20 * time.Millisecond
)

// pace ends bursts, and beats in between.
func (x *Watcher) pace() {
	beat := time.NewTicker(Heartbeat)
	defer beat.Stop()
	for {
		select {
		case <-x.stop:
			return
		case <-beat.C:
			signal(x.due)
		case <-x.sawEvent:
			if x.awaitQuiet() {
				x.awaitGit(x.stop)
				x.release()
				signal(x.due)
			}
		}
	}
}

// awaitQuiet returns once the burst is over, and reports whether there was one.
func (x *Watcher) awaitQuiet() bool {
	const few = 32
	for {
		x.mu.Lock()
		count, began, latest := len(x.fresh), x.began, x.latest
		var paths []string
		if count <= few {
			paths = slices.Collect(maps.Keys(x.fresh))
		}
		x.mu.Unlock()
		if count == 0 {
			return false
		}
		quiet := min(quietLeast+time.Duration(count)*quietPerPath, quietMost)
		left := func() time.Duration { return min(time.Until(latest.Add(quiet)), time.Until(began.Add(patience*quiet))) }
		if left() <= 0 && (count > few || slices.ContainsFunc(paths, x.halfSaved)) {
			// Looking again soon lets the save's end cut the wait short.
			quiet = quietMost
		}
		if left() <= 0 {
			return true
		}
		time.Sleep(min(left(), quietLeast+time.Duration(count)*quietPerPath))
	}
}

// halfSaved reports a file that is gone or empty, as it is for a moment when an editor saves.
func (x *Watcher) halfSaved(path string) bool {
	was := x.w.Cached().Find(path).Value()
	if was.Kind != manifest.File && was.Kind != manifest.Dir {
		return false
	}
	info, err := os.Lstat(filepath.Join(x.w.Root.Path, path))
	return err != nil || info.Size() == 0 && was.Size > 0
}

// AwaitGit returns once git does not seem to be behind changes that no scan has been told of yet.
func (x *Watcher) AwaitGit(ctx context.Context) {
	x.mu.Lock()
	unseen := len(x.fresh) > 0
	x.mu.Unlock()
	if unseen || x.lagging() {
		x.awaitGit(ctx.Done())
	}
}

// awaitGit returns once git does not seem to be rewriting the files, and reports whether it had to wait.
func (x *Watcher) awaitGit(stop <-chan struct{}) (waited bool) {
	repo, ok := gitcmd.Find(x.w.Root.Path)
	for start := time.Now(); ok && x.gitAtWork(repo.GitDir, time.Since(start)); waited = true {
		select {
		case <-stop:
			return false
		case <-time.After(gitPoll):
		}
	}
	return waited
}

func (x *Watcher) gitAtWork(gitDir string, waited time.Duration) bool {
	younger := func(name string, age time.Duration) bool {
		info, err := os.Lstat(filepath.Join(gitDir, name))
		return err == nil && time.Since(info.ModTime()).Abs() < age
	}
	x.mu.Lock()
	lockAge := lockedQuiet
	if x.health.Polling != "" || time.Since(x.latest) < lockedQuiet {
		lockAge = staleLock
	}
	x.mu.Unlock()
	// The lock comes first, since git renames it to the index.
	return waited < staleLock && younger("index.lock", lockAge) || waited < busyIndex && younger("index", afterIndex)
}

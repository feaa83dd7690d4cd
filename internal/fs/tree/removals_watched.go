package tree

import (
	"context"
	"slices"
	"time"

	"github.com/sow/sow/internal/base/wait"
	"github.com/sow/sow/internal/git/gitcmd"
	"github.com/sow/sow/manifest"
)

// ScanDebounced scans for a watch. It looks at the paths whose bursts of events are over, and leaves those
// of a burst that still goes on for a later scan. Files stay in its result until they have stopped going.
func (x *Watcher) ScanDebounced(ctx context.Context, o ScanOptions) (root *manifest.Node, err error) {
	if x.Debounced() == nil {
		// What went before the watch began is not kept waiting.
		x.removalsIndex = x.indexSum()
		root, err = x.w.scanWhole(ctx, o.Base, func() (*manifest.Node, error) {
			x.w.Touch("")
			return x.scanQuiet(ctx, o)
		})
	} else {
		root, err = x.scanHiding(ctx, o)
	}
	if err == nil {
		x.settled.Store(root)
	}
	return root, err
}

// Debounced returns the last result of [Watcher.ScanDebounced], or nil.
func (x *Watcher) Debounced() *manifest.Node { return x.settled.Load() }

func (x *Watcher) scanHiding(ctx context.Context, o ScanOptions) (_ *manifest.Node, err error) {
	for {
		before, index := x.w.Cached(), x.indexSum()
		seen := sighting{began: time.Now()}
		// A burst ends, and git's work counts as seen, only after a real look.
		if index != x.removalsIndex || len(x.removals.paths) > 0 && x.removals.quietAt(seen.began) {
			x.catchUp()
		}
		if seen.root, err = x.scanQuiet(ctx, o); err != nil {
			return nil, err
		}
		x.removals.note(before, seen, time.Now())
		hidden := x.removals.hidden(o.Base, seen.root)
		if len(hidden) == 0 {
			x.removalsIndex = index
			return seen.root, nil
		}
		left := time.Until(x.removals.last.Add(removalQuiet))
		if x.indexSum() == x.removalsIndex {
			time.AfterFunc(left, func() { signal(x.due) })
			return manifest.Apply(seen.root, hidden), nil
		}
		// Git may have recorded the removals, and its commits must not be carried ahead of their files.
		if err := wait.Sleep(ctx, left); err != nil {
			return nil, err
		}
	}
}

// catchUp has the next scan see all that has happened so far.
func (x *Watcher) catchUp() {
	x.release()
	if x.lagging() {
		x.w.Touch("")
	}
}

// indexSum changes with what git has staged.
func (x *Watcher) indexSum() uint64 {
	repo, ok := gitcmd.Find(x.w.Root.Path)
	if !ok {
		return 0
	}
	return repo.Index().Sum
}

// removalBurst is a run of removals that a watch has seen, and that may not be over.
type removalBurst struct {
	paths map[string]bool
	// began and last are when the first and the latest were seen.
	began, last time.Time
}

// note takes in what has gone from one scan to the next. It ends the burst if nothing has for long enough.
func (b *removalBurst) note(before *manifest.Node, seen sighting, now time.Time) {
	for _, c := range manifest.Diff(before, seen.root) {
		if c.New.Kind != manifest.Absent || c.Old.Kind == manifest.Opaque {
			continue
		}
		if b.paths == nil {
			*b = removalBurst{paths: map[string]bool{}, began: now, last: now}
		}
		// Scratch files, which come and go all day, must not keep a burst going.
		if c.Old.IsLeaf() && before.Find(c.Path).Stat.Ctime < b.began.UnixNano() {
			b.last = now
		}
		b.paths[c.Path] = true
	}
	if b.quietAt(seen.began) {
		b.paths = nil
	}
}

func (b *removalBurst) quietAt(now time.Time) bool { return now.Sub(b.last) >= removalQuiet }

// hidden returns the changes that put the burst's paths back into root, as base has them. A path
// that was renamed, or whose directory gave way to a file, is no part of a removal that goes on.
func (b *removalBurst) hidden(base, root *manifest.Node) []manifest.Change {
	if len(b.paths) == 0 {
		return nil
	}
	_, changes := manifest.Moves(base, manifest.Diff(base, root))
	arrived := map[manifest.Entry]int{}
	var leaves []string
	for _, c := range changes {
		if c.New.IsLeaf() && !c.Old.IsLeaf() {
			arrived[c.New]++
		}
		if c.New.IsLeaf() && c.RemovesDir() {
			leaves = append(leaves, c.Path)
		}
	}
	var back []manifest.Change
	for _, c := range changes {
		replaced := slices.ContainsFunc(leaves, func(leaf string) bool { return manifest.Within(c.Path, leaf) })
		switch {
		case c.New.Kind != manifest.Absent || !b.paths[c.Path] || replaced:
		case arrived[c.Old] > 0:
			arrived[c.Old]--
		default:
			back = append(back, c.Reverse())
		}
	}
	return back
}

package tree

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sow/sow/internal/base/wait"
	"github.com/sow/sow/internal/copy/delta"
	"github.com/sow/sow/internal/fs/rootfs"
	"github.com/sow/sow/manifest"
)

// A removal is acted on only once it is over. Part of an `rm -rf` would
// pass the guard against deleting most of a side, which the whole does not.

// How long no file must go for a removal to be over.
const (
	// removalQuiet holds once files have been seen to go, as a watch always sees them.
	removalQuiet = 2 * time.Second
	// A command waits less, since the removal is mostly over before it starts. What took many files
	// is quick at it, and what has gone on to write files has probably done with removing.
	quietAfterSome, some = 300 * time.Millisecond, 3
	quietAfterMany, many = 100 * time.Millisecond, 1000
)

// sighting is a scan, and when it began.
type sighting struct {
	root  *manifest.Node
	began time.Time
}

// removal is what a scan lacks of a baseline.
type removal struct {
	files int
	// last is when the last of them can have gone.
	last time.Time
	// writesFollow means that a file was written after that, as in a checkout, which removes first.
	writesFollow bool
}

func (s sighting) removal(base *manifest.Node) (r removal) {
	if base == nil || len(base.Children) == 0 {
		return r
	}
	changes := manifest.Diff(base, s.root)
	if r.files = manifest.Removals(changes); r.files < some {
		return r
	}
	var lastRemoved, lastWritten int64
	for _, c := range changes {
		parent, _ := manifest.Split(c.Path)
		if c.New.Kind == manifest.File {
			lastWritten = max(lastWritten, s.root.Find(c.Path).Stat.Ctime)
		} else if dir := s.root.Find(parent); dir != nil && c.New.Kind == manifest.Absent {
			lastRemoved = max(lastRemoved, dir.Stat.Ctime)
		}
	}
	r.last, r.writesFollow = time.Unix(0, lastRemoved), lastWritten > lastRemoved
	return r
}

// awaitRemovals looks again, after a pause, for as long as more of base's files have gone.
func awaitRemovals(base *manifest.Node, seen sighting, lookAfter func(time.Duration) (sighting, error)) (sighting, error) {
	removed := seen.removal(base)
	files, last := removed.files, removed.last
	if files < some {
		return seen, nil
	}
	quiet := quietAfterSome
	if files >= many || removed.writesFollow {
		quiet = quietAfterMany
	}
	if seen.began.Sub(last) > quiet {
		return seen, nil
	}
	// The disk's clock may be ahead of this one.
	pause := min(time.Until(last.Add(quiet)), quiet)
	for {
		again, err := lookAfter(pause)
		if err != nil || again.root == seen.root {
			return again, err
		}
		now := again.removal(base).files
		if now <= files {
			return again, nil
		}
		files, pause = now, removalQuiet
	}
}

// scanWhole returns the result of scan, once the files of base have stopped going.
func (w *Workspace) scanWhole(ctx context.Context, base *manifest.Node, scan func() (*manifest.Node, error)) (*manifest.Node, error) {
	var seen sighting
	lookAfter := func(pause time.Duration) (sighting, error) {
		err := wait.Sleep(ctx, pause)
		if err == nil && (seen.root == nil || !w.hasSameNames(seen)) {
			seen.began = time.Now()
			seen.root, err = scan()
		}
		return seen, err
	}
	if _, err := lookAfter(0); err != nil {
		return nil, err
	}
	last, err := awaitRemovals(base, seen, lookAfter)
	return last.root, err
}

// hasSameNames reports that no directory has gained or lost an entry since it was seen. It looks at no file.
func (w *Workspace) hasSameNames(seen sighting) bool {
	const batch = 256
	var dirs []string
	for path := range seen.root.Where(func(n *manifest.Node) bool { return n.Kind == manifest.Dir }) {
		dirs = append(dirs, path)
	}
	var group errgroup.Group
	group.SetLimit(delta.Workers())
	for paths := range slices.Chunk(dirs, batch) {
		group.Go(func() error { return w.checkNames(seen, paths) })
	}
	now, err := w.Root.Stat()
	return group.Wait() == nil && err == nil && seen.isCurrent("", now)
}

// checkNames fails if one of the directories at paths may have gained or lost an entry since it was seen.
func (w *Workspace) checkNames(seen sighting, paths []string) error {
	cursor := w.Root.Cursor()
	defer cursor.Close()
	for _, path := range paths {
		parent, name, err := cursor.Parent(path)
		if err != nil {
			return err
		}
		if now, err := parent.Lstat(name); err != nil || !seen.isCurrent(path, now) {
			return errUnstable
		}
	}
	return nil
}

// isCurrent reports whether now proves that the directory at path has the names that were seen.
func (s sighting) isCurrent(path string, now rootfs.Info) bool {
	return now.Ctime == s.root.Find(path).Stat.Ctime && rootfs.Aged(now.Ctime, s.began)
}

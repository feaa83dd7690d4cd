package authorship

import (
	"context"
	"slices"
	"time"

	"github.com/sow/sow/internal/fs/rootfs"
	"github.com/sow/sow/internal/git/githead"
	"github.com/sow/sow/internal/state/store"
	"github.com/sow/sow/manifest"
)

// Overwritten is the remote's work that a push would remove, and that the local repository does not have.
type Overwritten struct {
	// Uncommitted has the changes that take the baseline back to before the remote wrote it.
	Uncommitted []manifest.Change
	// Committed has the paths whose work the remote has committed.
	Committed []string
}

// lookUp returns a version for each of paths.
type lookUp = func(paths []string) ([]manifest.Entry, error)

// Overwrites returns what the sorted local changes would remove of the remote's work.
// remoteHead returns the versions that the remote has committed.
func (r Records) Overwrites(ctx context.Context, outgoing []manifest.Change, remoteHead lookUp) (found Overwritten, err error) {
	if err := r.Pulled.Refresh(); err != nil {
		return found, err
	}
	pulled := slices.DeleteFunc(slices.Clone(outgoing), func(c manifest.Change) bool {
		return !c.Old.IsLeaf() || c.New.Kind == manifest.Opaque || len(r.Pulled.At(c.Path)) == 0
	})
	if len(pulled) == 0 {
		return found, nil
	}
	heads, err := remoteHead(manifest.Paths(pulled))
	if err != nil {
		return found, err
	}
	checkout := githead.Open(ctx, r.Tree.Root.Path)
	defer checkout.Close()
	for i, c := range pulled {
		// Any repository may have the empty blob.
		if content, _ := r.content(c.Path, c.Old); len(content) > 0 && checkout.Stores(c.Path, content) {
			continue
		}
		h := r.history(c.Path, c.Old, nil)
		for _, arrival := range r.Pulled.At(c.Path) {
			h.Pulled = append(h.Pulled, arrival.Change)
		}
		h.Head = heads[i]
		if common, overwrites := h.Overwrites(c.New); overwrites {
			found.Uncommitted = append(found.Uncommitted, manifest.Change{Path: c.Path, Old: c.Old, New: common})
		} else if h.Head.Same(c.Old) && !h.LastOwn().Same(c.Old) {
			found.Committed = append(found.Committed, c.Path)
		}
	}
	return found, nil
}

// BackToHead returns the changes that take the baseline to HEAD's version of each path that has changed here.
// It stores those versions, so that a file which was edited here can be merged.
func (r Records) BackToHead(ctx context.Context, local *manifest.Node, outgoing []manifest.Change) ([]manifest.Change, error) {
	checkout := githead.Open(ctx, r.Tree.Root.Path)
	defer checkout.Close()
	batch := r.Store.Batch()
	defer r.Store.Refresh()
	defer batch.Flush()
	var back []manifest.Change
	for _, c := range outgoing {
		if c.New.Kind == manifest.Opaque || !c.Old.IsLeaf() && !c.New.IsLeaf() {
			continue
		}
		head, err := checkout.Head(c.Path, c.New.Size)
		if err != nil {
			return nil, err
		}
		if len(head.Content) > 0 && store.IsText(head.Content) {
			batch.Add(head.Hash, head.Content)
		}
		switch staged, _ := checkout.Staged(c.Path); {
		case c.New.Kind == manifest.File && staged.ID == head.ID && staged.Describes(c.New.Size, local.Find(c.Path).Stat.Mtime):
			// The file is HEAD's, even if a filter has made it unlike its blob.
		case head.Kind == manifest.File && head.Hash == manifest.Hash{}:
			c.New = manifest.Entry{}
		default:
			c.New = head.Entry
		}
		if !c.Old.Same(c.New) {
			back = append(back, c)
		}
	}
	return back, nil
}

// WithEmptiedDirs adds to changes that take the baseline back the removal of the
// directories that they leave empty in base, and that the local tree lacks.
func WithEmptiedDirs(back []manifest.Change, base, local *manifest.Node) []manifest.Change {
	emptied := map[string]bool{}
	for _, c := range back {
		for dir := range manifest.Ancestors(c.Path) {
			emptied[dir] = local.Find(dir) == nil
		}
	}
	after := manifest.Apply(base, back)
	for dir, gone := range emptied {
		if gone && after.Find(dir).Totals().Leaves == 0 {
			back = append(back, manifest.Change{Path: dir, Old: base.At(dir)})
		}
	}
	manifest.Sort(back)
	return back
}

// Restored returns those of the changes from base to local that a backup made, restored in place. They lie in a
// directory that is older than the pull which wrote their path: an edit cannot set a directory's time back.
func (r Records) Restored(local, base *manifest.Node) ([]manifest.Change, error) {
	// A file server's clock need not agree with this one.
	if local.Hash == base.Hash || !r.Tree.Root.Native() {
		return nil, nil
	}
	before := func(mtime, operation int64) bool {
		return mtime < operation && rootfs.Aged(mtime, time.Unix(0, operation))
	}
	newest := r.Pulled.LastWrite()
	isOld := func(path string) bool { return before(local.Find(path).Stat.Mtime, newest) }
	var suspects []manifest.Change
	for c := range manifest.DiffSeq(base, local) {
		// An edit in place leaves its directory as it was, but not its file.
		if c.Old.IsLeaf() && (!c.New.IsLeaf() || isOld(c.Path)) && isOld(nearestDir(local, c.Path)) {
			suspects = append(suspects, c)
		}
	}
	if len(suspects) == 0 {
		return nil, nil
	}
	if err := r.Pulled.Refresh(); err != nil {
		return nil, err
	}
	cursor := r.Tree.Root.Cursor()
	defer cursor.Close()
	return slices.DeleteFunc(suspects, func(c manifest.Change) bool {
		arrivals := r.Pulled.At(c.Path)
		if len(arrivals) == 0 {
			return true
		}
		last := arrivals[len(arrivals)-1]
		parent, _ := manifest.Split(c.Path)
		dir, _ := cursor.Enter(parent)
		info, err := dir.Stat()
		changedDir := last.Written && last.NeedsContent()
		return err != nil || !changedDir || !before(info.Mtime, last.Operation)
	}), nil
}

// nearestDir returns the deepest directory above path that tree has.
func nearestDir(tree *manifest.Node, path string) string {
	for dir := range manifest.Ancestors(path) {
		if tree.At(dir).Kind == manifest.Dir {
			return dir
		}
	}
	return ""
}

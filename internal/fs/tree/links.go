package tree

import (
	"maps"
	"slices"

	"github.com/sow/sow/manifest"
)

// linkIndex has the symlinks of one tree.
type linkIndex struct {
	tree  *manifest.Node
	paths map[string]bool
}

// Symlinks returns the sorted paths of the symlinks in the last scan. After the
// first call, its cost follows what has changed since the one before.
func (w *Workspace) Symlinks() []string {
	tree := w.Cached()
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.links.paths == nil {
		w.links.paths = map[string]bool{}
	}
	w.links.update("", w.links.tree, tree)
	w.links.tree = tree
	return slices.Sorted(maps.Keys(w.links.paths))
}

func (x *linkIndex) update(dir string, old, now *manifest.Node) {
	if old != nil && now != nil && old.Entry == now.Entry {
		return
	}
	for i := 0; old != nil && i < len(old.Children); i++ {
		child := &old.Children[i]
		if next := now.Child(child.Name); child.Kind == manifest.Symlink {
			delete(x.paths, manifest.Join(dir, child.Name))
		} else if child.Kind == manifest.Dir && next.Value().Kind != manifest.Dir {
			x.update(manifest.Join(dir, child.Name), child, nil)
		}
	}
	for i := 0; now != nil && i < len(now.Children); i++ {
		if child := &now.Children[i]; child.Kind == manifest.Symlink {
			x.paths[manifest.Join(dir, child.Name)] = true
		} else if child.Kind == manifest.Dir {
			x.update(manifest.Join(dir, child.Name), old.Child(child.Name), child)
		}
	}
}

// NotFiles returns the names in a directory, less those of regular files, if the hash cache or the last Peek is sure of them.
func (w *Workspace) NotFiles(path string) (names []string, ok bool) {
	// A watched cache may be waiting for an event.
	if !w.native || w.watcher != nil {
		return nil, false
	}
	cursor := w.Root.Cursor()
	defer cursor.Close()
	dir, err := cursor.Enter(path)
	if err != nil {
		return nil, false
	}
	info, err := dir.Stat()
	cached := w.Cached().Find(path)
	if !info.Unchanged(cached) {
		cached = w.peeked.Load().Find(path)
	}
	if err != nil || !info.Unchanged(cached) {
		return nil, false
	}
	for i := range cached.Children {
		if child := &cached.Children[i]; child.Kind != manifest.File {
			names = append(names, child.Name)
		}
	}
	return names, true
}

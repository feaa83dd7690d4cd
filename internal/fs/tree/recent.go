package tree

import (
	"cmp"
	"slices"

	"github.com/fsnotify/fsnotify"

	"github.com/sow/sow/manifest"
)

// recentDirs watches the directories that changed last, for a watcher that cannot have
// events from all. Work tends to go on where it was, so most edits need not wait for a whole scan.
type recentDirs struct {
	events *fsnotify.Watcher
	// inodes has the watched directories, by path.
	inodes map[string]uint64
}

// watchRecent moves the watches to where a scan of everything found the latest changes.
func (x *Watcher) watchRecent(root *manifest.Node) {
	if x.recent == nil {
		events, err := fsnotify.NewWatcher()
		if err != nil {
			return
		}
		x.recent = &recentDirs{events: events, inodes: map[string]uint64{}}
		x.running.Go(func() {
			for event := range events.Events {
				x.noteEvent(event)
			}
		})
		x.running.Go(func() {
			for range events.Errors {
				continue // The whole scans find what these watches miss.
			}
		})
	}
	r, chosen := x.recent, mostRecent(root, x.dirs.affordable(), x.dirs.perEntry)
	for path, inode := range r.inodes {
		if chosen[path] != inode {
			_ = r.events.Remove(x.dirs.absolute(path))
			delete(r.inodes, path)
		}
	}
	for path, inode := range chosen {
		if _, watched := r.inodes[path]; !watched && r.events.Add(x.dirs.absolute(path)) == nil {
			r.inodes[path] = inode
		}
	}
}

func (r *recentDirs) close() {
	if r != nil {
		_ = r.events.Close()
	}
}

// mostRecent returns the inodes, by path, of the directories in which something changed last, as many as
// budget pays for. Each costs one, and with perEntry one more for each entry.
func mostRecent(root *manifest.Node, budget int, perEntry bool) map[string]uint64 {
	type candidate struct {
		path    string
		dir     *manifest.Node
		changed int64
	}
	all := []candidate{{dir: root}}
	for i := 0; i < len(all); i++ {
		dir := all[i].dir
		changed := dir.Stat.Ctime
		for j := range dir.Children {
			if child := &dir.Children[j]; child.Kind == manifest.Dir {
				all = append(all, candidate{path: manifest.Join(all[i].path, child.Name), dir: child})
			} else {
				changed = max(changed, child.Stat.Ctime)
			}
		}
		all[i].changed = changed
	}
	slices.SortStableFunc(all, func(a, b candidate) int { return cmp.Compare(b.changed, a.changed) })
	chosen := map[string]uint64{}
	for _, c := range all {
		cost := 1
		if perEntry {
			cost += len(c.dir.Children)
		}
		if cost <= budget {
			chosen[c.path] = c.dir.Stat.Inode
			budget -= cost
		}
	}
	return chosen
}

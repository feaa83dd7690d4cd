package manifest

import (
	"iter"
	"slices"
)

// Change is one path going from one version to another.
type Change struct {
	Path     string
	Old, New Entry
}

// Reverse returns the change that takes c back.
func (c Change) Reverse() Change { return Change{Path: c.Path, Old: c.New, New: c.Old} }

// RemovesDir reports whether c takes a directory away.
func (c Change) RemovesDir() bool { return c.Old.Kind == Dir && c.New.Kind != Dir }

// MakesDir reports whether c brings a directory into being.
func (c Change) MakesDir() bool { return c.New.Kind == Dir && c.Old.Kind != Dir }

// NeedsContent reports whether c brings bytes that the path did not hold before.
func (c Change) NeedsContent() bool {
	return c.New.Kind == File && (c.Old.Kind != File || c.Old.Hash != c.New.Hash)
}

// Sort puts changes in the order of [ComparePaths], which this package's functions expect.
func Sort(changes []Change) {
	slices.SortStableFunc(changes, func(a, b Change) int { return ComparePaths(a.Path, b.Path) })
}

// Search returns the position of path in sorted changes, and whether it is there.
func Search(changes []Change, path string) (int, bool) {
	return slices.BinarySearchFunc(changes, path, func(c Change, path string) int { return ComparePaths(c.Path, path) })
}

// Paths returns the paths of changes.
func Paths(changes []Change) []string {
	paths := make([]string, len(changes))
	for i, c := range changes {
		paths[i] = c.Path
	}
	return paths
}

// Diff returns the sorted changes that turn base into current, one for each
// path. Its cost follows what changed, not the size of the trees.
//
// Where current is opaque, the change says so, and nothing below it is
// reported. A new directory that holds only entries left out by rule is no
// change, unless base is empty: it is what stays of a directory that the other
// side removed, and carrying it would bring that back.
func Diff(base, current *Node) []Change {
	var changes []Change
	if len(base.children()) == 0 {
		changes = make([]Change, 0, current.Totals().Entries)
	}
	for c := range DiffSeq(base, current) {
		if len(changes) == cap(changes) {
			// In the small steps that append takes, copying is most of a large diff's time.
			changes = slices.Grow(changes, len(changes))
		}
		changes = append(changes, c)
	}
	return changes
}

// DiffSeq yields the changes of [Diff] one by one, for a caller that keeps few of them.
func DiffSeq(base, current *Node) iter.Seq[Change] {
	return func(yield func(Change) bool) {
		d := differ{yield: yield, first: len(base.children()) == 0}
		d.dir("", base, current)
	}
}

type differ struct {
	yield          func(Change) bool
	first, stopped bool
}

func (d *differ) dir(path string, base, current *Node) {
	old, now := base.children(), current.children()
	for !d.stopped && len(old)+len(now) > 0 {
		var o, n *Node
		if len(now) == 0 || len(old) > 0 && old[0].Name <= now[0].Name {
			o, old = &old[0], old[1:]
		}
		if len(now) > 0 && (o == nil || o.Name == now[0].Name) {
			n, now = &now[0], now[1:]
		}
		d.pair(path, o, n)
	}
}

func (d *differ) pair(dir string, old, now *Node) {
	if old != nil && now != nil && old.Entry == now.Entry {
		return
	}
	if old == nil && (now.quiet() || !d.first && hollow(now)) {
		return
	}
	named := old
	if named == nil {
		named = now
	}
	c := Change{Path: Join(dir, named.Name), Old: old.Value(), New: now.Value()}
	if !c.Old.Same(c.New) {
		d.stopped = !d.yield(c)
	}
	if c.New.Kind != Opaque {
		d.dir(c.Path, old, now)
	}
}

func hollow(n *Node) bool {
	for i := range n.Children {
		if child := &n.Children[i]; !child.quiet() && !hollow(child) {
			return false
		}
	}
	return len(n.Children) > 0
}

// Without returns sorted changes less those that drop names, and less those
// that cannot happen without them: the removal of a directory above one, and
// the contents of a directory that is not made. It reuses the slice.
func Without(changes []Change, drop func(Change) bool) []Change {
	occupied := map[string]bool{}
	unmade := ""
	changes = slices.DeleteFunc(changes, func(c Change) bool {
		if unmade != "" && Within(c.Path, unmade) {
			return true
		}
		if !drop(c) {
			return false
		}
		if c.MakesDir() {
			unmade = c.Path
		}
		for dir := range Ancestors(c.Path) {
			occupied[dir] = true
		}
		return true
	})
	return slices.DeleteFunc(changes, func(c Change) bool { return c.RemovesDir() && occupied[c.Path] })
}

// ContentSize sums the sizes of the files whose content changes bring.
func ContentSize(changes []Change) int64 {
	var size int64
	for _, c := range changes {
		if c.NeedsContent() {
			size = min(size+c.New.Size, 1<<62)
		}
	}
	return size
}

// Removals counts the files and symlinks that changes remove, renames aside.
func Removals(changes []Change) int {
	type content struct {
		hash   Hash
		target string
	}
	gone := map[content]int{}
	removed := 0
	for _, c := range changes {
		if c.Old.IsLeaf() && !c.New.IsLeaf() {
			gone[content{c.Old.Hash, c.Old.Target}]++
			removed++
		}
	}
	for _, c := range changes {
		if key := (content{c.New.Hash, c.New.Target}); removed > 0 && c.New.IsLeaf() && !c.Old.IsLeaf() && gone[key] > 0 {
			gone[key]--
			removed--
		}
	}
	return removed
}

package manifest

import (
	"slices"
	"strings"
)

// Apply returns base with each sorted change's path set to its New entry; Old
// is not consulted. Missing parents become directories, and a directory that
// is removed or replaced takes its contents along. base itself is unchanged.
func Apply(base *Node, changes []Change) *Node {
	return ApplyEach(base, len(changes), func(i int) (*Change, *Stat) { return &changes[i], nil })
}

// ApplyEach is [Apply] for count changes that at returns by position, each with the Stat that its node gets, or nil.
func ApplyEach(base *Node, count int, at func(i int) (*Change, *Stat)) *Node {
	if count == 0 {
		return base
	}
	root := Node{Entry: Entry{Kind: Dir}, Children: base.children()}
	applier(at).into(&root, 0, 0, count)
	return &root
}

type applier func(i int) (*Change, *Stat)

func (a applier) change(i int) *Change {
	c, _ := a(i)
	return c
}

// into applies changes[from:to], whose paths all lie below dir and name it in their first skip bytes.
func (a applier) into(dir *Node, skip, from, to int) {
	old := dir.Children
	merged := make([]Node, 0, len(old)+a.countNames(skip, from, to))
	for from < to {
		name, end := a.group(skip, from, to)
		kept := 0
		for kept < len(old) && old[kept].Name < name {
			kept++
		}
		merged, old = append(merged, old[:kept]...), old[kept:]
		child := Node{Name: name}
		if len(old) > 0 && old[0].Name == name {
			child, old = old[0], old[1:]
		}
		if a.child(&child, skip+len(name), from, end); child.Kind != Absent {
			merged = append(merged, child)
		}
		from = end
	}
	// The listing changed, so a scan must not trust the directory's times.
	dir.Children, dir.Stat.Settled = append(merged, old...), false
	dir.Seal()
}

// child applies changes[from:to], which are to n, whose path has the given length, or below it.
func (a applier) child(n *Node, length, from, to int) {
	for ; from < to && len(a.change(from).Path) == length; from++ {
		if entry := a.change(from).New; entry.Kind != Dir || n.Kind != Dir {
			*n = Node{Name: n.Name, Entry: entry}
		}
		if _, stat := a(from); stat != nil {
			n.Stat = *stat
		}
	}
	for i := from; i < to && n.Kind != Dir; i++ {
		if a.change(i).New.Kind != Absent {
			*n = Node{Name: n.Name, Entry: Entry{Kind: Dir}}
		}
	}
	if n.Kind == Dir {
		a.into(n, length+1, from, to)
	}
}

// group returns the next name at this level, and the end of the changes that share it.
func (a applier) group(skip, from, to int) (name string, end int) {
	name, _, _ = strings.Cut(a.change(from).Path[skip:], "/")
	end = from + 1
	for end < to && Within(a.change(end).Path[skip:], name) {
		end++
	}
	return name, end
}

func (a applier) countNames(skip, from, to int) int {
	count := 0
	for ; from < to; count++ {
		_, from = a.group(skip, from, to)
	}
	return count
}

// Carried returns the tree without its opaque entries. It shares the directories that have none.
func (n *Node) Carried() *Node {
	carried, shared := *n, true
	for i := range n.Children {
		child := &n.Children[i]
		kept := child
		if child.Kind == Dir {
			kept = child.Carried()
		}
		if shared && (kept != child || child.Kind == Opaque) {
			carried.Children, shared = slices.Clone(n.Children[:i]), false
		}
		if !shared && child.Kind != Opaque {
			carried.Children = append(carried.Children, *kept)
		}
	}
	if shared {
		return n
	}
	carried.Seal()
	return &carried
}

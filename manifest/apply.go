package manifest

import (
	"slices"
	"strings"
)

// Apply returns base with each sorted change's path set to its New entry; Old
// is not consulted. Missing parents become directories, and a directory that
// is removed or replaced takes its contents along. base itself is unchanged.
func Apply(base *Node, changes []Change) *Node { return ApplyLike(base, nil, changes) }

// ApplyLike is [Apply] for a result that resembles another tree. It shares the
// directories that come out the same, so that their nodes may have a Stat.
func ApplyLike(base, like *Node, changes []Change) *Node {
	a := applier{at: func(i int) (*Change, *Stat) { return &changes[i], nil }}
	return a.root(base, like, len(changes))
}

// ApplyEach is [Apply] for count changes that at returns by position, each with the Stat that its node gets, or nil.
func ApplyEach(base *Node, count int, at func(i int) (*Change, *Stat)) *Node {
	return (&applier{at: at}).root(base, nil, count)
}

type applier struct {
	at func(i int) (*Change, *Stat)
	// spare are the listings that were made, and then not needed.
	spare [][]Node
}

func (a *applier) root(base, like *Node, count int) *Node {
	if count == 0 {
		return base
	}
	root := Node{Entry: Entry{Kind: Dir}, Children: base.children()}
	a.into(&root, like, 0, 0, count)
	return &root
}

func (a *applier) change(i int) *Change {
	c, _ := a.at(i)
	return c
}

// listing returns an empty listing with room for n nodes.
func (a *applier) listing(n int) (nodes []Node) {
	if last := len(a.spare) - 1; last >= 0 {
		nodes, a.spare = a.spare[last][:0], a.spare[:last]
	}
	return slices.Grow(nodes, n)
}

// into applies changes[from:to], whose paths all lie below dir and name it in their first skip bytes.
func (a *applier) into(dir, like *Node, skip, from, to int) {
	old := dir.Children
	room := len(old) + a.countNames(skip, from, to)
	merged := a.listing(room)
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
		a.child(&child, like.Child(name), skip+len(name), from, end)
		if child.Kind != Absent {
			merged = append(merged, child)
		}
		from = end
	}
	// The listing changed, so a scan must not trust the directory's times.
	dir.Children, dir.Stat.Settled = append(merged, old...), false
	dir.Seal()
	if made := dir.Children; like != nil && like.Entry == dir.Entry && slices.EqualFunc(made, like.Children, sharesListing) {
		dir.Children, a.spare = like.Children, append(a.spare, made)
	} else if cap(made) > 2*room {
		dir.Children, a.spare = slices.Clone(made), append(a.spare, made)
	}
}

// sharesListing rules out that one of two nodes with the same hash holds an entry that the hash leaves out.
func sharesListing(a, b Node) bool {
	return a.Name == b.Name && a.Entry == b.Entry && a.SameChildren(&b)
}

// child applies changes[from:to], which are to n, whose path has the given length, or below it.
func (a *applier) child(n, like *Node, length, from, to int) {
	for ; from < to && len(a.change(from).Path) == length; from++ {
		if entry := a.change(from).New; entry.Kind != Dir || n.Kind != Dir {
			*n = Node{Name: n.Name, Entry: entry}
		}
		if _, stat := a.at(from); stat != nil {
			n.Stat = *stat
		}
	}
	for i := from; i < to && n.Kind != Dir; i++ {
		if a.change(i).New.Kind != Absent {
			*n = Node{Name: n.Name, Entry: Entry{Kind: Dir}}
		}
	}
	if n.Kind == Dir {
		a.into(n, like, length+1, from, to)
	}
}

// group returns the next name at this level, and the end of the changes that share it.
func (a *applier) group(skip, from, to int) (name string, end int) {
	name, _, _ = strings.Cut(a.change(from).Path[skip:], "/")
	end = from + 1
	for end < to && Within(a.change(end).Path[skip:], name) {
		end++
	}
	return name, end
}

func (a *applier) countNames(skip, from, to int) int {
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

package manifest

import "strings"

// Apply returns base with each sorted change's path set to its New entry; Old
// is not consulted. Missing parents become directories, and a directory that
// is removed or replaced takes its contents along. base itself is unchanged.
func Apply(base *Node, changes []Change) *Node { return ApplyStats(base, changes, nil) }

// ApplyStats is [Apply] for a scanned tree: stats, unless nil, has a Stat for each change.
func ApplyStats(base *Node, changes []Change, stats []Stat) *Node {
	if len(changes) == 0 {
		return base
	}
	root := Node{Entry: Entry{Kind: Dir}, Children: base.children()}
	applier{changes, stats}.into(&root, 0, 0, len(changes))
	return &root
}

type applier struct {
	changes []Change
	stats   []Stat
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
	for ; from < to && len(a.changes[from].Path) == length; from++ {
		if entry := a.changes[from].New; entry.Kind != Dir || n.Kind != Dir {
			*n = Node{Name: n.Name, Entry: entry}
		}
		if a.stats != nil {
			n.Stat = a.stats[from]
		}
	}
	for i := from; i < to && n.Kind != Dir; i++ {
		if a.changes[i].New.Kind != Absent {
			*n = Node{Name: n.Name, Entry: Entry{Kind: Dir}}
		}
	}
	if n.Kind == Dir {
		a.into(n, length+1, from, to)
	}
}

// group returns the next name at this level, and the end of the changes that share it.
func (a applier) group(skip, from, to int) (name string, end int) {
	name, _, _ = strings.Cut(a.changes[from].Path[skip:], "/")
	end = from + 1
	for end < to && Within(a.changes[end].Path[skip:], name) {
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

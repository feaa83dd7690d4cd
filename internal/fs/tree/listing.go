package tree

import (
	"slices"
	"strings"
	"sync"

	"github.com/sow/sow/manifest"
)

// listing is a directory's entries while a scan looks at them. Most are as they
// were, so it shares the cached nodes until one differs. Goroutines may work on different positions.
type listing struct {
	// before has each name's cached node, or one that is absent.
	before []manifest.Node
	// owned means that before is no part of the cache, and can be written to.
	owned bool

	copying sync.Once
	after   []manifest.Node
}

func cachedListing(dir *manifest.Node) *listing { return &listing{before: dir.Children} }

// newListing returns the listing of sorted names, given what the cache has for their directory, or nil.
func newListing(names []string, cached *manifest.Node) *listing {
	if cached != nil && slices.EqualFunc(names, cached.Children, func(name string, n manifest.Node) bool { return name == n.Name }) {
		return cachedListing(cached)
	}
	l := &listing{before: make([]manifest.Node, len(names)), owned: true}
	for i, name := range names {
		if known := cached.Child(name); known != nil {
			l.before[i] = *known
		} else {
			l.before[i].Name = name
		}
	}
	return l
}

// at returns the name at a position, and its cached node or nil, which is valid until that position is set.
func (l *listing) at(i int) (string, *manifest.Node) {
	n := &l.before[i]
	if n.Kind == manifest.Absent {
		return n.Name, nil
	}
	return n.Name, n
}

// set says what stands at a position. n needs no name.
func (l *listing) set(i int, n manifest.Node) {
	old := &l.before[i]
	n.Name = old.Name
	if l.owned {
		*old = n
	} else if n.Entry != old.Entry || n.Stat != old.Stat || !n.SameChildren(old) {
		l.copying.Do(func() { l.after = slices.Clone(l.before) })
		l.after[i] = n
	}
}

// doubtFiles makes opaque those of names that were files, unless they are about to be looked at.
func (l *listing) doubtFiles(names []string, only *pathSet) {
	for _, name := range names {
		i, _ := slices.BinarySearchFunc(l.before, name, func(n manifest.Node, name string) int { return strings.Compare(n.Name, name) })
		if _, due := only.child(name); !due && l.before[i].Kind == manifest.File {
			l.set(i, opaque(manifest.Ignored))
		}
	}
}

// result returns the entries that are there.
func (l *listing) result() []manifest.Node {
	if l.owned {
		l.after = l.before
	} else if l.after == nil {
		return l.before
	}
	return slices.DeleteFunc(l.after, func(n manifest.Node) bool { return n.Kind == manifest.Absent })
}

package tree

import (
	"slices"
	"strings"

	"github.com/sow/sow/internal/fs/ignore"
	"github.com/sow/sow/manifest"
)

// composeNames returns l with the names that are to travel with their accents composed. A Mac's disk
// answers to either spelling of an accent, and its git stores the composed one. On a remote that
// tells them apart, the other spelling would be a deleted file and an untracked one.
func (s *scanner) composeNames(l *listing, p *place) *listing {
	if !l.owned && !p.rules.Precomposes() {
		return l // the last scan has seen to these names
	}
	var entries []manifest.Node
	for i := range l.before {
		name := l.before[i].Name
		composed := ignore.Composed(name)
		if composed == name || !p.prefers(composed, name) || !p.isOtherSpelling(composed, name, l) {
			continue
		}
		if entries == nil {
			entries = slices.Clone(l.before)
		}
		entries[i] = manifest.Node{Name: composed}
		if cached := p.cached.Child(composed); cached != nil && p.rules != nil {
			entries[i] = *cached
		}
	}
	if entries == nil {
		return l
	}
	slices.SortFunc(entries, func(a, b manifest.Node) int { return strings.Compare(a.Name, b.Name) })
	return &listing{before: entries, owned: true}
}

// prefers reports whether an entry that is listed as name is better known as composed:
// by git's index, else by the baseline, else by what `git add` would call it.
func (p *place) prefers(composed, name string) bool {
	precomposes := p.rules.Precomposes()
	switch {
	case precomposes && p.rules.Tracks(composed):
		return true
	case precomposes && p.rules.Tracks(name), p.base.Child(name) != nil:
		return false
	case p.base.Child(composed) != nil:
		return true
	case p.rules == nil:
		return p.cached.Child(composed) != nil
	}
	return precomposes
}

// isOtherSpelling reports whether the disk takes other for name, and does not list it as well.
func (p *place) isOtherSpelling(other, name string, l *listing) bool {
	_, listed := slices.BinarySearchFunc(l.before, other, func(n manifest.Node, name string) int { return strings.Compare(n.Name, name) })
	if listed {
		return false
	}
	own, ownErr := p.dir.Lstat(name)
	found, err := p.dir.Lstat(other)
	return ownErr == nil && err == nil && own.Inode == found.Inode
}

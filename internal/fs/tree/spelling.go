package tree

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"github.com/sow/sow/internal/fs/ignore"
	"github.com/sow/sow/manifest"
)

// respell returns l with the names as they are to travel, or l itself if it has them all so. A Mac's disk
// answers to any spelling of a name, in accents and in letter case, and its git stores one of them.
// On a remote that tells them apart, another would be a deleted file and an untracked one.
func (s *scanner) respell(l *listing, p *place) *listing {
	if p.rules != nil && !l.owned && !p.rules.Precomposes() && !p.rules.FoldsCase() {
		return l // the last scan found nothing to respell
	}
	git := sync.OnceValue(func() *ignore.Dir { return s.gitAt(p) })
	var entries []manifest.Node
	for i := range l.before {
		listed := l.before[i].Name
		composed := ignore.Composed(listed)
		if composed != listed && !p.prefers(composed, listed) {
			composed = listed
		}
		name := composed
		if p.mayHaveOtherCase(name) {
			name = git().IndexCase(name)
		}
		if name == listed || !s.isOtherSpelling(name, listed, l, p) {
			continue
		}
		if entries == nil {
			entries, p.diskCase = slices.Clone(l.before), map[string]string{}
		}
		entries[i], p.diskCase[name] = manifest.Node{Name: name}, composed
		if cached := p.cached.Child(name); cached != nil && p.rules != nil {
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

// mayHaveOtherCase reports whether git's index is to be asked for the letter case of a listed name.
// The baseline outranks it, or a rename that the remote has not staged would be pushed back once it is pulled.
func (p *place) mayHaveOtherCase(name string) bool {
	if p.rules != nil {
		return p.rules.FoldsCase() && p.base.Child(name) == nil
	}
	if _, due := p.only.child(name); !due || p.base.Child(name) != nil {
		return false
	}
	_, err := p.dir.Lstat(strings.ToUpper(name))
	return err == nil
}

// gitAt returns the rules at p, which a look at single paths opens only for this. It is nil if that fails.
func (s *scanner) gitAt(p *place) *ignore.Dir {
	if p.rules != nil {
		return p.rules
	}
	rules, err := ignore.Open(s.ctx, s.w.Root.Path, ignore.Options{OnDemand: true})
	if err != nil {
		return nil
	}
	dir := rules.Root(ignore.Files{})
	for name := range strings.FieldsFuncSeq(p.path, func(c rune) bool { return c == '/' }) {
		dir = dir.Enter(name, ignore.Files{HasGit: true})
	}
	return dir
}

// isOtherSpelling reports whether the disk takes other for name, and does not list it as well.
func (s *scanner) isOtherSpelling(other, name string, l *listing, p *place) bool {
	_, listed := slices.BinarySearchFunc(l.before, other, func(n manifest.Node, name string) int { return strings.Compare(n.Name, name) })
	if listed {
		return false
	}
	own, ownErr := p.dir.Lstat(name)
	found, err := p.dir.Lstat(other)
	// FUSE may give each spelling an inode number of its own.
	return ownErr == nil && err == nil && (own.Inode == found.Inode || !s.w.native)
}

// forRules returns a name in the letter case that the user sees on the disk, and so writes in patterns.
func (p *place) forRules(name string) string { return cmp.Or(p.diskCase[name], name) }

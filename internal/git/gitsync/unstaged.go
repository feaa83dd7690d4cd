package gitsync

import (
	"slices"
	"strings"
)

// Unstaged returns the test for paths at which the local index is known to have HEAD's version. It runs
// no git: it knows what was staged when git was last carried, and nothing if git has moved here since.
func (l *Link) Unstaged() func(path string) bool {
	m := l.Memory
	current := m.Mode == ModeFull && m.pushed.sender == l.pushMark().sender
	staged := set{}
	var unknown []string
	for _, local := range l.Local.Repos {
		i := slices.IndexFunc(m.repos, func(r *carried) bool { return r.path == local.Path })
		if i < 0 || m.repos[i].head != local.Head {
			unknown = append(unknown, local.Path)
			continue
		}
		for _, ch := range m.repos[i].staged {
			staged[under(local.Path, ch.path)] = true
		}
	}
	return func(path string) bool {
		within := func(repo string) bool { return repo == "" || strings.HasPrefix(path, repo+"/") }
		return current && !staged[path] && !slices.ContainsFunc(unknown, within)
	}
}

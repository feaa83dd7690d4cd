package gitsync

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"github.com/sow/sow/internal/git/gitcmd"
)

// sideRefs returns the prefix of the refs that mirror the remote's branches.
func (l *Link) sideRefs() string {
	if l.side == "" {
		l.side = refComponent(l.Name)
		if at, ok := repoAt(l.Root, ""); ok && !claimSide(at, l.side) {
			l.side += "@" + refComponent(worktreeName(at))
		}
	}
	return sidePrefix + l.side + "/"
}

// sideDir returns the part of that prefix which names the link, such as "sow/box/".
func (l *Link) sideDir() string { return strings.TrimPrefix(l.sideRefs(), remotesPrefix) }

// sideName returns the short name of the side ref for a branch of the remote.
func (l *Link) sideName(branch string) string { return l.sideDir() + cmp.Or(branch, detachedSide) }

// sideTags returns the prefix of the tags made on the remote. Among the user's own, one could stand in for a branch or a release.
func (l *Link) sideTags() string { return "refs/" + l.sideDir() + "tags/" }

// claimSide reports whether the side refs of a name are this working tree's. All working trees of a
// repository share its refs, and each may have a link of that name, so the first to ask gets them.
func claimSide(at gitcmd.Repo, name string) bool {
	path, self := filepath.Join(at.CommonDir, "sow", "refs", name), worktreeName(at)
	if !exists(path) && os.MkdirAll(filepath.Dir(path), 0o777) == nil {
		if file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666); err == nil {
			_, _ = file.WriteString(self + "\n")
			_ = file.Close()
		}
	}
	return cmp.Or(readLine(path), mainWorktree) == self
}

// mainWorktree is git's own word for the working tree that holds the repository.
const mainWorktree = "main-worktree"

func worktreeName(at gitcmd.Repo) string {
	if at.GitDir == at.CommonDir {
		return mainWorktree
	}
	return filepath.Base(at.GitDir)
}

// refComponent returns name if it can stand between two slashes of a ref, and else something like it that can.
func refComponent(name string) string {
	if validName(name) && !strings.Contains(name, "/") {
		return name
	}
	return strings.Map(func(r rune) rune {
		if r <= ' ' || strings.ContainsRune("~^:?*[\\/.@\x7f", r) {
			return '_'
		}
		return r
	}, "_"+name)
}

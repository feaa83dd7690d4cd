package link

import (
	"cmp"
	"strings"

	"github.com/sow/sow/internal/base/quote"
)

// GitWork is what one repository on the remote holds, measured against this side.
// Its names and paths are remote text.
type GitWork struct {
	// Path is where the repository starts in the workspace. It is empty for the workspace's own.
	Path Path `json:"path,omitempty"`
	// Nested means that the link does not carry this repository's commits. Those
	// that none of its remote-tracking refs has count as Unfetched.
	Nested bool `json:"nested,omitempty"`
	// Bare means that it has no working tree, as a submodule that was deinitialised or removed. Path is then its git directory.
	Bare bool `json:"bare,omitempty"`
	// GitBranch is where its HEAD is.
	GitBranch
	// Behind counts the commits of the local HEAD that it lacks.
	Behind int `json:"behind"`
	// Uncommitted has the paths that `git status` names there, relative to the
	// workspace. Their files may have been pulled, or pushed from here.
	Uncommitted []Path `json:"uncommitted,omitempty"`
	// Staged has the paths whose staged version is in no working file, and not on this side.
	Staged []Path `json:"staged,omitempty"`
	// Stashes has the description of each stash, newest first.
	Stashes []string `json:"stashes,omitempty"`
	// Branches has its other branches that are Ahead.
	Branches []GitBranch `json:"branches,omitempty"`
	// Refs has the full names of the tags and other refs that keep commits which are on no branch, and
	// not on this side. OnRefs counts those commits. A status does not look for them.
	Refs   []string `json:"refs,omitempty"`
	OnRefs int      `json:"on_refs,omitempty"`
	// Worktrees has its other working trees.
	Worktrees []GitWorktree `json:"worktrees,omitempty"`
	// Unreadable says why git could not read the repository, which may then hold anything.
	Unreadable string `json:"unreadable,omitempty"`
}

// GitBranch is a branch on the remote, or a detached HEAD.
type GitBranch struct {
	// Branch is empty for a detached HEAD, and Commit for a branch with no commit.
	Branch string `json:"branch"`
	Commit string `json:"commit"`
	// Ahead counts its commits that the local HEAD lacks, and Unfetched those of them that are not on this side at all.
	Ahead     int `json:"ahead"`
	Unfetched int `json:"unfetched"`
}

// GitWorktree is another working tree of a repository on the remote. sow carries none of its files.
type GitWorktree struct {
	// Path is absolute.
	Path Path `json:"path"`
	GitBranch
	// Uncommitted counts the paths that `git status` names in it.
	Uncommitted int `json:"uncommitted"`
}

// String sums the work up, as in "agent/fix: 2 commits ahead, 1 uncommitted file, 1 stash".
func (w GitWork) String() string {
	var parts []string
	add := func(n int, one, many string) {
		if n > 0 {
			parts = append(parts, quote.Count(n, one, many))
		}
	}
	add(w.Ahead, "commit ahead", "commits ahead")
	add(w.Behind, "commit behind", "commits behind")
	add(len(w.Uncommitted), "uncommitted file", "uncommitted files")
	add(len(w.Stashes), "stash", "stashes")
	add(len(w.Branches), "other branch", "other branches")
	add(len(w.Worktrees), "other worktree", "other worktrees")
	return w.name() + w.place() + ": " + cmp.Or(quote.Name(w.Unreadable), strings.Join(parts, ", "), "nothing new")
}

// OnlyThere describes, a line each, the work in git that would be lost with the
// remote. It leaves out the workspace's uncommitted files, which a pull knows better.
func (w GitWork) OnlyThere() []string {
	var lines []string
	add := func(n int, one, many, where string) {
		if n > 0 {
			lines = append(lines, quote.Count(n, one, many)+where+w.place())
		}
	}
	if w.Unreadable != "" {
		lines = append(lines, "a repository"+w.place()+" that git cannot read: "+quote.Name(w.Unreadable))
	}
	for _, b := range append([]GitBranch{w.GitBranch}, w.Branches...) {
		add(b.Unfetched, "commit", "commits", " on "+b.name())
	}
	if len(w.Refs) > 0 {
		add(w.OnRefs, "commit", "commits", " on no branch, kept by "+quote.Some(w.Refs))
	}
	add(len(w.Staged), "staged version", "staged versions", "")
	add(len(w.Stashes), "stash", "stashes", "")
	for _, tree := range w.Worktrees {
		where := " in the worktree " + quote.Name(string(tree.Path))
		add(tree.Uncommitted, "uncommitted file", "uncommitted files", where)
		if tree.Branch == "" {
			add(tree.Unfetched, "commit", "commits", where)
		}
	}
	return lines
}

func (b GitBranch) name() string { return cmp.Or(quote.Name(b.Branch), "a detached HEAD") }

func (w GitWork) place() string {
	if w.Path == "" {
		return ""
	}
	return " in " + quote.Name(string(w.Path))
}

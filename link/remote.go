package link

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/sow/sow/internal/base/quote"
)

// The codes of notes and errors about sides that have parted.
const (
	// CodeApart means that the sides of a mirror are on different branches.
	CodeApart = "git_branch"
	// CodeFork means that the link is a fork, so that nothing crosses unasked.
	CodeFork = "fork"
	// CodeDiverged means that both sides have new commits on one branch. `sow pull --merge` joins them.
	CodeDiverged = "git_diverged"
	// CodeNotJoined means that `sow pull --merge` changed nothing, since a path of the commits needs a decision first.
	CodeNotJoined = "git_not_joined"
	// CodeMergeConflicts means that `sow pull --merge` left conflicts to resolve and commit.
	CodeMergeConflicts = "git_conflicts"
	// CodeMergeUndone means that `sow undo` took back work that only `sow pull --merge` brings again.
	CodeMergeUndone = "merge_undone"
)

// RemoteState is what a remote holds that this side has not taken.
type RemoteState struct {
	// Fork means that the remote works on its own. Apart means that no file
	// crosses unasked: the link is a fork, or the sides are on different branches.
	Fork  bool `json:"fork"`
	Apart bool `json:"apart"`
	// Files counts the files that the remote has changed since the sides agreed, committed or not.
	Files int `json:"files"`
	// Git is nil if the link carries no commits, or if the sides are together and git has nothing to pull.
	// Its Uncommitted leaves out the files that were sent from here, or taken already.
	Git *GitWork `json:"git,omitempty"`
	// Seen is when the remote was like this.
	Seen time.Time `json:"seen"`
}

// String sums the state up, as in "agent/fix: 2 commits ahead, 1 uncommitted file, 1 stash". It holds remote text.
func (s RemoteState) String() string {
	switch {
	case s.Git != nil:
		return s.Git.String()
	case s.Files > 0:
		return quote.Count(s.Files, "changed file", "changed files")
	}
	return "nothing new"
}

// HasWork reports whether the remote has commits or files to take.
func (s RemoteState) HasWork() bool { return s.Files > 0 || s.Git != nil && s.Git.Ahead > 0 }

// GitAction is what an operation did with commits.
type GitAction string

// The actions of a pull, and then those of a push.
const (
	FastForwarded GitAction = "fast_forward" // the local branch moved ahead to the remote's commit
	Followed      GitAction = "followed"     // HEAD went to the remote's new branch
	Switched      GitAction = "switched"     // HEAD went to the remote's, as --switch asks
	MergeMade     GitAction = "merged"       // the local branch got a merge commit
	MergeOpen     GitAction = "conflicted"   // a merge waits for its conflicts to be resolved and committed
	Replaced      GitAction = "replaced"     // the local branch took the remote's amended or rebased commits
	Fetched       GitAction = "fetched"      // the remote's work is at Ref, and no branch moved
	Pushed        GitAction = "pushed"       // the remote's branch moved to the local HEAD
	Led           GitAction = "led"          // the remote went to the new local branch
	Given         GitAction = "given"        // the remote has the local branch at Ref, and no file changed
)

// GitMove says what an operation did with the commits of the workspace's own repository.
// Its names may be remote text.
type GitMove struct {
	Action GitAction `json:"action"`
	// Branch is the local branch afterwards, and From the remote's. Each is empty for a detached HEAD.
	Branch string `json:"branch"`
	From   string `json:"from"`
	// Commit is where Ref points, if there is one, and else the local HEAD. A dry run's merge has none.
	Commit string `json:"commit,omitempty"`
	// Commits counts those that the receiving side's branch did not have.
	Commits int `json:"commits"`
	// Ref is a name that git takes: here for Fetched, and on the remote for Given.
	Ref string `json:"ref,omitempty"`
	// Conflicts has the paths that MergeOpen left unmerged.
	Conflicts []Path `json:"conflicts,omitempty"`
}

// String says it in a line, as in "main: merged 2 commits of agent/fix".
func (m GitMove) String() string {
	const detached = "a detached HEAD"
	branch, from := cmp.Or(m.Branch, detached), cmp.Or(m.From, detached)
	commits := quote.Count(m.Commits, "commit", "commits")
	lines := map[GitAction][]string{
		FastForwarded: {branch, ": took ", commits},
		Followed:      {"followed the remote to its new branch ", branch, ", with ", commits},
		Switched:      {"switched to ", branch, ", with ", commits},
		MergeMade:     {branch, ": merged ", commits, " of ", from},
		MergeOpen:     {branch, ": merging ", commits, " of ", from, ", with ", quote.Count(len(m.Conflicts), "conflict", "conflicts")},
		Replaced:      {branch, ": took ", commits, " in place of those that the remote rewrote"},
		Fetched:       {"the remote's work is at ", m.Ref},
		Pushed:        {branch, ": the remote took ", commits},
		Led:           {"the remote followed to the new branch ", branch, ", with ", commits},
		Given:         {"the remote has ", branch, " as ", m.Ref, ", ", commits, " ahead of its ", from},
	}
	if m.Action == FastForwarded && m.From != m.Branch {
		return branch + ": took " + commits + " of " + from
	}
	if m.Commits == 0 && m.Commit != "" && m.Action == Pushed {
		return fmt.Sprintf("%s: the remote moved to %.7s", branch, m.Commit)
	}
	if m.Commits == 0 && m.Commit != "" && m.Action == Switched {
		return fmt.Sprintf("switched to %s, at %.7s", branch, m.Commit)
	}
	return strings.Join(lines[m.Action], "")
}

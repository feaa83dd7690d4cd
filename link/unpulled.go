package link

import (
	"strings"

	"github.com/sow/sow/internal/base/quote"
)

// Unpulled is the work that exists only on one remote, and would be lost with it. It may hold remote text.
type Unpulled struct {
	// Root is the local workspace, or for work that no link leads to, its directory on the remote.
	Root Path   `json:"root"`
	Link string `json:"link,omitempty"`
	// Paths are the files that a pull would fetch, or that wait for a decision.
	Paths []Path `json:"paths"`
	// Withheld are the files that the remote made or edited, and that a pull leaves there, such as secrets.
	Withheld []Path `json:"withheld,omitempty"`
	// Kept has the paths of which sow replaced a version that only the remote has kept.
	Kept []Path `json:"kept,omitempty"`
	// Git means that the remote's repositories have work of their own.
	Git bool `json:"git"`
	// GitWork describes that work: commits on any branch, stashes, staged
	// versions and other worktrees' edits, in nested repositories too.
	GitWork []string `json:"git_work,omitempty"`
	// Unknown says why the remote could not be compared.
	Unknown string `json:"unknown,omitempty"`
	// Next has the commands that bring it all home, in order, or that say what stands in the way.
	Next []string `json:"next,omitempty"`
}

// Any reports whether there is such work, or may be.
func (u Unpulled) Any() bool {
	return len(u.Paths)+len(u.Withheld)+len(u.Kept) > 0 || u.Git || u.Unknown != ""
}

// String names the work on one line, with the first few of its paths.
func (u Unpulled) String() string {
	var parts []string
	if len(u.Paths) > 0 {
		parts = append(parts, firstPaths(u.Paths))
	}
	if len(u.Withheld) > 0 {
		parts = append(parts, "the withheld "+firstPaths(u.Withheld))
	}
	if len(u.Kept) > 0 {
		parts = append(parts, "replaced versions of "+firstPaths(u.Kept))
	}
	if u.Git && len(u.GitWork) == 0 {
		parts = append(parts, "git commits or staged changes")
	}
	parts = append(parts, u.GitWork...)
	if u.Unknown != "" {
		parts = append(parts, "whatever cannot be compared, since "+quote.Name(u.Unknown))
	}
	where := "in " + quote.Name(string(u.Root))
	if u.Link != "" {
		where = "link " + u.Link + " of " + quote.Name(string(u.Root))
	}
	return strings.Join(parts, ", and ") + " (" + where + ")"
}

func firstPaths(paths []Path) string {
	const shown = 10
	return quote.List(paths, shown)
}

// DiscardOptions say whether a call may discard a remote's disk, or a link. With
// none set, it changes nothing, and returns what would be lost with the error [CodeNeedsYes].
type DiscardOptions struct {
	// DryRun only names what would be lost.
	DryRun bool
	// Yes goes ahead, whatever is lost.
	Yes bool
	// Confirm, if set, is asked in place of Yes. The question names what would be lost, and may hold remote text.
	Confirm func(question string) bool
}

// Package pullback brings a remote's edits home, without losing one on either side.
//
// A pull is three-way, against the link's baseline. Text that both sides changed
// in separate places is merged; any other path that both changed is a conflict,
// and stays as it is until [Resolve]. All that a pull replaces or removes, [Undo]
// restores. The remote is not trusted: it can change only selected paths, never
// one in a .git, and files that tools run unasked are held for [Resolve].
//
// Every error is an [*Error]. A path that needs a decision is no error: see [Result].
package pullback

import (
	"context"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/engine/session"
	"github.com/sow/sow/link"
	"github.com/sow/sow/seed"
)

type (
	// Link is an open link, the same as package seed's.
	Link = link.Link
	// LinkOptions say which link to open: see [seed.LinkOptions].
	LinkOptions = seed.LinkOptions
	// Result lists what changed, the Problems that were left, and Notes. Its Pending method reports whether any needs a decision.
	Result = link.Result
	// Change is one path that was changed, or would be.
	Change = link.Change
	// Problem is a path that was left as it is, and its Cause.
	Problem = link.Problem
	// Note is something else that the user should know.
	Note = link.Note
	// Counts sum up changes.
	Counts = link.Counts
	// Path is a file name, which stays exact in JSON.
	Path = link.Path
	// Error has a stable Code, a Message, the Next step, whether it is Retryable, and a Class, whose value is the exit code.
	Error = link.Error
)

// Open opens an existing link of the workspace at or above o.Dir.
func Open(o LinkOptions) (*Link, error) { return seed.Open(o) }

// Options adjust a pull.
type Options struct {
	// Paths, relative to the workspace, limit the pull, and are fetched even if they are ignored.
	Paths []string
	// DryRun reports what would change, and changes nothing.
	DryRun bool
	// Yes allows the deletion of most local files, and a pull that may not fit on the disk.
	Yes bool
	// NoDelete keeps the local files that the remote deleted.
	NoDelete bool
	// Adopt goes on with a remote that the link has no record of. Files that differ are conflicts,
	// unless only one side has changed them since the newest commit that both have.
	Adopt bool
	// Switch moves the local git HEAD, index and files to the remote's branch.
	Switch bool
	// Merge joins the remote's commits into the local branch, as git would, and takes its uncommitted work as
	// uncommitted. It is for diverged histories, a fork, or a remote on another branch. Conflicts between
	// the commits are left as git leaves them, to be resolved and committed, or abandoned with [Undo].
	Merge bool
	// NoFollow keeps the local HEAD from following the remote to a branch that it has made.
	NoFollow bool
	// Removed is how many files recent pulls deleted. They count toward the need for Yes.
	Removed int
}

// Pull brings the remote's changes into the local workspace.
//
// While the sides are apart, it follows the remote to its new branch if it can. Else it fetches
// the remote's work to a ref and changes no file, unless Paths, Merge or Switch ask for that.
func Pull(ctx context.Context, l *Link, o Options) (*Result, error) {
	if o.Merge && (len(o.Paths) > 0 || o.Switch || o.NoDelete) {
		return nil, fault.New(fault.Usage, "usage", "--merge takes all of the remote's work into this branch",
			"leave out paths, --switch and --no-delete; to drop a file first, run `sow reset PATH`")
	}
	return start(ctx, l, o, session.Mode{Connect: true, Resumable: true}, func(p *puller, ctx context.Context) error {
		if err := p.pull(ctx); err != nil {
			return err
		}
		return p.nameWithheld()
	})
}

package pullback

import (
	"context"
	"slices"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/engine/session"
	"github.com/sow/sow/internal/git/gitsync"
	"github.com/sow/sow/internal/remote/protocol"
	"github.com/sow/sow/internal/state/kept"
	"github.com/sow/sow/link"
)

// Unpulled returns the work that would be lost with the remote, and the commands that bring it home.
// Ignored files are no such work. A remote that cannot be asked is no error: see [link.Unpulled.Unknown].
func Unpulled(ctx context.Context, l *Link) (link.Unpulled, error) {
	work, _ := findUnpulled(ctx, l)
	return work, fault.Typed(ctx.Err())
}

// findUnpulled also returns the error that made the work unknown, if one did.
func findUnpulled(ctx context.Context, l *Link) (link.Unpulled, error) {
	work := link.Unpulled{Root: Path(l.Root()), Link: l.Name(), Paths: []Path{}}
	advise := func(command string) {
		work.Next = append(work.Next, "sow -C "+quote.Word(l.Root())+" --target "+quote.Word(l.Name())+" "+command)
	}
	status, err := Status(ctx, l, StatusOptions{})
	if err == nil {
		addStatus(&work, status)
	}
	// A workspace that was emptied may still have kept versions.
	gone := fault.Is(err, link.CodeRemoteMissing) || fault.Is(err, link.CodeRemoteEmptied)
	var left leftovers
	if err == nil || gone {
		left, err = findLeftovers(ctx, l)
	}
	if err != nil {
		work.Unknown = err.Error()
		advise("status")
		return work, err
	}
	for _, version := range left.kept {
		work.Kept = append(work.Kept, Path(version.Path))
	}
	slices.Sort(work.Kept)
	work.Kept = slices.Compact(work.Kept)
	pullFetchesBranches := work.Git
	needsRescue := len(work.Withheld)+len(work.Kept) > 0
	for _, repo := range left.repos {
		work.GitWork = append(work.GitWork, repo.OnlyThere()...)
		if pullFetchesBranches && !repo.Nested {
			repo.Unfetched, repo.Branches = 0, nil
		}
		needsRescue = needsRescue || len(repo.OnlyThere()) > 0
	}
	work.Git = work.Git || len(work.GitWork) > 0
	switch {
	case gone || status.Local:
	case isApart(status) && (len(work.Paths) > 0 || pullFetchesBranches):
		advise("pull --merge")
	case len(work.Paths) > 0 || work.Git || work.Unknown != "":
		advise("pull")
	}
	if needsRescue {
		advise("rescue")
	}
	return work, nil
}

func isApart(status *Report) bool { return status.Remote != nil && status.Remote.Apart }

func addStatus(work *link.Unpulled, status *Report) {
	for _, change := range status.ToPull {
		if change.Type != "directory" {
			work.Paths = append(work.Paths, change.Path)
		}
	}
	for _, problem := range status.Problems {
		if problem.Cause != link.Special && problem.Cause != link.Kept {
			work.Paths = append(work.Paths, problem.Path)
		}
	}
	slices.Sort(work.Paths)
	work.Paths = slices.Compact(work.Paths)
	for _, file := range slices.Concat(status.RemoteWithheld, status.Frozen) {
		onlyInACommit := file.Committed && file.Size == 0
		if file.Remote && !onlyInACommit {
			work.Withheld = append(work.Withheld, file.Path)
		}
	}
	slices.Sort(work.Withheld)
	work.Withheld = slices.Compact(work.Withheld)
	work.Git = isApart(status) && status.Remote.Git != nil && status.Remote.Git.Ahead > 0
	for _, note := range status.Notes {
		work.Git = work.Git || note.Code == "git_to_pull"
		if note.Pending && note.Code != link.CodeApart {
			// Git keeps the files from being compared.
			work.Unknown = note.Message
		}
	}
}

// leftovers are what a status does not tell of a remote.
type leftovers struct {
	// repos are all the repositories in its workspace, whether the link carries them or not.
	repos []link.GitWork
	// kept are the displaced versions that exist nowhere else.
	kept []kept.Version
}

func findLeftovers(ctx context.Context, l *Link) (left leftovers, err error) {
	_, err = session.Of(l).Do(ctx, session.Mode{Connect: true}, func(ctx context.Context, op *session.Operation) error {
		op.Result.DryRun = true
		welcome, err := op.Remote.Greet(ctx)
		if err != nil || welcome.Contents == protocol.NoRoot {
			return err
		}
		if left.kept, err = op.Remote.Kept(protocol.Kept{List: true}); err != nil {
			return err
		}
		git, err := op.SelectedGit(ctx)
		if err == nil {
			left.repos, err = git.Inventory(ctx, gitsync.InventoryOptions{Nested: true})
		}
		return err
	})
	return left, err
}

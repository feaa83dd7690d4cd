package pullback

import (
	"context"
	"slices"
	"time"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/engine/guard"
	"github.com/sow/sow/internal/engine/session"
	"github.com/sow/sow/internal/git/gitsync"
	"github.com/sow/sow/link"
	"github.com/sow/sow/seed"
)

// Unpulled returns the work that would be lost with the remote, and the commands that bring it home.
// Ignored files are no such work. A remote that cannot be asked is no error: see [link.Unpulled.Unknown].
func Unpulled(ctx context.Context, l *Link) (link.Unpulled, error) {
	work := link.Unpulled{Root: Path(l.Root()), Link: l.Name(), Paths: []Path{}}
	status, err := Status(ctx, l, StatusOptions{})
	var repos []link.GitWork
	if err == nil && !status.Local {
		repos, err = inventory(ctx, l)
	}
	if status != nil {
		addStatus(&work, status)
	}
	sow := "sow -C " + quote.Word(l.Root()) + " --target " + quote.Word(l.Name())
	switch {
	case ctx.Err() != nil:
		return work, fault.From(ctx.Err())
	case fault.Is(err, link.CodeRemoteMissing), fault.Is(err, link.CodeRemoteEmptied):
		return work, nil
	case err != nil:
		work.Unknown = err.Error()
	}
	pullFetchesBranches := work.Git
	needsRescue := len(work.Withheld) > 0
	for _, repo := range repos {
		work.GitWork = append(work.GitWork, repo.OnlyThere()...)
		if pullFetchesBranches && !repo.Nested {
			repo.Unfetched, repo.Branches = 0, nil
		}
		needsRescue = needsRescue || len(repo.OnlyThere()) > 0
	}
	work.Git = work.Git || len(work.GitWork) > 0
	if len(work.Paths) > 0 || work.Git || work.Unknown != "" {
		work.Next = append(work.Next, sow+" pull")
	}
	if needsRescue {
		work.Next = append(work.Next, sow+" rescue")
	}
	return work, nil
}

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
	for _, note := range status.Notes {
		work.Git = work.Git || note.Code == "git_to_pull"
		if note.Pending {
			// Git keeps the files from being compared.
			work.Unknown = note.Message
		}
	}
}

// inventory lists all the repositories in the remote workspace, whether the link carries them or not.
func inventory(ctx context.Context, l *Link) (repos []link.GitWork, err error) {
	_, err = session.Of(l).Do(ctx, session.Mode{Connect: true}, func(ctx context.Context, op *session.Operation) error {
		if _, err := op.Remote.Greet(ctx); err != nil {
			return err
		}
		selection, err := op.Selection(ctx)
		if err != nil {
			return err
		}
		git, err := op.Git(ctx, selection)
		if err == nil {
			repos, err = git.Inventory(ctx, gitsync.InventoryOptions{Nested: true})
		}
		return err
	})
	return repos, err
}

// forgetPatience is how long Forget waits for a remote, which may be long gone.
const forgetPatience = 30 * time.Second

// Forgotten is the result of [Forget].
type Forgotten struct {
	Link   string `json:"link"`
	DryRun bool   `json:"dry_run,omitempty"`
	// Unpulled is the work that stays on the remote, with no link to bring it home.
	Unpulled []link.Unpulled `json:"unpulled"`
}

// Forget is [seed.Forget], but first asks the remote for work that has not been pulled. If
// there is any, or the remote does not answer, or the link has undo data, it needs consent.
// The files on both sides stay. The result is never nil.
func Forget(ctx context.Context, o LinkOptions, consent link.DiscardOptions) (result *Forgotten, err error) {
	result = &Forgotten{DryRun: consent.DryRun, Unpulled: []link.Unpulled{}}
	if result.Link, err = seed.Forget(ctx, o, true); err != nil {
		return result, err
	}
	o.Name = result.Link
	work, err := leftBehind(ctx, o)
	if err != nil {
		return result, err
	}
	if work.Any() {
		result.Unpulled = append(result.Unpulled, work)
	}
	what := "this forgets the link " + result.Link
	undoable := seed.HasUndoData(o)
	if undoable {
		what += " and drops its undo data"
	}
	if undoable || work.Any() {
		err = guard.Discard(consent, what, result.Unpulled)
	}
	if err == nil {
		_, err = seed.Forget(ctx, o, consent.DryRun)
	}
	return result, err
}

// leftBehind is Unpulled for a link that may be retired or damaged, or lead to a remote that is gone.
func leftBehind(ctx context.Context, o LinkOptions) (link.Unpulled, error) {
	l, err := Open(o)
	if err != nil {
		return link.Unpulled{Link: o.Name, Paths: []Path{}, Unknown: err.Error()}, nil //nolint:nilerr // Forgetting is the cure for a damaged link.
	}
	defer l.Close()
	if now, err := session.Of(l).Load(); err == nil && now.Link.Retired != 0 {
		return link.Unpulled{}, nil
	}
	limited, cancel := context.WithTimeout(ctx, forgetPatience)
	defer cancel()
	work, err := Unpulled(limited, l)
	if err != nil && ctx.Err() == nil {
		work.Unknown, err = "the remote did not answer in "+forgetPatience.String(), nil
	}
	return work, err
}

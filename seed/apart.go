package seed

import (
	"context"
	"slices"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/engine/report"
	"github.com/sow/sow/internal/git/gitsync"
	"github.com/sow/sow/link"
	"github.com/sow/sow/manifest"
)

// skipsPush reports that the push precedes a command on a fork, which gets nothing unasked.
func (p *pusher) skipsPush() bool {
	return p.ForCommand && p.Link.Settings.Fork && !p.Ledger.Interrupted()
}

// blocked reports whether git, or the link being a fork, keeps files from being sent.
func (p *pusher) blocked(ctx context.Context, git *gitsync.Link) (_ bool, err error) {
	// A fork parts from this side only once it has had its first copy.
	git.Fork = git.Fork && !p.standing.Seeding && !p.Adopt
	verdict := git.Check()
	if verdict.Blocked == nil || p.Switch && !verdict.Busy {
		return false, nil
	}
	p.lead, err = git.Leads(ctx)
	return !p.lead, err
}

// pushBlocked is the push of a link whose files may not be mixed. It sends no file.
func (p *pusher) pushBlocked(ctx context.Context, git *gitsync.Link) error {
	verdict := git.Check()
	switch {
	case p.ForCommand:
		return p.needNothingToSend(ctx, git)
	case !verdict.Apart, git.Local.Busy(), p.Switch, p.Automatic, p.DryRun && !git.Fork:
		return verdict.Blocked
	case p.DryRun:
		p.Result.Note(link.CodeFork, "a push gives a fork your commits, as sow/home/BRANCH, and changes no file there", "")
		return nil
	}
	p.Progress.Phase(link.PhaseGit)
	given, notes, err := git.Give(ctx)
	if err != nil {
		return err
	}
	p.Result.Git = given
	p.Result.GitNotes(notes)
	if err := p.KeepGit(git); err != nil {
		return err
	}
	switch {
	case git.Fork && given == nil:
		p.Result.Note(link.CodeFork, "a fork gets no files after its seed, and there are no commits to give it",
			"send one file with `sow write PATH`, or start it afresh from yours with `sow reset`")
		return nil
	case git.Fork:
		return nil
	}
	refusal := *verdict.Blocked
	if given != nil {
		refusal.Message += "; no file was changed, and it has your commits as " + quote.Name(given.Ref)
	}
	return p.withFollowing(ctx, git, &refusal)
}

// needNothingToSend lets a command run on a remote that cannot be pushed to, unless that lacks a local change.
func (p *pusher) needNothingToSend(ctx context.Context, git *gitsync.Link) error {
	changes, err := p.Outgoing(p.local, p.selection, new(report.Draft))
	changes = slices.DeleteFunc(changes, func(c manifest.Change) bool { return !c.Old.IsLeaf() && !c.New.IsLeaf() })
	if err != nil || len(changes) == 0 {
		return err
	}
	there, err := p.Remote.Peek(manifest.Paths(changes))
	if err != nil {
		return err
	}
	var unsent []string
	for i, c := range changes {
		if !there[i].Same(c.New) {
			unsent = append(unsent, c.Path)
		}
	}
	if len(unsent) == 0 {
		return nil
	}
	refusal := *git.Check().Blocked
	refusal.Message += ", so " + quote.Count(len(unsent), "changed file", "changed files") + " cannot be sent, such as " +
		quote.Name(unsent[0])
	err = p.withFollowing(ctx, git, &refusal)
	refusal.Next += "; or run the command on the remote as it is, with --no-push"
	return err
}

// withFollowing returns refusal, with a pull as its next step if that would bring the sides together.
func (p *pusher) withFollowing(ctx context.Context, git *gitsync.Link, refusal *fault.Error) error {
	follows, err := git.Follows(ctx)
	if err != nil {
		return err
	}
	if follows {
		refusal.Next = "follow it to its branch with `sow pull`, which keeps your edits, and run the same command again"
	}
	return refusal
}

package seed

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/sow/sow/internal/engine/decide"
	"github.com/sow/sow/internal/engine/ledger"
	"github.com/sow/sow/internal/git/gitsync"
	"github.com/sow/sow/link"
)

// startGit begins on a new link's packs while the remote is dialled. What fails here fails again later, and is reported then.
func (p *pusher) startGit(ctx context.Context) *gitsync.HeadStart {
	if p.Link.Stored() || p.DryRun || p.Adopt || p.FromOrigin {
		return nil
	}
	selection, err := p.Selection(ctx)
	if err != nil {
		return nil
	}
	git, err := p.LocalGit(ctx, selection)
	if err != nil {
		return nil
	}
	p.planHistory(git)
	return git.HeadStart(ctx)
}

// planHistory says how a first copy's history travels. From a cache it does not hold up the link, so all goes at once.
func (p *pusher) planHistory(git *gitsync.Link) {
	git.Cache = p.gitCache()
	git.DefersHistory = p.defersHistory && git.Cache == nil
}

// carryObjects sends the git objects that the remote lacks, and lets go of the
// remote's committed files where the local ones are to replace them.
func (p *pusher) carryObjects(ctx context.Context, git *gitsync.Link) error {
	verdict := git.Check()
	if verdict.Push && !p.standing.Fresh && !p.Switch {
		// A push that is refused changes nothing, objects included.
		if _, err := p.outgoing(); err != nil {
			return err
		}
	}
	if verdict.Push {
		p.Progress.Phase(link.PhaseGit)
	}
	if p.standing.Seeding {
		p.planHistory(git)
	}
	p.carried = verdict.Push || p.Switch
	group, groupCtx := errgroup.WithContext(ctx)
	if verdict.Push && !git.Local.Enclosed {
		// Files that the packs imply go by their hashes, which are found while the packs cross.
		group.Go(func() error { return p.hashAll(groupCtx) })
	}
	group.Go(func() (err error) {
		p.git, err = git.Push(ctx, gitsync.PushOptions{Switch: p.Switch, Lead: p.lead, FromOrigin: p.FromOrigin, HeadStart: p.headStart})
		return err
	})
	if err := group.Wait(); err != nil {
		return err
	}
	if err := p.Ledger.Inherit(ctx, p.git.Inherited, p.selection); err != nil {
		return err
	}
	// Where git has nothing to switch, the flag lifts no guard.
	p.Switch = p.git.Switching
	if err := p.KeepGit(git); err != nil || !p.git.Replaces() || p.standing.Seeding {
		return err
	}
	if err := p.hashAll(ctx); err != nil {
		return err
	}
	remote, err := p.RemoteTree(ctx, p.selection)
	if err != nil {
		return err
	}
	return p.Ledger.Release(ledger.Takeover{
		Git: &p.git.Guidance, Receiver: remote, Sender: p.local, Selection: p.selection, Absences: p.AllAbsences(p.local),
		Yes: p.Yes,
	})
}

// implied reports whether git objects went ahead, which may hold the content of files.
func (p *pusher) implied() bool { return p.carried && p.Link.Git.Mode == gitsync.ModeFull }

// moveRefs moves the remote's branch and index, now that their files are there.
func (p *pusher) moveRefs(git *gitsync.Link) error {
	var left []string
	for _, problem := range p.Result.Problems {
		if problem.Cause.Pending() {
			left = append(left, string(problem.Path))
		}
	}
	err := p.git.Finish(func(path string) bool { return !decide.Within(path, left) })
	p.Result.GitNotes(p.git.Notes)
	if err != nil {
		return err
	}
	if p.git.Moved && !p.Result.Seeded {
		if p.Result.Git, err = p.git.Move(); err != nil {
			return err
		}
		message := "a submodule on the remote took the local commits"
		if p.Result.Git != nil {
			message = p.Result.Git.String()
		}
		p.Result.Note("git_moved", message, "")
	}
	return p.KeepGit(git)
}

package pullback

import (
	"context"
	"slices"
	"time"

	"github.com/sow/sow/internal/git/gitsync"
	"github.com/sow/sow/internal/state/seen"
	"github.com/sow/sow/internal/state/undo"
	"github.com/sow/sow/link"
	"github.com/sow/sow/manifest"
)

// follows reports whether this pull takes the local HEAD to a branch that the remote has made.
func (p *puller) follows(ctx context.Context, git *gitsync.Link) (bool, error) {
	if len(p.only) > 0 || p.NoFollow {
		return false, nil
	}
	follows, err := git.Follows(ctx)
	if err != nil || !follows || !p.Automatic {
		return follows, err
	}
	// A watch does not repeat what the user has undone.
	all, err := p.Undo.All()
	branch := git.Remote.Repos[0].Branch
	return !slices.ContainsFunc(all, func(o *undo.Operation) bool { return o.Undone && o.Git.Entered(branch) }), err
}

// measureApart reads the remote's tree, and has the plan start from where the remote's work did.
func (p *puller) measureApart(ctx context.Context, git *gitsync.Link) error {
	compared, err := git.Compare(ctx, gitsync.ToLook)
	if err != nil {
		return err
	}
	if err := p.KeepGit(git); err != nil {
		return err
	}
	if p.remote, err = p.scan.Tree(ctx); err != nil {
		return err
	}
	p.start, err = p.startOfWork(ctx, compared)
	return err
}

// forecastApart is what a status says of a remote that is apart.
func (p *puller) forecastApart(ctx context.Context, git *gitsync.Link) error {
	if err := p.measureApart(ctx, git); err != nil {
		return err
	}
	return p.describeApart(ctx, git)
}

// apart reports that the remote was found to be apart.
func (p *puller) apart() bool { return p.Result.Remote != nil && p.Result.Remote.Apart }

// base returns the tree that the remote's changes are measured from.
func (p *puller) base() *manifest.Node {
	if p.start != nil {
		return p.start
	}
	return p.Baseline.Tree
}

// rebased returns an edit whose baseline changes start from the baseline itself.
func (p *puller) rebased(e edit) edit {
	if p.start != nil {
		e.baseline = p.baselineChanges(p.Baseline.Tree, p.remote, manifest.Paths(e.baseline))
	}
	return e
}

// pullApart is a pull that does not bring the sides together. It takes the paths that
// were named. Without any, it fetches the remote's work to a ref, and changes no file.
func (p *puller) pullApart(ctx context.Context, git *gitsync.Link) error {
	if err := p.measureApart(ctx, git); err != nil {
		return err
	}
	if len(p.only) > 0 {
		return p.takePaths(ctx)
	}
	if !p.DryRun {
		if err := p.fetchWork(ctx, git); err != nil {
			return err
		}
	}
	return p.describeApart(ctx, git)
}

func (p *puller) takePaths(ctx context.Context) error {
	if err := p.read(ctx); err != nil {
		return err
	}
	plan, err := p.plan(ctx)
	if err != nil {
		return err
	}
	operation, err := p.approve(plan, "pull")
	if err != nil || p.DryRun {
		return err
	}
	return p.apply(ctx, p.rebased(plan.edit), operation)
}

func (p *puller) fetchWork(ctx context.Context, git *gitsync.Link) error {
	p.Progress.Phase(link.PhaseGit)
	pull, err := git.Pull(ctx, gitsync.PullOptions{})
	if err != nil {
		return err
	}
	p.Result.GitNotes(pull.Notes)
	if p.Result.Git, err = git.NameWork(ctx, p.isWork); err != nil {
		return err
	}
	return p.KeepGit(git)
}

// isWork reports whether the remote has changed a file since the sides agreed.
func (p *puller) isWork(path string) bool {
	before, now := p.base().At(path), p.remote.At(path)
	if now.Kind == manifest.Absent && p.repositories != nil && p.repositories.RemoteAbsences.Cover(path) {
		return false
	}
	return !before.Same(now) && (before.IsLeaf() || now.IsLeaf()) && now.Kind != manifest.Opaque && p.pulls(path, false)
}

// describeApart says how a remote that is apart stands, and how to take its work.
func (p *puller) describeApart(ctx context.Context, git *gitsync.Link) error {
	if err := p.describeRemote(ctx, git, true); err != nil {
		return err
	}
	verdict := git.Check()
	reason := *verdict.Blocked
	if git.Fork && !verdict.Busy {
		if p.Result.Remote.HasWork() {
			p.Result.Note(link.CodeFork, "a fork's work comes home only when you ask for it",
				"read it with `sow diff`; take it all with `sow pull --merge`, or some files with `sow pull PATH`")
		}
		return nil
	}
	follows, err := git.Follows(ctx)
	if follows {
		reason.Next = "follow it to its branch with `sow pull`, which keeps your edits"
	}
	p.Result.PendingNote(reason.Code, reason.Message, reason.Next)
	return err
}

// describeRemote puts the remote's state in the result, and remembers it. Asking its git takes a round trip.
func (p *puller) describeRemote(ctx context.Context, git *gitsync.Link, askGit bool) error {
	state := &link.RemoteState{Fork: git.Fork, Apart: git.Check().Apart, Seen: time.Now()}
	if p.remote != nil {
		for _, c := range manifest.Diff(p.base(), p.remote) {
			if p.isWork(c.Path) {
				state.Files++
			}
		}
	}
	if askGit && git.SharesHistory() {
		works, err := git.Inventory(ctx, gitsync.InventoryOptions{})
		if err != nil {
			return err
		}
		if len(works) > 0 {
			state.Git = &works[0]
			isNoWork := func(path Path) bool { return p.remote != nil && !p.isWork(string(path)) }
			state.Git.Uncommitted = slices.DeleteFunc(state.Git.Uncommitted, isNoWork)
		}
	}
	if state.Apart || state.Git != nil {
		p.Result.Remote = state
	}
	if !p.Automatic {
		seen.Save(p.Link.Dir, *state)
	}
	return nil
}

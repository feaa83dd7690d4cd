package pullback

import (
	"context"
	"slices"

	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/engine/decide"
	"github.com/sow/sow/internal/engine/hold"
	"github.com/sow/sow/internal/engine/ledger"
	"github.com/sow/sow/internal/git/gitsync"
	"github.com/sow/sow/internal/state/undo"
	"github.com/sow/sow/link"
)

func (p *puller) openGit(ctx context.Context) (*gitsync.Link, error) {
	git, err := p.Git(ctx, p.selection)
	if err != nil {
		return nil, err
	}
	// An ignored file that was pulled by name is the remote's own, and git may start to track it.
	git.Selected = func(path string) bool {
		return p.selection.Selects(path, false) || p.selection.IsStaging(path) || p.synced(ctx, path)
	}
	git.InUse = func(path string) bool { return p.inUseHere(ctx, path) }
	p.repositories = git
	return git, nil
}

// fetchCommits brings the remote's commits to the side refs. It reports whether git forbids mixing files.
func (p *puller) fetchCommits(ctx context.Context, git *gitsync.Link) (blocked bool, err error) {
	if p.DryRun {
		if blocked, err = p.forecastCommits(ctx, git); err == nil && !blocked && !p.Switch {
			p.git, err = git.ForecastPull(ctx)
		}
		return blocked, err
	}
	if git.Check().Pull {
		p.Progress.Phase(link.PhaseGit)
	}
	if p.git, err = git.Pull(ctx, gitsync.PullOptions{Switch: p.Switch, Follow: p.follow}); err != nil {
		return false, err
	}
	if err := p.Ledger.Inherit(ctx, p.git.Inherited, p.selection); err != nil {
		return false, err
	}
	// Where git has nothing to switch, the flag lifts no guard.
	p.Switch = p.git.Switching
	p.unswitched = p.Baseline.Tree
	if reason := p.git.Blocked; reason != nil {
		p.Result.GitNotes(p.git.Notes)
		p.Result.PendingNote(reason.Code, reason.Error(), reason.Next)
	}
	return p.git.Blocked != nil, p.KeepGit(git)
}

// forecastCommits is fetchCommits for a dry run, which only says what there is.
func (p *puller) forecastCommits(ctx context.Context, git *gitsync.Link) (blocked bool, err error) {
	verdict, err := git.Forecast(ctx)
	if err != nil {
		return false, err
	}
	blocked = verdict.Blocked != nil && !p.Switch && !p.follow
	if !blocked {
		if p.remote, err = p.scan.Tree(ctx); err != nil {
			return false, err
		}
	}
	if err := p.describeRemote(ctx, git, verdict.Behind || verdict.Blocked != nil); err != nil {
		return false, err
	}
	if verdict.Behind && p.Result.Remote != nil && !blocked {
		p.Result.Note("git_to_pull", describeToPull(*p.Result.Remote), "")
	}
	switch {
	case blocked:
		p.Result.PendingNote(verdict.Blocked.Code, verdict.Blocked.Error(), verdict.Blocked.Next)
	case verdict.Diverged && !p.Switch:
		p.Result.PendingNote(link.CodeDiverged,
			"both sides have new commits, whose files stay where they are until the histories are joined",
			"join them with `sow pull --merge`")
	}
	return blocked, nil
}

func describeToPull(remote link.RemoteState) string {
	if remote.Git == nil || remote.Git.Ahead+len(remote.Git.Branches) == 0 {
		return "the remote's git has a branch, a tag or staged changes to pull"
	}
	return "to pull from the remote's " + quote.Text(remote.String())
}

// synced reports that the local file at path is the baseline's.
func (p *puller) synced(ctx context.Context, path string) bool {
	base := p.Baseline.Tree.At(path)
	if !base.IsLeaf() {
		return false
	}
	local, err := p.Host.Tree.Peek(ctx, p.Baseline.Tree, []string{path})
	return err == nil && local.At(path).Same(base)
}

// prepareSwitch lets the remote's files replace the local branch's committed ones.
func (p *puller) prepareSwitch(ctx context.Context) error {
	if p.git == nil || !p.git.Switching {
		return nil
	}
	local, err := p.Scan(ctx)
	if err != nil {
		return err
	}
	takeover := ledger.Takeover{
		Git: &p.git.Guidance, Receiver: local, Sender: p.remote, Selection: p.selection, Absences: p.AllAbsences(local),
		Pull: true, Yes: p.Yes,
	}
	if err := p.Ledger.Release(takeover); err != nil {
		return err
	}
	return p.read(ctx)
}

// moveRefs advances the local branch and index, if every path that the commits touch came along.
func (p *puller) moveRefs(git *gitsync.Link, operation *undo.Operation) error {
	defer func() { p.Result.GitNotes(p.git.Notes) }()
	var left []string
	for _, problem := range p.Result.Problems {
		if problem.Cause != link.Kept {
			left = append(left, string(problem.Path))
		}
	}
	held := p.heldCommitted(p.git.Arriving)
	unfit, now := map[string]bool{}, remembered(p.onDisk)
	inStep := func(path string) bool { return p.remote.At(path).Same(p.Baseline.Tree.At(path)) }
	p.git.Declined = map[string]bool{}
	for _, c := range held {
		unfit[c.path], p.git.Declined[c.path] = true, inStep(c.path)
	}
	for _, c := range p.git.Arriving {
		if !git.Selected(c.Path) {
			// Once git tracks a path, it is selected.
			kind, _ := now(c.Path)
			unfit[c.Path] = unfit[c.Path] || !c.After.Absent() || kind != hold.Absent
		}
	}
	p.warnOfHeld(held)
	git.RemoteAbsences = p.RemoteAbsences()
	moves, err := p.git.Prepare(func(path string) bool {
		return !unfit[path] && inStep(path) && !decide.Within(path, left)
	})
	if err != nil {
		return err
	}
	if p.git.Switching {
		// After an undo, the files of unpushed commits must be due to be pushed again.
		operation.Baseline = slices.Clone(operation.Baseline)
		for i, c := range operation.Baseline {
			operation.Baseline[i].Old = p.unswitched.At(c.Path)
		}
	}
	operation.Git = moves
	if !moves.Empty() {
		if err := p.Undo.Put(operation, true); err != nil {
			return err
		}
	}
	if err := p.git.Finish(); err != nil {
		return err
	}
	p.Result.Git = p.git.Move
	if p.git.Moved {
		p.Result.Note("git_moved", describeMoved(p.git.Move), "")
	}
	return p.KeepGit(git)
}

func describeMoved(move *link.GitMove) string {
	if move == nil {
		return "a submodule took the remote's commits"
	}
	return quote.Text(move.String())
}

// Review is a local git branch that holds a remote's work.
type Review struct {
	*Result
	Branch string `json:"branch"`
	Commit string `json:"commit"`
}

// PullBranch puts the remote's commits, and one more of its uncommitted work, on a
// local branch. The working tree stays as it is. The paths in the branch that a pull would hold are its Problems.
func PullBranch(ctx context.Context, l *Link, branch string) (*Review, error) {
	review := &Review{Branch: branch}
	var err error
	review.Result, err = run(ctx, l, Options{}, func(p *puller, ctx context.Context) error {
		if err := p.look(ctx); err != nil {
			return err
		}
		git, err := p.Git(ctx, p.selection)
		if err != nil {
			return err
		}
		made, err := git.Review(ctx, branch)
		if err != nil {
			return err
		}
		review.Commit = made.Commit
		p.Result.GitNotes(made.Notes)
		if err := p.KeepGit(git); err != nil {
			return err
		}
		for _, c := range p.heldCommitted(made.Changes) {
			p.Result.Problem(c.path, link.Held, c.reason)
		}
		return nil
	})
	return review, err
}

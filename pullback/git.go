package pullback

import (
	"context"

	"github.com/sow/sow/internal/gitsync"
	"github.com/sow/sow/internal/hold"
	"github.com/sow/sow/internal/report"
	"github.com/sow/sow/internal/undo"
	"github.com/sow/sow/manifest"
)

// fetchCommits brings the remote's commits to the side refs. It reports whether git forbids mixing files.
func (p *puller) fetchCommits(ctx context.Context) (git *gitsync.Link, blocked bool, err error) {
	if git, err = p.Git(ctx, p.selection); err != nil {
		return nil, false, err
	}
	verdict := git.Check()
	reason := verdict.Blocked
	if p.DryRun {
		if verdict.Pull {
			p.note("git_to_pull", "the remote's git has commits, refs or staged changes to pull", "", false)
		}
		if p.Switch {
			reason = nil
		}
	} else {
		if verdict.Pull {
			p.Report(report.Progress{Phase: "git"})
		}
		if p.git, err = git.Pull(ctx, gitsync.PullOptions{Switch: p.Switch}); err != nil {
			return nil, false, err
		}
		if reason, err = p.git.Blocked, p.KeepGit(git); reason != nil {
			p.result.GitNotes(p.git.Notes)
		}
	}
	if reason != nil {
		p.note(reason.Code, reason.Error(), reason.Next, true)
	}
	return git, reason != nil, err
}

// prepareSwitch lets the remote's files replace the local branch's committed ones.
func (p *puller) prepareSwitch(ctx context.Context) error {
	if p.git == nil || !p.git.Switching {
		return nil
	}
	local, err := p.Scan(ctx, false)
	if err != nil {
		return err
	}
	if err := p.Release(&p.git.Guidance, local, p.remote, p.selection, "local"); err != nil {
		return err
	}
	return p.read(ctx)
}

// moveRefs advances the local branch and index, if every path that the commits touch came along.
func (p *puller) moveRefs(ctx context.Context, git *gitsync.Link, operation *undo.Operation) error {
	defer func() { p.result.GitNotes(p.git.Notes) }()
	var left []string
	for _, problem := range p.result.Problems {
		if problem.Cause != report.Kept {
			left = append(left, string(problem.Path))
		}
	}
	now := p.view(nil)
	moves, err := p.git.Prepare(ctx, func(path string) bool {
		remote := p.remote.At(path)
		if remote.Kind == manifest.Absent && p.Baseline.Tree.At(path).Kind == manifest.Absent && !p.deleted(path, operation) {
			// A commit can name a file that the remote's tree lacks, and a checkout would then write it.
			if _, held := p.policy.Check(hold.Incoming{Path: path, Kind: hold.File}, now); held {
				return false
			}
		}
		if kind, _ := now(path); !p.selection.Selects(path, false) && (kind != hold.Absent || remote.Kind != manifest.Absent) {
			return false
		}
		return remote.Same(p.Baseline.Tree.At(path)) && !within(path, left)
	})
	if err != nil {
		return err
	}
	if operation.Git = moves; !moves.Empty() {
		if err := p.Undo.Put(operation, true); err != nil {
			return err
		}
	}
	if err := p.git.Finish(ctx); err != nil {
		return err
	}
	if p.git.Moved {
		p.note("git_moved", "the local branch and index now match the remote's", "", false)
	}
	return p.KeepGit(git)
}

// deleted reports whether the remote's commits end without path, because it was carried away.
func (p *puller) deleted(path string, operation *undo.Operation) bool {
	_, ok := manifest.Search(operation.Baseline, path)
	return ok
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
		if err := p.read(ctx); err != nil {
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
		p.result.GitNotes(made.Notes)
		if err := p.KeepGit(git); err != nil {
			return err
		}
		return p.nameHeld(ctx, made.Paths)
	})
	return review, err
}

// nameHeld notes which of paths a pull would hold.
func (p *puller) nameHeld(ctx context.Context, paths []string) error {
	var changes, ignoreFiles []manifest.Change
	for _, path := range paths {
		changes = append(changes, manifest.Change{Path: path, Old: p.Baseline.Tree.At(path), New: p.remote.At(path)})
	}
	manifest.Sort(changes)
	for _, c := range changes {
		if hold.IsGitIgnore(c.Path) {
			ignoreFiles = append(ignoreFiles, c)
		}
	}
	if err := p.previews.fetch(ctx, ignoreFiles); err != nil {
		return err
	}
	held := p.held(changes)
	for _, c := range changes {
		if reason, ok := held[c.Path]; ok {
			p.result.Problem(c.Path, report.Held, reason)
		}
	}
	return nil
}

package session

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/sow/sow/internal/engine/authorship"
	"github.com/sow/sow/internal/engine/decide"
	"github.com/sow/sow/internal/fs/tree"
	"github.com/sow/sow/internal/git/gitsync"
	"github.com/sow/sow/internal/remote/protocol"
	"github.com/sow/sow/link"
	"github.com/sow/sow/manifest"
)

// Conflicts returns those of a push's sorted changes that the remote would refuse, with its version
// of each. Unlike a scan of the remote, it also sees what the rules leave out there.
func (op *Operation) Conflicts(ctx context.Context, changes []manifest.Change, moves []manifest.Move, selection *tree.Selection) ([]manifest.Step, error) {
	above := map[string]bool{}
	for _, c := range changes {
		for dir := range manifest.Ancestors(c.Path) {
			above[dir] = true
		}
	}
	there, err := op.Ledger.RemoteVersions(protocol.Working, manifest.Paths(changes), slices.Collect(maps.Keys(above)))
	if err != nil {
		return nil, err
	}
	remote := manifest.Apply(op.Baseline.Tree, there)
	// A directory gives way to a file only if it holds nothing else.
	var replaced []string
	for _, c := range changes {
		if c.RemovesDir() && c.New.IsLeaf() && remote.At(c.Path).Kind == manifest.Dir {
			replaced = append(replaced, c.Path)
		}
	}
	if len(replaced) > 0 {
		if remote, err = op.RemoteTree(ctx, selection, replaced...); err != nil {
			return nil, err
		}
		remote = manifest.Apply(remote, there)
	}
	return decide.Conflicts(changes, moves, remote), nil
}

// JudgeWork returns what the remote's changes do to this side's uncommitted work.
func (op *Operation) JudgeWork(ctx context.Context, in authorship.Incoming) (authorship.Fate, error) {
	unstaged := sync.OnceValue(func() func(string) bool {
		return (&gitsync.Link{Memory: &op.Link.Git, Local: gitsync.ReadState(ctx, op.Host.Root)}).Unstaged()
	})
	in.Unstaged = func(path string) bool { return unstaged()(path) }
	return op.Ledger.Authorship.Judge(ctx, in)
}

// NameDiscards gives the cause link.Discarded to those of a push's conflicts that a pull would give it to.
func (op *Operation) NameDiscards(ctx context.Context, local *manifest.Node) error {
	var paths []string
	for _, problem := range op.Result.Problems {
		if problem.Cause == link.Conflict {
			paths = append(paths, string(problem.Path))
		}
	}
	// In a watch, the pull names them.
	if len(paths) == 0 || op.Automatic {
		return nil
	}
	changes, err := op.Ledger.RemoteVersions(protocol.Working, paths)
	if err != nil {
		return err
	}
	pending, err := op.Link.Pending()
	if err != nil {
		return err
	}
	steps := manifest.Plan(slices.DeleteFunc(changes, func(c manifest.Change) bool { return c.Old.Same(c.New) }), local)
	fate, err := op.JudgeWork(ctx, authorship.Incoming{Steps: steps, Local: local, Waiting: pending.Discarded})
	for i, problem := range op.Result.Problems {
		if problem.Cause == link.Conflict && fate.Discarded[string(problem.Path)] {
			op.Result.Problems[i] = link.Problem{Path: problem.Path, Cause: link.Discarded}
		}
	}
	return err
}

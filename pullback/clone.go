package pullback

import (
	"cmp"
	"context"
	"os"
	"slices"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/engine/guard"
	"github.com/sow/sow/internal/fs/ignore"
	"github.com/sow/sow/internal/fs/tree"
	"github.com/sow/sow/internal/git/gitsync"
	"github.com/sow/sow/internal/remote/protocol"
	"github.com/sow/sow/link"
	"github.com/sow/sow/manifest"
)

// CloneOptions adjust a clone.
type CloneOptions struct {
	// Yes allows a clone that may not fit on the disk.
	Yes bool
}

// Clone fills an empty workspace from a project that is on the remote, and leaves the two linked.
// Make the directory, and open l on it with seed.Join. Run again, it finishes a clone that was interrupted.
//
// It brings the selected files, and if the remote has a repository, its history, branch and
// index. It copies no hook or setting and checks nothing out. Paths are held as in a [Pull],
// and if a commit has one, HEAD waits for [Resolve] and another pull.
func Clone(ctx context.Context, l *Link, o CloneOptions) (*Result, error) {
	c := new(cloner)
	started, err := run(ctx, l, Options{Adopt: true}, func(p *puller, ctx context.Context) error { return c.start(ctx, p) })
	if err != nil {
		return started, err
	}
	// Only a switch leaves a branch for a detached HEAD.
	options := Options{Paths: append(c.ignored, "."), Switch: c.git.Detached, Yes: o.Yes}
	result, err := run(ctx, l, options, func(p *puller, ctx context.Context) error { return c.pull(ctx, p) })
	if result != nil {
		result.Notes = append(started.Notes, result.Notes...)
		result.Sent += started.Sent
		result.Received += started.Received
		result.Seconds += started.Seconds
	}
	return result, err
}

// cloner is what the first step of a clone hands to the second.
type cloner struct {
	git gitsync.Clone
	// ignored holds the tracked files that must be asked for by name, since the remote's ignore files cover them.
	ignored []string
}

// start checks both sides, links them, and makes the repository.
func (c *cloner) start(ctx context.Context, p *puller) error {
	entries, err := os.ReadDir(p.Host.Root)
	if err != nil {
		return err
	}
	entries = slices.DeleteFunc(entries, func(e os.DirEntry) bool { return slices.Contains(ignore.Clutter, e.Name()) })
	if len(entries) > 0 && !p.Link.Stored() {
		return fault.New(fault.Refused, link.CodeCloneNotEmpty, quote.Name(p.Host.Root)+" is not empty; nothing was changed",
			"name another directory, or link a copy that you have with `sow pull --adopt --target "+quote.Word(p.Link.Target)+"` in it")
	}
	welcome, err := p.Remote.Greet(ctx)
	if err != nil {
		return err
	}
	if welcome.Contents <= protocol.Nothing {
		return fault.New(fault.Refused, link.CodeRemoteMissing,
			quote.Name(p.Link.Target)+" is missing or empty, so there is nothing to clone", "check the path")
	}
	if len(entries) == 0 && p.Link.Stored() {
		// An earlier clone was removed. Its files would all read as deleted here.
		err = p.Ledger.Adopt(ctx, p.Result)
	} else {
		_, err = p.Ledger.Ready(ctx, guard.Purpose{Adopt: true}, p.Result)
	}
	if err != nil {
		return err
	}
	git, err := p.Git(ctx, p.selection)
	if err != nil {
		return err
	}
	p.Progress.Phase(link.PhaseGit)
	c.git, err = git.StartClone(ctx)
	p.Result.GitNotes(c.git.Notes)
	if err := cmp.Or(err, p.KeepGit(git)); err != nil {
		return err
	}
	return c.findIgnored(ctx, p)
}

// findIgnored looks for the tracked files that the remote's scan leaves out: it does not go by its own index.
func (c *cloner) findIgnored(ctx context.Context, p *puller) error {
	if len(c.git.Tracked) == 0 {
		return nil
	}
	if err := p.look(ctx); err != nil {
		return err
	}
	if err := p.read(ctx); err != nil {
		return err
	}
	unseen := slices.DeleteFunc(c.git.Tracked, func(path string) bool {
		return p.remote.At(path).IsLeaf() || tree.Reserved(path) || p.selection.Why(path, false).Verdict == ignore.Excluded
	})
	slices.SortFunc(unseen, manifest.ComparePaths)
	found, err := p.Remote.Peek(unseen)
	for i, entry := range found {
		if entry.IsLeaf() {
			c.ignored = append(c.ignored, unseen[i])
		}
	}
	return err
}

func (c *cloner) pull(ctx context.Context, p *puller) error {
	resumed := len(p.Baseline.Tree.Children) > 0
	if err := p.pull(ctx); err != nil || resumed {
		return err
	}
	p.Result.Notes = slices.DeleteFunc(p.Result.Notes, func(n link.Note) bool { return n.Code == "git_moved" })
	for i, n := range p.Result.Notes {
		if n.Code == "git_not_advanced" && slices.ContainsFunc(p.Result.Problems, func(p Problem) bool { return p.Cause == link.Held }) {
			p.Result.Notes[i].Next = "take the held files and run `sow pull`; or go on without them, " +
				"which git then shows as deleted, with `git reset --quiet " + quote.Shell(c.git.Ref) + "`"
		}
	}
	git, err := p.Git(ctx, p.selection)
	if err != nil {
		return err
	}
	git.EndClone()
	return p.KeepGit(git)
}

package pullback

import (
	"context"
	"path"
	"slices"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/engine/decide"
	"github.com/sow/sow/internal/engine/guard"
	"github.com/sow/sow/internal/engine/hold"
	"github.com/sow/sow/internal/engine/ledger"
	"github.com/sow/sow/internal/engine/session"
	"github.com/sow/sow/internal/fs/tree"
	"github.com/sow/sow/internal/git/gitsync"
	"github.com/sow/sow/internal/remote/client"
	"github.com/sow/sow/internal/state/registry"
	"github.com/sow/sow/internal/state/undo"
	"github.com/sow/sow/link"
	"github.com/sow/sow/manifest"
)

// puller is one operation that reads the remote's tree.
type puller struct {
	*session.Operation
	Options
	selection *tree.Selection
	pending   *registry.Pending
	policy    *hold.Policy
	// only limits the operation to some paths, and named are fetched although ignored. Neither has the root.
	only, named []string

	// fetching means that the operation will want all that the remote edited.
	fetching bool
	// settling means that it is a resolve.
	settling bool

	standing ledger.Standing
	scan     *client.Scan
	remote   *manifest.Node
	// start, if set, stands in for the baseline as what the remote's changes are measured from.
	start *manifest.Node
	// unswitched is the baseline before a switch takes the local branch's files into it.
	unswitched *manifest.Node
	// absences are the paths that git has not checked out, and absentEdits the remote's edits there. A plan finds both.
	absences    gitsync.Absences
	absentEdits []manifest.Change
	// follow means that the local HEAD goes to the remote's new branch.
	follow bool
	// repositories is nil until the operation has looked at git on both sides.
	repositories *gitsync.Link
	// git is nil unless commits are being carried, and join unless they are being joined.
	git  *gitsync.Pull
	join *gitsync.Join
	// byLine has git's word on whether some files, by absolute path, are merged as text.
	byLine map[string]bool
	// previews holds the remote content that was fetched only to be looked at.
	previews *previews
}

func run(ctx context.Context, l *Link, o Options, work func(*puller, context.Context) error) (*Result, error) {
	return start(ctx, l, o, session.Mode{Connect: true}, work)
}

func start(ctx context.Context, l *Link, o Options, mode session.Mode, work func(*puller, context.Context) error) (*Result, error) {
	only, named, err := cleanPaths(o.Paths)
	if err != nil {
		return nil, err
	}
	return session.Of(l).Do(ctx, mode, func(ctx context.Context, op *session.Operation) (err error) {
		p := &puller{Operation: op, Options: o, only: only, named: named, policy: hold.New(ctx, op.Host.Root)}
		p.policy.Known = op.Host.Tree.NotFiles
		op.Result.DryRun = o.DryRun
		if err := p.policy.AddPatterns(op.Link.Settings.Hold); err != nil {
			return err
		}
		if op.Link.Settings.Config != "" {
			p.policy.AddConfig(op.Link.Settings.Config)
		}
		if p.pending, err = op.Link.Pending(); err != nil {
			return err
		}
		if p.selection, err = op.Selection(ctx); err != nil {
			return err
		}
		p.selection.Incoming = true
		if err := p.refuseForeign(); err != nil {
			return err
		}
		p.previews = newPreviews(op)
		defer p.previews.close()
		return work(p, ctx)
	})
}

// cleanPaths checks paths, and returns as named all but the root. If that is among them, there is no limit.
func cleanPaths(paths []string) (only, named []string, err error) {
	for _, p := range paths {
		switch clean := path.Clean(p); {
		case clean == ".":
		case !manifest.ValidPath(clean):
			return nil, nil, outside(p)
		case tree.Reserved(clean):
			return nil, nil, fault.New(fault.Usage, "bad_path", quote.Name(p)+" belongs to git or to sow, and is never copied as files",
				"name another path")
		default:
			named = append(named, clean)
		}
	}
	if len(named) < len(paths) {
		return nil, named, nil
	}
	return named, named, nil
}

func outside(path string) error {
	return fault.New(fault.Usage, "bad_path", quote.Name(path)+" is not inside the workspace", "name a path inside it")
}

// look makes sure that the link may be pulled, and then reaches the remote.
func (p *puller) look(ctx context.Context) error {
	if access := p.Settings.Access(); access != link.ReadWrite {
		return fault.New(fault.Usage, "no_pull", "the link "+p.Link.Name+" has access "+access+", so it is never pulled",
			"use `sow read PATH` for one file, settle a conflict with `sow resolve --local PATH`, or run `sow link edit --access rw`")
	}
	return p.reach(ctx)
}

// reach makes sure of the remote, and starts to read its tree.
func (p *puller) reach(ctx context.Context) (err error) {
	if p.scan, err = p.ScanRemote(ctx, p.selection, session.ScanOptions{Named: p.named, Fetching: p.fetching}); err != nil {
		return err
	}
	p.standing, err = p.Ledger.Ready(ctx, guard.Purpose{Adopt: p.Adopt, Yes: p.Yes, DryRun: p.DryRun}, p.Result)
	if err == nil && p.standing.Unclaimed {
		err = fault.New(fault.Usage, "usage", "adopting cannot be previewed",
			"run it without --dry-run: it replaces and deletes only what a commit has")
	}
	return err
}

// read finishes what look started.
func (p *puller) read(ctx context.Context) (err error) {
	if p.remote, err = p.scan.Tree(ctx); err != nil {
		return err
	}
	for _, named := range p.named {
		if p.remote.Find(named) == nil && p.Baseline.Tree.Find(named) == nil {
			return fault.New(fault.Failed, "no_match", "the remote has no "+quote.Name(named), "check the path with `sow exec --no-push -- ls`")
		}
	}
	return nil
}

func (p *puller) pull(ctx context.Context) error {
	p.fetching = len(p.only) == 0 && !p.DryRun && !p.Automatic && !p.Merge && !p.Link.Settings.Fork
	if err := p.look(ctx); err != nil {
		return err
	}
	git, err := p.openGit(ctx)
	if err != nil {
		return err
	}
	verdict := git.Check()
	switch {
	case p.Merge:
		return p.pullJoining(ctx, git)
	case p.Automatic && git.Fork:
		return git.Apart()
	case verdict.Apart && !verdict.Busy && !p.Switch:
		if p.follow, err = p.follows(ctx, git); err != nil {
			return err
		}
		if !p.follow && !p.Automatic {
			return p.pullApart(ctx, git)
		}
	}
	return p.pullTogether(ctx, git)
}

// pullTogether brings the remote's files, and then its branch and index.
func (p *puller) pullTogether(ctx context.Context, git *gitsync.Link) error {
	if blocked, err := p.fetchCommits(ctx, git); err != nil || blocked {
		return err
	}
	if err := p.read(ctx); err != nil {
		return err
	}
	if err := p.prepareSwitch(ctx); err != nil {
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
	if err := p.apply(ctx, plan.edit, operation); err != nil {
		return err
	}
	if err := p.moveRefs(git, operation); err != nil || p.Automatic {
		return err
	}
	return p.describeRemote(ctx, git, p.git.Diverged)
}

// approve refuses a plan that deletes too much, and returns the operation that is to carry it out. A dry run only reports it.
func (p *puller) approve(plan *plan, command string) (*undo.Operation, error) {
	if !p.Yes && !p.Switch {
		removals := guard.Removals{
			Baseline: p.Baseline.Tree, Changes: plan.Removing(), Earlier: p.Removed, Suspect: p.standing.Unmarked,
			Command: command, Side: "local",
		}
		if err := removals.Check(); err != nil {
			return nil, err
		}
	}
	if err := p.remember(plan); err != nil {
		return nil, err
	}
	if p.DryRun {
		p.Result.Record(plan.writes, plan.mergedPaths())
		return nil, nil
	}
	return p.Undo.Start("pull")
}

// remember stores which remote versions the user is being shown. An explicit pull also releases the paths that were undone.
func (p *puller) remember(plan *plan) error {
	update := func(earlier, now []manifest.Change) []manifest.Change {
		all := append(slices.DeleteFunc(earlier, func(c manifest.Change) bool { return p.covers(c.Path) }), now...)
		manifest.Sort(all)
		return all
	}
	shown := make([]manifest.Change, len(plan.Waiting))
	for i, c := range plan.Waiting {
		shown[i] = c.Change
	}
	p.pending.Shown = update(p.pending.Shown, shown)
	p.pending.Discarded = update(p.pending.Discarded, plan.Discarding())
	if !p.Automatic && !p.DryRun {
		p.pending.Undone = slices.DeleteFunc(p.pending.Undone, p.covers)
	}
	return p.pending.Save()
}

// covers reports whether path is among those that the operation is limited to.
func (p *puller) covers(path string) bool { return len(p.only) == 0 || decide.Within(path, p.only) }

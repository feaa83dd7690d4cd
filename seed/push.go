package seed

import (
	"context"
	"slices"

	"github.com/sow/sow/internal/copy/cache/bucket"
	"github.com/sow/sow/internal/copy/delta"
	"github.com/sow/sow/internal/engine/guard"
	"github.com/sow/sow/internal/engine/ledger"
	"github.com/sow/sow/internal/engine/report"
	"github.com/sow/sow/internal/engine/session"
	"github.com/sow/sow/internal/fs/rootfs"
	"github.com/sow/sow/internal/fs/tree"
	"github.com/sow/sow/internal/git/gitsync"
	"github.com/sow/sow/internal/state/undo"
	"github.com/sow/sow/link"
	"github.com/sow/sow/manifest"
	"github.com/sow/sow/transport"
)

// pusher is one seed or push.
type pusher struct {
	*session.Operation
	Options
	seeding   bool
	standing  ledger.Standing
	selection *tree.Selection
	// local is the scanned tree. If lazy, some of its files are not hashed yet.
	local *manifest.Node
	lazy  bool
	// root, if set, holds the files to send in place of the workspace.
	root *rootfs.Root
	git  *gitsync.Push
	// headStart makes a first seed's packs while the remote is dialled.
	headStart *gitsync.HeadStart
	// carried means that git had something to send.
	carried bool
	// entry is the push's in the log, once it needs one.
	entry *undo.Operation
	// only limits a reset to some paths. discarded has those at which it gives up the remote's work, and is nil in a push.
	only      []string
	discarded map[string]bool
	// remoteSecrets are the withheld files that the remote has written, which a reset leaves.
	remoteSecrets []string
	// lead means that the remote follows to a branch that was made here.
	lead bool
	// cache is nil unless this is a seed that has one. offeredShards means that it has had its turn with the files.
	cache         *bucket.Supply
	offeredShards bool
}

func run(ctx context.Context, s *session.Session, o Options, seeding bool) (*Result, error) {
	// A dry run of a new link has nothing to ask the remote, and must not install anything there.
	offline := false
	if o.DryRun {
		now, err := s.Load()
		offline = err == nil && !now.Link.Stored()
	}
	mode := session.Mode{Connect: !offline, Resumable: true, FanOut: o.fanOut}
	return s.Do(ctx, mode, func(ctx context.Context, op *session.Operation) (err error) {
		p := &pusher{Operation: op, Options: o, seeding: seeding}
		if p.skipsPush() {
			return nil
		}
		if err := p.releaseLostPatterns(ctx); err != nil {
			return err
		}
		if p.selection, err = op.Selection(ctx); err != nil {
			return err
		}
		if seeding {
			if p.cache, err = s.Cache(op.Snapshot); err != nil {
				return err
			}
		}
		if o.silent {
			op.Progress = new(report.Progress)
		}
		op.Result.DryRun = o.DryRun
		if offline {
			err = p.previewFirst(ctx)
		} else {
			err = p.push(ctx)
		}
		if err != nil {
			return err
		}
		if err := p.reviewLostPatterns(ctx); err != nil {
			return err
		}
		return p.pushSecrets(offline || p.standing.Unclaimed)
	})
}

func (p *pusher) push(ctx context.Context) error {
	p.headStart = p.startGit(ctx)
	defer p.headStart.Stop()
	if err := p.prepare(ctx); err != nil {
		return err
	}
	if p.standing.Unclaimed {
		return p.previewFirst(ctx)
	}
	git, err := p.Git(ctx, p.selection)
	if err != nil {
		return err
	}
	if err := p.guardSecrets(ctx, git); err != nil {
		return err
	}
	if blocked, err := p.blocked(ctx, git); err != nil {
		return err
	} else if blocked {
		return p.pushBlocked(ctx, git)
	}
	if p.DryRun {
		return p.preview(ctx, git)
	}
	if err := p.carryObjects(ctx, git); err != nil {
		return err
	}
	if err := p.sendFiles(ctx); err != nil {
		return err
	}
	if err := p.sendCommitted(ctx); err != nil {
		return err
	}
	if err := p.NameDiscards(ctx, p.local); err != nil {
		return err
	}
	if p.Result.Seeded || p.seeding {
		p.Result.Home = report.Home(p.local)
	}
	p.log()
	return p.moveRefs(git)
}

// prepare scans while the remote is dialled and greeted.
func (p *pusher) prepare(ctx context.Context) (err error) {
	p.lazy = !p.Link.Stored() && !p.Adopt && p.FanOut == nil
	greeted := make(chan error, 1)
	asking, stop := context.WithCancel(ctx)
	defer stop()
	go func() { greeted <- p.Secrets.Greet(asking) }()
	scan := p.Scanner(tree.ScanOptions{Lazy: p.lazy, Changed: p.Host.Store.Expect})
	if p.local, err = scan(ctx); err != nil {
		stop()
	}
	if greetErr := <-greeted; err == nil {
		err = greetErr
	}
	if err != nil {
		return err
	}
	p.standing, err = p.Ledger.Ready(ctx, guard.Purpose{Seed: p.seeding, Sends: true, Adopt: p.Adopt, Yes: p.Yes, DryRun: p.DryRun}, p.Result)
	if err != nil {
		return err
	}
	p.Result.Seeded = p.standing.Seeding
	if p.standing.Unclaimed {
		return nil
	}
	return p.Ledger.CheckRestored(ctx, p.local, p.Result)
}

// hashAll completes a lazy scan, for when content is to be named before it is sent.
func (p *pusher) hashAll(ctx context.Context) (err error) {
	if p.lazy {
		p.local, err = p.Scan(ctx)
		p.lazy = false
	}
	return err
}

// outgoing returns the changes to send, unless they delete too much.
func (p *pusher) outgoing() ([]manifest.Change, error) {
	p.Result.Problems = slices.DeleteFunc(p.Result.Problems, func(problem link.Problem) bool {
		return p.local.At(string(problem.Path)).Kind == manifest.Opaque
	})
	changes, err := p.Outgoing(p.local, p.selection, p.Result)
	if len(p.only) > 0 {
		changes = manifest.Without(changes, func(c manifest.Change) bool { return !p.covers(c) })
	}
	if p.git != nil {
		changes = manifest.Without(changes, func(c manifest.Change) bool { return p.git.Leave(c.Path) })
	}
	if err == nil && !p.Yes && !p.Switch {
		emptied := !slices.ContainsFunc(p.local.Children, func(n manifest.Node) bool { return n.Kind != manifest.Opaque })
		err = guard.Removals{
			Baseline: p.Baseline.Tree, Changes: changes, Earlier: p.Removed, Suspect: emptied && len(changes) > 1,
			Command: "push", Side: "remote",
		}.Check()
	}
	return changes, err
}

// sendFiles sends the changes, and tries again with those files that changed under it.
func (p *pusher) sendFiles(ctx context.Context) error {
	const tries = 3
	// A remote that holds other workspaces may have much of this one.
	shared := p.standing.Fresh && p.standing.HasContent && p.Target.Kind != transport.Local
	if shared || p.implied() || p.cachesFiles() {
		if err := p.hashAll(ctx); err != nil {
			return err
		}
	}
	// offered has the changes that earlier tries left for good.
	var offered []manifest.Change
	for try := 1; ; try++ {
		changes, err := p.outgoing()
		if err != nil {
			return err
		}
		// All else that a later scan finds goes too: a watch takes what the last one saw for done.
		changes = slices.DeleteFunc(changes, func(c manifest.Change) bool {
			i, ok := manifest.Search(offered, c.Path)
			return ok && offered[i] == c
		})
		if len(changes) == 0 && !p.standing.Seeding && !p.standing.Leftovers {
			return nil
		}
		problems, err := p.transfer(ctx, changes, shared)
		if err != nil {
			return err
		}
		again := map[string]bool{}
		p.Result.Troubles(slices.DeleteFunc(problems, func(problem delta.Problem) bool {
			if problem.Trouble == delta.Unstable && try < tries {
				again[problem.Path] = true
			}
			return again[problem.Path]
		}))
		if len(again) == 0 {
			return nil
		}
		for path := range again {
			p.Host.Tree.Touch(path)
		}
		// What the last try left is what the same scan still differs by.
		offered = slices.DeleteFunc(manifest.Diff(p.Baseline.Tree, p.local), func(c manifest.Change) bool { return again[c.Path] })
		p.lazy = true
		if err := p.hashAll(ctx); err != nil {
			return err
		}
	}
}

// attrs returns what a path is created with. A seed keeps times and modes.
// Later, a new path gets its mode, and any path the time of arrival, so that make sees it.
func (p *pusher) attrs(seeding bool) func(manifest.Change, manifest.Stat) delta.Attrs {
	mask := uint16(0o777)
	if p.Settings.Access() == link.ReadOnly {
		mask = 0o555
	}
	modes := p.Host.Tree.KeepsModes()
	return func(c manifest.Change, stat manifest.Stat) delta.Attrs {
		a := delta.Attrs{HasMtime: seeding, HasPerm: c.New.Kind != manifest.Symlink && (seeding || c.Old.Kind != c.New.Kind)}
		if !modes {
			stat.Perm = 0o644
			if c.New.Exec || c.New.Kind == manifest.Dir {
				stat.Perm = 0o755
			}
		}
		if a.HasPerm {
			a.Perm = stat.Perm & mask
		}
		if a.HasMtime {
			a.Mtime = stat.Mtime
		}
		return a
	}
}

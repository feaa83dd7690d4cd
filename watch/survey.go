package watch

import (
	"context"
	"os"
	"reflect"
	"slices"
	"syscall"
	"time"

	"github.com/sow/sow/internal/engine/session"
	"github.com/sow/sow/internal/fs/tree"
	"github.com/sow/sow/internal/git/gitsync"
	"github.com/sow/sow/manifest"
)

// localView is the local side as the watch last saw it.
type localView struct {
	tree *manifest.Node
	git  gitsync.State
	// unsent is what still differed from the baseline after the last push.
	unsent  []manifest.Change
	secrets []fileStamp
	// glanced is when the link's state and settings were last read.
	glanced time.Time
}

// linkView is what the watch has to know of the link between batches.
type linkView struct {
	access       string
	hasNews      bool
	remoteHealth tree.Health
	// told and disturbances count the remote's news, and other commands' changes.
	told, disturbances int
}

type fileStamp struct {
	inode       uint64
	size, mtime int64
}

// survey finds out, without the remote, whether anything here makes a push or a pull due.
// The watch's own writes do not, since they are in the baseline.
func (r *runner) survey(ctx context.Context) error {
	if time.Since(r.local.glanced) > tree.Heartbeat/2 {
		if _, err := session.Of(r.link).Do(ctx, session.Mode{}, r.glance); err != nil {
			return err
		}
	}
	return r.look(ctx, r.scan)
}

// look catches up with the remote's news and with other commands' work, and then runs more, unless that is nil.
func (r *runner) look(ctx context.Context, more func(context.Context, session.View) error) error {
	return r.follower.Look(ctx, func(ctx context.Context, v session.View) error {
		if v.Disturbances != r.seen.disturbances {
			r.disturb()
		}
		// News that a pause has turned down waits until more is heard, or something else changes.
		if v.Remote.HasNews() && (r.pull.paused == nil || v.Remote.Told() != r.seen.told) {
			r.pull.due = true
		}
		r.seen = linkView{
			access: v.Settings.Access(), hasNews: v.Remote.HasNews(), told: v.Remote.Told(),
			remoteHealth: v.Remote.Health, disturbances: v.Disturbances,
		}
		if more == nil {
			return nil
		}
		return more(ctx, v)
	})
}

func (r *runner) disturb() {
	r.push.disturb()
	r.pull.disturb()
}

func (r *runner) scan(ctx context.Context, v session.View) error {
	local, err := v.Scan(ctx)
	if err != nil {
		return err
	}
	if git := gitsync.ReadState(ctx, v.Host.Root); !reflect.DeepEqual(git, r.local.git) {
		r.local.git, r.push.due = git, true
		r.pull.due = r.pull.due || r.pull.waits()
	}
	if !slices.Equal(manifest.Diff(v.Baseline.Tree, local), r.local.unsent) {
		r.push.due = true
	}
	// A local change may let in a remote one that has had to wait.
	bearsOnPull := func(c manifest.Change) bool {
		_, name := manifest.Split(c.Path)
		_, waits := v.Remote.Incoming(c.Path)
		return waits || tree.IsRuleFile(name)
	}
	if r.pulls() && r.local.tree != nil && slices.ContainsFunc(manifest.Diff(r.local.tree, local), bearsOnPull) {
		r.pull.due = true
	}
	r.local.tree = local
	r.push.due = r.push.due && r.pushes()
	return nil
}

// glance looks at what no event reports: other commands' work, the settings and the secrets.
func (r *runner) glance(ctx context.Context, op *session.Operation) error {
	selection, err := op.Selection(ctx)
	if err != nil {
		return err
	}
	if !slices.Equal(selection.Inherited(), op.Remote.Watched().Rules.Inherited) {
		r.disturb()
	}
	r.local.glanced = time.Now()
	var secrets []fileStamp
	for _, secret := range op.Link.Settings.Secrets {
		secrets = append(secrets, stamp(secret.Local))
	}
	if !slices.Equal(secrets, r.local.secrets) {
		r.local.secrets, r.push.due = secrets, true
	}
	return selection.Err()
}

func stamp(path string) fileStamp {
	info, err := os.Stat(path)
	if err != nil {
		return fileStamp{}
	}
	return fileStamp{info.Sys().(*syscall.Stat_t).Ino, info.Size(), info.ModTime().UnixNano()}
}

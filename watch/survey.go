package watch

import (
	"context"
	"os"
	"reflect"
	"slices"
	"syscall"
	"time"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/fs/tree"
	"github.com/sow/sow/internal/git/gitsync"
	"github.com/sow/sow/manifest"
)

const codeWorkspaceGone = "workspace_gone"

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

type fileStamp struct {
	inode       uint64
	size, mtime int64
}

// survey finds out, without the remote, whether anything here makes a push or a pull due.
// The watch's own writes do not, since they are in the baseline.
func (r *runner) survey(ctx context.Context) error {
	if time.Since(r.local.glanced) > tree.Heartbeat/2 {
		if err := r.glance(ctx); err != nil {
			return err
		}
	}
	local, err := r.Scan(ctx, false)
	if err != nil {
		return err
	}
	if git := r.ScannedGit(); !reflect.DeepEqual(git, r.local.git) {
		r.local.git, r.push.due = git, true
		r.pull.due = r.pull.due || r.pull.waits()
	}
	if !slices.Equal(manifest.Diff(r.Baseline.Tree, local), r.local.unsent) {
		r.push.due = true
	}
	if r.local.tree != nil && slices.ContainsFunc(manifest.Diff(r.local.tree, local), r.bearsOnPull) {
		r.pull.due = true
	}
	r.local.tree = local
	r.push.due = r.push.due && r.pushes()
	return nil
}

// bearsOnPull reports a local change that may let in a remote one which has had to wait.
func (r *runner) bearsOnPull(c manifest.Change) bool {
	_, name := manifest.Split(c.Path)
	_, waits := r.Incoming(c.Path)
	return r.pulls() && (waits || tree.IsRuleFile(name))
}

// glance looks at what no event reports: other commands' work, the settings and the secrets.
func (r *runner) glance(ctx context.Context) error {
	opened, err := r.Tree.Root.Stat()
	if now := stamp(r.Root); err == nil && (now.inode != opened.Inode || opened.Links == 0) {
		return fault.New(fault.Failed, codeWorkspaceGone, quote.Name(r.Root)+" was moved or removed", "run `sow watch` again once it is back")
	}
	disturbed, err := r.Glance(ctx)
	if err != nil {
		return err
	}
	if r.local.glanced = time.Now(); disturbed {
		for _, f := range []*flow{&r.push, &r.pull} {
			f.disturb()
		}
	}
	var secrets []fileStamp
	for _, secret := range r.Link.Settings.Secrets {
		secrets = append(secrets, stamp(secret.Local))
	}
	if !slices.Equal(secrets, r.local.secrets) {
		r.local.secrets, r.push.due = secrets, true
	}
	return nil
}

func stamp(path string) fileStamp {
	info, err := os.Stat(path)
	if err != nil {
		return fileStamp{}
	}
	return fileStamp{info.Sys().(*syscall.Stat_t).Ino, info.Size(), info.ModTime().UnixNano()}
}

package seed

import (
	"context"
	"slices"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/engine/settings"
	"github.com/sow/sow/internal/git/gitsync"
	"github.com/sow/sow/internal/state/durable"
	"github.com/sow/sow/internal/state/registry"
	"github.com/sow/sow/internal/state/seen"
	"github.com/sow/sow/internal/state/undo"
	"github.com/sow/sow/link"
)

// LinkInfo describes a link.
type LinkInfo struct {
	Name     string    `json:"name"`
	Root     link.Path `json:"root"`
	Target   link.Path `json:"target"`
	Settings Settings  `json:"settings"`
	// Retired means that sow discarded the remote, and keeps the link so that its pulls can be undone.
	Retired bool `json:"retired,omitempty"`
	// LastSeen is how the remote stood at the last status, diff or pull, or nil before the first.
	LastSeen *link.RemoteState `json:"last_seen,omitempty"`
}

func describe(l *registry.Link) LinkInfo {
	return LinkInfo{
		Name: l.Name, Root: link.Path(l.Root), Target: link.Path(l.Target), Settings: l.Settings, Retired: l.Retired != 0,
		LastSeen: seen.Load(l.Dir),
	}
}

// Links lists the links of the workspace at or above o.Dir. It connects to none.
func Links(o LinkOptions) ([]LinkInfo, error) {
	_, w, err := o.session().Locate()
	if err != nil {
		return nil, err
	}
	links, err := w.Links()
	infos := make([]LinkInfo, len(links))
	for i, l := range links {
		infos[i] = describe(l)
	}
	return infos, fault.Typed(err)
}

// locked runs work on the link that o chooses, while no other command uses the workspace.
func locked(ctx context.Context, o LinkOptions, work func(w registry.Workspace, name string) error) error {
	_, w, err := o.session().Locate()
	if err != nil {
		return err
	}
	unlock, err := durable.Lock(ctx, w.LockPath(), nil)
	if err != nil {
		return fault.From(err)
	}
	defer unlock()
	name, err := w.ChooseCurrent(o.Name)
	if err == nil {
		err = work(w, name)
	}
	return fault.Typed(err)
}

// Edit changes what a link remembers. A path that leaves the selection is frozen, not deleted.
// What edit sets is checked like any settings. With dryRun, it only returns what the link would be.
func Edit(ctx context.Context, o LinkOptions, dryRun bool, edit func(*Settings)) (info LinkInfo, err error) {
	err = locked(ctx, o, func(w registry.Workspace, name string) error {
		l, err := w.Load(name)
		if err != nil {
			return err
		}
		if l.Settings, err = settings.Edited(w.Root, l.Settings, edit, o.session().Checked); err != nil {
			return err
		}
		added, err := o.session().Checked(w.Root, o.Settings)
		if err != nil {
			return err
		}
		l.Settings.Add(added)
		l.Sent = slices.DeleteFunc(l.Sent, func(sent registry.SentSecret) bool {
			return !slices.ContainsFunc(l.Settings.Secrets, func(s Secret) bool { return s.Remote == sent.Remote })
		})
		info = describe(l)
		if dryRun {
			return nil
		}
		return l.Save()
	})
	return info, err
}

// Forget removes a link, with its baseline and undo data, and returns its name. It
// asks nothing: pullback.Forget first looks for work that has not been pulled.
// The files on both sides stay. With dryRun, it only returns the name.
func Forget(ctx context.Context, o LinkOptions, dryRun bool) (forgotten string, err error) {
	err = locked(ctx, o, func(w registry.Workspace, name string) error {
		forgotten = name
		if dryRun {
			return nil
		}
		return w.Forget(name)
	})
	return forgotten, err
}

// HasUndoData reports whether forgetting a link would lose the means to undo a pull, or to restore a version.
func HasUndoData(o LinkOptions) bool {
	_, w, err := o.session().Locate()
	if err != nil {
		return false
	}
	name, _ := w.ChooseCurrent(o.Name)
	return undo.Open(w.LinkDir(name)).HoldsWork()
}

// RenameLinkOptions adjust a [RenameLink].
type RenameLinkOptions struct {
	// To is the new name.
	To string
	// DryRun only returns what the link would be.
	DryRun bool
}

// RenameLink gives the link that choice names another name, and its git refs too. It keeps its
// settings and undo data. A Link that is open under the old name fails with [link.CodeLinkChanged].
func RenameLink(ctx context.Context, choice LinkOptions, o RenameLinkOptions) (info LinkInfo, err error) {
	err = locked(ctx, choice, func(w registry.Workspace, name string) error {
		l, err := w.Load(name)
		if err != nil {
			return err
		}
		others := slices.DeleteFunc(w.Names(), func(other string) bool { return other == name })
		if err := registry.Taken(others).Check(o.To); err != nil {
			return err
		}
		info = describe(l)
		info.Name = o.To
		if o.DryRun || o.To == name {
			return nil
		}
		// The refs go first: after a kill, running this again finishes it.
		if err := gitsync.RenameSideRefs(ctx, w.Root, name, o.To); err != nil {
			return err
		}
		return w.Rename(name, o.To)
	})
	return info, err
}

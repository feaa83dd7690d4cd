package seed

import (
	"context"
	"slices"

	"github.com/sow/sow/internal/git/gitsync"
	"github.com/sow/sow/internal/state/registry"
)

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

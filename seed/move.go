package seed

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/engine/settings"
	"github.com/sow/sow/internal/state/journal"
	"github.com/sow/sow/internal/state/registry"
	"github.com/sow/sow/link"
	"github.com/sow/sow/manifest"
)

// MoveOptions say which links to move.
type MoveOptions struct {
	// From is the path that the workspace had. It need not exist.
	From string
	// DryRun only checks that they can move.
	DryRun bool
}

// Moved tells of links that were moved, or with DryRun, would be.
type Moved struct {
	From   link.Path `json:"from"`
	To     link.Path `json:"to"`
	DryRun bool      `json:"dry_run,omitempty"`
	// Links has their names.
	Links []string `json:"links"`
}

// MoveLinks gives the directory o.Dir all the links of a workspace that was copied or moved there,
// with their settings, baselines and undo data. A directory that was only renamed needs no call:
// sow knows it again, unless its disk keeps no times of birth, or something else has taken its old path.
func MoveLinks(ctx context.Context, o LinkOptions, move MoveOptions) (_ *Moved, err error) {
	defer func() { err = fault.Typed(err) }()
	stateDir, err := registry.StateDir(o.StateDir)
	if err != nil {
		return nil, err
	}
	old, err := filepath.Abs(move.From)
	if err != nil {
		return nil, err
	}
	from, err := registry.Formerly(stateDir, settings.RealPath(old))
	if err != nil {
		return nil, err
	}
	to, err := registry.Named(stateDir, cmp.Or(o.Dir, "."))
	if err != nil {
		return nil, err
	}
	moved := &Moved{From: link.Path(from.Root), To: link.Path(to.Root), DryRun: move.DryRun, Links: from.Names()}
	if err := cmp.Or(to.RefuseLinked(), checkResembles(from, to.Root)); err != nil || move.DryRun {
		return moved, err
	}
	return moved, to.TakeLinks(ctx, from)
}

// checkResembles refuses a root that has none of a workspace's names, since the next push would read all as deleted.
func checkResembles(w registry.Workspace, root string) error {
	top := journal.Glance(w.LinkDir(w.Names()[0])).Children
	present := func(n manifest.Node) bool {
		_, err := os.Lstat(filepath.Join(root, n.Name))
		return err == nil
	}
	if len(top) == 0 || slices.ContainsFunc(top, present) {
		return nil
	}
	return fault.New(fault.Refused, "other_workspace",
		quote.Name(root)+" has none of the files of "+quote.Name(w.Root)+"; nothing was changed",
		"run the same command in the top directory of the moved workspace")
}

package rpc

import (
	"context"
	"fmt"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/rpc/shape"
	"github.com/sow/sow/link"
	"github.com/sow/sow/seed"
)

// Workspace names a local directory, whose links need not be open.
type Workspace struct {
	// Dir is the workspace, or a directory in it.
	Dir string
	// StateDir replaces $SOW_STATE_DIR and the default state directory.
	StateDir string
}

// LinkChoice names one link of a workspace.
type LinkChoice struct {
	Workspace
	// Name chooses among several links.
	Name string
	// DryRun says what would happen, and changes nothing.
	DryRun bool
}

func (c LinkChoice) options() seed.LinkOptions {
	return seed.LinkOptions{Dir: c.Dir, StateDir: c.StateDir, Name: c.Name}
}

func listLinks(_ context.Context, w Workspace) ([]seed.LinkInfo, error) {
	return seed.Links(seed.LinkOptions{Dir: w.Dir, StateDir: w.StateDir})
}

type editOptions struct {
	LinkChoice
	Settings link.Settings
	// Clear names settings to drop first, such as "exclude". Otherwise lists grow, and other values are replaced.
	Clear []string
}

func editLink(ctx context.Context, o editOptions) (seed.LinkInfo, error) {
	for _, key := range o.Clear {
		if !shape.Clear(&link.Settings{}, key) {
			return seed.LinkInfo{}, usage(fmt.Sprintf("there is no setting %.80q", key), "name it in snake_case, such as pull_include")
		}
	}
	options := o.options()
	options.Settings = o.Settings
	return seed.Edit(ctx, options, o.DryRun, func(s *link.Settings) {
		for _, key := range o.Clear {
			shape.Clear(s, key)
		}
	})
}

type forgetOptions struct {
	LinkChoice
	// Yes allows the loss of the link's undo data.
	Yes bool
}

func forgetLink(ctx context.Context, o forgetOptions) (string, error) {
	if !o.Yes && !o.DryRun && seed.HasUndoData(o.options()) {
		return "", fault.New(link.Refused, "needs_yes", "forgetting the link drops the undo data of its pulls; nothing was changed",
			"if that is right, call again with yes")
	}
	return seed.Forget(ctx, o.options(), o.DryRun)
}

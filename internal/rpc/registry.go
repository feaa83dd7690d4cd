package rpc

import (
	"context"
	"fmt"

	"github.com/sow/sow/internal/rpc/shape"
	"github.com/sow/sow/link"
	"github.com/sow/sow/pullback"
	"github.com/sow/sow/seed"
)

// Workspace names a local directory, whose links need not be open.
type Workspace struct {
	// Dir is the workspace, or a directory in it.
	Dir string
	// StateDir replaces $SOW_STATE_DIR and the default state directory.
	StateDir string
}

func (w Workspace) options() seed.LinkOptions {
	return seed.LinkOptions{Dir: w.Dir, StateDir: w.StateDir}
}

// LinkChoice names one link of a workspace.
type LinkChoice struct {
	Workspace
	// Name chooses among several links.
	Name string
}

func (c LinkChoice) options() seed.LinkOptions {
	return seed.LinkOptions{Dir: c.Dir, StateDir: c.StateDir, Name: c.Name}
}

func listLinks(_ context.Context, w Workspace) ([]seed.LinkInfo, error) {
	return seed.Links(w.options())
}

type editOptions struct {
	LinkChoice
	Settings link.Settings
	// Clear names settings to drop first, such as "exclude". Otherwise lists grow, and other values are replaced.
	Clear []string
	// DryRun only returns what the link would be.
	DryRun bool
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

type renameLinkOptions struct {
	LinkChoice
	seed.RenameLinkOptions
}

func renameLink(ctx context.Context, o renameLinkOptions) (seed.LinkInfo, error) {
	return seed.RenameLink(ctx, o.options(), o.RenameLinkOptions)
}

type forgetOptions struct {
	LinkChoice
	link.DiscardOptions
	// Credentials reach a provider's API, in place of the environment's.
	Credentials link.Credentials
}

func forgetLink(ctx context.Context, o forgetOptions) (*pullback.Forgotten, error) {
	options := o.options()
	options.Credentials = o.Credentials
	return pullback.Forget(ctx, options, o.DiscardOptions)
}

type moveOptions struct {
	Workspace
	seed.MoveOptions
}

func moveLinks(ctx context.Context, o moveOptions) (*seed.Moved, error) {
	return seed.MoveLinks(ctx, o.options(), o.MoveOptions)
}

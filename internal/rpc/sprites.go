package rpc

import (
	"context"
	"io"

	"github.com/sow/sow/link"
	"github.com/sow/sow/seed"
	"github.com/sow/sow/seed/sprites"
	"github.com/sow/sow/transport/sprite"
)

// onSprite makes a method of a function of the Sprite that an open link leads to.
func onSprite[P, R any](name, doc string, f func(*sprites.Sprite, context.Context, P) (R, error), required ...string) Method {
	return onLink(name, doc, func(ctx context.Context, l *link.Link, o P) (result R, err error) {
		s, err := sprites.Of(l)
		if err != nil {
			return result, err
		}
		return f(s, ctx, o)
	}, required...)
}

type restoreCheckpointOptions struct {
	ID string
	link.DiscardOptions
}

func restoreCheckpoint(ctx context.Context, l *link.Link, o restoreCheckpointOptions) (*sprites.Discarded, error) {
	s, err := sprites.Of(l)
	if err != nil {
		return nil, err
	}
	return s.Restore(ctx, o.ID, o.DiscardOptions)
}

// Account says how Sprites are reached when there is no link.
type Account struct {
	// StateDir replaces $SOW_STATE_DIR and the default state directory.
	StateDir string
	// Credentials reach the Sprites API, in place of the environment's.
	Credentials link.Credentials
	// ProviderCLI is the absolute path of the sprite program, for use with no token.
	ProviderCLI string
}

func (a Account) options() seed.LinkOptions {
	return seed.LinkOptions{StateDir: a.StateDir, Credentials: a.Credentials, Settings: link.Settings{ProviderCLI: a.ProviderCLI}}
}

func listSprites(ctx context.Context, a Account) ([]sprite.Info, error) {
	return sprites.List(ctx, a.options())
}

type destroyOptions struct {
	Name string
	Account
	link.DiscardOptions
}

func destroySprite(ctx context.Context, o destroyOptions) (*sprites.Discarded, error) {
	s, err := sprites.Named(o.options(), o.Name)
	if err != nil {
		return nil, err
	}
	return s.Destroy(ctx, o.DiscardOptions)
}

// LaneChoice names a Sprite with lanes, and the workspace that fills them.
type LaneChoice struct {
	Workspace
	Name     string
	Settings link.Settings
	// Credentials reach the Sprites API, in place of the environment's.
	Credentials link.Credentials
}

// laneParams are those of a method on lanes, whose own options are O.
type laneParams[O any] struct {
	LaneChoice
	Options O `json:",inline"`
}

// lanes adds the calls whose params differ from those of the Go API.
type lanes struct{ *sprites.Lanes }

// onLanes makes a method of a function of a Sprite's lanes.
func onLanes[O, R any](name, doc string, f func(lanes, context.Context, O) (R, error), required ...string) Method {
	return unlinked(name, doc, func(ctx context.Context, p laneParams[O]) (result R, err error) {
		options := p.options()
		options.Settings, options.Credentials = p.Settings, p.Credentials
		open, err := sprites.OpenLanes(options, p.Name)
		if err != nil {
			return result, err
		}
		return f(lanes{open}, ctx, p.Options)
	}, required...)
}

type prepareOptions struct {
	link.DiscardOptions
	Card string
	// Repo is a public repository to clone in place of the workspace, and Branch its branch.
	Repo, Branch string
	// SetupOutput gets the end of what the setup command printed.
	SetupOutput io.Writer
}

func (l lanes) prepare(ctx context.Context, o prepareOptions) (*sprites.Prepared, error) {
	return l.Prepare(ctx, sprites.PrepareOptions{
		DiscardOptions: o.DiscardOptions, Card: []byte(o.Card), Repo: o.Repo, Branch: o.Branch, SetupOutput: o.SetupOutput,
	})
}

func (l lanes) status(ctx context.Context, _ None) (link.LaneStatus, error) {
	return l.Status(ctx)
}

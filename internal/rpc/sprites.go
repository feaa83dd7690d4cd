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

func withLanes[R any](c LaneChoice, work func(*sprites.Lanes) (R, error)) (result R, err error) {
	options := c.options()
	options.Settings, options.Credentials = c.Settings, c.Credentials
	lanes, err := sprites.OpenLanes(options, c.Name)
	if err != nil {
		return result, err
	}
	return work(lanes)
}

type bakeOptions struct {
	LaneChoice
	sprites.BakeOptions
}

func bakeLane(ctx context.Context, o bakeOptions) (*sprites.Discarded, error) {
	return withLanes(o.LaneChoice, func(l *sprites.Lanes) (*sprites.Discarded, error) { return l.Bake(ctx, o.BakeOptions) })
}

type prepareOptions struct {
	LaneChoice
	link.DiscardOptions
	Card string
	// Repo is a public repository to clone in place of the workspace, and Branch its branch.
	Repo, Branch string
	// SetupOutput gets the end of what the setup command printed.
	SetupOutput io.Writer
}

func prepareLane(ctx context.Context, o prepareOptions) (*sprites.Prepared, error) {
	options := sprites.PrepareOptions{
		DiscardOptions: o.DiscardOptions, Card: []byte(o.Card), Repo: o.Repo, Branch: o.Branch, SetupOutput: o.SetupOutput,
	}
	return withLanes(o.LaneChoice, func(l *sprites.Lanes) (*sprites.Prepared, error) { return l.Prepare(ctx, options) })
}

type resetLaneOptions struct {
	LaneChoice
	link.DiscardOptions
}

func resetLane(ctx context.Context, o resetLaneOptions) (*sprites.Discarded, error) {
	return withLanes(o.LaneChoice, func(l *sprites.Lanes) (*sprites.Discarded, error) { return l.Reset(ctx, o.DiscardOptions) })
}

func laneStatus(ctx context.Context, c LaneChoice) (link.LaneStatus, error) {
	return withLanes(c, func(l *sprites.Lanes) (link.LaneStatus, error) { return l.Status(ctx) })
}

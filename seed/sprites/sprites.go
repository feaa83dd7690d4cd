// Package sprites manages the Fly.io Sprites that sow made: it lists, checkpoints,
// restores and destroys them, hands them tasks in lanes, and runs one command on a
// Sprite of its own.
//
// Unlike the bare client in package transport/sprite, it harms no Sprite that this
// installation did not create, and names the work that has not been pulled before it
// discards a disk. Steps on one Sprite wait for each other, across processes.
// To create a Sprite, seed it. Every error is a [*link.Error].
package sprites

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/engine/session"
	fleet "github.com/sow/sow/internal/sprites"
	"github.com/sow/sow/internal/state/registry"
	"github.com/sow/sow/link"
	"github.com/sow/sow/seed"
	"github.com/sow/sow/transport"
	"github.com/sow/sow/transport/sprite"
)

// Sprite is a handle on one Sprite, which need not exist. It holds no connection.
type Sprite struct {
	name    string
	manager *fleet.Manager
	// options has what opens the links to it.
	options seed.LinkOptions
}

// Named returns the Sprite of that name, with or without sprite://. Of o it uses
// StateDir, Credentials, and the Settings that say how Sprites are reached.
func Named(o seed.LinkOptions, name string) (_ *Sprite, err error) {
	client, err := fleet.NewClient(o.Settings.Sprite, o.Settings.ProviderCLI, o.Credentials)
	if err != nil {
		return nil, err
	}
	if o.StateDir, err = registry.StateDir(o.StateDir); err != nil {
		return nil, fault.From(err)
	}
	manager, err := fleet.Open(client, o.StateDir)
	if err != nil {
		return nil, err
	}
	return &Sprite{name: strings.TrimPrefix(name, "sprite://"), manager: manager, options: o}, nil
}

// Of returns the Sprite that a link leads to, and reaches it as the link does.
func Of(l *seed.Link) (*Sprite, error) {
	s := session.Of(l)
	now, err := s.Load()
	if err != nil {
		return nil, fault.From(err)
	}
	remote := fleet.RemoteOf(s, now)
	if remote == nil {
		return nil, fault.New(fault.Usage, "not_a_sprite", quote.Name(l.Target())+" is not a Sprite",
			"choose a link whose target starts with sprite://")
	}
	manager, err := remote.Manager()
	if err != nil {
		return nil, err
	}
	options := seed.LinkOptions{StateDir: s.Host.StateDir, Credentials: remote.Provider.Credentials}
	return &Sprite{name: remote.Name, manager: manager, options: options}, nil
}

// Name returns the Sprite's name.
func (s *Sprite) Name() string { return s.name }

// List returns the Sprites that this installation made, by name. It wakes none. See [Named] for o.
func List(ctx context.Context, o seed.LinkOptions) ([]sprite.Info, error) {
	s, err := Named(o, "")
	if err != nil {
		return nil, err
	}
	owned, err := s.manager.List(ctx)
	return append([]sprite.Info{}, owned...), fault.Typed(err)
}

// holding runs step while no other has the Sprite.
func (s *Sprite) holding(ctx context.Context, step func(*fleet.Held) error) error {
	held, err := s.manager.Lock(ctx, s.name)
	if err != nil {
		return err
	}
	defer held.Unlock()
	return fault.Typed(step(held))
}

// Checkpoint is a saved state of a Sprite's disk.
type Checkpoint struct {
	ID      string    `json:"id"`
	Created time.Time `json:"created"`
	Comment string    `json:"comment"`
	// Auto means that the service took it by itself, and will prune it.
	Auto bool `json:"auto,omitempty"`
}

// CheckpointOptions adjust [Sprite.Checkpoint].
type CheckpointOptions struct {
	Comment string
	// DryRun only checks that the Sprite exists.
	DryRun bool
}

// Checkpoint saves the whole disk as it is now, with any secrets on it. Nothing is pushed first.
func (s *Sprite) Checkpoint(ctx context.Context, o CheckpointOptions) (Checkpoint, error) {
	if o.Comment == transport.FirstRunComment || strings.HasPrefix(o.Comment, "sow lane ") {
		return Checkpoint{}, fault.New(fault.Usage, "usage", "sow finds its own checkpoints by that comment", "choose another --comment")
	}
	var made sprite.Checkpoint
	err := s.holding(ctx, func(held *fleet.Held) (err error) {
		if o.DryRun {
			_, err = s.manager.Client.Get(ctx, s.name)
		} else {
			made, err = held.Checkpoint(ctx, o.Comment)
		}
		return err
	})
	return Checkpoint(made), err
}

// CheckpointsOptions adjust [Sprite.Checkpoints].
type CheckpointsOptions struct {
	// IncludeAuto puts the service's automatic checkpoints first.
	IncludeAuto bool
}

// Checkpoints lists the Sprite's checkpoints, oldest first.
func (s *Sprite) Checkpoints(ctx context.Context, o CheckpointsOptions) ([]Checkpoint, error) {
	all, err := s.manager.Client.AllCheckpoints(ctx, s.name)
	list := []Checkpoint{}
	for _, c := range all {
		if o.IncludeAuto || !c.Auto {
			list = append(list, Checkpoint(c))
		}
	}
	return list, err
}

// Discarded is the result of a call that discards a Sprite's disk. Such a call
// returns it with an error too, so that a refusal says what would be lost.
type Discarded struct {
	Sprite string `json:"sprite"`
	// Checkpoint is the one that the disk now holds.
	Checkpoint string `json:"checkpoint,omitempty"`
	DryRun     bool   `json:"dry_run,omitempty"`
	// Unpulled is the work on the old disk that had not come home, by any link of any workspace.
	Unpulled []link.Unpulled `json:"unpulled"`
}

func (s *Sprite) discarding(o link.DiscardOptions) *Discarded {
	return &Discarded{Sprite: s.name, DryRun: o.DryRun, Unpulled: []link.Unpulled{}}
}

// Destroy deletes the Sprite, with its disk and its checkpoints, and retires the links to it.
func (s *Sprite) Destroy(ctx context.Context, o link.DiscardOptions) (*Discarded, error) {
	result := s.discarding(o)
	return result, s.holding(ctx, func(held *fleet.Held) error {
		if _, err := held.RequireOwned(ctx); err != nil {
			return err
		}
		if err := s.consent(ctx, o, result, "this destroys the Sprite "+s.name+", its disk and its checkpoints"); err != nil || o.DryRun {
			return err
		}
		if err := held.Destroy(ctx); err != nil {
			return err
		}
		return s.retireLinks(ctx, keepUnused)
	})
}

// Restore replaces the Sprite's whole disk with a checkpoint, which ends every command there.
// Afterwards a pull reverts nothing here, and a push brings the Sprite up to date.
func (s *Sprite) Restore(ctx context.Context, id string, o link.DiscardOptions) (*Discarded, error) {
	result := s.discarding(o)
	result.Checkpoint = id
	return result, s.holding(ctx, func(held *fleet.Held) error {
		if _, err := held.RequireOwned(ctx); err != nil {
			return err
		}
		checkpoints, err := s.Checkpoints(ctx, CheckpointsOptions{IncludeAuto: true})
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(checkpoints, func(c Checkpoint) bool { return c.ID == id }) {
			return fault.New(fault.Usage, "no_checkpoint", s.name+" has no checkpoint "+quote.Name(id), "use an id from `sow checkpoint list`")
		}
		if err := s.consent(ctx, o, result, "restoring "+quote.Name(id)+" replaces the whole disk of "+s.name); err != nil || o.DryRun {
			return err
		}
		return held.Restore(ctx, id)
	})
}

// workspaceRoot returns the linked workspace that o.Dir is in, or else o.Dir.
func workspaceRoot(o seed.LinkOptions) string {
	if _, w, err := (session.Options{Dir: o.Dir, StateDir: o.StateDir}).Locate(); err == nil {
		return w.Root
	}
	return cmp.Or(o.Dir, ".")
}

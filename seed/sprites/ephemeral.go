package sprites

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/engine/session"
	fleet "github.com/sow/sow/internal/sprites"
	"github.com/sow/sow/link"
	"github.com/sow/sow/pullback"
	"github.com/sow/sow/seed"
)

// EphemeralOptions describe a command that gets a Sprite of its own.
type EphemeralOptions struct {
	// RunOptions has the command. The seed takes the push's place, and NoPull is
	// ignored. Yes also destroys a Sprite with work that no pull brings home.
	pullback.RunOptions
	// SetupOutput and SetupTimeout are those of [seed.Options].
	SetupOutput  io.Writer
	SetupTimeout time.Duration
}

// EphemeralResult has a part for each step that was completed. Its Push is the seed.
type EphemeralResult struct {
	pullback.RunResult
	// Sprite is nil if none was made.
	Sprite *Ephemeral `json:"sprite,omitempty"`
}

// Ephemeral is what became of the Sprite of [RunEphemeral].
type Ephemeral struct {
	Name      string `json:"name"`
	Link      string `json:"link"`
	Destroyed bool   `json:"destroyed"`
	// Kept says why it was not destroyed.
	Kept string `json:"kept,omitempty"`
	// Unpulled is the work that the pull left on it.
	Unpulled *link.Unpulled `json:"unpulled,omitempty"`
	// Linked means that the link remains: to bring a kept Sprite's work home, or to undo the pull.
	Linked bool `json:"linked"`
}

// RunEphemeral creates a Sprite, seeds it with the workspace at or above o.Dir, runs a command
// and pulls. It destroys the Sprite only if all its work came home. The result is never nil.
func RunEphemeral(ctx context.Context, o seed.LinkOptions, run EphemeralOptions) (*EphemeralResult, error) {
	result := new(EphemeralResult)
	if err := run.Check(); err != nil {
		return result, err
	}
	if run.NoPush || o.Name != "" {
		return result, fault.New(fault.Usage, "usage", "--ephemeral seeds a Sprite of its own", "leave out --no-push and --target")
	}
	l, err := joinEphemeral(o)
	if err != nil {
		return result, err
	}
	defer l.Close()
	seeded, err := seed.Seed(ctx, l, seed.Options{DryRun: run.DryRun, SetupOutput: run.SetupOutput, SetupTimeout: run.SetupTimeout})
	if err != nil && seeded.Machine == nil {
		return result, err
	}
	if err == nil {
		result.RunResult, err = runSeeded(ctx, l, seeded, run.RunOptions)
	}
	if run.DryRun {
		return result, err
	}
	result.Sprite = &Ephemeral{Name: seeded.Machine.Name, Link: l.Name()}
	err = errors.Join(err, result.Sprite.dispose(ctx, l, result.Pull, run.Yes))
	result.Sprite.Linked = slices.Contains(session.Of(l).Host.Names(), l.Name())
	return result, err
}

// joinEphemeral prepares the link to a Sprite whose name no other has.
func joinEphemeral(o seed.LinkOptions) (*seed.Link, error) {
	o.Dir, o.Name = workspaceRoot(o), "ephemeral-"+strings.ToLower(rand.Text()[:8])
	o.ScopeKey = o.Name
	o.Settings.Sprite.Scope, o.Settings.Sprite.Checkpoint = string(fleet.ScopeSession), new(false)
	l, err := seed.Join(o, "sprite://")
	if err != nil {
		return nil, err
	}
	now, err := session.Of(l).Load()
	if access := now.Settings.Access(); err == nil && access != link.ReadWrite {
		err = fault.New(fault.Usage, "usage", "the access is "+access+", so nothing could be pulled from an ephemeral Sprite",
			"set access to rw, or seed a named Sprite")
	}
	if err != nil {
		l.Close()
		return nil, fault.From(err)
	}
	return l, nil
}

func runSeeded(ctx context.Context, l *seed.Link, seeded *seed.Result, o pullback.RunOptions) (pullback.RunResult, error) {
	if o.Pushed != nil {
		o.Pushed(seeded)
	}
	if seeded.Pending() && !o.AllowConflicts {
		return pullback.RunResult{Push: seeded}, fault.New(fault.Pending, link.CodePushIncomplete,
			"the seed left something to decide, so the command was not run", "settle the paths that it names")
	}
	o.NoPush, o.NoPull = true, false
	result, err := pullback.Run(ctx, l, o)
	result.Push = seeded
	return *result, err
}

// dispose destroys the Sprite if nothing is left on it, or if it is told to once the pull is whole.
func (e *Ephemeral) dispose(ctx context.Context, l *seed.Link, pull *seed.Result, yes bool) error {
	if pull == nil {
		e.Kept = "nothing has been pulled from it"
		return nil
	}
	work, err := pullback.Unpulled(ctx, l)
	if work.Any() {
		e.Unpulled = &work
	}
	switch {
	case pull.Pending():
		e.Kept = "the pull left something to decide"
	case err != nil || work.Any() && !yes:
		e.Kept = "it holds work that the pull left there"
	default:
		err = e.destroy(ctx, l)
		if !e.Destroyed {
			e.Kept = "destroying it failed"
		}
	}
	return err
}

func (e *Ephemeral) destroy(ctx context.Context, l *seed.Link) error {
	s, err := Of(l)
	if err != nil {
		return err
	}
	l.Close()
	return s.holding(ctx, func(held *fleet.Held) error {
		if err := held.Destroy(ctx); err != nil {
			return err
		}
		e.Destroyed = true
		return s.retireLinks(ctx, dropUnused)
	})
}

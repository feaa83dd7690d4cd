package main

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/engine/session"
	"github.com/sow/sow/internal/sprites"
	"github.com/sow/sow/link"
	"github.com/sow/sow/pullback"
	"github.com/sow/sow/seed"
	"github.com/sow/sow/transport"
)

// ephemeralFlags are --ephemeral, and the flags that describe its Sprite.
type ephemeralFlags struct {
	settingsFlags
	on      bool
	options seed.Options
	own     *pflag.FlagSet
}

func (f *ephemeralFlags) add(flags *pflag.FlagSet) {
	f.own = pflag.NewFlagSet("ephemeral", pflag.ContinueOnError)
	f.addContent(f.own)
	f.addFirstRun(f.own, &f.options)
	f.addClient(f.own)
	f.own.VisitAll(func(flag *pflag.Flag) { flag.Usage = "with --ephemeral: " + flag.Usage })
	flags.AddFlagSet(f.own)
	flags.BoolVar(&f.on, "ephemeral", false, "create a Sprite, seed it, run CMD, pull, and destroy it if all came home")
}

// given reports whether any of the flags was given.
func (f *ephemeralFlags) given() bool {
	given := f.on
	f.own.VisitAll(func(flag *pflag.Flag) { given = given || flag.Changed })
	return given
}

// ephemeralSprite is what became of the Sprite of `sow exec --ephemeral`.
type ephemeralSprite struct {
	Name      string `json:"name"`
	Link      string `json:"link"`
	Destroyed bool   `json:"destroyed"`
	// Kept says why it was not destroyed.
	Kept string `json:"kept,omitempty"`
}

func (a *app) execEphemeral(ctx context.Context, request pullback.RunOptions, flags *ephemeralFlags) error {
	switch {
	case !flags.on:
		return usage("those flags describe the Sprite of --ephemeral", "add --ephemeral, or change a link with `sow link edit`")
	case request.NoPush || a.target != "":
		return usage("--ephemeral seeds a Sprite of its own", "leave out --no-push and --target")
	}
	l, err := a.joinEphemeral(flags)
	if err != nil {
		return err
	}
	defer l.Close()
	var end func()
	options := flags.options
	options.DryRun = a.dryRun
	options.SetupOutput, end = a.setupOutput()
	seeded, err := seed.Seed(ctx, l, options)
	end()
	if err != nil && seeded.Sprite == nil {
		return err
	}
	var outcome execOutcome
	if err == nil {
		a.printStep("seed", seeded)
		if seeded.Pending() {
			err = fault.New(fault.Pending, "push_incomplete", "the seed left something to decide, so the command was not run", "settle the paths that it names")
		} else {
			request.NoPush, request.NoPull = true, false
			outcome, err = a.runExec(request, "seed", func(o pullback.RunOptions) (*pullback.RunResult, error) {
				return pullback.Run(ctx, l, o)
			})
		}
		outcome.Push = seeded
	}
	if !a.dryRun {
		var disposeErr error
		outcome.Sprite, disposeErr = a.dispose(ctx, l, outcome.Pull)
		err = errors.Join(err, disposeErr)
	}
	return a.finishExec(ctx, outcome, err)
}

// joinEphemeral prepares the link to a Sprite whose name no other has.
func (a *app) joinEphemeral(flags *ephemeralFlags) (*seed.Link, error) {
	o := a.options(a.settings(&flags.settingsFlags))
	o.Dir, o.Name = a.workspaceRoot(), "ephemeral-"+strings.ToLower(rand.Text()[:8])
	o.ScopeKey = o.Name
	o.Settings.Sprite.Scope, o.Settings.Sprite.Checkpoint = string(sprites.ScopeSession), new(false)
	l, err := seed.Join(o, "sprite://")
	if err != nil {
		return nil, err
	}
	now, err := session.Of(l).Load()
	if err == nil && now.Settings.Access() != link.ReadWrite {
		err = usage("sow.toml sets access "+now.Settings.Access()+", so nothing could be pulled from an ephemeral Sprite", "set access to rw, or seed a named Sprite")
	}
	if err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

// dispose destroys the Sprite if the pull left nothing there, and says what it did.
func (a *app) dispose(ctx context.Context, l *seed.Link, pull *seed.Result) (_ *ephemeralSprite, err error) {
	s := session.Of(l)
	now, err := s.Load()
	if err != nil {
		return nil, err
	}
	fate := &ephemeralSprite{Name: now.Target.Host, Link: l.Name()}
	switch {
	case pull == nil:
		fate.Kept = "nothing has been pulled from it"
	case pull.Pending():
		fate.Kept = "the pull left something to decide"
	default:
		if fate.Destroyed, err = destroyEphemeral(ctx, s, now); !fate.Destroyed {
			fate.Kept = "destroying it failed"
		}
	}
	switch {
	case a.json:
	case !fate.Destroyed:
		a.say("Kept the Sprite " + fate.Name + ", since " + fate.Kept + ".")
		next := "`sow sprite destroy " + fate.Name + " --yes`"
		if now.Link.Stored() {
			next = "`sow pull --target " + fate.Link + "`, then " + next
		}
		a.say("  next: " + next)
	case slices.Contains(s.Host.Names(), fate.Link):
		a.tell("Destroyed the Sprite " + fate.Name + ". `sow undo --target " + fate.Link + "` reverts the pull.")
	default:
		a.tell("Destroyed the Sprite " + fate.Name + ".")
	}
	return fate, err
}

func destroyEphemeral(ctx context.Context, s *session.Session, now session.Snapshot) (destroyed bool, err error) {
	s.Client.Close()
	f, err := linkFleet(s, now)
	if err != nil {
		return false, err
	}
	held, err := f.Lock(ctx, now.Target.Host)
	if err != nil {
		return false, err
	}
	defer held.Unlock()
	if err := held.Destroy(ctx); err != nil {
		return false, err
	}
	return true, f.disk(held.Name).Drop(ctx)
}

func linkFleet(s *session.Session, now session.Snapshot) (f fleet, err error) {
	if now.Target.Kind != transport.Sprite {
		return f, fault.New(fault.Usage, "not_a_sprite", quote.Name(now.Link.Target)+" is not a Sprite", "choose a link whose target starts with sprite://")
	}
	client, err := sprites.NewClient(now.Settings.Sprite(), now.Link.Settings.ProviderCLI)
	if err == nil {
		f.stateDir = s.Host.StateDir
		f.Manager, err = sprites.Open(client, f.stateDir)
	}
	return f, err
}

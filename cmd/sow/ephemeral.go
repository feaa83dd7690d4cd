package main

import (
	"context"
	"sync"

	"github.com/spf13/pflag"

	"github.com/sow/sow/pullback"
	"github.com/sow/sow/seed"
	"github.com/sow/sow/seed/sprites"
)

// ephemeralFlags are --ephemeral, and the flags that describe its Sprite.
type ephemeralFlags struct {
	settingsFlags
	on      bool
	options seed.Options
	own     pflag.FlagSet
}

func (f *ephemeralFlags) add(flags *pflag.FlagSet) {
	// What is carried can be said of any link.
	f.addContent(flags)
	f.addFirstRun(&f.own, &f.options)
	f.addClient(&f.own)
	section(flags, "Flags for --ephemeral", func(flags *pflag.FlagSet) { flags.AddFlagSet(&f.own) })
	flags.BoolVar(&f.on, "ephemeral", false, "create a Sprite, seed it, run CMD, pull, and destroy it if all came home")
}

// given reports whether any of the flags was given.
func (f *ephemeralFlags) given() bool {
	given := f.on
	f.own.VisitAll(func(flag *pflag.Flag) { given = given || flag.Changed })
	return given
}

func (a *app) execEphemeral(ctx context.Context, request pullback.RunOptions, flags *ephemeralFlags) error {
	if !flags.on {
		return usage("those flags describe the Sprite of --ephemeral", "add --ephemeral, or change a link with `sow link edit`")
	}
	var fate *sprites.Ephemeral
	outcome, err := a.runExec(request, "seed", func(run pullback.RunOptions) (*pullback.RunResult, error) {
		output, end := a.setupOutput()
		end = sync.OnceFunc(end)
		defer end()
		options := sprites.EphemeralOptions{RunOptions: run, SetupOutput: output, SetupTimeout: flags.options.SetupTimeout}
		options.Pushed = func(seeded *seed.Result) {
			end()
			run.Pushed(seeded)
		}
		result, err := sprites.RunEphemeral(ctx, a.options(a.settings(&flags.settingsFlags)), options)
		fate = result.Sprite
		return &result.RunResult, err
	})
	outcome.Sprite = fate
	if fate != nil {
		a.printFate(fate)
	}
	return a.finishExec(ctx, outcome, err)
}

func (a *app) printFate(fate *sprites.Ephemeral) {
	var steps []string
	if fate.Unpulled != nil {
		a.say("Not pulled: " + fate.Unpulled.String())
		steps = fate.Unpulled.Next
	} else if fate.Linked {
		steps = []string{"sow pull --target " + fate.Link}
	}
	switch {
	case !fate.Destroyed:
		a.say("Kept the Sprite " + fate.Name + ", since " + fate.Kept + ".")
		a.printSteps(append(steps, "sow sprite destroy "+fate.Name)...)
	case fate.Linked:
		a.tell("Destroyed the Sprite " + fate.Name + ". `sow undo --target " + fate.Link + "` reverts the pull.")
	default:
		a.tell("Destroyed the Sprite " + fate.Name + ".")
	}
}

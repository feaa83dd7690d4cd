package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/link"
	"github.com/sow/sow/seed/sprites"
)

func (a *app) laneCommand() *cobra.Command {
	return group("lane", "Hand tasks to a Sprite, each from the same clean baseline",
		a.laneBakeCommand(), a.lanePrepareCommand(), a.laneStatusCommand(), a.laneResetCommand())
}

// onLanes completes a command with its argument, a Sprite, and the flags to reach that. work is given the Sprite's lanes.
func (a *app) onLanes(cmd *cobra.Command, settings *settingsFlags, work func(context.Context, *sprites.Lanes) error) *cobra.Command {
	settings.addClient(cmd.Flags())
	cmd.Args = cobra.ExactArgs(1)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		lanes, err := sprites.OpenLanes(a.options(a.settings(settings)), args[0])
		if err != nil {
			return err
		}
		return work(cmd.Context(), lanes)
	}
	return cmd
}

func (a *app) laneBakeCommand() *cobra.Command {
	var settings settingsFlags
	cmd := &cobra.Command{
		Use:   "bake SPRITE",
		Short: "Make the clean baseline that lanes start from",
		Long: `Create SPRITE, run --setup in its home, give git a neutral identity, and take the
checkpoint that every lane starts from. Credentials on the disk are refused.
Baking again starts from the old baseline, which stays until the new one is safe.`,
		Example: "  sow lane bake lanes --setup 'npm install -g typescript'",
	}
	settings.addSetup(cmd.Flags(), "in the Sprite's home, before the checkpoint")
	settings.addMachine(cmd.Flags())
	cmd.Flags().StringVar(&settings.Config, "config", "", "read `FILE` in place of sow.toml")
	return a.onLanes(cmd, &settings, func(ctx context.Context, lanes *sprites.Lanes) error {
		output, end := a.remoteMessages()
		defer end()
		result, err := lanes.Bake(ctx, sprites.BakeOptions{DiscardOptions: a.consent(), SetupOutput: output})
		return a.showDiscarded(result, result.Unpulled, err, a.did("Baked", "bake")+" the baseline of "+result.Sprite+".")
	})
}

func (a *app) lanePrepareCommand() *cobra.Command {
	var settings settingsFlags
	var options sprites.PrepareOptions
	var card string
	cmd := &cobra.Command{
		Use:   "prepare SPRITE --card FILE",
		Short: "Restore the baseline, and make a lane for one task",
		Long: `Restore SPRITE's baseline, which discards the last lane. Then fill
/home/sprite/lanes/ID/work from this workspace, which is linked to it, or from a
public repository, and put the card beside it. A receipt records how far it came.`,
		Example: "  sow lane prepare lanes --card task.md --yes\n  sow lane prepare lanes --card task.md --repo owner/name --branch main --yes",
	}
	flags := cmd.Flags()
	flags.StringVar(&card, "card", "", "the task, in `FILE`")
	flags.StringVar(&options.Repo, "repo", "", "clone the public `REPO`, owner/name or an HTTPS URL, in place of this workspace")
	flags.StringVar(&options.Branch, "branch", "", "check out `BRANCH` of --repo")
	_ = cmd.MarkFlagRequired("card")
	settings.addContent(flags)
	settings.addSetup(flags, "in the lane's work directory")
	for _, local := range []string{"exclude", "include", "all", "pull-include", "secret", "history"} {
		cmd.MarkFlagsMutuallyExclusive("repo", local)
	}
	return a.onLanes(cmd, &settings, func(ctx context.Context, lanes *sprites.Lanes) (err error) {
		if options.Card, err = sprites.ReadCard(a.path(card)); err != nil {
			return err
		}
		output, end := a.remoteMessages()
		defer end()
		options.DiscardOptions, options.SetupOutput = a.consent(), output
		result, err := lanes.Prepare(ctx, options)
		if result.Receipt.ID != "" || fault.Is(err, link.CodeNeedsYes) {
			a.partial = result
		}
		if result.Receipt.ID != "" && err != nil {
			a.say("The receipt is " + quote.Name(result.Receipt.Path) + ".")
		}
		return a.conclude(result, err, func() { a.printPrepared(result) })
	})
}

func (a *app) printPrepared(p *sprites.Prepared) {
	a.printUnpulled(p.Unpulled...)
	if p.DryRun {
		a.tell("Would restore the baseline of " + p.Sprite + ", and prepare a lane.")
		return
	}
	if p.Seed != nil {
		a.printResult("seed", p.Seed)
	}
	a.tell("Prepared the lane " + p.Receipt.ID + " on " + p.Sprite + ".")
	a.tell("  work:    " + p.Receipt.WorkPath + "\n  card:    " + p.Receipt.CardPath + "\n  receipt: " + quote.Name(p.Receipt.Path))
	if p.Seed != nil {
		a.tell("Bring its work home with `sow pull --target " + p.Seed.Link + "`.")
	}
}

func (a *app) laneStatusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "status SPRITE",
		Short:   "Check the baseline's proof, and list the receipts",
		Long:    "Check that the Sprite is still the one that was baked here, and list its lanes'\nreceipts. If the proof fails, the exit code is 4.",
		Example: "  sow lane status lanes",
	}
	return a.onLanes(cmd, new(settingsFlags), func(ctx context.Context, lanes *sprites.Lanes) error {
		status, err := lanes.Status(ctx)
		return a.conclude(&status, err, func() { a.printLanes(status) })
	})
}

func (a *app) printLanes(s link.LaneStatus) {
	switch {
	case s.Busy:
		a.say("Another sow command is working on " + s.Sprite + ".")
	case s.Proven:
		baked := s.Baseline.Baked.Local().Format(time.DateTime)
		a.tell("The baseline of " + s.Sprite + " is proven: checkpoint " + s.Baseline.Checkpoint + ", baked " + baked + ".")
	default:
		a.say("Not proven: " + s.Doubt + "\n  next: " + s.Next)
	}
	for _, r := range s.Receipts {
		line := fmt.Sprintf("  %s  %s", r.ID, r.State)
		if r.ExitCode != 0 {
			line += fmt.Sprintf(" (exit %d)", r.ExitCode)
		}
		if r.ID == s.Lane {
			line += "  now at " + r.WorkPath
		}
		a.tell(line)
	}
}

func (a *app) laneResetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "reset SPRITE",
		Short:   "Restore the baseline, discarding the lane",
		Example: "  sow lane reset lanes --yes",
	}
	return a.onLanes(cmd, new(settingsFlags), func(ctx context.Context, lanes *sprites.Lanes) error {
		result, err := lanes.Reset(ctx, a.consent())
		return a.showDiscarded(result, result.Unpulled, err, a.did("Reset", "reset")+" "+result.Sprite+" to its baseline.")
	})
}

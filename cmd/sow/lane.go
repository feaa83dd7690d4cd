package main

import (
	"context"
	"fmt"
	"os"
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

func (a *app) openLanes(flags *settingsFlags, sprite string) (*sprites.Lanes, error) {
	return sprites.OpenLanes(a.options(a.settings(flags)), sprite)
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
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			lanes, err := a.openLanes(&settings, args[0])
			if err != nil {
				return err
			}
			output, end := remoteOutput(os.Stderr)
			defer end()
			result, err := lanes.Bake(cmd.Context(), sprites.BakeOptions{DiscardOptions: a.consent(), SetupOutput: output})
			return showDiscarded(a, result, result.Unpulled, err, a.did("Baked", "bake")+" the baseline of "+result.Sprite+".")
		},
	}
	settings.addSetup(cmd.Flags(), "in the Sprite's home, before the checkpoint")
	settings.addMachine(cmd.Flags())
	settings.addClient(cmd.Flags())
	cmd.Flags().StringVar(&settings.Config, "config", "", "read `FILE` in place of sow.toml")
	return cmd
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
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if options.Card, err = sprites.ReadCard(a.path(card)); err != nil {
				return err
			}
			lanes, err := a.openLanes(&settings, args[0])
			if err != nil {
				return err
			}
			return a.prepareLane(cmd.Context(), lanes, options)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&card, "card", "", "the task, in `FILE`")
	flags.StringVar(&options.Repo, "repo", "", "clone the public `REPO`, owner/name or an HTTPS URL, in place of this workspace")
	flags.StringVar(&options.Branch, "branch", "", "check out `BRANCH` of --repo")
	_ = cmd.MarkFlagRequired("card")
	settings.addContent(flags)
	settings.addSetup(flags, "in the lane's work directory")
	settings.addClient(flags)
	for _, local := range []string{"exclude", "include", "all", "pull-include", "secret", "history"} {
		cmd.MarkFlagsMutuallyExclusive("repo", local)
	}
	return cmd
}

func (a *app) prepareLane(ctx context.Context, lanes *sprites.Lanes, options sprites.PrepareOptions) error {
	output, end := remoteOutput(os.Stderr)
	defer end()
	options.DiscardOptions, options.SetupOutput = a.consent(), belowProgress{output, &a.progress}
	result, err := lanes.Prepare(ctx, options)
	if err != nil && result.Receipt.ID == "" {
		return refusal(a, result, err)
	}
	if err != nil {
		return failWith(a, result, err, "The receipt is "+quote.Name(result.Receipt.Path)+".")
	}
	if result.Seed != nil && result.Seed.Pending() {
		a.exit = int(fault.Pending)
	}
	show(a, result, func() { a.printPrepared(result) })
	return nil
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
	var settings settingsFlags
	cmd := &cobra.Command{
		Use:     "status SPRITE",
		Short:   "Check the baseline's proof, and list the receipts",
		Long:    "Check that the Sprite is still the one that was baked here, and list its lanes'\nreceipts. If the proof fails, the exit code is 4.",
		Example: "  sow lane status lanes",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			lanes, err := a.openLanes(&settings, args[0])
			if err != nil {
				return err
			}
			status, err := lanes.Status(cmd.Context())
			if err != nil {
				return err
			}
			if status.Doubt != "" {
				a.exit = int(fault.Refused)
			}
			show(a, &status, func() { a.printLanes(status) })
			return nil
		},
	}
	settings.addClient(cmd.Flags())
	return cmd
}

func (a *app) printLanes(s link.LaneStatus) {
	switch {
	case s.Busy:
		a.say("Another sow command is working on " + s.Sprite + ".")
	case s.Proven:
		a.tell("The baseline of " + s.Sprite + " is proven: checkpoint " + s.Baseline.Checkpoint + ", baked " + s.Baseline.Baked.Local().Format(time.DateTime) + ".")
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
	var settings settingsFlags
	cmd := &cobra.Command{
		Use:     "reset SPRITE",
		Short:   "Restore the baseline, discarding the lane",
		Example: "  sow lane reset lanes --yes",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			lanes, err := a.openLanes(&settings, args[0])
			if err != nil {
				return err
			}
			result, err := lanes.Reset(cmd.Context(), a.consent())
			return showDiscarded(a, result, result.Unpulled, err, a.did("Reset", "reset")+" "+result.Sprite+" to its baseline.")
		},
	}
	settings.addClient(cmd.Flags())
	return cmd
}

package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/engine/session"
	"github.com/sow/sow/internal/engine/settings"
	"github.com/sow/sow/internal/sprites"
	"github.com/sow/sow/internal/sprites/discard"
	"github.com/sow/sow/internal/sprites/lane"
	"github.com/sow/sow/internal/state/config"
	"github.com/sow/sow/link"
	"github.com/sow/sow/seed"
)

func (a *app) laneCommand() *cobra.Command {
	return group("lane", "Hand tasks to a Sprite, each from the same clean baseline",
		a.laneBakeCommand(), a.lanePrepareCommand(), a.laneStatusCommand(), a.laneResetCommand())
}

// laneRun is one lane command: its settings, and what its restore discards.
type laneRun struct {
	lane.Lanes
	loss
	root     string
	settings seed.Settings
	file     config.Config
}

func (a *app) openLanes(flags *settingsFlags, arg string) (*laneRun, error) {
	r := &laneRun{loss: loss{Sprite: spriteName(arg), DryRun: a.dryRun, Unpulled: []discard.Work{}}, root: a.workspaceRoot()}
	var err error
	if r.settings, err = settings.Checked(r.root, a.settings(flags)); err != nil {
		return nil, err
	}
	if r.file, err = config.Load(r.root, r.settings.Config); err != nil {
		return nil, err
	}
	f, err := openFleet(seed.Settings{Sprite: r.settings.Sprite.Over(r.file.Sprite), ProviderCLI: r.settings.ProviderCLI})
	if err != nil {
		return nil, err
	}
	disk := f.disk(r.Sprite)
	r.Lanes = lane.Lanes{Sprites: f.Manager, Preview: a.dryRun, Restored: disk.Drop}
	r.Confirm = func(ctx context.Context, unpushed []lane.Unpushed) (err error) {
		r.Unpulled, err = a.confirmLoss(ctx, disk, "this puts the whole disk of "+r.Sprite+" back to its baseline", clonedWork(unpushed)...)
		return err
	}
	return r, nil
}

func clonedWork(unpushed []lane.Unpushed) []discard.Work {
	all := make([]discard.Work, len(unpushed))
	for i, u := range unpushed {
		all[i] = discard.Work{Root: link.Path(u.WorkPath), Paths: []link.Path{}, Git: u.Commits}
		for _, path := range u.Paths {
			all[i].Paths = append(all[i].Paths, link.Path(path))
		}
		if u.Unknown {
			all[i].Unknown = "git fails there"
		}
	}
	return all
}

// workspaceRoot returns the linked workspace that the current directory is in, or else that directory.
func (a *app) workspaceRoot() string {
	if _, w, err := (session.Options{Dir: a.dir}).Locate(); err == nil {
		return w.Root
	}
	return cmp.Or(a.dir, ".")
}

func (r *laneRun) setup(file config.Setup, output io.Writer) (lane.Setup, error) {
	setup := settings.SetupOf(r.settings, file)
	env, err := setup.Environment()
	return lane.Setup{Command: setup.Command, Env: env, Output: output}, err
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
			r, err := a.openLanes(&settings, args[0])
			if err != nil {
				return err
			}
			output, end := remoteOutput(os.Stderr)
			defer end()
			options := lane.BakeOptions{Settings: sprites.SettingsOf(r.settings.Sprite.Over(r.file.Sprite))}
			// The project's setup command needs its files, which a baseline has not.
			if options.Setup, err = r.setup(config.Setup{}, output); err != nil {
				return err
			}
			baseline, err := r.Bake(cmd.Context(), r.Sprite, options)
			if r.Checkpoint = baseline.Checkpoint; err == nil {
				show(a, &r.loss, func() { a.tell(a.did("Baked", "bake") + " the baseline of " + r.Sprite + ".") })
			}
			return err
		},
	}
	settings.addSetup(cmd.Flags(), "in the Sprite's home, before the checkpoint")
	settings.addMachine(cmd.Flags())
	settings.addClient(cmd.Flags())
	cmd.Flags().StringVar(&settings.Config, "config", "", "read `FILE` in place of sow.toml")
	return cmd
}

// prepared is the result of `sow lane prepare`.
type prepared struct {
	loss
	Receipt lane.Receipt `json:"receipt,omitzero"`
	// Seed is the copy of the local workspace, and names its link.
	Seed *seed.Result `json:"seed,omitempty"`
}

func (a *app) lanePrepareCommand() *cobra.Command {
	var settings settingsFlags
	var options lane.PrepareOptions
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
			if options.Card, err = lane.ReadCard(a.path(card)); err != nil {
				return err
			}
			r, err := a.openLanes(&settings, args[0])
			if err != nil {
				return err
			}
			return a.prepareLane(cmd.Context(), r, options)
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

func (a *app) prepareLane(ctx context.Context, r *laneRun, options lane.PrepareOptions) (err error) {
	var result prepared
	var project config.Setup
	if options.Repo == "" {
		project = r.file.Setup
		options.Seed = func(ctx context.Context, dir string) (err error) {
			result.Seed, err = a.seedLane(ctx, r, dir)
			return err
		}
	}
	output, end := remoteOutput(os.Stderr)
	defer end()
	if options.Setup, err = r.setup(project, output); err != nil {
		return err
	}
	result.Receipt, err = r.Prepare(ctx, r.Sprite, options)
	result.loss = r.loss
	if result.Checkpoint = result.Receipt.Checkpoint; result.Receipt.ID == "" && err != nil {
		return err
	}
	if err != nil {
		return failWith(a, &result, err, "The receipt is "+quote.Name(result.Receipt.Path)+".")
	}
	if result.Seed != nil && result.Seed.Pending() {
		a.exit = int(fault.Pending)
	}
	show(a, &result, func() { a.printPrepared(result) })
	return nil
}

func (a *app) seedLane(ctx context.Context, r *laneRun, dir string) (*seed.Result, error) {
	o := a.options(r.settings)
	o.Dir, o.Name, o.Settings.Setup, o.Settings.SetupEnv = r.root, "", "", nil
	l, err := seed.Join(o, "sprite://"+r.Sprite+dir)
	if err != nil {
		return nil, err
	}
	defer l.Close()
	defer a.progress.stop()
	return seed.Seed(ctx, l, seed.Options{FilesOnly: true})
}

func (a *app) printPrepared(p prepared) {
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

// failWith reports a failure that has a result all the same: both in JSON, or else a line and the error.
func failWith[T any](a *app, result *T, err error, line string) error {
	if !a.json {
		a.say(line)
		return err
	}
	a.exit = int(fault.From(err).Class)
	printJSON(a, envelope[T]{Schema: schemaVersion, Command: a.command, Exit: a.exit, Result: result, Error: errorOf(err)})
	return nil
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
			r, err := a.openLanes(&settings, args[0])
			if err != nil {
				return err
			}
			status, err := r.Status(cmd.Context(), r.Sprite)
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

func (a *app) printLanes(s lane.Status) {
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
			r, err := a.openLanes(&settings, args[0])
			if err != nil {
				return err
			}
			baseline, err := r.Reset(cmd.Context(), r.Sprite)
			if r.Checkpoint = baseline.Checkpoint; err == nil {
				show(a, &r.loss, func() { a.tell(a.did("Reset", "reset") + " " + r.Sprite + " to its baseline.") })
			}
			return err
		},
	}
	settings.addClient(cmd.Flags())
	return cmd
}

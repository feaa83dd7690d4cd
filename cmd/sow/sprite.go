package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/sprites"
	"github.com/sow/sow/internal/sprites/discard"
	"github.com/sow/sow/internal/state/registry"
	"github.com/sow/sow/seed"
	"github.com/sow/sow/transport/sprite"
)

func (a *app) spriteCommands() []*cobra.Command {
	return []*cobra.Command{
		group("sprite", "List and destroy the Sprites that sow made", a.spriteListCommand(), a.spriteDestroyCommand()),
		a.checkpointCommand(), a.laneCommand(), a.doctorCommand(),
	}
}

// group returns a command that only holds others, and has their first examples.
func group(use, short string, commands ...*cobra.Command) *cobra.Command {
	var names, examples []string
	for _, cmd := range commands {
		example, _, _ := strings.Cut(cmd.Example, "\n")
		names, examples = append(names, cmd.Name()), append(examples, example)
	}
	parent := &cobra.Command{
		Use: use, Short: short, Example: strings.Join(examples, "\n"), Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return usage("`sow "+use+"` needs a subcommand", "add one of "+strings.Join(names, ", "))
		},
	}
	parent.AddCommand(commands...)
	return parent
}

// spriteName accepts a Sprite's name with or without its scheme.
func spriteName(arg string) string { return strings.TrimPrefix(arg, "sprite://") }

// fleet is this installation's Sprites, and the state that knows their links.
type fleet struct {
	*sprites.Manager
	stateDir string
}

func openFleet(settings seed.Settings) (f fleet, err error) {
	client, err := sprites.NewClient(settings.Sprite, settings.ProviderCLI)
	if err == nil {
		f.stateDir, err = registry.StateDir("")
	}
	if err == nil {
		f.Manager, err = sprites.Open(client, f.stateDir)
	}
	return f, err
}

func (f fleet) disk(name string) discard.Disk {
	return discard.Disk{StateDir: f.stateDir, Sprite: name}
}

// confirmLoss names the work on a disk that has not been pulled, and then refuses unless the user agrees to lose it.
func (a *app) confirmLoss(ctx context.Context, disk discard.Disk, what string, unlinked ...discard.Work) ([]discard.Work, error) {
	unpulled, err := disk.Unpulled(ctx)
	if err != nil {
		return nil, err
	}
	unpulled = append(unpulled, unlinked...)
	var lost []string
	for _, work := range unpulled {
		parts := []string{names(work.Paths)}
		if work.Git {
			parts = append(parts, "git commits or staged changes")
		}
		if work.Unknown != "" {
			parts = append(parts, "whatever cannot be compared, since "+work.Unknown)
		}
		parts = slices.DeleteFunc(parts, func(part string) bool { return part == "" })
		where := "in " + name(work.Root)
		if work.Link != "" {
			where = "link " + work.Link + " of " + name(work.Root)
		}
		lost = append(lost, strings.Join(parts, ", and ")+" ("+where+")")
	}
	if len(lost) > 0 {
		what += ", with work that was not pulled: " + strings.Join(lost, "; ")
	}
	if len(lost) > 0 && (a.yes || a.dryRun) && !a.json {
		a.say("Not pulled: " + strings.Join(lost, "; "))
		_ = a.out.Flush()
	}
	return unpulled, a.confirm(what)
}

// did returns the past tense, or in a dry run, the conditional.
func (a *app) did(past, verb string) string {
	if a.dryRun {
		return "Would " + verb
	}
	return past
}

func (a *app) spriteListCommand() *cobra.Command {
	var settings settingsFlags
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the Sprites that this installation made, waking none",
		Example: "  sow sprite list",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			f, err := openFleet(settings.Settings)
			if err != nil {
				return err
			}
			owned, err := f.List(cmd.Context())
			if err != nil {
				return err
			}
			result := struct {
				Sprites []sprite.Info `json:"sprites"`
			}{append([]sprite.Info{}, owned...)}
			show(a, &result, func() {
				for _, info := range owned {
					a.say(fmt.Sprintf("%-32s %-8s %s", quote.Name(info.Name), quote.Name(string(info.Status)), info.CreatedAt.Local().Format(time.DateTime)))
				}
				if len(owned) == 0 {
					a.tell("This installation of sow has no Sprites.")
				}
			})
			return nil
		},
	}
	settings.addClient(cmd.Flags())
	return cmd
}

// loss is the result of a command that discards a Sprite's disk.
type loss struct {
	Sprite string `json:"sprite"`
	// Checkpoint is the one that the disk now holds.
	Checkpoint string         `json:"checkpoint,omitempty"`
	DryRun     bool           `json:"dry_run,omitempty"`
	Unpulled   []discard.Work `json:"unpulled"`
}

func (a *app) spriteDestroyCommand() *cobra.Command {
	var settings settingsFlags
	cmd := &cobra.Command{
		Use:     "destroy NAME",
		Short:   "Destroy a Sprite that this installation made",
		Long:    "Destroy a Sprite, with its disk and its checkpoints. Work that has not been pulled\nis named first. A Sprite that this installation did not create is refused.",
		Example: "  sow sprite destroy my-agent --yes\n  sow sprite destroy my-agent --dry-run",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			f, err := openFleet(settings.Settings)
			if err != nil {
				return err
			}
			result := loss{Sprite: spriteName(args[0]), DryRun: a.dryRun}
			if result.Unpulled, err = a.destroy(cmd.Context(), f, result.Sprite); err == nil {
				show(a, &result, func() { a.tell(a.did("Destroyed", "destroy") + " the Sprite " + result.Sprite + ".") })
			}
			return err
		},
	}
	settings.addClient(cmd.Flags())
	return cmd
}

func (a *app) destroy(ctx context.Context, f fleet, name string) ([]discard.Work, error) {
	held, err := f.Lock(ctx, name)
	if err != nil {
		return nil, err
	}
	defer held.Unlock()
	if _, err := held.RequireOwned(ctx); err != nil {
		return nil, err
	}
	unpulled, err := a.confirmLoss(ctx, f.disk(name), "this destroys the Sprite "+name+", its disk and its checkpoints")
	if err != nil || a.dryRun {
		return unpulled, err
	}
	if err := held.Destroy(ctx); err != nil {
		return nil, err
	}
	return unpulled, f.disk(name).Retire(ctx)
}

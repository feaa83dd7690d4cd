package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/seed"
	"github.com/sow/sow/seed/sprites"
)

// spriteChoice is the flags that choose a Sprite: by name, or else as the link's.
type spriteChoice struct {
	settingsFlags
	name string
}

func (a *app) checkpointCommand() *cobra.Command {
	var choice spriteChoice
	cmd := group("checkpoint", "Save and restore a Sprite's disk",
		a.checkpointCreateCommand(&choice), a.checkpointListCommand(&choice), a.checkpointRestoreCommand(&choice))
	cmd.PersistentFlags().StringVar(&choice.name, "sprite", "", "the Sprite's `NAME` (default: the link's)")
	choice.addClient(cmd.PersistentFlags())
	return cmd
}

// onSprite makes a command of work on the Sprite that the flags choose.
func (a *app) onSprite(choice *spriteChoice, work func(ctx context.Context, s *sprites.Sprite, args []string) error) runE {
	return func(cmd *cobra.Command, args []string) error {
		s, err := choice.sprite(a.options(choice.Settings))
		if err != nil {
			return err
		}
		return work(cmd.Context(), s, args)
	}
}

func (c *spriteChoice) sprite(o seed.LinkOptions) (*sprites.Sprite, error) {
	if c.name != "" && o.Name != "" {
		return nil, usage("--sprite and --target exclude each other", "leave one out")
	}
	if c.name != "" {
		return sprites.Named(o, c.name)
	}
	l, err := seed.Open(o)
	if err != nil {
		return nil, err
	}
	defer l.Close()
	return sprites.Of(l)
}

func (a *app) checkpointCreateCommand(choice *spriteChoice) *cobra.Command {
	var comment string
	cmd := &cobra.Command{
		Use:     "create",
		Short:   "Save the Sprite's disk",
		Long:    "Save the Sprite's whole disk as it is now, with any secrets on it. Nothing is pushed first.",
		Example: "  sow checkpoint create --comment 'before the upgrade'",
		Args:    cobra.NoArgs,
		RunE: a.onSprite(choice, func(ctx context.Context, s *sprites.Sprite, _ []string) error {
			made, err := s.Checkpoint(ctx, sprites.CheckpointOptions{Comment: comment, DryRun: a.dryRun})
			result := struct {
				Sprite     string             `json:"sprite"`
				DryRun     bool               `json:"dry_run,omitempty"`
				Checkpoint sprites.Checkpoint `json:"checkpoint,omitzero"`
			}{s.Name(), a.dryRun, made}
			line := "Took the checkpoint " + quote.Name(made.ID)
			if a.dryRun {
				line = "Would take a checkpoint"
			}
			return a.conclude(result, err, func() { a.tell(line + " of " + s.Name() + ".") })
		}),
	}
	cmd.Flags().StringVarP(&comment, "comment", "m", "", "describe the checkpoint with `TEXT`")
	return cmd
}

func (a *app) checkpointListCommand(choice *spriteChoice) *cobra.Command {
	var options sprites.CheckpointsOptions
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the Sprite's checkpoints, oldest first",
		Example: "  sow checkpoint list\n  sow checkpoint list --sprite my-agent",
		Args:    cobra.NoArgs,
		RunE: a.onSprite(choice, func(ctx context.Context, s *sprites.Sprite, _ []string) error {
			checkpoints, err := s.Checkpoints(ctx, options)
			result := struct {
				Sprite      string               `json:"sprite"`
				Checkpoints []sprites.Checkpoint `json:"checkpoints"`
			}{s.Name(), checkpoints}
			return a.conclude(result, err, func() {
				for _, c := range checkpoints {
					comment := strings.ReplaceAll(c.Comment, "\n", " ")
					a.say(fmt.Sprintf("%-6s %s  %s", quote.Name(c.ID), c.Created.Local().Format(time.DateTime), comment))
				}
				if len(checkpoints) == 0 {
					a.tell(s.Name() + " has no checkpoints.")
				}
			})
		}),
	}
	cmd.Flags().BoolVar(&options.IncludeAuto, "include-auto", false, "also list those that the service took by itself")
	return cmd
}

func (a *app) checkpointRestoreCommand(choice *spriteChoice) *cobra.Command {
	return &cobra.Command{
		Use:   "restore ID",
		Short: "Put the Sprite's disk back to a checkpoint",
		Long: `Replace the whole disk of a Sprite that this installation made, which ends every
command there. Work that has not been pulled is named first. Afterwards a pull
reverts nothing here, and a push brings the Sprite up to date.`,
		Example: "  sow checkpoint restore v1 --yes",
		Args:    cobra.ExactArgs(1),
		RunE: a.onSprite(choice, func(ctx context.Context, s *sprites.Sprite, args []string) error {
			result, err := s.Restore(ctx, args[0], a.consent())
			line := a.did("Restored", "restore") + " " + s.Name() + " to " + quote.Name(args[0]) + ". `sow push` then brings it up to date."
			return a.showDiscarded(result, result.Unpulled, err, line)
		}),
	}
}

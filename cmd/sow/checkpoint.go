package main

import (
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

// withSprite runs work on the Sprite that the flags choose.
func (a *app) withSprite(choice *spriteChoice, work func(*sprites.Sprite) error) error {
	if choice.name != "" && a.target != "" {
		return usage("--sprite and --target exclude each other", "leave one out")
	}
	use := func(s *sprites.Sprite, err error) error {
		if err != nil {
			return err
		}
		return work(s)
	}
	if choice.name != "" {
		return use(sprites.Named(a.options(choice.Settings), choice.name))
	}
	return a.withLink(choice.Settings, func(l *seed.Link) error { return use(sprites.Of(l)) })
}

func (a *app) checkpointCreateCommand(choice *spriteChoice) *cobra.Command {
	var comment string
	cmd := &cobra.Command{
		Use:     "create",
		Short:   "Save the Sprite's disk",
		Long:    "Save the Sprite's whole disk as it is now, with any secrets on it. Nothing is pushed first.",
		Example: "  sow checkpoint create --comment 'before the upgrade'",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withSprite(choice, func(s *sprites.Sprite) error {
				made, err := s.Checkpoint(cmd.Context(), sprites.CheckpointOptions{Comment: comment, DryRun: a.dryRun})
				result := struct {
					Sprite     string             `json:"sprite"`
					DryRun     bool               `json:"dry_run,omitempty"`
					Checkpoint sprites.Checkpoint `json:"checkpoint,omitzero"`
				}{s.Name(), a.dryRun, made}
				line := "Took the checkpoint " + quote.Name(made.ID)
				if a.dryRun {
					line = "Would take a checkpoint"
				}
				return conclude(a, &result, err, func() { a.tell(line + " of " + s.Name() + ".") })
			})
		},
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
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withSprite(choice, func(s *sprites.Sprite) error {
				checkpoints, err := s.Checkpoints(cmd.Context(), options)
				result := struct {
					Sprite      string               `json:"sprite"`
					Checkpoints []sprites.Checkpoint `json:"checkpoints"`
				}{s.Name(), checkpoints}
				return conclude(a, &result, err, func() {
					for _, c := range checkpoints {
						a.say(fmt.Sprintf("%-6s %s  %s", quote.Name(c.ID), c.Created.Local().Format(time.DateTime), strings.ReplaceAll(c.Comment, "\n", " ")))
					}
					if len(checkpoints) == 0 {
						a.tell(s.Name() + " has no checkpoints.")
					}
				})
			})
		},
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
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withSprite(choice, func(s *sprites.Sprite) error {
				result, err := s.Restore(cmd.Context(), args[0], a.consent())
				line := a.did("Restored", "restore") + " " + s.Name() + " to " + quote.Name(args[0]) + ". `sow push` then brings it up to date."
				return showDiscarded(a, result, result.Unpulled, err, line)
			})
		},
	}
}

package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/engine/session"
	"github.com/sow/sow/internal/sprites"
	"github.com/sow/sow/seed"
	"github.com/sow/sow/transport/sprite"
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

// chosenSprite returns the Sprite's name, and a fleet with its link's way of reaching it.
func (a *app) chosenSprite(choice *spriteChoice) (f fleet, name string, err error) {
	if choice.name != "" && a.target != "" {
		return f, "", usage("--sprite and --target exclude each other", "leave one out")
	}
	if choice.name != "" {
		f, err = openFleet(choice.Settings)
		return f, spriteName(choice.name), err
	}
	err = a.withLink(choice.Settings, func(l *seed.Link) (err error) {
		s := session.Of(l)
		now, err := s.Load()
		if err == nil {
			f, err = linkFleet(s, now)
		}
		name = now.Target.Host
		return err
	})
	return f, name, err
}

// holding runs work while no other lifecycle step has the chosen Sprite.
func (a *app) holding(ctx context.Context, choice *spriteChoice, work func(fleet, *sprites.Held) error) error {
	f, name, err := a.chosenSprite(choice)
	if err != nil {
		return err
	}
	held, err := f.Lock(ctx, name)
	if err != nil {
		return err
	}
	defer held.Unlock()
	return work(f, held)
}

// checkpointInfo is a checkpoint in JSON.
type checkpointInfo struct {
	ID      string    `json:"id"`
	Created time.Time `json:"created"`
	Comment string    `json:"comment"`
	Auto    bool      `json:"auto,omitempty"`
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
			if comment == sprites.FirstRunComment || strings.HasPrefix(comment, "sow lane ") {
				return usage("sow finds its own checkpoints by that comment", "choose another --comment")
			}
			return a.holding(cmd.Context(), choice, func(f fleet, held *sprites.Held) error {
				result := struct {
					Sprite     string         `json:"sprite"`
					DryRun     bool           `json:"dry_run,omitempty"`
					Checkpoint checkpointInfo `json:"checkpoint,omitzero"`
				}{Sprite: held.Name, DryRun: a.dryRun}
				if a.dryRun {
					_, err := f.Client.Get(cmd.Context(), held.Name)
					if err == nil {
						show(a, &result, func() { a.tell("Would take a checkpoint of " + held.Name + ".") })
					}
					return err
				}
				made, err := held.Checkpoint(cmd.Context(), comment)
				if result.Checkpoint = checkpointInfo(made); err == nil {
					show(a, &result, func() { a.tell("Took the checkpoint " + quote.Name(made.ID) + " of " + held.Name + ".") })
				}
				return err
			})
		},
	}
	cmd.Flags().StringVarP(&comment, "comment", "m", "", "describe the checkpoint with `TEXT`")
	return cmd
}

func (a *app) checkpointListCommand(choice *spriteChoice) *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "List the Sprite's checkpoints, oldest first",
		Example: "  sow checkpoint list\n  sow checkpoint list --sprite my-agent",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			f, name, err := a.chosenSprite(choice)
			if err != nil {
				return err
			}
			checkpoints, err := f.Client.Checkpoints(cmd.Context(), name)
			if err != nil {
				return err
			}
			result := struct {
				Sprite      string           `json:"sprite"`
				Checkpoints []checkpointInfo `json:"checkpoints"`
			}{name, []checkpointInfo{}}
			for _, c := range checkpoints {
				result.Checkpoints = append(result.Checkpoints, checkpointInfo(c))
			}
			show(a, &result, func() {
				for _, c := range checkpoints {
					a.say(fmt.Sprintf("%-6s %s  %s", quote.Name(c.ID), c.Created.Local().Format(time.DateTime), strings.ReplaceAll(c.Comment, "\n", " ")))
				}
				if len(checkpoints) == 0 {
					a.tell(name + " has no checkpoints.")
				}
			})
			return nil
		},
	}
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
			return a.holding(cmd.Context(), choice, func(f fleet, held *sprites.Held) error { return a.restore(cmd.Context(), f, held, args[0]) })
		},
	}
}

func (a *app) restore(ctx context.Context, f fleet, held *sprites.Held, id string) error {
	if _, err := held.RequireOwned(ctx); err != nil {
		return err
	}
	checkpoints, err := f.Client.AllCheckpoints(ctx, held.Name)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(checkpoints, func(c sprite.Checkpoint) bool { return c.ID == id }) {
		return fault.New(fault.Usage, "no_checkpoint", held.Name+" has no checkpoint "+quote.Name(id), "use an id from `sow checkpoint list`")
	}
	result := loss{Sprite: held.Name, Checkpoint: id, DryRun: a.dryRun}
	result.Unpulled, err = a.confirmLoss(ctx, f.disk(held.Name), "restoring "+quote.Name(id)+" replaces the whole disk of "+held.Name)
	if err == nil && !a.dryRun {
		err = held.Restore(ctx, id)
	}
	if err == nil {
		show(a, &result, func() {
			a.tell(a.did("Restored", "restore") + " " + held.Name + " to " + quote.Name(id) + ". `sow push` then brings it up to date.")
		})
	}
	return err
}

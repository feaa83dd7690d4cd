package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/link"
	"github.com/sow/sow/seed/sprites"
	"github.com/sow/sow/transport/sprite"
)

func (a *app) spriteCommand() *cobra.Command {
	return group("sprite", "List and destroy the Sprites that sow made", a.spriteListCommand(), a.spriteDestroyCommand())
}

// consent returns what the flags, or else the person at the terminal, allow to be discarded.
func (a *app) consent() link.DiscardOptions {
	return link.DiscardOptions{DryRun: a.dryRun, Yes: a.yes, Confirm: a.agrees}
}

// printUnpulled names work that was discarded or would be, and in a dry run, how to bring it home.
func (a *app) printUnpulled(unpulled ...link.Unpulled) {
	for _, work := range unpulled {
		a.say("Not pulled: " + work.String())
		if a.dryRun {
			a.printSteps(work.Next...)
		}
	}
}

func (a *app) printSteps(commands ...string) {
	if len(commands) > 0 {
		a.say("  next: `" + strings.Join(commands, "`, then `") + "`")
	}
}

// showDiscarded concludes a command that discards a Sprite's disk, or a link.
// If that needs --yes, the JSON has the result too, which lists what would be lost.
func (a *app) showDiscarded(result any, unpulled []link.Unpulled, err error, line string) error {
	if fault.Is(err, link.CodeNeedsYes) {
		a.partial = result
	}
	return a.conclude(result, err, func() {
		a.printUnpulled(unpulled...)
		a.tell(line)
	})
}

func (a *app) spriteListCommand() *cobra.Command {
	var settings settingsFlags
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the Sprites that this installation made, waking none",
		Example: "  sow sprite list",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			owned, err := sprites.List(cmd.Context(), a.options(settings.Settings))
			result := struct {
				Sprites []sprite.Info `json:"sprites"`
			}{owned}
			return a.conclude(result, err, func() {
				for _, info := range owned {
					a.say(fmt.Sprintf("%-32s %-8s %s", quote.Name(info.Name), quote.Name(string(info.Status)), info.CreatedAt.Local().Format(time.DateTime)))
				}
				if len(owned) == 0 {
					a.tell("This installation of sow has no Sprites.")
				}
			})
		},
	}
	settings.addClient(cmd.Flags())
	return cmd
}

func (a *app) spriteDestroyCommand() *cobra.Command {
	var settings settingsFlags
	cmd := &cobra.Command{
		Use:   "destroy NAME",
		Short: "Destroy a Sprite that this installation made",
		Long: `Destroy a Sprite, with its disk and its checkpoints. Work that has not been pulled
is named first. A Sprite that this installation did not create is refused.`,
		Example: "  sow sprite destroy my-agent --yes\n  sow sprite destroy my-agent --dry-run",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			s, err := sprites.Named(a.options(settings.Settings), args[0])
			if err != nil {
				return err
			}
			result, err := s.Destroy(cmd.Context(), a.consent())
			return a.showDiscarded(result, result.Unpulled, err, a.did("Destroyed", "destroy")+" the Sprite "+s.Name()+".")
		},
	}
	settings.addClient(cmd.Flags())
	return cmd
}

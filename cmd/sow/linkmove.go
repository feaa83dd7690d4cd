package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/sow/sow/seed"
)

func (a *app) linkMoveCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "move OLD",
		Short: "Bring the links of a workspace that was moved here",
		Long: `Give this directory the links that the path OLD had, with their settings and undo
data. A workspace that was only renamed needs no command: sow knows it again.`,
		Example: "  sow link move ~/old/project",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			moved, err := seed.MoveLinks(cmd.Context(), a.options(seed.Settings{}), seed.MoveOptions{From: args[0], DryRun: a.dryRun})
			return conclude(a, moved, err, func() {
				a.tell(a.did("Moved", "move") + " " + count(len(moved.Links), "link") + " from " + name(moved.From) + " to " + name(moved.To) +
					": " + strings.Join(moved.Links, ", ") + ".")
			})
		},
	}
}

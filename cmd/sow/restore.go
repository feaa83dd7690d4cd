package main

import (
	"github.com/spf13/cobra"

	"github.com/sow/sow/link"
	"github.com/sow/sow/pullback"
	"github.com/sow/sow/seed"
)

func (a *app) restoreCommand() *cobra.Command {
	var options pullback.RestoreOptions
	cmd := &cobra.Command{
		Use:   "restore PATH...",
		Short: "Put back a version that sow replaced or removed, on either side",
		Long: `Put back the version of each PATH that sow last displaced, here or on the remote.
It arrives as a local edit, which the next push sends. A directory stands for all
that one operation displaced below it. "sow log" numbers the operations, and
"sow undo" takes a restore back.`,
		Example: "  sow restore src/main.go\n  sow restore --from 12 src/",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("from") && options.From < 1 {
				return usage("operations are numbered from 1", "`sow log` has the numbers")
			}
			return a.withLinks(seed.Settings{}, args, func(links []*seed.Link, paths []string) error {
				options.Paths, options.DryRun = paths, a.dryRun
				return a.showResult(pullback.Restore(cmd.Context(), links[0], options))
			})
		},
	}
	cmd.Flags().IntVar(&options.From, "from", 0, "take the version that operation `N` displaced")
	return cmd
}

// restoreCauses replaces those of causes that speak of a pull.
var restoreCauses = map[link.Cause]struct{ heading, next string }{
	link.Held:    {"Held, since they come from the remote, and tools act on these unasked", "read that version, and if you trust it, copy it into place"},
	link.Blocked: {"Not restored", "move away what is in its place, or name the path, and restore it again"},
	link.Edited:  {"Edited just now, so not restored", "run the same command again"},
}

package main

import (
	"cmp"
	"fmt"
	"time"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/link"
	"github.com/sow/sow/seed"
	"github.com/spf13/cobra"
)

func (a *app) gcCommand() *cobra.Command {
	var undoAge time.Duration
	cmd := &cobra.Command{
		Use:   "gc",
		Short: "Show and trim sow's state on this machine",
		Long: `Drop cached content that no baseline needs, and undo data that has expired. Undo
data is kept for 30 days, and that of the last ten pulls whatever its age.`,
		Example: "  sow gc --dry-run\n  sow gc --undo-older-than 24h --yes",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			options := seed.GCOptions{DryRun: a.dryRun}
			if cmd.Flags().Changed("undo-older-than") {
				what := "this drops, for every workspace, the undo data older than " + undoAge.String()
				if !a.dryRun && !a.agrees(what+". Go on?") {
					return fault.New(fault.Refused, link.CodeNeedsYes, what+"; nothing was changed",
						"if that is right, run the same command with --yes")
				}
				options.UndoAge = &undoAge
			}
			c, err := seed.GC(cmd.Context(), options)
			return a.conclude(c, err, func() {
				for _, w := range c.Workspaces {
					root := name(cmp.Or(w.Root, "(no link)"))
					a.tell(fmt.Sprintf("%s: store %s, undo data %s (%s)", root, size(w.Store), size(w.Undo), count(w.Undoable, "pull")))
				}
				freed := "Freed " + size(c.Freed)
				if c.DryRun {
					freed = "Nothing was freed, as this is a dry run"
				}
				a.tell(freed + "; sow's state takes " + size(c.Total) + ".")
			})
		},
	}
	cmd.Flags().DurationVar(&undoAge, "undo-older-than", 0, "drop all undo data older than `AGE`, such as 24h or 0")
	return cmd
}

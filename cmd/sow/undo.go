package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/sow/sow/pullback"
	"github.com/sow/sow/seed"
)

func (a *app) undoCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "undo",
		Short: "Take back the last pull that changed something",
		Long: `Restore what the last pull, resolve or restore replaced or removed. A path that was edited
since stays. The remote keeps its work, which the next pull brings again. Run
again, it takes back the pull before. Undo data is kept for 30 days, and that of
the last ten pulls whatever its age.`,
		Example: "  sow undo --dry-run\n  sow undo",
		Args:    cobra.NoArgs,
		RunE: a.onLink(func(ctx context.Context, l *seed.Link, _ []string) error {
			return a.showResult(pullback.Undo(ctx, l, pullback.UndoOptions{DryRun: a.dryRun}))
		}),
	}
}

func (a *app) logCommand() *cobra.Command {
	var limit int
	var saved bool
	cmd := &cobra.Command{
		Use:   "log",
		Short: "List the operations that changed something",
		Long: `List the operations that changed something, newest first. "sow restore --from N"
takes their numbers.`,
		Example: "  sow log\n  sow log --limit 1 --saved",
		Args:    cobra.NoArgs,
		RunE: a.onLink(func(_ context.Context, l *seed.Link, _ []string) error {
			operations, err := pullback.Log(l)
			if limit > 0 && len(operations) > limit {
				operations = operations[:limit]
			}
			result := struct {
				Operations []pullback.Operation `json:"operations"`
			}{operations}
			return a.conclude(result, err, func() { a.printLog(operations, saved) })
		}),
	}
	cmd.Flags().IntVar(&limit, "limit", listed, "list the last `N`, or all if 0")
	cmd.Flags().BoolVar(&saved, "saved", false, "also list where each replaced version is kept")
	return cmd
}

func (a *app) printLog(operations []pullback.Operation, saved bool) {
	for _, o := range operations {
		line := fmt.Sprintf("%3d  %s  %-7s  %s", o.Number, o.Time.Format(time.DateTime), o.Kind, summary(o))
		if o.Undone {
			line += "  (undone)"
		} else if o.Undoable {
			line += "  (can be undone)"
		}
		a.say(line)
		for i := 0; saved && i < len(o.Saved); i++ {
			a.say("    " + name(o.Saved[i].Path) + ": " + name(o.Saved[i].File))
		}
		for i := 0; saved && i < len(o.Displaced); i++ {
			a.say("    " + name(o.Displaced[i]) + ": on the remote")
		}
	}
}

func summary(o pullback.Operation) string {
	switch counts := tally(o.Counts); {
	case counts != "":
		return counts
	case len(o.Saved) > 0:
		return count(len(o.Saved), "version") + " saved"
	case len(o.Displaced) > 0:
		return "interrupted"
	}
	return "no file changed"
}

package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/sow/sow/pullback"
	"github.com/sow/sow/seed"
)

func (a *app) rescueCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "rescue [DIR]",
		Short: "Save the remote's work that no pull brings home",
		Long: `Save the remote's stashes, staged versions, other worktrees' edits and nested
repositories as git bundles, and copy the withheld files that it made. They go to
the new directory DIR, or to one in sow's state. Neither workspace changes.`,
		Example: "  sow rescue\n  sow rescue ../saved --target box",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			options := pullback.RescueOptions{DryRun: a.dryRun}
			if len(args) > 0 {
				options.Dir = a.path(args[0])
			}
			return withOpen(seed.Open, a.options(seed.Settings{}), func(l *seed.Link) error {
				result, err := pullback.Rescue(cmd.Context(), l, options)
				if err != nil && len(result.Saved) > 0 {
					a.partial = result
					a.printRescued(result)
					a.say("The rest was not saved.")
				}
				return a.conclude(result, err, func() { a.printRescued(result) })
			})
		},
	}
}

func (a *app) printRescued(r *pullback.Rescued) {
	if len(r.Saved) == 0 {
		a.tell("The remote has no work but what a pull brings home.")
	}
	for _, saved := range r.Saved {
		what := name(saved.Remote)
		if len(saved.GitWork) > 0 {
			what = strings.Join(saved.GitWork, ", ")
		}
		a.say(a.did("Saved", "save") + " " + what + " to " + name(saved.File) + ".")
		if saved.Warning != "" {
			a.say("  the remote's git said: " + strings.ReplaceAll(saved.Warning, "\n", " "))
		}
		if saved.Next != "" && !r.DryRun {
			a.printSteps(saved.Next)
		}
	}
}

package main

import (
	"github.com/sow/sow/seed"
	"github.com/spf13/cobra"
)

func (a *app) pushCommand() *cobra.Command {
	var settings settingsFlags
	var options seed.Options
	cmd := &cobra.Command{
		Use:   "push [LINK]",
		Short: "Send local changes",
		Long: `Send what changed here since the last sync, and new git commits. A path that the
remote changed too is a conflict: it stays as it is there, and the rest goes on.

A fork, or a remote on another branch, gets no file. It gets your branch as
sow/home/BRANCH, to rebase on.`,
		Example:           "  sow push\n  sow push box\n  sow push --all-targets\n  sow push --switch",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: a.completeLinks,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				if a.target != "" && a.target != args[0] {
					return usage("the argument and --target name different links", "leave one out")
				}
				a.target = args[0]
			}
			options.DryRun, options.Yes = a.dryRun, a.yes
			return a.withLinks(a.settings(&settings), nil, func(links []*seed.Link, _ []string) error {
				if a.all {
					return a.sendAll(cmd.Context(), links, options, seed.PushAll)
				}
				return a.guarded(&options.Yes, func() (*seed.Result, error) { return seed.Push(cmd.Context(), links[0], options) })
			})
		},
	}
	settings.add(cmd.Flags())
	cmd.Flags().BoolVar(&a.all, "all-targets", false, "push to every link of the workspace")
	cmd.Flags().BoolVar(&options.Switch, "switch", false, "move the remote's HEAD, index and files to the local branch")
	return cmd
}

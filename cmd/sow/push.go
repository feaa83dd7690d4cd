package main

import (
	"github.com/sow/sow/seed"
	"github.com/spf13/cobra"
)

func (a *app) pushCommand() *cobra.Command {
	var settings settingsFlags
	var options seed.Options
	var all bool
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
			if err := a.chooseLink(args); err != nil {
				return err
			}
			if all {
				return a.withAllLinks(a.settings(&settings), func(links []*seed.Link) error {
					return a.sendAll(cmd.Context(), links, options, seed.PushAll)
				})
			}
			return a.withLink(a.settings(&settings), func(l *seed.Link) error { return a.sendOne(cmd.Context(), l, options, seed.Push) })
		},
	}
	settings.add(cmd.Flags())
	cmd.Flags().BoolVar(&all, "all-targets", false, "push to every link of the workspace")
	cmd.Flags().BoolVar(&options.Switch, "switch", false, "move the remote's HEAD, index and files to the local branch")
	return cmd
}

// chooseLink takes an argument, if there is one, as --target.
func (a *app) chooseLink(args []string) error {
	if len(args) == 0 {
		return nil
	}
	if a.target != "" && a.target != args[0] {
		return usage("the argument and --target name different links", "leave one out")
	}
	a.target = args[0]
	return nil
}

package main

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sow/sow/link"
	"github.com/sow/sow/seed"
)

func (a *app) resetCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "reset [PATH...]",
		Short: "Make the remote match this side, discarding its work",
		Long: `Make the remote's version of each PATH match yours. With no PATH, do that for all
files, and for git's branch, HEAD and index; that names the remote's work first,
and needs --yes if there is any. Ignored files stay, so an install survives.
"sow restore" brings discarded files back, and discarded commits get a backup ref.`,
		Example: "  sow reset --yes\n  sow reset package-lock.json && sow pull",
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withLink(seed.Settings{}, func(l *seed.Link) error {
				paths, err := seed.WorkspacePaths(l, a.dir, args)
				if err != nil {
					return err
				}
				return a.guarded(func(yes bool) (*seed.Result, error) {
					options := seed.ResetOptions{Paths: paths, Yes: yes, DryRun: a.dryRun}
					result, err := seed.Reset(cmd.Context(), l, options)
					e, failed := errors.AsType[*link.Error](err)
					if failed && e.Code == link.CodeNeedsYes && !e.Remote && a.agrees(strings.TrimSuffix(e.Message, "; nothing was changed")+". Go on?") {
						options.Yes = true
						return seed.Reset(cmd.Context(), l, options)
					}
					return result, err
				})
			})
		},
	}
}

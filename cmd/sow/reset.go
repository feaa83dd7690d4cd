package main

import (
	"context"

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
		RunE: a.onLink(func(ctx context.Context, l *seed.Link, paths []string) error {
			options := seed.ResetOptions{Paths: paths, Yes: a.yes, DryRun: a.dryRun}
			return a.guarded(&options.Yes, func() (*seed.Result, error) { return seed.Reset(ctx, l, options) }, link.CodeNeedsYes)
		}),
	}
}

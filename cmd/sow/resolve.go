package main

import (
	"context"

	"github.com/sow/sow/pullback"
	"github.com/sow/sow/seed"
	"github.com/spf13/cobra"
)

func (a *app) resolveCommand() *cobra.Command {
	sides := map[pullback.Side]*bool{}
	cmd := &cobra.Command{
		Use:   "resolve --local|--remote|--merge PATH...",
		Short: "Settle a conflict or a held path",
		Long: `Settle paths that both sides changed, or that a pull held. The version that
loses is kept as undo data. A directory stands for all that waits below it.`,
		Example: "  sow resolve --remote .envrc\n  sow resolve --local src/\n  sow resolve --merge main.go",
		Args:    cobra.MinimumNArgs(1),
		RunE: a.onLink(func(ctx context.Context, l *seed.Link, paths []string) error {
			options := pullback.ResolveOptions{Paths: paths, DryRun: a.dryRun}
			for side, chosen := range sides {
				if *chosen {
					options.Side = side
				}
			}
			return a.showResult(pullback.Resolve(ctx, l, options))
		}),
	}
	sides[pullback.Local] = cmd.Flags().Bool("local", false, "keep the local version; the next push sends it")
	sides[pullback.Remote] = cmd.Flags().Bool("remote", false, "take the remote version that was last shown")
	sides[pullback.Merge] = cmd.Flags().Bool("merge", false, "write both into the local file, with conflict markers")
	cmd.MarkFlagsMutuallyExclusive("local", "remote", "merge")
	cmd.MarkFlagsOneRequired("local", "remote", "merge")
	return cmd
}

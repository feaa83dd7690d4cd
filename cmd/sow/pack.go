package main

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/sow/sow/link"
	"github.com/sow/sow/seed"
)

func (a *app) packCommand() *cobra.Command {
	var settings settingsFlags
	var options seed.PackOptions
	var output string
	cmd := &cobra.Command{
		Use:   "pack [DIR] -o FILE",
		Short: "Write the seed as a .tar.zst",
		Long: `Write the files that a seed of DIR would send as a .tar.zst, which stock tar
extracts. At --level better or best, sow keeps a copy, and later seeds of DIR send
that without compressing again.

With --since, write only what has changed since a commit or an earlier pack, with
deletions as OCI whiteouts. That is a layer for a container image.`,
		Example: "  sow pack -o seed.tar.zst\n  sow pack --since seed.tar.zst -o layer.tar.zst\n  sow pack . -o /dev/null --level best",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			o := a.inDirectory(&settings, args)
			if output == "-" && (a.json || isTerminal(os.Stdout)) {
				return usage("the archive cannot share standard output with JSON or a terminal", "name a file with -o")
			}
			if info, err := os.Stat(a.path(options.Since)); err == nil && info.Mode().IsRegular() {
				options.Since = a.path(options.Since)
			}
			options.DryRun = a.dryRun
			return a.pack(cmd.Context(), o, output, options)
		},
	}
	settings.addSelection(cmd.Flags())
	cmd.Flags().StringVarP(&output, "output", "o", "", "write to `FILE`, or with - to standard output")
	cmd.Flags().StringVar(&options.Level, "level", "default", "how hard to compress: fast, default, better or best")
	cmd.Flags().StringVar(&options.Since, "since", "", "write only the changes since `COMMIT|PACK`")
	_ = cmd.MarkFlagRequired("output")
	return cmd
}

func (a *app) pack(ctx context.Context, o seed.LinkOptions, output string, options seed.PackOptions) (err error) {
	var result *seed.Result
	if output == "-" {
		err = withOpen(seed.OpenForPack, o, func(l *seed.Link) (err error) {
			result, err = seed.Pack(ctx, l, os.Stdout, options)
			return err
		})
	} else {
		result, err = seed.PackFile(ctx, o, a.path(output), options)
	}
	if err != nil {
		return err
	}
	result.Target = link.Path(output)
	if output == "-" && !a.dryRun {
		a.out.Reset(os.Stderr)
	}
	return a.conclude(result, nil, func() {
		if !a.quiet {
			a.printChanges(result.Changes, true)
			held := count(result.Added+result.Modified, "file") + ", " + size(result.Bytes)
			if result.Deleted > 0 {
				held += ", and " + count(result.Deleted, "deletion")
			}
			a.say(a.did("Packed", "pack") + " " + held + ", into " + name(result.Target) + ".")
			a.printHome(result.Home)
		}
		a.printProblems(result.Problems)
	})
}

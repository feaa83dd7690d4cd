package main

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/sow/sow/pullback"
	"github.com/sow/sow/seed"
)

func (a *app) diffCommand() *cobra.Command {
	var push, pull, noPager bool
	var printer diffPrinter
	cmd := &cobra.Command{
		Use:   "diff [PATH...]",
		Short: "Show the content that push and pull would change",
		Long: `Show the content that push and pull would change. It changes nothing.

Off a terminal, the output is a patch for git apply: with --pull it fits the local
files, with --push the remote's, and with neither, those of the last sync.
Conflicts and held paths are comments in it, unless they are named.

For a fork, or a remote on another branch, show the remote's work since the sides
agreed, committed or not, less what it was sent.`,
		Example: "  sow diff\n  sow diff --stat src\n  sow diff --stat --all-targets\n  sow diff --pull > agent.patch",
		RunE: func(cmd *cobra.Command, args []string) error {
			printer.terminal = isTerminal(os.Stdout)
			printer.colour = printer.terminal && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
			options := pullback.DiffOptions{Binary: !printer.terminal && !printer.stat && !printer.nameOnly && !a.json}
			if push {
				options.Only = pullback.ToPush
			} else if pull {
				options.Only = pullback.ToPull
			}
			// The links are closed first, since a pager may take its time.
			if printer.terminal && !noPager && !a.json {
				defer a.holdForPager()()
			}
			printer.out = a.out
			return a.withLinks(seed.Settings{}, args, func(links []*seed.Link, paths []string) error {
				options.Paths, printer.named = paths, paths
				compare := func(l *seed.Link) (*pullback.Differences, error) { return printer.compare(cmd.Context(), l, options) }
				return inspect(a, links, compare, func(d *pullback.Differences) { a.printDiff(printer, d) })
			})
		},
	}
	cmd.Flags().BoolVar(&push, "push", false, "show only what a push would change on the remote")
	cmd.Flags().BoolVar(&pull, "pull", false, "show only what a pull would change here")
	cmd.Flags().BoolVar(&printer.stat, "stat", false, "count the changed lines, in place of showing them")
	cmd.Flags().BoolVar(&printer.nameOnly, "name-only", false, "name the changed files, in place of showing them")
	cmd.Flags().BoolVar(&a.all, "all-targets", false, "compare with every link of the workspace")
	cmd.Flags().BoolVar(&noPager, "no-pager", false, "print a long diff straight to the terminal")
	cmd.MarkFlagsMutuallyExclusive("push", "pull")
	cmd.MarkFlagsMutuallyExclusive("stat", "name-only")
	return cmd
}

// compare returns a link's differences, less the patches if those are not wanted.
func (p diffPrinter) compare(ctx context.Context, l *seed.Link, o pullback.DiffOptions) (*pullback.Differences, error) {
	d, err := pullback.Diff(ctx, l, o)
	if err == nil && (p.stat || p.nameOnly) {
		for i := range d.Files {
			d.Files[i].Patch = ""
		}
	}
	return d, err
}

// printDiff prints the files, and then the rest. Off a terminal that goes to standard error, where it spoils no patch.
func (a *app) printDiff(printer diffPrinter, d *pullback.Differences) {
	if a.all {
		printer.line(bold, "# Link "+d.Link+" to "+name(d.Target))
	}
	printer.apart = d.Remote != nil && d.Remote.Apart
	printer.print(d.Files)
	if !printer.terminal {
		defer a.divert(os.Stderr)()
	}
	a.printRemote(d.Remote)
	a.printRemoteWithheld(d.RemoteWithheld)
	a.printProblems(d.Problems)
	a.printNotes(d.Notes)
}

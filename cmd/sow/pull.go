package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/link"
	"github.com/sow/sow/pullback"
	"github.com/sow/sow/seed"
	"github.com/sow/sow/transport"
)

func (a *app) pullCommand() *cobra.Command {
	var settings settingsFlags
	var options pullback.Options
	var branch string
	cmd := &cobra.Command{
		Use:   "pull [PATH...]",
		Short: "Bring remote changes home",
		Long: `Bring home what changed on the remote since the last sync, and its git commits.
Text that both sides changed in separate places is merged. Any other path that
both changed stays as it is here. A PATH limits the pull, and is fetched even if
it is ignored. "sow undo" takes a pull back.

If the remote has made a branch, and you no commit, your HEAD follows it. From a
fork, or any other branch, a pull only fetches the work to a ref: PATH takes some
files, and --merge takes all. --merge also joins diverged histories.`,
		Example: "  sow pull\n  sow pull results/\n  sow pull --merge\n  sow pull --branch agent-1\n  sow pull --adopt --target host:ws",
		RunE: func(cmd *cobra.Command, args []string) error {
			options.DryRun, options.Yes = a.dryRun, a.yes
			if a.all {
				return a.withLinks(a.settings(&settings), args, func(links []*seed.Link, paths []string) error {
					options.Paths = paths
					return a.pullAll(cmd.Context(), links, options)
				})
			}
			open := seed.Open
			if options.Adopt {
				open = a.openOrJoin
			}
			return withOpen(open, a.options(a.settings(&settings)), func(l *seed.Link) (err error) {
				if branch != "" {
					return a.pullBranch(cmd.Context(), l, branch, args)
				}
				if options.Paths, err = seed.WorkspacePaths(l, a.dir, args); err != nil {
					return err
				}
				return a.guarded(&options.Yes, func() (*pullback.Result, error) { return pullback.Pull(cmd.Context(), l, options) })
			})
		},
	}
	settings.add(cmd.Flags())
	cmd.Flags().BoolVar(&options.NoDelete, "no-delete", false, "keep local files that the remote deleted")
	cmd.Flags().BoolVar(&options.Adopt, "adopt", false,
		"recover work from a remote that the link has no record of; --target may then be a target")
	cmd.Flags().BoolVar(&options.Switch, "switch", false, "move the local HEAD, index and files to the remote's branch")
	cmd.Flags().BoolVar(&options.Merge, "merge", false, "join the remote's commits and edits into the local branch")
	cmd.Flags().StringVar(&branch, "branch", "", "put the remote's work on the local git branch `NAME`, and leave the files alone")
	cmd.MarkFlagsMutuallyExclusive("branch", "switch", "merge")
	cmd.Flags().BoolVar(&a.all, "all-targets", false, "pull from every link of the workspace, one after the other")
	cmd.MarkFlagsMutuallyExclusive("branch", "adopt", "all-targets")
	cmd.MarkFlagsMutuallyExclusive("switch", "all-targets")
	return cmd
}

// pullAll pulls in the order of the links' names, and passes over those that are never pulled.
func (a *app) pullAll(ctx context.Context, links []*seed.Link, o pullback.Options) error {
	// HEAD can follow only one remote's branch.
	o.NoFollow = len(links) > 1
	results := a.resultOutcomes()
	for _, l := range links {
		if result, err := pullback.Pull(ctx, l, o); !fault.Is(err, "no_pull") {
			results.add(l, result, err)
		}
	}
	return results.finish()
}

// openOrJoin is seed.Open for --adopt, where --target may name a target that has no link.
func (a *app) openOrJoin(o seed.LinkOptions) (*seed.Link, error) {
	l, err := seed.Open(o)
	if _, notTarget := transport.ParseTarget(a.target); notTarget == nil && fault.Is(err, link.CodeNoLink) {
		o.Name = ""
		return seed.Join(o, a.targets([]string{a.target})[0])
	}
	return l, err
}

func (a *app) pullBranch(ctx context.Context, l *seed.Link, branch string, paths []string) error {
	if len(paths) > 0 || a.dryRun {
		return usage("--branch takes all of the remote's work, and changes no file", "leave out the paths and --dry-run")
	}
	review, err := pullback.PullBranch(ctx, l, branch)
	return a.conclude(review, err, func() {
		a.tell("The work of " + name(review.Target) + " is on the branch " + review.Branch + ".")
		if len(review.Problems) > 0 {
			a.say("It changes files that tools act on unasked. Read them before you check it out:")
		}
		for _, p := range review.Problems {
			a.say("  " + name(p.Path) + " (" + p.Detail + ")")
		}
		a.printNotes(review.Notes)
	})
}

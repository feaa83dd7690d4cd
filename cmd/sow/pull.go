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
			l, err := a.openOrAdopt(a.settings(&settings), options.Adopt)
			if err != nil {
				return err
			}
			defer l.Close()
			if branch != "" {
				return a.pullBranch(cmd.Context(), l, branch, args)
			}
			if options.Paths, err = a.inWorkspace(l, args); err != nil {
				return err
			}
			return a.guarded(func(yes bool) (*pullback.Result, error) {
				options.DryRun, options.Yes = a.dryRun, yes
				return pullback.Pull(cmd.Context(), l, options)
			})
		},
	}
	settings.add(cmd.Flags())
	cmd.Flags().BoolVar(&options.NoDelete, "no-delete", false, "keep local files that the remote deleted")
	cmd.Flags().BoolVar(&options.Adopt, "adopt", false, "recover work from a remote that the link has no record of; --target may then be a target")
	cmd.Flags().BoolVar(&options.Switch, "switch", false, "move the local HEAD, index and files to the remote's branch")
	cmd.Flags().BoolVar(&options.Merge, "merge", false, "join the remote's commits and edits into the local branch")
	cmd.Flags().StringVar(&branch, "branch", "", "put the remote's work on the local git branch `NAME`, and leave the files alone")
	cmd.MarkFlagsMutuallyExclusive("branch", "switch", "merge")
	cmd.MarkFlagsMutuallyExclusive("branch", "adopt")
	return cmd
}

// openOrAdopt opens the link that the flags name. When adopting, --target may name a target that has no link.
func (a *app) openOrAdopt(settings seed.Settings, adopt bool) (*seed.Link, error) {
	o := a.options(settings)
	l, err := seed.Open(o)
	if _, notTarget := transport.ParseTarget(a.target); adopt && notTarget == nil && fault.Is(err, link.CodeNoLink) {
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
	if err != nil {
		return err
	}
	show(a, review, func() {
		a.tell("The work of " + name(review.Target) + " is on the branch " + review.Branch + ".")
		if len(review.Problems) > 0 {
			a.say("It changes files that tools act on unasked. Read them before you check it out:")
		}
		for _, p := range review.Problems {
			a.say("  " + name(p.Path) + " (" + p.Detail + ")")
		}
		a.printNotes(review.Notes)
	})
	return nil
}

func (a *app) resolveCommand() *cobra.Command {
	sides := map[pullback.Side]*bool{}
	cmd := &cobra.Command{
		Use:     "resolve --local|--remote|--merge PATH...",
		Short:   "Settle a conflict or a held path",
		Long:    "Settle paths that both sides changed, or that a pull held. The version that\nloses is kept as undo data. A directory stands for all that waits below it.",
		Example: "  sow resolve --remote .envrc\n  sow resolve --local src/\n  sow resolve --merge main.go",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withLink(seed.Settings{}, func(l *seed.Link) (err error) {
				options := pullback.ResolveOptions{DryRun: a.dryRun}
				for side, chosen := range sides {
					if *chosen {
						options.Side = side
					}
				}
				if options.Paths, err = a.inWorkspace(l, args); err != nil {
					return err
				}
				return a.guarded(func(bool) (*pullback.Result, error) { return pullback.Resolve(cmd.Context(), l, options) })
			})
		},
	}
	sides[pullback.Local] = cmd.Flags().Bool("local", false, "keep the local version; the next push sends it")
	sides[pullback.Remote] = cmd.Flags().Bool("remote", false, "take the remote version that was last shown")
	sides[pullback.Merge] = cmd.Flags().Bool("merge", false, "write both into the local file, with conflict markers")
	cmd.MarkFlagsMutuallyExclusive("local", "remote", "merge")
	cmd.MarkFlagsOneRequired("local", "remote", "merge")
	return cmd
}

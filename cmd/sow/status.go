package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/link"
	"github.com/sow/sow/pullback"
	"github.com/sow/sow/seed"
)

func (a *app) statusCommand() *cobra.Command {
	var options pullback.StatusOptions
	var why string
	cmd := &cobra.Command{
		Use:   "status [PATH...]",
		Short: "Show what push and pull would do",
		Long: `Show what is to push and to pull, what is in conflict or held, and which secrets
are withheld. With several links and no --target, list them as they were
last seen, waking none.`,
		Example: "  sow status\n  sow status --all-targets\n  sow status --local\n  sow status --why build/out.js",
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("why") {
				if len(args) > 0 {
					return usage("--why explains one path", "run it once for each")
				}
				return a.explain(cmd.Context(), why)
			}
			err := a.withLinks(seed.Settings{}, args, func(links []*seed.Link, paths []string) error {
				options.Paths = paths
				ask := func(l *seed.Link) (*pullback.Report, error) { return pullback.Status(cmd.Context(), l, options) }
				return inspect(a, links, ask, func(status *pullback.Report) {
					if status.Link != links[0].Name() {
						a.tell("")
					}
					a.printStatus(status)
				})
			})
			if fault.Is(err, link.CodeSeveralLinks) {
				return a.listLinks()
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&options.Local, "local", false, "show only what changed here, without connecting")
	cmd.Flags().BoolVar(&a.all, "all-targets", false, "ask every link of the workspace")
	cmd.Flags().StringVar(&why, "why", "", "name the rule that decides whether `PATH` is sent")
	cmd.MarkFlagsMutuallyExclusive("all-targets", "why")
	return cmd
}

func (a *app) printStatus(s *pullback.Report) {
	a.tell("Link " + s.Link + " to " + name(s.Target))
	a.printRemote(s.Remote)
	if len(s.ToPush) > 0 {
		a.say("To push:")
		a.printChanges(s.ToPush, true)
	}
	if len(s.ToPull) > 0 {
		heading := "To pull:"
		if s.Remote != nil && s.Remote.Apart {
			heading = "Its work would change:"
		}
		a.say(heading)
		a.printChanges(s.ToPull, true)
	}
	a.printProblems(s.Problems)
	a.printNotes(s.Notes)
	settled := len(s.ToPush)+len(s.ToPull) == 0 && !(&link.Result{Problems: s.Problems, Notes: s.Notes}).Pending()
	if settled && s.Local {
		a.tell("Nothing to push.")
	} else if settled {
		a.tell("No file to push or to pull.")
	}
	if !a.quiet {
		a.printHome(link.Home{Withheld: s.Withheld})
		a.printRemoteWithheld(s.RemoteWithheld)
	}
	if len(s.Frozen) > 0 && !a.quiet {
		a.say("Frozen outside the selection, so these edits do not travel:")
		a.printLeftOut(s.Frozen)
	}
}

// explain also works before the first seed, with the selection that a new link would have.
func (a *app) explain(ctx context.Context, path string) error {
	l, err := seed.Open(a.options(seed.Settings{}))
	if fault.Is(err, link.CodeNoLink) && a.target == "" {
		l, err = seed.Unlinked(a.options(seed.Settings{}))
	}
	if err != nil {
		return err
	}
	defer l.Close()
	paths, err := seed.WorkspacePaths(l, a.dir, []string{path})
	if err != nil {
		return err
	}
	why, err := pullback.Why(ctx, l, paths[0])
	return a.conclude(why, err, func() { a.say(name(why.Path) + ": " + why.Reason) })
}

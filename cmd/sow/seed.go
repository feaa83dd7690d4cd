package main

import (
	"context"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/link"
	"github.com/sow/sow/seed"
)

func (a *app) seedCommand() *cobra.Command {
	var settings settingsFlags
	var options seed.Options
	var linkName, scopeKey string
	cmd := &cobra.Command{
		Use:   "seed [DIR] TARGET...",
		Short: "Make the first copy, and link the two",
		Long: `Copy DIR, or the current directory, to each TARGET, and remember the link.
Run again, it resumes an interrupted copy, or pushes.

TARGET is /path or ./path; [user@]host:path or ssh://user@host:port/path;
sprite://NAME[/path]; docker://CONTAINER/path; podman://CONTAINER/path; or
k8s://[NAMESPACE:]POD/path. Nothing need be installed there.

A Sprite that is missing is created, with SPRITES_TOKEN or the sprite CLI's login.
The target sprite:// derives its name from --scope and --scope-key.`,
		Example: "  sow seed . host:ws\n  sow seed . sprite://my-agent --secret .env --setup 'npm ci' --checkpoint\n  sow seed --fork . one:ws two:ws three:ws",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			o := a.options(a.settings(&settings))
			if o.Name, o.ScopeKey = linkName, scopeKey; len(args) > 1 {
				o.Dir, args = a.path(args[0]), args[1:]
			}
			links, err := seed.JoinAll(o, a.targets(args)...)
			if err != nil {
				return err
			}
			if len(links) == 1 {
				var end func()
				options.SetupOutput, end = a.setupOutput()
				defer end()
			}
			return a.send(cmd.Context(), links, options, sender{seed.Seed, seed.All}, len(args) > 1)
		},
	}
	settings.add(cmd.Flags())
	settings.addFirstRun(cmd.Flags(), &options)
	optionalBool(cmd.Flags(), &settings.Sprite.Checkpoint, "checkpoint", "take a checkpoint of the Sprite after setup, and before secrets are sent")
	cmd.Flags().StringVar(&settings.Sprite.Scope, "scope", "", "derive the Sprite's name for one `SCOPE`: agent, session or shared")
	cmd.Flags().StringVar(&scopeKey, "scope-key", "", "the agent's or session's `ID`, for --scope")
	cmd.Flags().StringVar(&linkName, "name", "", "the link's short `NAME` (default: the host's)")
	cmd.Flags().BoolVar(&settings.Fork, "fork", false, "let the remote work on its own: nothing crosses unasked, and pull --merge takes its work")
	cmd.Flags().BoolVar(&options.Adopt, "adopt", false, "take over a directory that is not empty: keep what matches, and lose nothing")
	cmd.Flags().BoolVar(&options.FromOrigin, "from-origin", false, "have the remote fetch what it can from a public git origin")
	return cmd
}

// setupOutput returns where a setup command prints, and the function that ends
// that. With --json or --quiet it is nil, so that only a failure shows any of it.
func (a *app) setupOutput() (w io.Writer, end func()) {
	if a.json || a.quiet {
		return nil, func() {}
	}
	w, end = remoteOutput(os.Stderr)
	return belowProgress{w, &a.progress}, end
}

// belowProgress takes the progress line away before it writes.
type belowProgress struct {
	to       io.Writer
	progress *progress
}

func (b belowProgress) Write(p []byte) (int, error) {
	b.progress.stop()
	return b.to.Write(p)
}

// targets reads relative local targets from the directory that -C names.
func (a *app) targets(args []string) []string {
	targets := make([]string, len(args))
	for i, arg := range args {
		if targets[i] = arg; a.dir != "" && (arg == "." || arg == ".." || strings.HasPrefix(arg, "./") || strings.HasPrefix(arg, "../")) {
			if targets[i] = a.path(arg); !strings.HasPrefix(targets[i], "/") {
				targets[i] = "./" + targets[i]
			}
		}
	}
	return targets
}

func (a *app) pushCommand() *cobra.Command {
	var settings settingsFlags
	var options seed.Options
	var all bool
	cmd := &cobra.Command{
		Use:     "push",
		Short:   "Send local changes",
		Long:    "Send what changed here since the last sync, and new git commits. A path that the\nremote changed too is a conflict: it stays as it is there, and the rest goes on.\n\nA fork, or a remote on another branch, gets no file. It gets your branch as\nsow/home/BRANCH, to rebase on.",
		Example: "  sow push\n  sow push --all-targets\n  sow push --switch",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			links, err := a.open(a.settings(&settings), all)
			if err != nil {
				return err
			}
			return a.send(cmd.Context(), links, options, sender{seed.Push, seed.PushAll}, all)
		},
	}
	settings.add(cmd.Flags())
	cmd.Flags().BoolVar(&all, "all-targets", false, "push to every link of the workspace")
	cmd.Flags().BoolVar(&options.Switch, "switch", false, "move the remote's HEAD, index and files to the local branch")
	return cmd
}

// open opens the link that the flags name, or all of them.
func (a *app) open(settings seed.Settings, all bool) ([]*seed.Link, error) {
	if all && a.target != "" {
		return nil, usage("--all-targets and --target exclude each other", "leave one out")
	}
	if all {
		return seed.OpenAll(a.options(settings))
	}
	l, err := seed.Open(a.options(settings))
	return []*seed.Link{l}, err
}

// sender is seed or push, to one link and to several.
type sender struct {
	one func(context.Context, *seed.Link, seed.Options) (*seed.Result, error)
	all func(context.Context, []*seed.Link, seed.Options, func(seed.Outcome))
}

// targetOutcome is one link's part in the JSON result of several.
type targetOutcome struct {
	Link   string       `json:"link"`
	Target link.Path    `json:"target"`
	Exit   int          `json:"exit"`
	Result *seed.Result `json:"result,omitempty"`
	Error  *jsonError   `json:"error,omitempty"`
}

func (a *app) send(ctx context.Context, links []*seed.Link, options seed.Options, how sender, several bool) error {
	for _, l := range links {
		defer l.Close()
	}
	options.DryRun, options.Yes = a.dryRun, a.yes
	if !several {
		return a.guarded(func(yes bool) (*seed.Result, error) {
			options.Yes = yes
			return how.one(ctx, links[0], options)
		})
	}
	var result struct {
		Targets []targetOutcome `json:"targets"`
	}
	how.all(ctx, links, options, func(o seed.Outcome) {
		outcome := targetOutcome{Link: o.Link.Name(), Target: link.Path(o.Link.Target())}
		if o.Err != nil {
			outcome.Exit, outcome.Error = int(fault.From(o.Err).Class), errorOf(o.Err)
		} else if outcome.Result = o.Result; o.Result.Pending() {
			outcome.Exit = int(fault.Pending)
		}
		// A failure outranks a refusal, which outranks a pending decision.
		if outcome.Exit != 0 && (a.exit == 0 || a.exit == int(fault.Pending) || outcome.Exit == int(fault.Failed)) {
			a.exit = outcome.Exit
		}
		result.Targets = append(result.Targets, outcome)
		if a.progress.stop(); !a.json && o.Err != nil {
			a.complain("sow: "+o.Link.Name(), o.Err)
		} else if !a.json {
			a.printResult(a.command, o.Result)
			_ = a.out.Flush()
		}
	})
	show(a, &result, func() {})
	return nil
}

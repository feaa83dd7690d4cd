package main

import (
	"cmp"
	"context"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/link"
	"github.com/sow/sow/seed"
)

func (a *app) seedCommand() *cobra.Command {
	var settings settingsFlags
	var options seed.Options
	var linkName, scopeKey string
	cmd := &cobra.Command{
		Use:   "seed [[DIR] TARGET...]",
		Short: "Make the first copy, and link the two",
		Long: `Copy DIR, or the current directory, to each TARGET, and remember the link.
Run again, with or without its arguments, it resumes an interrupted copy, fills a
remote that was emptied, or pushes.

TARGET is /path or ./path; [user@]host:path or ssh://user@host:port/path;
sprite://NAME[/path]; docker://CONTAINER/path; podman://CONTAINER/path; or
k8s://[NAMESPACE:]POD/path. Nothing need be installed there.

A Sprite that is missing is created, with SPRITES_TOKEN or the sprite CLI's login.
The target sprite:// derives its name from --scope and --scope-key.`,
		Example: `  sow seed . host:ws
  sow seed . sprite://my-agent --secret .env --setup 'npm ci' --checkpoint
  sow seed --fork . one:ws two:ws three:ws`,
		RunE: func(cmd *cobra.Command, args []string) error {
			o := a.options(a.settings(&settings))
			o.Name, o.ScopeKey = linkName, scopeKey
			links, err := a.seedLinks(o, args)
			if err != nil {
				return err
			}
			defer closeAll(links)
			options.DryRun, options.Yes = a.dryRun, a.yes
			if len(args) > 2 {
				return a.sendAll(cmd.Context(), links, options, seed.All)
			}
			output, end := a.setupOutput()
			defer end()
			options.SetupOutput = output
			return a.guarded(&options.Yes, func() (*seed.Result, error) { return seed.Seed(cmd.Context(), links[0], options) })
		},
	}
	settings.add(cmd.Flags())
	settings.addFirstRun(cmd.Flags(), &options)
	section(cmd.Flags(), spriteFlags, func(flags *pflag.FlagSet) {
		optionalBool(flags, &settings.Sprite.Checkpoint, "checkpoint", "take a checkpoint of the Sprite after setup, and before secrets are sent")
		flags.StringVar(&settings.Sprite.Scope, "scope", "", "derive the Sprite's name for one `SCOPE`: agent, session or shared")
		flags.StringVar(&scopeKey, "scope-key", "", "the agent's or session's `ID`, for --scope")
	})
	cmd.Flags().StringVar(&linkName, "name", "", "the link's short `NAME` (default: the host's, or the remote directory's)")
	cmd.Flags().BoolVar(&settings.Fork, "fork", false,
		"let the remote work on its own: nothing crosses unasked, and pull --merge takes its work")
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
	return a.remoteMessages()
}

// remoteMessages is remoteOutput for standard error, which it shares with the progress line.
func (a *app) remoteMessages() (w io.Writer, end func()) {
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
		targets[i] = arg
		if a.dir != "" && (arg == "." || arg == ".." || strings.HasPrefix(arg, "./") || strings.HasPrefix(arg, "../")) {
			if targets[i] = a.path(arg); !strings.HasPrefix(targets[i], "/") {
				targets[i] = "./" + targets[i]
			}
		}
	}
	return targets
}

// seedLinks opens the links that the arguments of a seed name. With no target, that is the one that exists.
func (a *app) seedLinks(o seed.LinkOptions, args []string) ([]*seed.Link, error) {
	if len(args) > 1 {
		o.Dir = a.path(args[0])
		return seed.JoinAll(o, a.targets(args[1:])...)
	}
	if len(args) == 1 && args[0] != "." {
		return seed.JoinAll(o, a.targets(args)...)
	}
	o.Name = cmp.Or(o.Name, a.target)
	l, err := seed.Open(o)
	if fault.Is(err, link.CodeNoLink) && o.Name == "" {
		return nil, usage("this directory has no link yet, so a seed needs a target", "name one, as in `sow seed . host:ws`")
	}
	return []*seed.Link{l}, err
}

// sender is seed.All or seed.PushAll.
type sender = func(context.Context, []*seed.Link, seed.Options, func(seed.Outcome))

// sendAll seeds or pushes several links at once.
func (a *app) sendAll(ctx context.Context, links []*seed.Link, o seed.Options, send sender) error {
	results := a.resultOutcomes()
	send(ctx, links, o, func(done seed.Outcome) { results.add(done.Link, done.Result, done.Err) })
	return results.finish()
}

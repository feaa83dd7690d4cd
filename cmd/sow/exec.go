package main

import (
	"bufio"
	"context"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/link"
	"github.com/sow/sow/pullback"
	"github.com/sow/sow/seed"
	"github.com/sow/sow/seed/sprites"
)

// The exit codes of exec that are not the command's.
const (
	exitOwnFailure  = 125
	exitInterrupted = 130
)

// execOutcome has a part for each step that was completed.
type execOutcome struct {
	pullback.RunResult
	Stdout *captured `json:"stdout,omitempty"`
	Stderr *captured `json:"stderr,omitempty"`
	// Sprite is there with --ephemeral, whose Push is the seed.
	Sprite *sprites.Ephemeral `json:"sprite,omitempty"`
}

// exitCode returns the command's code, or if that is 0, says whether anything is left to decide.
func (o execOutcome) exitCode() int {
	switch {
	case o.ExecResult != nil && o.Exit != 0:
		return o.Exit
	case o.Pull != nil && o.Pull.Pending(), o.Sprite != nil && !o.Sprite.Destroyed:
		return int(fault.Pending)
	}
	return 0
}

// runFlags are the flags that exec and shell share.
type runFlags struct {
	pullback.RunOptions
	pull, terminal bool
	env, envFiles  []string
}

func (a *app) addRunFlags(cmd *cobra.Command, f *runFlags) {
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
		a.failure = exitOwnFailure
		return err
	})
	flags := cmd.Flags()
	flags.BoolVar(&f.pull, "pull", false, "pull afterwards, even if the command fails")
	flags.BoolVar(&f.NoPush, "no-push", false, "do not push first")
	flags.StringVar(&f.Dir, "dir", "", "run in `DIR`: relative to the remote workspace, absolute, or ~/")
	flags.StringArrayVar(&f.env, "env", nil, "set `NAME[=VALUE]`; without a value, pass on the local one")
	flags.StringArrayVar(&f.envFiles, "env-file", nil, "set the variables in `FILE`")
}

func (a *app) execCommand() *cobra.Command {
	var run runFlags
	var ephemeral ephemeralFlags
	var all bool
	cmd := &cobra.Command{
		Use:   "exec [flags] -- CMD [ARG...]",
		Short: "Push, then run a command in the remote workspace",
		Long: `Push, then run CMD on the remote, in the directory that matches the current one,
with its arguments as given and no shell. CMD runs only if the push left nothing
to decide. Standard output is CMD's alone.

The exit code is CMD's; 124 after --timeout; 125 if sow itself fails; and 3 if
CMD succeeded but --pull left paths that need a decision.`,
		Example: `  sow exec -- make test
  sow exec --pull --timeout 10m -- gofmt -w .
  sow exec -t -- vim notes.md
  sow exec --no-push --env API_KEY -- sh -c 'ls | wc -l'
  sow exec --ephemeral --setup 'npm ci' -- npm test`,
		RunE: func(cmd *cobra.Command, args []string) error {
			request, err := a.runRequest(&run, args)
			if err != nil {
				return err
			}
			ctx, release := outliveTerminal(cmd.Context())
			defer release()
			if ephemeral.given() {
				return a.execEphemeral(ctx, request, &ephemeral)
			}
			if all {
				return a.withAllLinks(a.settings(&ephemeral.settingsFlags), func(links []*seed.Link) error {
					return a.execOnAll(ctx, links, request)
				})
			}
			return a.execOnLink(ctx, a.settings(&ephemeral.settingsFlags), request)
		},
	}
	a.addRunFlags(cmd, &run)
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	flags.BoolVarP(&run.terminal, "tty", "t", false, "give CMD a terminal, whose output is passed on unescaped")
	flags.BoolVar(&run.AllowConflicts, "allow-conflicts", false, "run CMD although the push left something to decide")
	flags.DurationVar(&run.Timeout, "timeout", 0, "end CMD and its children after `TIME`, such as 90s or 10m")
	flags.BoolVar(&all, "all-targets", false, "run CMD on every link at once, with no input; each line starts with the link's name")
	ephemeral.add(flags)
	cmd.MarkFlagsMutuallyExclusive("all-targets", "tty")
	cmd.MarkFlagsMutuallyExclusive("all-targets", "ephemeral")
	return cmd
}

// runRequest returns what the flags ask for. From here on, sow's own words go to standard error.
func (a *app) runRequest(f *runFlags, args []string) (request pullback.RunOptions, err error) {
	a.failure = exitOwnFailure
	if !a.json {
		a.out = bufio.NewWriter(os.Stderr)
	}
	request = f.RunOptions
	request.Args, request.NoPull = args, !f.pull
	request.DryRun, request.Yes = a.dryRun, a.yes
	if f.terminal {
		request.Terminal = a.terminal()
	}
	if request.Env, err = a.environment(f.envFiles, f.env); err != nil {
		return request, err
	}
	return request, request.Check()
}

// inMatchingDir has a command that names no directory run in the one that matches the current.
func (a *app) inMatchingDir(l *seed.Link, request *pullback.RunOptions) error {
	here, err := seed.WorkspacePaths(l, a.dir, []string{"."})
	if err == nil && request.Dir == "" {
		// "./" keeps a directory called ~ from meaning the remote's home.
		request.Dir = "./" + here[0]
	}
	return err
}

func (a *app) execOnLink(ctx context.Context, settings seed.Settings, request pullback.RunOptions) error {
	return a.withLink(settings, func(l *seed.Link) error {
		if err := a.inMatchingDir(l, &request); err != nil {
			return err
		}
		outcome, err := a.runExec(request, "push", func(o pullback.RunOptions) (*pullback.RunResult, error) {
			return pullback.Run(ctx, l, o)
		})
		return a.finishExec(ctx, outcome, err)
	})
}

// runExec gives run this process's streams, or with --json, captures the output. It prints each
// step as text, the first under the given name. With an error, the outcome has the steps before it.
func (a *app) runExec(options pullback.RunOptions, first string, run func(pullback.RunOptions) (*pullback.RunResult, error)) (execOutcome, error) {
	stdout, stderr := capture(), capture()
	endStdout, endStderr := func() {}, func() {}
	options.Stdin, options.Stdout, options.Stderr = os.Stdin, stdout, stderr
	if !a.json && options.Terminal != nil {
		options.Stdout = os.Stdout
	} else if !a.json {
		options.Stdout, endStdout = remoteOutput(os.Stdout)
		options.Stderr, endStderr = remoteOutput(os.Stderr)
	}
	options.Pushed = func(pushed *seed.Result) { a.printStep(first, pushed) }
	result, err := run(options)
	endStdout()
	endStderr()
	o := execOutcome{RunResult: *result}
	if a.json {
		if !a.dryRun && !fault.Is(err, link.CodePushIncomplete) && (options.NoPush || o.Push != nil) {
			o.Stdout, o.Stderr = capturedIn(stdout), capturedIn(stderr)
		}
		return o, err
	}
	if a.dryRun && err == nil {
		a.say("Would run: " + shellWords(options.Args))
	}
	if o.ExecResult != nil && o.TimedOut {
		a.complain("sow", fault.New(fault.Failed, link.CodeTimeout, "the command was ended after "+options.Timeout.String(), "give it a longer --timeout"))
	}
	if o.Pull != nil {
		a.printStep("pull", o.Pull)
	}
	return o, err
}

// printStep prints a push or a pull, unless it has nothing to say.
func (a *app) printStep(step string, r *seed.Result) {
	a.progress.stop()
	if !a.json && (r.Seeded || len(r.Changes)+len(r.Problems)+len(r.Notes) > 0) {
		a.printResult(step, r)
		_ = a.out.Flush()
	}
}

// finishExec sets the exit code, and prints the JSON result, which keeps the command's output even if a later step failed.
func (a *app) finishExec(ctx context.Context, o execOutcome, err error) error {
	switch {
	case err != nil && ctx.Err() != nil:
		a.failure, a.exit = exitInterrupted, exitInterrupted
	case err != nil:
		a.exit = exitOwnFailure
	default:
		a.exit = o.exitCode()
	}
	if !a.json {
		return err
	}
	result := envelope[execOutcome]{Schema: schemaVersion, Command: a.command, Exit: a.exit, Result: &o}
	if err != nil {
		result.Error = errorOf(err)
	}
	printJSON(a, result)
	return nil
}

func shellWords(args []string) string {
	words := make([]string, len(args))
	for i, arg := range args {
		words[i] = quote.Shell(arg)
	}
	return strings.Join(words, " ")
}

package main

import (
	"cmp"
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

// runFlags are the flags that exec and shell share.
type runFlags struct {
	pullback.RunOptions
	pull, terminal bool
	env, envFiles  []string
	// ephemeral also has the settings for a link that exists. A shell has none.
	ephemeral ephemeralFlags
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
			return a.exec(cmd.Context(), &run, args)
		},
	}
	a.addRunFlags(cmd, &run)
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	flags.BoolVarP(&run.terminal, "tty", "t", false, "give CMD a terminal, whose output is passed on unescaped")
	flags.BoolVar(&run.AllowConflicts, "allow-conflicts", false, "run CMD although the push left something to decide")
	flags.DurationVar(&run.Timeout, "timeout", 0, "end CMD and its children after `TIME`, such as 90s or 10m")
	flags.BoolVar(&a.all, "all-targets", false, "run CMD on every link at once, with no input; each line starts with the link's name")
	run.ephemeral.add(flags)
	cmd.MarkFlagsMutuallyExclusive("all-targets", "tty")
	cmd.MarkFlagsMutuallyExclusive("all-targets", "ephemeral")
	return cmd
}

func (a *app) shellCommand() *cobra.Command {
	// A conflict is no reason to keep a person from looking at the remote.
	run := runFlags{terminal: true, RunOptions: pullback.RunOptions{AllowConflicts: true}}
	cmd := &cobra.Command{
		Use:   "shell",
		Short: "Push, then open a terminal in the remote workspace",
		Long: `Push, then start the remote user's login shell in a terminal, in the directory
that matches the current one. Other commands and a watch work meanwhile.

The remote's output reaches your terminal unescaped, as with ssh.`,
		Example: "  sow shell\n  sow shell --pull",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.exec(cmd.Context(), &run, []string{"/bin/sh", "-c", `exec "${SHELL:-/bin/sh}" -l`})
		},
	}
	a.addRunFlags(cmd, &run)
	return cmd
}

// exec runs a command where and how the flags ask. From here on, sow's own words go to standard error.
func (a *app) exec(ctx context.Context, f *runFlags, args []string) (err error) {
	a.failure = exitOwnFailure
	if !a.json {
		a.out.Reset(os.Stderr)
	}
	request := f.RunOptions
	request.Args, request.NoPull = args, !f.pull
	request.DryRun, request.Yes = a.dryRun, a.yes
	if f.terminal {
		request.Terminal = a.terminal()
	}
	if request.Env, err = a.environment(f.envFiles, f.env); err != nil {
		return err
	}
	if err := request.Check(); err != nil {
		return err
	}
	ctx, release := outliveTerminal(ctx)
	defer release()
	if f.ephemeral.given() {
		return a.execEphemeral(ctx, request, &f.ephemeral)
	}
	return a.withLinks(a.settings(&f.ephemeral.settingsFlags), []string{"."}, func(links []*seed.Link, here []string) error {
		// "./" keeps a directory called ~ from meaning the remote's home.
		request.Dir = cmp.Or(request.Dir, "./"+here[0])
		if a.all {
			return a.execOnAll(ctx, links, request)
		}
		outcome, err := a.runExec(request, "push", func(o pullback.RunOptions) (*pullback.RunResult, error) {
			return pullback.Run(ctx, links[0], o)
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
		a.complain("sow", fault.New(fault.Failed, link.CodeTimeout, "the command was ended after "+options.Timeout.String(),
			"give it a longer --timeout"))
	}
	a.printStep("pull", o.Pull)
	return o, err
}

// printStep prints a push or a pull, unless there was none, or it has nothing to say.
func (a *app) printStep(step string, r *seed.Result) {
	a.progress.stop()
	if r != nil && (r.Seeded || len(r.Changes)+len(r.Problems)+len(r.Notes) > 0) {
		a.printResult(step, r)
		_ = a.out.Flush()
	}
}

// finishExec concludes a command whose steps have been printed. The JSON keeps its output even if a later step failed.
func (a *app) finishExec(ctx context.Context, o execOutcome, err error) error {
	if ctx.Err() != nil {
		a.failure = exitInterrupted
	}
	a.partial = &o
	return a.conclude(&o, err, func() {})
}

func shellWords(args []string) string {
	words := make([]string, len(args))
	for i, arg := range args {
		words[i] = quote.Shell(arg)
	}
	return strings.Join(words, " ")
}

package main

import (
	"bufio"
	"context"
	"errors"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/pullback"
	"github.com/sow/sow/seed"
)

// The exit codes of exec that are not the command's.
const (
	exitOwnFailure  = 125
	exitInterrupted = 130
	exitBrokenPipe  = 141
)

// execRequest is what `sow exec` was asked to do.
type execRequest struct {
	seed.ExecOptions
	pull, noPush bool
}

// execOutcome has a part for each step that was completed.
type execOutcome struct {
	Push *seed.Result `json:"push,omitempty"`
	*seed.ExecResult
	Stdout *captured    `json:"stdout,omitempty"`
	Stderr *captured    `json:"stderr,omitempty"`
	Pull   *seed.Result `json:"pull,omitempty"`
	// Sprite is there with --ephemeral, whose Push is the seed.
	Sprite *ephemeralSprite `json:"sprite,omitempty"`
}

func (a *app) execCommand() *cobra.Command {
	var request execRequest
	var ephemeral ephemeralFlags
	var env, envFiles []string
	cmd := &cobra.Command{
		Use:   "exec [flags] -- CMD [ARG...]",
		Short: "Push, then run a command in the remote workspace",
		Long: `Push, then run CMD in the remote workspace, with its arguments as given and no
shell. CMD runs only if the push left nothing to decide. Standard output is CMD's alone.

The exit code is CMD's; 124 after --timeout; 125 if sow itself fails; and 3 if
CMD succeeded but --pull left paths that need a decision.`,
		Example: "  sow exec -- make test\n  sow exec --pull --timeout 10m -- gofmt -w .\n  sow exec --no-push --env API_KEY -- sh -c 'ls | wc -l'\n  sow exec --ephemeral --setup 'npm ci' -- npm test",
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if a.failure = exitOwnFailure; !a.json {
				a.out = bufio.NewWriter(os.Stderr)
			}
			request.Args = args
			if request.Env, err = a.environment(envFiles, env); err != nil {
				return err
			}
			if err := request.Check(); err != nil {
				return err
			}
			ctx, release := outliveTerminal(cmd.Context())
			defer release()
			if ephemeral.given() {
				return a.execEphemeral(ctx, request, &ephemeral)
			}
			return a.withLink(seed.Settings{}, func(l *seed.Link) error {
				outcome, err := a.runExec(ctx, l, request)
				return a.finishExec(ctx, outcome, err)
			})
		},
	}
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
		a.failure = exitOwnFailure
		return err
	})
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	flags.BoolVar(&request.pull, "pull", false, "pull afterwards, even if CMD fails")
	flags.BoolVar(&request.noPush, "no-push", false, "do not push first")
	flags.StringVar(&request.Dir, "dir", "", "run in `DIR`: relative to the remote workspace, absolute, or ~/")
	flags.DurationVar(&request.Timeout, "timeout", 0, "end CMD and its children after `TIME`, such as 90s or 10m")
	flags.StringArrayVar(&env, "env", nil, "set `NAME[=VALUE]`; without a value, pass on the local one")
	flags.StringArrayVar(&envFiles, "env-file", nil, "set the variables in `FILE`")
	ephemeral.add(flags)
	return cmd
}

// runExec pushes, runs and pulls, and prints each step as text. With an error, the outcome has the steps before it.
func (a *app) runExec(ctx context.Context, l *seed.Link, r execRequest) (o execOutcome, err error) {
	if !r.noPush {
		if o.Push, err = seed.Push(ctx, l, seed.Options{DryRun: a.dryRun, Yes: a.yes}); err != nil {
			o.Push = nil
			return o, err
		}
		if a.printStep("push", o.Push); o.Push.Pending() {
			return o, fault.New(fault.Pending, "push_incomplete", "the push left something to decide, so the command was not run",
				"settle what `sow status` lists, or run it on the remote as it is with --no-push")
		}
	}
	if a.dryRun {
		if !a.json {
			a.say("Would run: " + shellWords(r.Args))
		}
		return o, nil
	}
	if err := a.runRemote(ctx, l, r.ExecOptions, &o); err != nil || !r.pull {
		return o, err
	}
	pulled, err := pullback.Pull(ctx, l, pullback.Options{Yes: a.yes})
	if err == nil {
		o.Pull = pulled
		a.printStep("pull", pulled)
	}
	return o, err
}

// runRemote runs a command on this process's streams, or with --json, captures its output.
func (a *app) runRemote(ctx context.Context, l *seed.Link, options seed.ExecOptions, o *execOutcome) error {
	options.Stdin = os.Stdin
	if a.json {
		var stdout, stderr capture
		options.Stdout, options.Stderr = &stdout, &stderr
		defer func() { o.Stdout, o.Stderr = stdout.result(), stderr.result() }()
	} else {
		stdout, endStdout := remoteOutput(os.Stdout)
		defer endStdout()
		stderr, endStderr := remoteOutput(os.Stderr)
		defer endStderr()
		options.Stdout, options.Stderr = stdout, stderr
	}
	result, err := seed.Exec(ctx, l, options)
	if broken, ok := errors.AsType[*fs.PathError](err); ok && errors.Is(broken, syscall.EPIPE) && (broken.Path == os.Stdout.Name() || broken.Path == os.Stderr.Name()) {
		// The reader has had enough, as in `sow exec -- yes | head`.
		result, err = seed.ExecResult{Exit: exitBrokenPipe}, nil
	}
	if err != nil {
		return err
	}
	if o.ExecResult = &result; result.TimedOut && !a.json {
		a.complain("sow", fault.New(fault.Failed, "timeout", "the command was ended after "+options.Timeout.String(), "give it a longer --timeout"))
	}
	return nil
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
	case o.ExecResult != nil && o.Exit != 0:
		a.exit = o.Exit
	case o.Pull != nil && o.Pull.Pending():
		a.exit = int(fault.Pending)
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

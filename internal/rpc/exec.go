package rpc

import (
	"cmp"
	"context"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sow/sow/internal/rpc/shape"
	"github.com/sow/sow/link"
	"github.com/sow/sow/pullback"
	"github.com/sow/sow/seed"
)

// The bounds of Command.Capture.
const (
	defaultCapture = 1 << 20
	maxCapture     = 64 << 20
)

// Command is a program to run, with its streams.
type Command struct {
	// Args are the program and its arguments. No shell reads them.
	Args []string
	// Timeout ends the command's process group.
	Timeout time.Duration
	// Stdin is the command's input.
	Stdin io.Reader
	// Stdout and Stderr get the exact bytes as they come. The command waits while they are busy.
	Stdout, Stderr io.Writer
	// Terminal gives the command one. All its output then goes to Stdout.
	Terminal *shape.Handle
	// Capture is how many bytes of each stream the result keeps, half from its start and half from its end. The default is 1 MiB.
	Capture *int
}

// ExecOptions describe a command, and the syncs around it.
type ExecOptions struct {
	Command
	// Env is added to the remote's environment. It travels only in the stream.
	Env map[string]string
	// Dir is relative to the remote workspace, or absolute, or starts with ~/.
	Dir string
	// Push, which is the default, sends local changes first. A conflict stays as it is, and the command still runs.
	Push *bool
	// Pull brings the remote's changes home afterwards, even if the command fails.
	Pull bool
	// Yes allows the push and the pull to delete most of a side's files.
	Yes bool
}

// Ran is how a command ended, and what the syncs around it did.
type Ran struct {
	seed.ExecResult
	// Stdout and Stderr are the command's own output as text, with U+FFFD for what is not UTF-8.
	Stdout, Stderr string
	// StdoutCut and StderrCut are set if the middle of the stream was left out.
	StdoutCut, StderrCut *Cut
	// Push and Pull are set if that step ran.
	Push, Pull *link.Result
}

func exec(ctx context.Context, l *openLink, o ExecOptions) (*Ran, error) {
	ran, err := l.client.run(ctx, o, func(run pullback.RunOptions) (*pullback.RunResult, error) {
		return pullback.Run(ctx, l.Link, run)
	})
	if err != nil {
		return nil, unfinished{error: err, ran: ran}
	}
	return ran, nil
}

// run gives start a request in the terms of the Go API, and captures the output.
// The result is nil unless the command ran to its end, which it may have done before an error.
func (c *client) run(ctx context.Context, o ExecOptions, start func(pullback.RunOptions) (*pullback.RunResult, error)) (_ *Ran, err error) {
	limit := *cmp.Or(o.Capture, new(defaultCapture))
	if limit < 0 || limit > maxCapture {
		return nil, usage("capture must be from 0 to 64 MiB", "take longer output through stdout and stderr")
	}
	stdout, stderr := capture{limit: limit}, capture{limit: limit}
	run := pullback.RunOptions{NoPush: !*cmp.Or(o.Push, new(true)), NoPull: !o.Pull, AllowConflicts: true, Yes: o.Yes}
	run.ExecOptions = seed.ExecOptions{
		Args: o.Args, Dir: o.Dir, Timeout: o.Timeout,
		Stdin: o.Stdin, Stdout: stdout.tee(o.Stdout), Stderr: stderr.tee(o.Stderr),
	}
	if run.Env, err = pairs(o.Env); err != nil {
		return nil, err
	}
	if o.Terminal != nil {
		if run.Terminal, err = c.terminal(ctx, *o.Terminal); err != nil {
			return nil, err
		}
		run.Terminal.Type = o.Env["TERM"]
	}
	steps, err := start(run)
	if steps.ExecResult == nil {
		return nil, err
	}
	ran := &Ran{ExecResult: *steps.ExecResult, Push: steps.Push, Pull: steps.Pull}
	ran.Stdout, ran.StdoutCut = stdout.text()
	ran.Stderr, ran.StderrCut = stderr.text()
	return ran, err
}

func pairs(env map[string]string) ([]string, error) {
	var list []string
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if strings.Contains(name, "=") {
			return nil, usage("the name of an environment variable has an =", "give the name and the value apart")
		}
		list = append(list, name+"="+env[name])
	}
	return list, nil
}

// terminal asks the client for a terminal's size, and passes on each new one until ctx ends.
func (c *client) terminal(ctx context.Context, handle shape.Handle) (*seed.Terminal, error) {
	ask := callback{method: "size", Handle: handle}
	resized := make(chan seed.WindowSize)
	terminal := &seed.Terminal{Resized: resized}
	if err := c.callStream(ctx, ask, &terminal.Size); err != nil {
		return nil, err
	}
	go func() {
		var size seed.WindowSize
		for c.call(ctx, ask, &size) == nil {
			select {
			case resized <- size:
			case <-ctx.Done():
			}
		}
	}()
	return terminal, nil
}

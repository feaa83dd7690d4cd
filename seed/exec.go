package seed

import (
	"context"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/rewind"
	"github.com/sow/sow/internal/engine/session"
	"github.com/sow/sow/internal/remote/protocol"
)

// ExitTimeout is the exit code of a command that ran out of time.
const ExitTimeout = 124

// ExecOptions describe a remote command.
type ExecOptions struct {
	// Args are the program and its arguments. No shell reads them.
	Args []string
	// Env holds NAME=VALUE pairs that are added to the remote's. They travel only in the stream.
	Env []string
	// Dir is relative to the remote workspace, or absolute, or starts with ~/.
	Dir string
	// Timeout ends the command's process group. 0 is no limit.
	Timeout time.Duration
	// Stdin may be nil. It is read ahead of the command, and one Read may outlast [Exec].
	Stdin io.Reader
	// Stdout and Stderr get the remote's bytes as they are, from one goroutine. Nil discards them.
	Stdout, Stderr io.Writer
	// Terminal, if set, gives the command one. All its output then goes to Stdout.
	Terminal *Terminal
}

// Terminal describes the terminal that a remote command runs in.
type Terminal struct {
	// Type is the command's TERM. Empty is xterm-256color.
	Type string
	// Size is the size at the start. Zero is 24 rows of 80 columns.
	Size WindowSize
	// Resized, which may be nil, has each new size.
	Resized <-chan WindowSize
	// Attach, which may be nil, is called once the remote is reached, and detach once
	// the command has ended, or is lost. In between, a local terminal is to be in raw mode.
	Attach func() (detach func(ExecResult, error))
}

// WindowSize is the size of a terminal, in characters.
type WindowSize struct {
	Rows    uint16 `json:"rows"`
	Columns uint16 `json:"columns"`
}

// ExecResult is how a command ended.
type ExecResult struct {
	// Exit is the command's code: 128+n after signal n, 127 if it was not
	// found, 126 if it could not be started, and [ExitTimeout] if TimedOut.
	Exit     int  `json:"exit"`
	TimedOut bool `json:"timed_out"`
}

// Check refuses options that no command can be run with.
func (o ExecOptions) Check() error {
	var message, next string
	switch {
	case len(o.Args) == 0:
		message, next = "there is no command to run", "name one, as in `sow exec -- make test`"
	case o.Timeout < 0:
		message, next = "the timeout is negative", "give one such as 90s or 10m"
	case slices.ContainsFunc(o.Env, func(pair string) bool { return strings.Index(pair, "=") < 1 }):
		message, next = "an environment variable lacks its name or its =", "write each as NAME=VALUE"
	case slices.ContainsFunc(o.Env, func(pair string) bool {
		return strings.HasPrefix(pair, "SPRITES_TOKEN=") || strings.HasPrefix(pair, "SPRITE_TOKEN=")
	}):
		message, next = "a Sprites token controls all your Sprites, and is never sent to a remote", "leave SPRITES_TOKEN and SPRITE_TOKEN out of --env and --env-file"
	case strings.Contains(strings.Join(slices.Concat(o.Args, o.Env), o.Dir), "\x00"):
		message, next = "a command cannot be given a NUL byte", "send such data to its standard input"
	default:
		return nil
	}
	return fault.New(fault.Usage, "usage", message, next)
}

// Exec runs a command on the remote. It neither pushes nor pulls, and other
// commands can use the workspace meanwhile. If ctx ends, the link is lost or
// output cannot be written, the command's process group is ended. A command that fails is no error.
func Exec(ctx context.Context, l *Link, o ExecOptions) (result ExecResult, err error) {
	if err := o.Check(); err != nil {
		return result, err
	}
	stdin := rewind.New(o.Stdin, maxUnanswered)
	err = session.Of(l).Call(ctx, func(ctx context.Context, peer *protocol.Peer, _ session.Snapshot) (err error) {
		if o.Terminal != nil && o.Terminal.Attach != nil {
			detach := o.Terminal.Attach()
			defer func() { detach(result, err) }()
		}
		o.Stdin = stdin.Reader()
		exited, err := execute(ctx, peer, o)
		if err != nil && fault.From(err).Class == fault.Failed {
			// Ctrl-C also kills the transport's client, and that may show before ctx ends.
			select {
			case <-ctx.Done():
			case <-time.After(500 * time.Millisecond):
			}
		}
		result = ExecResult{Exit: int(exited.Status), TimedOut: exited.TimedOut}
		if result.TimedOut {
			result.Exit = ExitTimeout
		}
		return err
	})
	return result, err
}

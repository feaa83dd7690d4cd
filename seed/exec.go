package seed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/copy/delta"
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
	err = converse(ctx, l, func(peer *protocol.Peer, _ *protocol.Welcome) error {
		e := execution{ExecOptions: o, peer: peer, untaken: make(chan struct{}, protocol.InputWindow)}
		exited, err := e.run(ctx)
		if err != nil && fault.From(err).Class == fault.Failed {
			// Ctrl-C also kills the transport's client, and that may show before ctx ends.
			select {
			case <-ctx.Done():
			case <-time.After(500 * time.Millisecond):
			}
		}
		if result = (ExecResult{Exit: int(exited.Status), TimedOut: exited.TimedOut}); result.TimedOut {
			result.Exit = ExitTimeout
		}
		return err
	})
	return result, err
}

// execution is the host's side of one command.
type execution struct {
	ExecOptions
	peer *protocol.Peer
	// untaken has an item for each piece of input that the remote has not confirmed.
	untaken chan struct{}
}

func (e *execution) run(ctx context.Context) (exited protocol.Exited, err error) {
	if err := e.peer.Put(protocol.KindExec, &protocol.Exec{Args: e.Args, Env: e.Env, Dir: e.Dir, Timeout: e.Timeout}); err != nil {
		return exited, err
	}
	feeding, stop := context.WithCancelCause(ctx)
	received := make(chan struct{})
	var helpers sync.WaitGroup
	helpers.Go(func() {
		if err := e.feed(feeding); err != nil {
			stop(err)
		}
		// Some transports keep the agent's input open when their client dies, so hanging up would not do.
		_ = e.peer.Put(protocol.KindStop, protocol.Empty)
	})
	helpers.Go(func() {
		<-feeding.Done()
		select {
		case <-received:
		case <-time.After(2 * protocol.StopGrace):
			e.peer.Abort(context.Cause(feeding))
		}
	})
	exited, err = e.receive(stop)
	close(received)
	stopped := context.Cause(feeding)
	stop(nil)
	helpers.Wait()
	return exited, cmp.Or(stopped, err)
}

// feed sends the input, and returns once ctx ends.
func (e *execution) feed(ctx context.Context) error {
	type piece struct {
		data protocol.Data
		err  error
	}
	pieces := make(chan piece, 1)
	buffer := make([]byte, 64<<10)
	for more := true; more; {
		select {
		case e.untaken <- struct{}{}:
		case <-ctx.Done():
			return nil
		}
		// A Read cannot be interrupted, so it is left behind if the command ends first.
		go func() {
			n, err := 0, io.EOF
			if e.Stdin != nil {
				n, err = io.ReadAtLeast(e.Stdin, buffer, 1)
			}
			pieces <- piece{buffer[:n], err}
		}()
		select {
		case p := <-pieces:
			if p.err != nil && !errors.Is(p.err, io.EOF) {
				return p.err
			}
			if err := e.peer.Put(protocol.KindStdin, &p.data); err != nil {
				return err
			}
			more = p.err == nil
		case <-ctx.Done():
			return nil
		}
	}
	<-ctx.Done()
	return nil
}

// receive delivers output until the command has ended. It calls stop if that fails.
func (e *execution) receive(stop context.CancelCauseFunc) (exited protocol.Exited, err error) {
	for err == nil {
		kind, body, recvErr := e.peer.Recv()
		switch {
		case recvErr != nil:
			err = recvErr
		case kind == protocol.KindExec:
			err = protocol.Decode(body, &exited)
			return exited, err
		case kind == protocol.KindStdout:
			err = deliver(e.Stdout, body, stop)
		case kind == protocol.KindStderr:
			err = deliver(e.Stderr, body, stop)
		case kind == protocol.KindTaken && len(e.untaken) > 0:
			<-e.untaken
		default:
			err = delta.Violation(fmt.Errorf("message %d while a command runs", kind))
		}
	}
	return exited, err
}

func deliver(to io.Writer, body []byte, stop context.CancelCauseFunc) error {
	var data protocol.Data
	err := protocol.Decode(body, &data)
	if err == nil && to != nil {
		if _, err := to.Write(data); err != nil {
			stop(err)
		}
	}
	return err
}

package seed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/sow/sow/internal/base/bufpool"
	"github.com/sow/sow/internal/copy/delta"
	"github.com/sow/sow/internal/engine/session"
	"github.com/sow/sow/internal/remote/protocol"
	"github.com/sow/sow/internal/remote/wire"
)

// execute runs a command on a channel. If it is to stop early, it still waits for the command's end, though not for long.
func execute(ctx context.Context, peer *protocol.Peer, o ExecOptions) (protocol.Exited, error) {
	request := protocol.Exec{Args: o.Args, Env: o.Env, Dir: o.Dir, Timeout: o.Timeout, Turn: session.TurnOf(ctx).ID()}
	if t := o.Terminal; t != nil {
		request.Terminal = protocol.WindowSize{Rows: cmp.Or(t.Size.Rows, 24), Columns: cmp.Or(t.Size.Columns, 80)}
		request.Env = append([]string{"TERM=" + cmp.Or(t.Type, "xterm-256color")}, o.Env...)
	}
	if err := peer.Put(protocol.KindExec, &request); err != nil {
		return protocol.Exited{}, err
	}
	if o.Terminal != nil {
		go followSize(peer, o.Terminal.Resized)
	}
	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	defer context.AfterFunc(running, func() {
		peer.Cancel()
		select {
		case <-peer.Done():
		case <-time.After(2 * protocol.StopGrace):
			peer.Abort(context.Cause(running))
		}
	})()
	// A Read cannot be interrupted, so this is left behind if the command ends first.
	go feed(peer, o.Stdin, stop)
	exited, err := receive(peer, o, stop)
	return exited, cmp.Or(context.Cause(running), err)
}

// feed sends the input until it or the channel ends. It calls stop if the input cannot be read.
func feed(peer *protocol.Peer, input io.Reader, stop context.CancelCauseFunc) {
	buffer := bufpool.Get(64 << 10)
	defer bufpool.Put(buffer)
	for {
		n, err := 0, io.EOF
		if input != nil {
			n, err = io.ReadAtLeast(input, buffer, 1)
		}
		if err != nil && !errors.Is(err, io.EOF) {
			stop(err)
			return
		}
		if peer.Put(protocol.KindStdin, new(protocol.Data(buffer[:n]))) != nil || n == 0 {
			return
		}
	}
}

// followSize passes each new size of the terminal on, until the channel ends.
func followSize(peer *protocol.Peer, sizes <-chan WindowSize) {
	for {
		select {
		case size, open := <-sizes:
			if !open || peer.Put(protocol.KindResize, new(protocol.WindowSize(size))) != nil {
				return
			}
		case <-peer.Done():
			return
		}
	}
}

// receive delivers output until the command has ended. It calls stop if the output cannot be written.
func receive(peer *protocol.Peer, o ExecOptions, stop context.CancelCauseFunc) (exited protocol.Exited, err error) {
	outputs := map[wire.Kind]io.Writer{protocol.KindStdout: o.Stdout, protocol.KindStderr: o.Stderr}
	for {
		kind, body, err := peer.Recv()
		if err != nil {
			return exited, err
		}
		if kind == protocol.KindExec {
			err = protocol.Decode(body, &exited)
			return exited, err
		}
		output, isOutput := outputs[kind]
		if !isOutput {
			return exited, delta.Violation(fmt.Errorf("message %d while a command runs", kind))
		}
		var data protocol.Data
		if err := protocol.Decode(body, &data); err != nil {
			return exited, err
		}
		if output == nil {
			continue
		}
		if _, err := output.Write(data); err != nil {
			stop(err)
		}
	}
}

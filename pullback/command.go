package pullback

import (
	"context"
	"errors"
	"io"
	"sync"
	"syscall"

	"github.com/sow/sow/internal/engine/session"
	"github.com/sow/sow/seed"
)

// command is the remote command of a [Run]. It may be sent before its push is over, which the agent then waits for.
type command struct {
	// send starts the call, once.
	send   func()
	cancel context.CancelFunc
	call   sync.WaitGroup
	// release lets its output through, once.
	release func()
	result  seed.ExecResult
	err     error
	// broken means that the reader of its output has gone.
	broken bool
}

func newCommand(ctx context.Context, l *Link, o seed.ExecOptions) *command {
	c, released := new(command), make(chan struct{})
	ctx, c.cancel = context.WithCancel(ctx)
	c.release = sync.OnceFunc(func() { close(released) })
	for _, output := range []*io.Writer{&o.Stdout, &o.Stderr} {
		if *output != nil {
			*output = commandOutput{*output, released, &c.broken}
		}
	}
	c.send = sync.OnceFunc(func() {
		// From here, so that the push and the command of a turn reach the same agent.
		releaseLease := session.Of(l).Client.Lease.Keep()
		c.call.Go(func() {
			defer releaseLease()
			c.result, c.err = seed.Exec(ctx, l, o)
		})
	})
	return c
}

// run returns how the command ended. A reader who has had enough, as in `sow exec -- yes | head`, is no error.
func (c *command) run() (seed.ExecResult, error) {
	c.send()
	c.release()
	c.call.Wait()
	if c.broken && errors.Is(c.err, syscall.EPIPE) {
		return seed.ExecResult{Exit: ExitBrokenPipe}, nil
	}
	return c.result, c.err
}

// abandon takes back a command that was sent and not run.
func (c *command) abandon() {
	c.cancel()
	c.release()
	c.call.Wait()
}

// commandOutput waits until the push has been reported, and notes that its reader has gone.
type commandOutput struct {
	to       io.Writer
	released <-chan struct{}
	broken   *bool
}

func (w commandOutput) Write(p []byte) (int, error) {
	<-w.released
	n, err := w.to.Write(p)
	if errors.Is(err, syscall.EPIPE) {
		*w.broken = true
	}
	return n, err
}

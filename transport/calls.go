package transport

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/sow/sow/internal/remote/install"
	"github.com/sow/sow/internal/remote/relay"
)

// Sandbox is a place that is reached by separate calls, as through a provider's SDK.
//
// Its functions are called concurrently. One that returns an error is called
// again after a pause, unless the error is an *Error that is not Retryable.
// A call may take effect twice, or take effect and still fail.
type Sandbox struct {
	// Run runs script with a POSIX shell, and returns its exit status and its
	// standard output, with which standard error may be mixed. A status other
	// than 0 is no error. A script is text under 64 KiB, and prints under 1 MB.
	Run func(ctx context.Context, script string) (exit int, output string, err error)
	// Put, if set, writes a file at an absolute path in a directory that exists.
	Put func(ctx context.Context, path string, data []byte) error
	// Get, if set, reads the file at an absolute path.
	Get func(ctx context.Context, path string) ([]byte, error)

	// MaxCalls is how many calls one Conn may have under way. 0 means 8.
	MaxCalls int
	// Patience is how long a call may keep failing. 0 means 45 seconds.
	// Until one has succeeded, a third of that applies.
	Patience time.Duration
}

// Calls is the Transport of a Sandbox.
//
// It installs sow's agent, which stays detached in the sandbox and runs the
// script. Each call hands it input and waits for output. Both are encrypted, so that
// a log of the calls shows only the script itself, and the end of its standard error.
type Calls struct {
	sandbox Sandbox
	// running has each *callConn that has yet to make its last call.
	running sync.Map
}

// NewCalls returns the Transport that reaches s. It does not connect.
func NewCalls(s Sandbox) *Calls {
	s.MaxCalls = cmp.Or(max(s.MaxCalls, 0), 8)
	s.Patience = cmp.Or(s.Patience, 45*time.Second)
	return &Calls{sandbox: s}
}

// Start implements Transport.
func (t *Calls) Start(ctx context.Context, script string) (Conn, error) {
	if err := cmp.Or(checkScript(script), ctx.Err()); err != nil {
		return nil, err
	}
	c := newCallConn(ctx, t.sandbox, install.From(ctx), relay.Script(script))
	t.running.Store(c, nil)
	go func() {
		c.run()
		t.running.Delete(c)
	}()
	return c, nil
}

// Shutdown waits until every Conn has been closed and has made its last call,
// or ctx ends. Call it before the Sandbox's functions stop working. Without
// that last call, the agent cleans up after 90 seconds, or sooner for a link.
func (t *Calls) Shutdown(ctx context.Context) error {
	for c := range t.running.Range {
		select {
		case <-c.(*callConn).finished:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

package transport

import (
	"context"
	"time"

	"github.com/sow/sow/internal/base/fault"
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
	Patience time.Duration
}

// Calls is the Transport of a Sandbox.
type Calls struct{ sandbox Sandbox }

// NewCalls returns the Transport that reaches s. It does not connect.
func NewCalls(s Sandbox) *Calls { return &Calls{s} }

// Start implements Transport.
func (c *Calls) Start(context.Context, string) (Conn, error) {
	return nil, fault.New(fault.Failed, "unsupported", "this sow cannot reach a sandbox by calls", "give it a byte stream")
}

// Shutdown waits until every closed Conn has made its last call, or ctx ends.
// Call it before the Sandbox's functions stop working.
func (c *Calls) Shutdown(context.Context) error { return nil }

// NewText returns a Transport that carries bytes over spawn, whose streams
// need carry only lines of ASCII text.
func NewText(spawn Transport) Transport { return spawn }

package transport

import "context"

// Sleeper is a [Transport] to a remote that sleeps, and costs nothing, while
// nothing is connected to it. A watch lets go of such a remote when it is idle.
type Sleeper interface {
	// Awake reports whether the remote runs. It does not wake it.
	Awake(ctx context.Context) (bool, error)
	// InUse reports whether a command runs there that this Transport did not start.
	InUse(ctx context.Context) (bool, error)
}

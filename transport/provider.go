package transport

import (
	"context"

	"github.com/sow/sow/link"
)

// Provisioner is a [Transport] to a machine that may not exist yet. A seed calls it before anything runs there.
type Provisioner interface {
	// Platform is the machine's GOOS/GOARCH, or empty if that is unknown.
	// A seed makes sure that it has an agent for it before it calls Provision.
	Platform() string
	// Provision creates the machine if it is missing, and configures it. Every seed calls it.
	Provision(ctx context.Context, o ProvisionOptions) (Provision, error)
}

// ProvisionOptions adjust [Provisioner.Provision].
type ProvisionOptions struct {
	// DryRun describes the machine, and changes nothing.
	DryRun bool
}

// Provision is what a [Provisioner] found and did. A seed reports it even with an error.
type Provision struct {
	// Machine is nil if it is not known to exist, except in a dry run.
	Machine *link.Machine
	// Missing means that a dry run found no machine.
	Missing bool
	// Checkpoint asks for a first-run checkpoint, for which the Transport must be a [Checkpointer].
	Checkpoint bool
	// Notes go into the seed's result.
	Notes []link.Note
	// Release, if set, is called when the seed is over, so that the provider can hold a lock until then.
	Release func()
}

// Checkpointer is a [Provisioner] whose machine's disk can be saved. A seed
// saves it once: after the setup command, and before secrets are sent.
type Checkpointer interface {
	Provisioner
	// FindCheckpoint returns the id of the oldest checkpoint with that comment, or "".
	FindCheckpoint(ctx context.Context, comment string) (id string, err error)
	// Checkpoint saves the disk.
	Checkpoint(ctx context.Context, comment string) (id string, err error)
}

// FirstRunComment is the comment by which a seed finds its checkpoint again.
const FirstRunComment = "sow first run"

// Sleeper is a [Transport] to a remote that sleeps, and costs nothing, while
// nothing is connected to it. A watch lets go of such a remote when it is idle.
type Sleeper interface {
	// Awake reports whether the remote runs. It does not wake it.
	Awake(ctx context.Context) (bool, error)
	// InUse reports whether a command runs there that this Transport did not start.
	InUse(ctx context.Context) (bool, error)
}

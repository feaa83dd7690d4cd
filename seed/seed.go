// Package seed copies a local workspace to a remote, and keeps it current.
//
// A [Link] joins one workspace to one target, and remembers the last state that
// both had: its baseline. [Seed] makes the first copy, and [Push] sends what has
// changed since. Neither overwrites a remote edit. Package pullback brings those home.
//
// Every error is an [*Error]. A path that needs a decision is no error: see [Result].
package seed

import (
	"context"
	"io"
	"time"

	"github.com/sow/sow/internal/engine/host"
	"github.com/sow/sow/internal/engine/report"
	"github.com/sow/sow/internal/engine/session"
	"github.com/sow/sow/link"
)

// The types that this package shares with the others. Package link documents them.
type (
	// Link is an open link: see [link.Link].
	Link = link.Link
	// Settings are the selection and options that a link remembers: see [link.Settings].
	Settings = link.Settings
	// SpriteSettings are those of a sprite:// target: see [link.SpriteSettings].
	SpriteSettings = link.SpriteSettings
	// Network is a Sprite's egress policy: see [link.Network].
	Network = link.Network
	// Privileges is a Sprite's privilege policy: see [link.Privileges].
	Privileges = link.Privileges
	// Secret is a file that is sent with mode 0600 and never pulled: see [link.Secret].
	Secret = link.Secret
	// Result is what an operation did: see [link.Result].
	Result = link.Result
	// Progress is how far an operation has come: see [link.Progress].
	Progress = link.Progress
	// Error is a failure with a stable code and a next step: see [link.Error].
	Error = link.Error
)

// Options adjust a seed or a push.
type Options struct {
	// DryRun reports what would be sent, and sends nothing.
	DryRun bool
	// Yes allows the deletion of most of the remote's files, and the first copy of a home directory or one above it.
	Yes bool
	// Adopt takes over a directory that is not this link's. It keeps what
	// matches, and reports files that differ as conflicts. Two checkouts start from
	// the newest commit that they share, and only what commits have deleted since is deleted.
	Adopt bool
	// Switch moves the remote's git HEAD, index and files to the local branch.
	Switch bool
	// ForCommand means that a command is to run next. A fork then gets nothing. A mirror whose
	// files may not be mixed gets nothing either, and the push fails only if it has changes for it.
	ForCommand bool
	// FromOrigin has the remote fetch what it can from a public git origin.
	FromOrigin bool
	// Removed is how many files recent pushes deleted. They count toward the need for Yes.
	Removed int
	// FilesOnly makes a seed leave out the rest of a first run: creating a Sprite, its policy, setup and checkpoint.
	FilesOnly bool
	// SetupOutput gets what the setup command prints. If it is nil, a failure quotes the end of that.
	SetupOutput io.Writer
	// SetupTimeout ends the setup command. 0 is no limit.
	SetupTimeout time.Duration

	// holdSecrets keeps the link's secrets home, since a checkpoint is still to be taken.
	holdSecrets bool
	// defersHistory means that a push will follow, for the older part of the history.
	defersHistory bool
	// silent means that no progress is shown, since a command's output is.
	silent bool
	// fanOut is shared with the pushes that run beside this one.
	fanOut *host.FanOut
}

// Seed copies the workspace to a target that is missing or empty. Run again,
// it finishes a copy that was interrupted, or is a [Push].
//
// It is all of a sandbox's first run. Before the copy it creates a Sprite that
// is missing, and applies its policy. After it, it runs the setup command once,
// and takes the checkpoint, if the settings ask for those. Secrets follow the checkpoint.
func Seed(ctx context.Context, l *Link, o Options) (*Result, error) {
	if err := guardHome(l, o); err != nil {
		return &report.New(l.Name(), l.Target()).Result, err
	}
	if o.FilesOnly {
		return run(ctx, session.Of(l), o, true)
	}
	return (&firstRun{session: session.Of(l), link: l, options: o}).run(ctx)
}

// Push sends local changes. A path that the remote changed too is a conflict, and stays as it is there.
func Push(ctx context.Context, l *Link, o Options) (*Result, error) {
	if err := guardHome(l, o); err != nil {
		return &report.New(l.Name(), l.Target()).Result, err
	}
	return run(ctx, session.Of(l), o, false)
}

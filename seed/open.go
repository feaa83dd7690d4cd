package seed

import (
	"time"

	"github.com/sow/sow/internal/engine/session"
	"github.com/sow/sow/internal/sprites"
	"github.com/sow/sow/link"
	"github.com/sow/sow/transport"
)

// LinkOptions say which link to open, and how.
type LinkOptions struct {
	// Dir is the workspace, or a directory in it. Empty is the current one.
	Dir string
	// Name chooses among several links.
	Name string
	// ScopeKey is the agent's or session's id, from which a sprite:// target with no name derives one.
	ScopeKey string
	// StateDir replaces $SOW_STATE_DIR and the default state directory.
	StateDir string
	// Settings are added to the link's, which remembers them.
	Settings Settings
	// Credentials reach a provider's API, in place of the environment's. They are never stored.
	Credentials link.Credentials
	// Progress is told how operations go, one call at a time. It may be nil, and must not use the link.
	Progress func(Progress)

	// Transport, if set, is how the remote is reached, in place of the way that the
	// target names. The target is then sandbox://LABEL/PATH, or just the absolute remote path.
	Transport transport.Transport
	// FollowEvents is for a link that stays open. Both sides then watch their files,
	// so that each push or pull after the first looks only at what has changed.
	FollowEvents bool
	// IdleTimeout, unless zero, ends a connection that nothing has used for that
	// long, so that a sandbox can sleep. The next call connects again.
	IdleTimeout time.Duration
}

func (o LinkOptions) session() session.Options {
	provider := sprites.Provider{ScopeKey: o.ScopeKey, Credentials: o.Credentials}
	return session.Options{
		Dir: o.Dir, Name: o.Name, StateDir: o.StateDir, Settings: o.Settings, Progress: o.Progress,
		Transport: o.Transport, FollowEvents: o.FollowEvents, IdleTimeout: o.IdleTimeout,
		Providers: map[transport.Kind]session.Provider{transport.Sprite: provider},
	}
}

// Open opens an existing link of the workspace at or above o.Dir. It does not connect.
func Open(o LinkOptions) (*Link, error) { return session.Open(o.session()) }

// OpenAll opens all the links of the workspace at or above o.Dir, but for those that are retired.
func OpenAll(o LinkOptions) ([]*Link, error) { return session.OpenAll(o.session()) }

// Join opens the link from the directory o.Dir to target, or prepares a new
// one, which exists once [Seed] has gone ahead. It does not connect.
func Join(o LinkOptions, target string) (*Link, error) { return session.One(JoinAll(o, target)) }

// JoinAll is [Join] for several targets.
func JoinAll(o LinkOptions, targets ...string) ([]*Link, error) {
	return session.Join(o.session(), targets...)
}

// Unlinked opens the directory o.Dir with no target, for the operations that need only its selection.
func Unlinked(o LinkOptions) (*Link, error) { return session.Unlinked(o.session()) }

package seed

import (
	"context"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/engine/session"
	"github.com/sow/sow/internal/remote/protocol"
	"github.com/sow/sow/link"
)

// maxUnanswered is how much of a call's input is kept for a second try.
// A call reads no more before it hears from the remote, unless that compresses well.
const maxUnanswered = protocol.CallWindow + 2<<20

// call runs talk on a channel of its own, which is given up if ctx ends.
func call(ctx context.Context, l *Link, talk func(*protocol.Peer, session.Snapshot) error) error {
	return session.Of(l).Call(ctx, func(ctx context.Context, peer *protocol.Peer, now session.Snapshot) error {
		defer context.AfterFunc(ctx, func() { peer.Abort(context.Cause(ctx)) })()
		return talk(peer, now)
	})
}

// callToChange is call for a request that changes the remote's files. talk is told how
// the remote is to keep what that displaces, which is then logged as an operation of the given kind.
func callToChange(ctx context.Context, l *Link, kind string, talk func(*protocol.Peer, protocol.Keeping) (protocol.Displaced, error)) error {
	return call(ctx, l, func(peer *protocol.Peer, now session.Snapshot) error {
		if now.Settings.Access() == link.ReadOnly {
			return fault.New(fault.Refused, "read_only", "the link "+l.Name()+" is a read-only copy; nothing was changed",
				"change that with `sow link edit --access rw`")
		}
		return session.Of(l).Displace(kind, now, func(keeping protocol.Keeping) (protocol.Displaced, error) { return talk(peer, keeping) })
	})
}

package seed

import (
	"context"

	"github.com/sow/sow/internal/fault"
	"github.com/sow/sow/internal/protocol"
	"github.com/sow/sow/internal/session"
)

// converse greets the remote, and then runs talk without the workspace's lock,
// which nothing that leaves the baseline alone needs. talk must heed ctx.
func converse(ctx context.Context, l *Link, talk func(*protocol.Peer, *protocol.Welcome) error) error {
	s := session.Of(l)
	var welcome *protocol.Welcome
	_, err := s.Do(ctx, session.Operation{Connect: true, ReadsOnly: true}, func(*Result) (err error) {
		welcome, err = s.Greet(ctx)
		return err
	})
	if err != nil {
		return err
	}
	if err = talk(s.Peer(), welcome); err != nil {
		s.Peer().Abort(err)
		s.Disconnect()
		if ctx.Err() != nil {
			err = ctx.Err()
		}
	}
	return fault.Typed(err)
}

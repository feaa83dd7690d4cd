package seed

import (
	"context"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/engine/report"
	"github.com/sow/sow/internal/engine/session"
	"github.com/sow/sow/internal/remote/protocol"
)

// converse greets the remote, and then runs talk without the workspace's lock,
// which nothing that leaves the baseline alone needs. talk must heed ctx.
func converse(ctx context.Context, l *Link, talk func(*protocol.Peer, *protocol.Welcome) error) error {
	s := session.Of(l)
	var welcome *protocol.Welcome
	_, err := s.Do(ctx, session.Operation{Connect: true, ReadsOnly: true}, func(*report.Draft) (err error) {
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

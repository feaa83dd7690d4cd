package agent

import (
	"context"
	"fmt"

	"github.com/sow/sow/internal/copy/delta"
	"github.com/sow/sow/internal/git/gitsync"
	"github.com/sow/sow/internal/remote/protocol"
	"github.com/sow/sow/internal/remote/wire"
)

// handler answers a request, given its body.
type handler func(s *server, ctx context.Context, body []byte) error

// syncRequests are served only in a sync.
var syncRequests = map[wire.Kind]handler{
	protocol.KindHello:    decoded((*server).hello),
	protocol.KindPing:     (*server).ping,
	protocol.KindBaseline: decoded((*server).setBaseline),
	protocol.KindBegin:    decoded((*server).begin),
	protocol.KindScan:     decoded((*server).scan),
	protocol.KindWatch:    decoded((*server).watch),
	protocol.KindAssume:   decoded((*server).assume),
	protocol.KindProceed:  decoded((*server).proceed),
	protocol.KindPeek:     decoded((*server).peek),
	protocol.KindPush:     decoded((*server).push),
	protocol.KindFetch:    decoded((*server).fetch),
	protocol.KindKept:     decoded((*server).serveKept),
	protocol.KindGit:      (*server).git,
}

// callRequests are served in a call too.
var callRequests = map[wire.Kind]handler{
	protocol.KindExec:    decoded((*server).exec),
	protocol.KindRead:    decoded((*server).read),
	protocol.KindWrite:   decoded((*server).write),
	protocol.KindStat:    decoded((*server).stat),
	protocol.KindList:    decoded((*server).list),
	protocol.KindMkdir:   decoded((*server).mkdir),
	protocol.KindRemove:  decoded((*server).remove),
	protocol.KindRename:  decoded((*server).rename),
	protocol.KindSecrets: decoded((*server).secrets),
}

func decoded[T any](answer func(*server, context.Context, *T) error) handler {
	return func(s *server, ctx context.Context, body []byte) error {
		request := new(T)
		if err := protocol.Decode(body, request); err != nil {
			return err
		}
		return answer(s, ctx, request)
	}
}

// handle answers a request by the first of the tables that has its kind.
func (s *server) handle(ctx context.Context, kind wire.Kind, body []byte, tables ...map[wire.Kind]handler) error {
	for _, requests := range tables {
		if answer, ok := requests[kind]; ok {
			return answer(s, ctx, body)
		}
	}
	return delta.Violation(fmt.Errorf("request %d", kind))
}

func (s *server) ping(context.Context, []byte) error {
	return s.peer.Put(protocol.KindPing, protocol.Empty)
}

func (s *server) git(ctx context.Context, body []byte) error {
	return gitsync.Serve(ctx, s.peer.Git(), s.root, body)
}

package session

import (
	"context"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/remote/protocol"
	"github.com/sow/sow/link"
)

// Turn is a push, a command and perhaps a pull that share their round trips. The
// command goes out first, and the agent holds it until the push is in place. The
// push goes by how the remote last stood, which the agent checks, and the pull by
// what the agent reports as the command ends. A nil Turn shares nothing.
type Turn struct {
	id uint64
	// allows reports whether the command may run after a push with that result.
	allows func(*link.Result) bool
	pulls  bool
	// assumed means that the push did not greet the remote, and started that the command was let go.
	assumed, started bool
}

type turnKey struct{}

// NewTurn returns a turn, and the context that its calls must be given. It is nil unless the link stays open.
func (s *Session) NewTurn(ctx context.Context, allows func(*link.Result) bool, pulls bool) (context.Context, *Turn) {
	if !s.options.FollowEvents {
		return ctx, nil
	}
	t := &Turn{id: s.turns.Add(1), allows: allows, pulls: pulls}
	return context.WithValue(ctx, turnKey{}, t), t
}

// TurnOf returns the turn that a call belongs to, or nil.
func TurnOf(ctx context.Context) *Turn {
	t, _ := ctx.Value(turnKey{}).(*Turn)
	return t
}

// ID returns what names the turn to the agent, or 0.
func (t *Turn) ID() uint64 {
	if t == nil {
		return 0
	}
	return t.id
}

// Started reports whether the push has let the command go.
func (t *Turn) Started() bool { return t != nil && t.started }

func (t *Turn) pushing() bool { return t != nil && !t.started }

// WithPush returns what a transfer that is the last of the push's work is to
// carry. If the agent then names no problem, the push must call [Turn.StartedBy].
func (t *Turn) WithPush(op *Operation) protocol.Proceed {
	if !t.pushing() || !t.allows(&op.Result.Result) {
		return protocol.Proceed{}
	}
	return op.Remote.Proceed(t.id, t.pulls)
}

// StartedBy takes note that m has taken effect, unless it is zero.
func (t *Turn) StartedBy(op *Operation, m protocol.Proceed) {
	if m.Turn != 0 {
		t.started = true
		op.Remote.Started(m)
	}
}

// around runs an operation of the turn. If that is the push, it then starts the command.
func (t *Turn) around(ctx context.Context, op *Operation, run func(context.Context, *Operation) error) (err error) {
	if !t.pushing() {
		return run(ctx, op)
	}
	if t.assumed, err = op.Remote.Assume(); err != nil {
		return err
	}
	if err := run(ctx, op); err != nil || t.started {
		return err
	}
	// Where the command is not to run, this starts none. Its answer still shows that what was assumed holds.
	m := t.WithPush(op)
	if err := op.Remote.StartCommand(ctx, m); err != nil {
		return err
	}
	t.StartedBy(op, m)
	return nil
}

// misled reports that the push may have failed only because of what it assumed.
func (t *Turn) misled(err error) bool {
	return t.pushing() && t.assumed && err != nil && (fault.Is(err, protocol.CodeStale) || fault.From(err).Class == fault.Refused)
}

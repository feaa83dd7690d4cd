package session

import (
	"context"
	"errors"
	"reflect"
	"time"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/engine/authorship"
	"github.com/sow/sow/internal/engine/host"
	"github.com/sow/sow/internal/engine/ledger"
	"github.com/sow/sow/internal/engine/report"
	"github.com/sow/sow/internal/engine/secrets"
	"github.com/sow/sow/internal/git/gitsync"
	"github.com/sow/sow/internal/remote/client"
	"github.com/sow/sow/internal/remote/relay"
	"github.com/sow/sow/internal/state/journal"
	"github.com/sow/sow/internal/state/undo"
	"github.com/sow/sow/link"
)

// syncState is what a link's syncs hand on to each other.
type syncState struct {
	remote *client.Remote
	undo   *undo.Log
	pulled *undo.Pulled
	// baseline is nil until it has been read.
	baseline *journal.Journal
	// last is the latest operation, or nil, and position the baseline's at its end.
	last     *Operation
	position int64
	// tidied is when the store and the undo data were last checked.
	tidied time.Time
	// watched means that a watch runs on the link, so that the agent is to tell of changes.
	watched bool
	// disturbances counts the times that the link was changed by anything but a watch.
	disturbances int
	clashes      Clashes
}

// Mode says how to run one operation.
type Mode struct {
	// Connect starts dialling at once, so that it overlaps with local work.
	Connect bool
	// Resumable means that the operation may be run again from wherever its connection was lost.
	Resumable bool
	// FanOut, if set, is shared with pushes to the workspace's other links, which run beside this one.
	FanOut *host.FanOut
}

// Do runs one operation, once those before it are done, under the workspace's lock
// and with the link's state up to date. It returns the result with the connection's traffic added.
func (s *Session) Do(ctx context.Context, mode Mode, run func(context.Context, *Operation) error) (*link.Result, error) {
	start, before := time.Now(), s.Client.Traffic()
	result := report.New(s.name, s.target.String())
	err := s.queued(ctx, func(ctx context.Context) error {
		defer s.Client.Hold()()
		if !mode.Resumable {
			defer s.Client.Lease.Keep()()
		}
		remote := s.state.remote
		err := s.do(ctx, mode, result, run)
		if TurnOf(ctx).misled(err) {
			remote.Reset(err)
			result = report.New(s.name, s.target.String())
			err = s.do(ctx, mode, result, run)
		}
		// One that keeps the lease has not reached the remote. One that connects at once does nothing before that.
		if errors.Is(err, relay.ErrLapsed) && mode.Connect {
			remote.Reset(err)
			result = result.Resumed()
			err = s.do(ctx, mode, result, run)
		}
		s.reportCache(result)
		// The conversation may have stopped anywhere. A refusal comes between exchanges, and a watch listens on for what lifts it.
		if err != nil && (!s.state.watched || fault.From(err).Class != fault.Refused) {
			remote.Reset(err)
		}
		if s.state.watched && s.state.last != nil {
			// If this fails the channel has ended, which the watch hears of.
			_ = remote.Listen()
		}
		return err
	})
	after := s.Client.Traffic()
	result.Sent = after.Sent - before.Sent
	result.Received = after.Received - before.Received
	result.Seconds = time.Since(start).Seconds()
	return &result.Result, s.fitSteps(&result.Result, err)
}

// queued runs work while no other sync of the link runs.
func (s *Session) queued(ctx context.Context, work func(context.Context) error) error {
	return s.Use(ctx, func(ctx context.Context) error {
		select {
		case s.syncing <- struct{}{}:
			defer func() { <-s.syncing }()
			return work(ctx)
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	})
}

func (s *Session) do(ctx context.Context, mode Mode, result *report.Draft, run func(context.Context, *Operation) error) error {
	if mode.Connect && !isAutomatic(ctx) {
		now, err := s.Load()
		if err != nil {
			return err
		}
		s.Client.Dial(s.route(now))
	}
	lock := s.Host.Lock
	if mode.FanOut != nil {
		lock = s.Host.LockShared
	}
	unlock, err := lock(ctx, s.waiting)
	if err != nil {
		return err
	}
	defer unlock()
	ctx, handOver := gitsync.WithHandOver(ctx)
	defer handOver()
	op, err := s.start(ctx, mode, result)
	if err != nil {
		return err
	}
	defer s.finish(op)
	defer op.Remote.Interruptible(ctx)()
	if err := op.Ledger.RecoverLocal(ctx); err != nil {
		return err
	}
	if err := TurnOf(ctx).around(ctx, op, run); err != nil {
		return err
	}
	op.rescue()
	return nil
}

// start reads what other commands may have changed, and puts an operation's parts together.
func (s *Session) start(ctx context.Context, mode Mode, result *report.Draft) (*Operation, error) {
	now, err := s.Load()
	if err != nil {
		return nil, err
	}
	state := &s.state
	if state.baseline == nil {
		state.baseline, err = journal.Open(now.Link.Dir, s.Host.Tree.Known)
	} else {
		err = state.baseline.Refresh()
	}
	if err != nil {
		state.baseline = nil
		return nil, err
	}
	op := &Operation{
		Snapshot: now, Mode: mode, Host: s.Host, Remote: state.remote, Baseline: state.baseline, Undo: state.undo,
		Progress: s.Progress, Result: result, Automatic: isAutomatic(ctx), FollowsEvents: s.options.FollowEvents || state.watched,
	}
	op.Ledger = &ledger.Ledger{
		Link: op.Link, Baseline: op.Baseline, Undo: op.Undo, Host: op.Host, Remote: op.Remote, Scan: op.Scan, Git: op.SelectedGit,
		Authorship: authorship.Records{Tree: op.Host.Tree, Store: op.Host.Store, Pulled: state.pulled},
	}
	op.Secrets = &secrets.Sender{Link: op.Link, Baseline: op.Baseline, Remote: op.Remote}
	if err := op.Ledger.Load(); err != nil {
		return nil, err
	}
	op.Remote.Start(client.Terms{
		Hello: now.hello(), Route: s.route(now), Baseline: op.Baseline, UseNews: op.Automatic,
		Assumes: TurnOf(ctx).pushing(), AfterTurn: TurnOf(ctx).ID(),
		Waiting: func() { s.Progress.Phase(link.PhaseConnecting) },
	}, !op.Ledger.Interrupted())
	if last := state.last; last != nil && (state.position != op.Baseline.Position() || !reflect.DeepEqual(last.Settings, op.Settings)) {
		state.disturbances++
	}
	if op.Automatic {
		op.Clashes = state.clashes.keep(op.Remote)
	}
	return op, nil
}

// finish keeps the store and the undo data within their bounds.
func (s *Session) finish(op *Operation) {
	state := &s.state
	if !op.Automatic {
		state.disturbances++
	}
	op.Ledger.NoteRoot()
	state.last, state.position = op, op.Baseline.Position()
	// Opening the store again reads all its index, which is too much for each operation of a link that stays open.
	if op.FollowsEvents && time.Since(state.tidied) < time.Minute {
		s.Host.Store.Refresh()
		return
	}
	state.tidied = time.Now()
	s.Host.TrimStore()
	_ = state.undo.Expire()
}

package client

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/sow/sow/internal/copy/delta"
	"github.com/sow/sow/internal/remote/protocol"
	"github.com/sow/sow/internal/state/journal"
	"github.com/sow/sow/manifest"
)

// Remote is the other end of a link's syncs: their channel, and what the agent
// has said on it. It serves one operation at a time, which starts with [Remote.Start].
type Remote struct {
	Terms
	client *Client
	// peer is nil until the channel is open. It is atomic for [Remote.Abort].
	peer atomic.Pointer[protocol.Peer]
	// Welcome is how the remote stands, or nil if it must be asked. Operations keep it up to date.
	Welcome *protocol.Welcome
	// asked means that a greeting is on its way.
	asked bool
	// baseline is the root hash of the remote's copy.
	baseline manifest.Hash
	listener
	turnState
}

// Terms are what one operation asks of the remote.
type Terms struct {
	Hello    protocol.Hello
	Route    func() (Route, error)
	Baseline *journal.Journal
	// UseNews has the operation go by what the agent has told unasked, where that is current, in place of asking.
	UseNews bool
	// Assumes has the operation go by the last welcome, which it must have checked with [Remote.Assume].
	Assumes bool
	// AfterTurn is the turn whose command has ended just before the operation, or 0.
	AfterTurn uint64
	// Waiting is called before the operation waits for the remote's greeting.
	Waiting func()
}

// NewRemote returns the remote that a client reaches.
func NewRemote(c *Client) *Remote {
	return &Remote{client: c, listener: listener{heard: make(chan struct{}, 1)}}
}

// Start begins an operation. settled says that the last one finished.
func (r *Remote) Start(t Terms, settled bool) {
	r.Terms, r.consulted = t, false
	// A channel that has ended is replaced when it is needed.
	_ = r.Hear()
	current := r.Welcome != nil && r.Welcome.Generation == t.Baseline.Generation && settled && !r.pending
	if !current || !t.UseNews && !t.Assumes {
		r.Welcome = nil
	}
}

// Connect opens the channel, unless it is open.
func (r *Remote) Connect(ctx context.Context) error {
	if r.Peer() != nil {
		return nil
	}
	peer, err := r.client.Open(ctx, r.Route, protocol.SyncWindow)
	if err != nil {
		return err
	}
	peer.Notify(r.heard)
	r.peer.Store(peer)
	return context.Cause(ctx)
}

// Peer returns the channel, which [Remote.Connect] must have opened.
func (r *Remote) Peer() *protocol.Peer { return r.peer.Load() }

// Platform returns the remote's, or "" if that is not known.
func (r *Remote) Platform() string { return r.client.Platform() }

// Abort fails all that waits on the channel. Any goroutine may call it.
func (r *Remote) Abort(cause error) {
	if peer := r.Peer(); peer != nil {
		peer.Abort(cause)
	}
}

// Interruptible aborts the channel if ctx ends, until the function that it returns is called.
func (r *Remote) Interruptible(ctx context.Context) (release func() bool) {
	return context.AfterFunc(ctx, func() { r.Abort(context.Cause(ctx)) })
}

// Reset gives up a conversation that may have stopped anywhere. The next request opens a new channel.
func (r *Remote) Reset(cause error) {
	r.Abort(cause)
	r.peer.Store(nil)
	r.Welcome, r.asked = nil, false
	r.request, r.news = 0, nil
	r.started, r.report = protocol.Proceed{}, nil
}

// Ask sends the greeting, if one is due, without waiting for the answer. It reports whether an answer is to come.
func (r *Remote) Ask(ctx context.Context) (bool, error) {
	if err := r.Connect(ctx); err != nil || r.asked || r.Welcome != nil {
		return r.asked, err
	}
	r.asked = true
	return true, r.Peer().Put(protocol.KindHello, &r.Hello)
}

// Greet returns how the remote stands.
func (r *Remote) Greet(ctx context.Context) (*protocol.Welcome, error) {
	r.consulted = true
	if asked, err := r.Ask(ctx); err != nil || !asked {
		return r.Welcome, err
	}
	r.Waiting()
	welcome := new(protocol.Welcome)
	if err := r.Peer().Get(protocol.KindHello, welcome); err != nil {
		return nil, err
	}
	r.asked, r.Welcome, r.baseline = false, welcome, welcome.Baseline
	return welcome, nil
}

// behindGreeting sends a request right behind any greeting that is due, so that both take one round trip.
// It returns once that is answered.
func (r *Remote) behindGreeting(ctx context.Context, send func() error) error {
	if _, err := r.Ask(ctx); err != nil {
		return err
	}
	if err := send(); err != nil {
		return err
	}
	_, err := r.Greet(ctx)
	return err
}

// SyncBaseline brings the remote's copy of the baseline up to date. It takes no round trip.
func (r *Remote) SyncBaseline() error {
	if r.baseline == r.Baseline.Tree.Hash {
		return nil
	}
	from, err := r.Baseline.Recent(r.baseline)
	if err != nil {
		return err
	}
	return r.sendBaseline(from)
}

// Advanced tells the remote, if it is in step, that the baseline has moved on from before.
func (r *Remote) Advanced(before *manifest.Node) {
	if r.Welcome != nil && r.baseline == before.Hash && before != r.Baseline.Tree {
		// The remote's copy is only a cache, and the work is done.
		_ = r.sendBaseline(before)
	}
}

func (r *Remote) sendBaseline(from *manifest.Node) error {
	to := r.Baseline.Tree
	r.baseline = to.Hash
	return r.Peer().Put(protocol.KindBaseline, &protocol.Baseline{From: from.Hash, Diff: manifest.AppendDiff(nil, from, to)})
}

// Pushed takes note of a push, after which the remote has advanced its copy of the baseline to the given hash.
func (r *Remote) Pushed(baseline manifest.Hash) {
	r.baseline = baseline
	r.Welcome.Seeding, r.Welcome.Leftovers, r.Welcome.Contents = false, false, protocol.Files
}

// Peek returns what the remote holds at each of paths, whatever its rules say, and makes that durable.
func (r *Remote) Peek(paths []string) ([]manifest.Entry, error) {
	return r.PeekAt(protocol.Durable, paths)
}

// PeekAt returns what a view of the remote has at each of paths.
func (r *Remote) PeekAt(view protocol.View, paths []string) ([]manifest.Entry, error) {
	var answer protocol.Peeked
	if err := r.Peer().Call(protocol.KindPeek, &protocol.Peek{View: view, Paths: paths}, &answer); err != nil {
		return nil, err
	}
	if len(answer.Entries) != len(paths) {
		return nil, delta.Violation(fmt.Errorf("%d entries for %d paths", len(answer.Entries), len(paths)))
	}
	return answer.Entries, nil
}

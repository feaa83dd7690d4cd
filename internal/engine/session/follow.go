package session

import (
	"context"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/fs/tree"
)

type automaticKey struct{}

// Automatic returns the context for the pushes and pulls of a watch. See [Operation.Automatic].
func Automatic(ctx context.Context) context.Context {
	return context.WithValue(ctx, automaticKey{}, true)
}

func isAutomatic(ctx context.Context) bool { return ctx.Value(automaticKey{}) != nil }

// Follower is a watch's view of an open link, between its pushes and pulls.
type Follower struct {
	session *Session
	// Local says when the workspace is worth a scan, and Heard when the remote may have news.
	Local *tree.Watcher
	Heard <-chan struct{}
}

// Follow has both sides report their changes, until stop is called. With poll they use no events.
func (s *Session) Follow(ctx context.Context, poll bool) (f *Follower, stop func(), err error) {
	unwatch := func() {}
	err = s.queued(ctx, func(context.Context) error {
		if s.state.watched {
			return fault.New(fault.Usage, "usage", "the link "+s.name+" is watched already", "end that watch first")
		}
		s.state.watched, s.state.remote.Poll = true, poll
		f = &Follower{session: s, Heard: s.state.remote.Heard()}
		f.Local, unwatch = s.Host.Watch(poll)
		return nil
	})
	return f, func() {
		unwatch()
		// Once the session is closed, there is nothing to undo.
		_ = s.queued(context.Background(), func(context.Context) error {
			s.state.watched = false
			return nil
		})
	}, err
}

// View is a link between two operations.
type View struct {
	// Operation has the parts of the last one. Without the workspace's lock, they may only be read, and scanned with.
	*Operation
	// Disturbances counts the times that the link was changed by anything but the watch.
	Disturbances int
}

// Look runs look while no operation does, once the news that has arrived is heard.
// It fails if the connection was lost. It must follow an operation.
func (f *Follower) Look(ctx context.Context, look func(context.Context, View) error) error {
	state := &f.session.state
	return f.session.queued(ctx, func(ctx context.Context) error {
		if err := state.remote.Hear(); err != nil {
			return err
		}
		last := *state.last
		last.Automatic = true
		return look(ctx, View{Operation: &last, Disturbances: state.disturbances})
	})
}

// Reach connects without the workspace's lock, so that a remote that is away holds up no other command.
func (f *Follower) Reach(ctx context.Context) error {
	return f.Look(ctx, func(ctx context.Context, v View) error { return v.Remote.Connect(ctx) })
}

// LetGo ends the connection unless a call is using it or there is news, and reports whether it did.
func (f *Follower) LetGo(ctx context.Context) (done bool) {
	_ = f.Look(ctx, func(_ context.Context, v View) error {
		if done = !v.Remote.HasNews() && f.session.Client.LetGo(); done {
			v.Remote.Reset(context.Canceled)
		}
		return nil
	})
	return done
}

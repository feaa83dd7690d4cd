package watch

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/wait"
	"github.com/sow/sow/internal/engine/session"
	"github.com/sow/sow/internal/fs/tree"
	"github.com/sow/sow/internal/remote/protocol"
	"github.com/sow/sow/link"
	"github.com/sow/sow/manifest"
)

const (
	firstRetry = 100 * time.Millisecond
	lastRetry  = 30 * time.Second
	// stopGrace is how long a batch may go on once the watch is told to stop.
	stopGrace = 2 * time.Second
)

// runner watches one link, from one goroutine.
type runner struct {
	Options
	link     *link.Link
	follower *session.Follower
	// seen is the link as of the last look at it.
	seen linkView
	// release gives up the watch's hold on the connection.
	release func()

	push, pull flow
	local      localView
	sleep      sleep
	pace       pace
	// pushFirst gives the push its turn after a pull that failed.
	pushFirst bool
	// unthinned is how many bytes were pulled since the undo data was last thinned.
	unthinned int64
	started   time.Time

	// failure is why the last round failed, and backoff the longest wait before the next.
	failure *fault.Error
	backoff time.Duration

	ready bool
	// early has the events that wait for Ready, which comes first.
	early  []Event
	health map[Side]tree.Health
}

func newRunner(l *link.Link, follower *session.Follower, o Options) *runner {
	return &runner{
		Options: o, link: l, follower: follower, started: time.Now(), health: map[Side]tree.Health{},
		push: flow{kind: Pushed, due: true, yes: o.Yes}, pull: flow{kind: Pulled, due: true, yes: o.Yes},
	}
}

func (r *runner) run(ctx context.Context) error {
	ctx = session.Automatic(ctx)
	r.release = session.Of(r.link).Client.Hold()
	defer func() { r.release() }()
	batches, cut := context.WithCancel(context.WithoutCancel(ctx))
	defer cut()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(stopGrace, cut) })()
	for {
		err := r.round(ctx, batches)
		if err == nil {
			r.succeeded(ctx)
			err = r.wait(ctx)
		}
		if err != nil && ctx.Err() == nil {
			if e := fault.From(err); r.isFatal(e) {
				return r.stop(e)
			}
			r.failed(ctx, fault.From(err))
		}
		if ctx.Err() != nil {
			return r.stop(nil)
		}
	}
}

// round carries what is due. batches outlives ctx for a moment, so that a batch can finish.
func (r *runner) round(ctx, batches context.Context) error {
	// A pull does not depend on the survey, so news does not wait for that.
	if r.backoff == 0 && r.pull.due && r.seen.hasNews {
		if err := r.carry(batches, &r.pull); err != nil {
			return err
		}
	}
	if err := r.survey(ctx); err != nil {
		return err
	}
	if r.sleep.asleep && !r.wakes(ctx) {
		return nil
	}
	if err := r.follower.Reach(ctx); err != nil {
		return err
	}
	flows := []*flow{&r.pull, &r.push}
	if r.pushFirst {
		flows, r.pushFirst = []*flow{&r.push, &r.pull}, false
	}
	for _, f := range flows {
		if !f.isDue() || ctx.Err() != nil {
			continue
		}
		if err := r.carry(batches, f); err != nil {
			return err
		}
	}
	r.considerSleep(ctx)
	return nil
}

// wait returns when there may be something to do.
func (r *runner) wait(ctx context.Context) error {
	_ = wait.Sleep(ctx, r.pace.rest(time.Now()))
	heard := r.follower.Heard
	// News goes first: it may forbid a push, and a pull that comes before any needs no scan.
	if len(heard) == 0 && !r.sleep.asleep && (r.pull.due || r.push.due) {
		return nil
	}
	if len(heard) > 0 {
		<-heard
	} else {
		select {
		case <-ctx.Done():
			return nil
		case <-r.follower.Local.Due():
		case <-heard:
		}
	}
	return r.look(ctx, nil)
}

// isFatal reports an error that no waiting can help, or one that the user is there to see.
func (r *runner) isFatal(e *fault.Error) bool {
	return e.Code == link.CodeLinkChanged || e.Code == link.CodeLinkClosed || e.Code == link.CodeWorkspaceGone || !r.ready && !e.Retryable
}

// failed says why the watch cannot go on, unless that is known, and waits longer each time.
func (r *runner) failed(ctx context.Context, e *fault.Error) {
	// A race with another command is over by the first retry, and is not worth a word.
	if raced := e.Code == protocol.CodeStale && r.backoff == 0; !raced && (r.failure == nil || r.failure.Code != e.Code) {
		r.failure = e
		r.tell(Event{Kind: Retrying, Err: e})
	}
	r.pull.due, r.push.due, r.local.glanced = true, true, time.Time{}
	r.backoff = min(max(2*r.backoff, firstRetry), lastRetry)
	_ = wait.Sleep(ctx, r.backoff/2+rand.N(r.backoff/2))
}

func (r *runner) succeeded(ctx context.Context) {
	failure := r.failure
	r.failure, r.backoff = nil, 0
	if failure != nil && r.ready {
		r.emit(Event{Kind: Resumed, Message: "working again"})
	}
	if !r.ready {
		r.ready = true
		r.warmUp(ctx)
		r.tell(Event{Kind: Ready, Message: "watching " + r.link.Root() + r.arrow() + r.link.Target()})
		for _, e := range r.early {
			r.tell(e)
		}
		r.early = nil
	}
	r.reportHealth(Local, r.follower.Local.Health())
	r.reportHealth(Remote, r.seen.remoteHealth)
	r.reportProblems()
}

// warmUp does now what the first batch would have to wait for, and saves the hash cache for other commands.
func (r *runner) warmUp(ctx context.Context) {
	_ = r.follower.Look(ctx, func(_ context.Context, v session.View) error {
		v.Host.Store.Has(manifest.Hash{})
		v.Host.Tree.Symlinks()
		v.Host.Tree.Save()
		return nil
	})
}

func (r *runner) arrow() string {
	switch {
	case !r.pulls():
		return " -> "
	case !r.pushes():
		return " <- "
	}
	return " <-> "
}

func (r *runner) reportHealth(side Side, now tree.Health) {
	was := r.health[side]
	r.health[side] = now
	if now.Polling != "" && now.Polling != was.Polling {
		r.emit(Event{Kind: Polling, Side: side, Message: now.Polling})
	}
	if now.Overflows > was.Overflows {
		r.emit(Event{Kind: Rescanned, Side: side, Message: "events came faster than they could be read"})
	}
}

func (r *runner) stop(e *fault.Error) error {
	for _, early := range r.early {
		r.tell(early)
	}
	if e == nil || r.ready || r.AllLinks {
		r.tell(Event{Kind: Stopped, Err: e})
	}
	if e == nil {
		return nil
	}
	return e
}

// emit reports an event, but not before Ready.
func (r *runner) emit(e Event) {
	if r.ready {
		r.tell(e)
	} else {
		r.early = append(r.early, e)
	}
}

func (r *runner) tell(e Event) {
	e.Time, e.Link = time.Now(), r.link.Name()
	if r.Report != nil {
		r.Report(e)
	}
}

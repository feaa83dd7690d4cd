package watch

import (
	"context"
	"time"

	"github.com/sow/sow/internal/engine/session"
	"github.com/sow/sow/transport"
)

const (
	// statusPoll is how often the control plane is asked about a remote that was let go.
	statusPoll = 5 * time.Second
	// A Sprite runs on for a while after it is let go: 30 seconds, or by other accounts ten
	// minutes. One that runs for longer is in use. Each wrong guess at that doubles the wait.
	firstLinger = 40 * time.Second
	lastLinger  = 12 * time.Minute
)

// sleep is how a watch lets a remote sleep, if that is a transport.Sleeper.
type sleep struct {
	asleep bool
	// remote is the way to the remote that was let go.
	remote transport.Sleeper
	// since is when the watch let go, or else when it last had a reason to stay.
	since time.Time
	asked time.Time
	// paused means that the remote has been seen not running since it was let go.
	paused bool
	linger time.Duration
	// misjudged means that the remote was taken to be in use, and nothing has shown that it was.
	misjudged bool
}

func (s *sleep) noteChange(remote bool, now time.Time) {
	s.since, s.misjudged = now, s.misjudged && !remote
}

// considerSleep lets go of a remote on which nothing has changed for a while, and no other command runs.
func (r *runner) considerSleep(ctx context.Context) {
	s, now := &r.sleep, time.Now()
	if s.since.IsZero() {
		s.since = now
	}
	remote, sleeps := session.Of(r.link).Client.Transport().(transport.Sleeper)
	busy := r.push.due || r.pull.due || now.Sub(s.since) < r.Idle
	if !sleeps || busy || now.Sub(s.asked) < min(r.Idle, 6*statusPoll) {
		return
	}
	s.asked = now
	used, err := remote.InUse(ctx)
	s.misjudged = s.misjudged && !used
	if used || err != nil {
		return
	}
	r.release()
	if !r.follower.LetGo(ctx) {
		r.release = session.Of(r.link).Client.Hold()
		return
	}
	if s.misjudged {
		s.linger = min(2*s.linger, lastLinger)
	}
	*s = sleep{asleep: true, remote: remote, since: time.Now(), linger: max(s.linger, firstLinger)}
	r.emit(Event{Kind: Asleep, Message: "nothing has changed for " + r.Idle.String() + ", so the remote may sleep; an edit here or a command there resumes the watch"})
}

// wakes reports whether there is a reason to connect again: a local change, or a remote that something else keeps running.
func (r *runner) wakes(ctx context.Context) bool {
	s, now := &r.sleep, time.Now()
	reason := "something changed here"
	if !r.push.due && !r.pull.due {
		if now.Sub(s.asked) < min(r.Idle, statusPoll) {
			return false
		}
		s.asked = now
		running, err := s.remote.Awake(ctx)
		if s.paused = s.paused || err == nil && !running; !running || !s.paused && now.Sub(s.since) < s.linger {
			return false
		}
		reason, s.misjudged = "the remote is running", !s.paused
	}
	r.release = session.Of(r.link).Client.Hold()
	s.asleep, s.since, r.pull.due = false, now, true
	r.emit(Event{Kind: Resumed, Message: reason})
	return true
}

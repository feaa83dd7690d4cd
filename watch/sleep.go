package watch

import (
	"context"
	"time"
)

const (
	// statusPoll is how often the control plane is asked about a Sprite that was let go.
	statusPoll = 5 * time.Second
	// A Sprite runs on for a while after it is let go: 30 seconds, or by other accounts ten
	// minutes. One that runs for longer is in use. Each wrong guess at that doubles the wait.
	firstLinger = 40 * time.Second
	lastLinger  = 12 * time.Minute
)

// sleep is how a watch lets a Sprite sleep.
type sleep struct {
	asleep bool
	// since is when the watch let go, or else when it last had a reason to stay.
	since time.Time
	asked time.Time
	// paused means that the Sprite has been seen not running since it was let go.
	paused bool
	linger time.Duration
	// misjudged means that the Sprite was taken to be in use, and nothing has shown that it was.
	misjudged bool
}

func (s *sleep) noteChange(remote bool, now time.Time) {
	s.since, s.misjudged = now, s.misjudged && !remote
}

// considerSleep lets go of a Sprite on which nothing has changed for a while, and no other command runs.
func (r *runner) considerSleep(ctx context.Context) {
	s, now := &r.sleep, time.Now()
	if s.since.IsZero() {
		s.since = now
	}
	if !r.IsSprite() || r.KeepsAwake() || r.push.due || r.pull.due || now.Sub(s.since) < r.Idle || now.Sub(s.asked) < min(r.Idle, 6*statusPoll) {
		return
	}
	s.asked = now
	used, err := r.SpriteInUse(ctx)
	if s.misjudged = s.misjudged && !used; used || err != nil || len(r.News()) > 0 {
		return
	}
	r.Disconnect()
	if s.misjudged {
		s.linger = min(2*s.linger, lastLinger)
	}
	*s = sleep{asleep: true, since: time.Now(), linger: max(s.linger, firstLinger)}
	r.emit(Event{Kind: Asleep, Message: "nothing has changed for " + r.Idle.String() + ", so the Sprite may sleep; an edit here or a command there resumes the watch"})
}

// wakes reports whether there is a reason to connect again: a local change, or a Sprite that something else keeps running.
func (r *runner) wakes(ctx context.Context) bool {
	s, now := &r.sleep, time.Now()
	reason := "something changed here"
	if !r.push.due && !r.pull.due && !r.KeepsAwake() {
		if now.Sub(s.asked) < min(r.Idle, statusPoll) {
			return false
		}
		s.asked = now
		running, err := r.SpriteRunning(ctx)
		if s.paused = s.paused || err == nil && !running; !running || !s.paused && now.Sub(s.since) < s.linger {
			return false
		}
		reason, s.misjudged = "the Sprite is running", !s.paused
	}
	s.asleep, s.since, r.pull.due = false, now, true
	r.emit(Event{Kind: Resumed, Message: reason})
	return true
}

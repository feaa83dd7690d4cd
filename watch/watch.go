// Package watch keeps a workspace and its remote in step as either changes.
//
// A watch is a series of ordinary pushes and pulls, each of which keeps all the
// promises of packages seed and pullback, and takes the workspace's lock only
// while it runs. File events on both sides say when, and where to look.
package watch

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/engine/session"
	"github.com/sow/sow/link"
	"github.com/sow/sow/seed"
)

// DefaultIdle is how long a remote that can sleep, such as a Sprite, is kept awake after the last change, unless [Options] say otherwise.
const DefaultIdle = 2 * time.Minute

// Direction says which way changes are carried.
type Direction uint8

// The directions. A link whose access is not rw is only pushed.
const (
	Both Direction = iota
	PushOnly
	PullOnly
)

// Options adjust a watch.
type Options struct {
	Direction Direction
	// AllLinks has [Run] watch every link of the workspace. One that is slow or away does not stop the others.
	AllLinks bool
	// Poll scans both sides now and then, for a disk that gives no events.
	Poll bool
	// Yes allows the first push and pull, and no later one, to delete most of a side's files.
	Yes bool
	// Idle is how long nothing must change before a [transport.Sleeper] is let sleep. Zero is [DefaultIdle].
	Idle time.Duration
	// Report is told what happens, one call at a time. It holds the watch up until it returns, and may be nil.
	Report func(Event)

	// several means that other links are watched too, so that no one remote may take HEAD to its branch.
	several bool
}

// Kind is what an [Event] is about.
type Kind string

// The kinds of event.
const (
	Ready     Kind = "ready"     // both sides are watched, and what was waiting has been carried
	Pushed    Kind = "pushed"    // Result has the changes
	Pulled    Kind = "pulled"    // Result has the changes
	Attention Kind = "attention" // Result has new Problems or Notes; the other paths go on
	Paused    Kind = "paused"    // a guard stops a direction until the cause in Err is gone
	Retrying  Kind = "retrying"  // Err stops the watch for now, and it keeps trying
	Resumed   Kind = "resumed"   // a pause, a failure or a sleep is over
	Polling   Kind = "polling"   // Side is scanned now and then, for the reason in Message
	Rescanned Kind = "rescanned" // Side lost events, so all of it was scanned
	Asleep    Kind = "asleep"    // the watch has let go of an idle remote, which may sleep
	Stopped   Kind = "stopped"   // the link's watch is over; Err is set unless it was asked to stop
)

// Side is one end of a link.
type Side string

// The sides.
const (
	Local  Side = "local"
	Remote Side = "remote"
)

// Event is something that happened to one link.
type Event struct {
	Kind Kind      `json:"event"`
	Time time.Time `json:"time"`
	Link string    `json:"link"`
	Side Side      `json:"side,omitempty"`
	// Message may hold remote text.
	Message string       `json:"message,omitempty"`
	Result  *link.Result `json:"result,omitempty"`
	Err     *link.Error  `json:"-"`
}

// Run opens the link that choice names, or with o.AllLinks all that are not retired, and watches them as [Link] does.
func Run(ctx context.Context, choice seed.LinkOptions, o Options) error {
	names := []string{choice.Name}
	if o.AllLinks {
		_, workspace, err := session.Options{Dir: choice.Dir, StateDir: choice.StateDir}.Locate()
		if err != nil {
			return err
		}
		names = workspace.Current()
	}
	// Each is opened by itself: their selections differ, so each needs a scan and events of its own.
	var links []*link.Link
	for _, choice.Name = range names {
		l, err := seed.Open(choice)
		if err != nil {
			return err
		}
		defer l.Close()
		links = append(links, l)
	}
	if report := o.Report; report != nil {
		var mu sync.Mutex
		o.Report = func(e Event) {
			mu.Lock()
			defer mu.Unlock()
			report(e)
		}
	}
	o.several = len(links) > 1
	errs := make([]error, len(links))
	var group sync.WaitGroup
	for i, l := range links {
		group.Go(func() {
			defer l.Close()
			errs[i] = Link(ctx, l, o)
		})
	}
	group.Wait()
	return cmp.Or(errs...)
}

// Link watches an open link until ctx ends, and then returns nil. Other calls may use the link meanwhile.
// It returns a [*link.Error] if the link cannot be used at the start, is closed, or ceases to exist.
func Link(ctx context.Context, l *link.Link, o Options) error {
	if o.Idle < 0 || o.Direction > PullOnly {
		return fault.New(fault.Usage, "usage", "the idle time is negative, or the direction unknown", "give a time such as 5m")
	}
	o.Idle = cmp.Or(o.Idle, DefaultIdle)
	follower, stop, err := session.Of(l).Follow(ctx, o.Poll)
	if err != nil {
		return err
	}
	defer stop()
	return newRunner(l, follower, o).run(ctx)
}

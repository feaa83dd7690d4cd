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
	"github.com/sow/sow/seed"
)

// DefaultIdle is how long a Sprite is kept awake after the last change, unless [Options] say otherwise.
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
	// AllLinks watches every link of the workspace. One that is slow or away does not stop the others.
	AllLinks bool
	// Poll scans both sides now and then, for a disk that gives no events.
	Poll bool
	// Yes allows the first push and pull, and no later one, to delete most of a side's files.
	Yes bool
	// Idle is how long nothing must change before a Sprite is let sleep. Zero is [DefaultIdle].
	Idle time.Duration
	// Report is told what happens, one call at a time. It holds the watch up until it returns, and may be nil.
	Report func(Event)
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
	Asleep    Kind = "asleep"    // the watch has let go of an idle Sprite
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
	Result  *seed.Result `json:"result,omitempty"`
	Err     *seed.Error  `json:"-"`
}

// Run watches the link that choice names until ctx ends, and then returns nil.
// It returns a [*seed.Error] if the link cannot be used at the start, or ceases to exist.
func Run(ctx context.Context, choice seed.LinkOptions, o Options) error {
	if o.Idle < 0 || o.Direction > PullOnly {
		return fault.New(fault.Usage, "usage", "the idle time is negative, or the direction unknown", "give a time such as 5m")
	}
	links, err := open(choice, o.AllLinks)
	if err != nil {
		return err
	}
	var mu sync.Mutex
	report := o.Report
	o.Idle, o.Report = cmp.Or(o.Idle, DefaultIdle), func(e Event) {
		if report != nil {
			mu.Lock()
			defer mu.Unlock()
			report(e)
		}
	}
	errs := make([]error, len(links))
	var group sync.WaitGroup
	for i, l := range links {
		group.Go(func() {
			defer l.Close()
			errs[i] = newRunner(l, o).run(ctx)
		})
	}
	group.Wait()
	return cmp.Or(errs...)
}

// open opens each link by itself: their selections differ, so each needs a scan and events of its own.
func open(choice seed.LinkOptions, all bool) ([]*seed.Link, error) {
	names := []string{choice.Name}
	if all {
		_, workspace, err := choice.Locate()
		if err != nil {
			return nil, err
		}
		names = workspace.Names()
	}
	var links []*seed.Link
	for _, choice.Name = range names {
		l, err := seed.Open(choice)
		if err != nil {
			for _, l := range links {
				l.Close()
			}
			return nil, err
		}
		links = append(links, l)
	}
	return links, nil
}

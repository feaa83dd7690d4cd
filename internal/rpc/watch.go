package rpc

import (
	"context"

	"github.com/sow/sow/link"
	"github.com/sow/sow/watch"
)

// WatchOptions adjust a watch.
type WatchOptions struct {
	// PushOnly and PullOnly carry changes one way.
	PushOnly, PullOnly bool
	// Poll scans both sides now and then, for a disk that gives no events.
	Poll bool
	// Yes allows the first push and pull, and no later one, to delete most of a side's files.
	Yes bool
	// Report is told what happens.
	Report func(WatchEvent)
}

// WatchEvent is something that happened during a watch.
type WatchEvent struct {
	watch.Event
	// Error says why the watch is paused, is retrying or has stopped.
	Error *Failure
}

func watchLink(ctx context.Context, l *link.Link, o WatchOptions) (*None, error) {
	options := watch.Options{Poll: o.Poll, Yes: o.Yes}
	switch {
	case o.PushOnly && o.PullOnly:
		return nil, usage("a watch cannot be both push-only and pull-only", "leave one out")
	case o.PushOnly:
		options.Direction = watch.PushOnly
	case o.PullOnly:
		options.Direction = watch.PullOnly
	}
	options.Report = func(e watch.Event) {
		event := WatchEvent{Event: e}
		if e.Err != nil {
			event.Error = failureOf(e.Err)
		}
		o.Report(event)
	}
	return nil, watch.Link(ctx, l, options)
}

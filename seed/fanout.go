package seed

import (
	"context"
	"sync"

	"github.com/sow/sow/internal/engine/host"
)

// Outcome is what became of one of several links.
type Outcome struct {
	Link   *Link
	Result *Result
	Err    error
}

// All seeds links that were opened together, all at once. One that is slow or
// fails does not hold up the others: done is called for each as it ends, one call at a time.
func All(ctx context.Context, links []*Link, o Options, done func(Outcome)) {
	fanOut(ctx, links, o, Seed, done)
}

// PushAll is [All] for a push.
func PushAll(ctx context.Context, links []*Link, o Options, done func(Outcome)) {
	fanOut(ctx, links, o, Push, done)
}

func fanOut(ctx context.Context, links []*Link, o Options, send func(context.Context, *Link, Options) (*Result, error), done func(Outcome)) {
	var group sync.WaitGroup
	var mu sync.Mutex
	if len(links) > 1 {
		o.fanOut = host.NewFanOut(len(links))
	}
	for _, l := range links {
		group.Go(func() {
			result, err := send(ctx, l, o)
			mu.Lock()
			defer mu.Unlock()
			done(Outcome{Link: l, Result: result, Err: err})
		})
	}
	group.Wait()
}

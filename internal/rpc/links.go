package rpc

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/link"
)

// openLink is a link that the client has opened.
type openLink struct {
	*link.Link
	client *client
	// sandbox is nil unless the client reaches the remote.
	sandbox *sandbox

	// closing ends the requests on the link, and requests counts them.
	closing  context.Context
	cancel   context.CancelFunc
	requests sync.WaitGroup
}

// links numbers the open links.
type links struct {
	mu   sync.Mutex
	last int64
	open map[int64]*openLink
}

func (ls *links) add(l *openLink) int64 {
	l.closing, l.cancel = context.WithCancel(context.Background())
	ls.mu.Lock()
	defer ls.mu.Unlock()
	ls.last++
	ls.open[ls.last] = l
	return ls.last
}

// use runs work on a link, with a context that ends if the link is closed.
func (ls *links) use(ctx context.Context, number int64, work func(context.Context, *openLink) (any, error)) (any, error) {
	ls.mu.Lock()
	l := ls.open[number]
	if l != nil {
		l.requests.Add(1)
	}
	ls.mu.Unlock()
	if l == nil {
		return nil, errLinkClosed()
	}
	defer l.requests.Done()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(l.closing, cancel)()
	result, err := work(ctx, l)
	if err != nil && l.closing.Err() != nil {
		err = errLinkClosed()
	}
	return result, err
}

func errLinkClosed() error {
	return fault.New(link.Usage, link.CodeLinkClosed, "the link is closed", "open it again")
}

// close ends a link's requests, then its connection. A link that is closed already is no error.
func (ls *links) close(number int64) {
	ls.mu.Lock()
	l := ls.open[number]
	delete(ls.open, number)
	ls.mu.Unlock()
	if l == nil {
		return
	}
	l.cancel()
	l.requests.Wait()
	l.Close()
	if l.sandbox != nil {
		l.sandbox.shutdown()
	}
}

func (ls *links) closeAll() {
	ls.mu.Lock()
	numbers := slices.Collect(maps.Keys(ls.open))
	ls.mu.Unlock()
	var closing sync.WaitGroup
	for _, number := range numbers {
		closing.Go(func() { ls.close(number) })
	}
	closing.Wait()
}

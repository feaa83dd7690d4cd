package delta

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/sow/sow/internal/remote/wire"
	"github.com/sow/sow/manifest"
)

// job makes one segment. Jobs run in parallel, and their segments leave in order.
type job struct {
	build func(*builder) (output, error)
	done  chan output
}

type output struct {
	message []byte
	// ways has how each file in it was sent.
	ways   []way
	hashed []manifest.Change
	files  int
	bytes  int64
	// incomplete means that a file had to be given up.
	incomplete bool
}

// run makes the segments that produce submits, and sends them as messages of the given kind.
func (t *sending) run(ctx context.Context, kind wire.Kind, produce func(context.Context, submitter) error) error {
	group, ctx := errgroup.WithContext(ctx)
	jobs, ordered := make(chan job), make(chan job, Workers()+1)
	submit := func(build func(*builder) (output, error)) error {
		j := job{build, make(chan output, 1)}
		for _, queue := range []chan job{ordered, jobs} {
			select {
			case queue <- j:
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		}
		return nil
	}
	group.Go(func() error {
		defer close(jobs)
		defer close(ordered)
		return produce(ctx, submit)
	})
	for range Workers() {
		group.Go(func() error {
			b := t.newBuilder()
			defer b.close()
			for j := range jobs {
				out, err := j.build(b)
				if err != nil {
					return err
				}
				j.done <- out
			}
			return nil
		})
	}
	group.Go(func() error { return t.emit(ctx, kind, ordered) })
	return group.Wait()
}

func (t *sending) emit(ctx context.Context, kind wire.Kind, ordered <-chan job) error {
	for j := range ordered {
		var out output
		select {
		case out = <-j.done:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		if len(out.hashed) > 0 && t.Hashed != nil {
			if err := t.Hashed(out.hashed); err != nil {
				return err
			}
		}
		if err := t.Peer.Send(kind, out.message); err != nil {
			return err
		}
		t.tried = append(t.tried, out.ways...)
		if t.Progress != nil {
			t.Progress(out.files, out.bytes)
		}
	}
	return nil
}

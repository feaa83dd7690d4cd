package bucket

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/sow/sow/internal/base/codec"
	"github.com/sow/sow/internal/copy/cache"
	"github.com/sow/sow/link"
)

// Supply is one remote's use of a cache, and the record of it. It implements [cache.Supplier], and is safe for concurrent use.
type Supply struct {
	Bucket *Bucket
	// ReadOnly has it upload nothing.
	ReadOnly bool

	mu sync.Mutex
	record
}

type record struct {
	use link.CacheUse
	// sizes has the objects that were found or uploaded.
	sizes map[string]int64
	// down is why the store is asked no more, and refused why it is sent no more.
	down, refused error
	// unmade is why some object could not be made.
	unmade error
	// outcomes counts those of the remote's downloads.
	outcomes [cache.NoTool + 1]int
	hopeless bool
}

// Offer implements [cache.Supplier].
func (s *Supply) Offer(ctx context.Context, objects []cache.Object) []cache.Ticket {
	// Signing comes last, so that no URL ages while uploads go on.
	var ensured []presence
	for p := range s.ensureAll(ctx, objects) {
		ensured = append(ensured, p)
	}
	tickets := make([]cache.Ticket, len(objects))
	for _, p := range ensured {
		tickets[p.number] = s.ticket(ctx, objects[p.number], p.present)
	}
	return tickets
}

// Stream is Offer for a remote that downloads while the uploads go on. They start at once, and
// tickets yields one for each object, as it is ready. stop ends those that are left, and waits.
func (s *Supply) Stream(ctx context.Context, objects []cache.Object) (tickets iter.Seq[codec.Value], stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	ensured := s.ensureAll(ctx, objects)
	tickets = func(yield func(codec.Value) bool) {
		for p := range ensured {
			if !yield(&cache.NumberedTicket{Number: p.number, Ticket: s.ticket(ctx, objects[p.number], p.present)}) {
				return
			}
		}
	}
	return tickets, func() {
		cancel()
		for open := true; open; {
			_, open = <-ensured
		}
	}
}

// presence says whether the cache has the object at a position.
type presence struct {
	number  int
	present bool
}

// ensureAll starts to upload the objects that the cache lacks. The channel has room for all, and is closed after the last.
func (s *Supply) ensureAll(ctx context.Context, objects []cache.Object) <-chan presence {
	ensured := make(chan presence, len(objects))
	go func() {
		defer close(ensured)
		var group errgroup.Group
		group.SetLimit(maxLookups)
		for i, o := range objects {
			group.Go(func() error {
				ensured <- presence{i, s.ensure(ctx, o)}
				return nil
			})
		}
		_ = group.Wait() // Failures are in the record.
	}()
	return ensured
}

func (s *Supply) ensure(ctx context.Context, o cache.Object) (present bool) {
	if !s.Usable() {
		return false
	}
	h, err := s.Bucket.ensure(ctx, o, s.mayUpload)
	s.note(ctx, o.Name, h, err)
	return h.present
}

func (s *Supply) ticket(ctx context.Context, o cache.Object, present bool) cache.Ticket {
	if !present {
		return cache.Ticket{}
	}
	url, err := s.Bucket.sign(ctx, o.Name)
	if err != nil {
		s.note(ctx, o.Name, holding{}, err)
		return cache.Ticket{}
	}
	return cache.Ticket{URL: url, Listing: o.Listing, Limit: o.Limit}
}

// Usable reports that neither the host nor the remote has given the cache up.
func (s *Supply) Usable() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.down == nil && !s.hopeless
}

func (s *Supply) mayUpload() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return !s.ReadOnly && s.down == nil && s.refused == nil
}

func (s *Supply) note(ctx context.Context, name string, h holding, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sizes == nil {
		s.sizes = map[string]int64{}
	}
	_, counted := s.sizes[name]
	switch {
	case ctx.Err() != nil:
	case errors.As(err, new(sourceError)):
		s.unmade = err
	case errors.As(err, new(uploadError)):
		s.refused = err
	case err != nil:
		s.down = err
	case !h.present:
		s.use.Missing++
	case h.uploaded:
		s.use.Uploaded.Add(h.size)
		s.sizes[name] = h.size
	case !counted:
		s.use.Found.Add(h.size)
		s.sizes[name] = h.size
	}
}

// Report implements [cache.Supplier]. It uploads a few damaged objects again. The remote may be
// wrong or lying, so its word removes nothing, and costs this machine little.
func (s *Supply) Report(ctx context.Context, objects []cache.Object, outcomes []cache.Outcome) {
	const maxRepairs = 4
	var repairs sync.WaitGroup
	defer repairs.Wait()
	for i, outcome := range outcomes[:min(len(outcomes), len(objects))] {
		o := objects[i]
		switch count := s.count(o.Name, outcome); {
		case outcome == cache.Refused:
			s.Bucket.forget(o.Name)
		case outcome == cache.Damaged && count <= maxRepairs:
			repairs.Go(func() {
				h, err := s.Bucket.repair(ctx, o, s.mayUpload)
				s.note(ctx, o.Name, h, err)
			})
		}
	}
}

// count records an outcome, and returns how many of its kind there have been.
func (s *Supply) count(name string, outcome cache.Outcome) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.outcomes[outcome]++
	s.hopeless = s.hopeless || outcome.Hopeless()
	if outcome == cache.Fetched {
		s.use.Downloaded.Add(s.sizes[name])
	}
	return s.outcomes[outcome]
}

// Err returns what kept an object from the cache, if anything did.
func (s *Supply) Err() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return errors.Join(s.down, s.refused, s.unmade)
}

// Drain returns what has happened since the last call, or nil if nothing has, and gives the cache a new chance.
func (s *Supply) Drain() (*link.CacheUse, []link.Note) {
	s.mu.Lock()
	r := s.record
	s.record = record{}
	s.mu.Unlock()
	if r.sizes == nil {
		return nil, nil
	}
	r.use.Address = s.Bucket.Address.String()
	return &r.use, r.notes()
}

func (r record) notes() (notes []link.Note) {
	add := func(code, what, next string) {
		notes = append(notes, link.Note{Code: code, Message: "the link stood in for the cache " + r.use.Address + ": " + what, Next: next})
	}
	const check = "check the address and the AWS credentials with `sow cache status`"
	switch {
	case r.down != nil:
		add(link.NoteCacheUnavailable, "this machine cannot use it ("+Explain(r.down)+")", check)
	case r.refused != nil:
		add(link.NoteCacheUnavailable, "an upload failed ("+Explain(r.refused)+")", check)
	case r.unmade != nil:
		add(link.NoteCacheUnavailable, "an object could not be made ("+r.unmade.Error()+")", "")
	}
	switch {
	case r.outcomes[cache.NoTool] > 0:
		add(link.NoteCacheUnreachable, "the remote has neither curl nor GNU wget", "add curl to its image")
	case r.outcomes[cache.Unreachable] > 0:
		add(link.NoteCacheUnreachable, "the remote could not reach it",
			"allow the store in the remote's network policy, or add its URL there to the address, as ?remote_endpoint=URL")
	case r.outcomes[cache.Slow] > 0:
		add(link.NoteCacheUnreachable, "it was too slow for the remote", "use a store near the remote")
	}
	if n := r.outcomes[cache.Refused]; n > 0 {
		add(link.NoteCacheMissed, fmt.Sprintf("it refused the remote %d of the objects, which were gone or whose URLs had expired", n), "")
	}
	if n := r.outcomes[cache.Damaged]; n > 0 {
		add(link.NoteCacheDamaged, fmt.Sprintf("%d of the objects did not pass the remote's check", n), "")
	}
	return notes
}

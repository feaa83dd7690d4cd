package delta

import (
	"sync"

	"github.com/sow/sow/internal/base/bufpool"
	"github.com/sow/sow/internal/base/codec"
	"github.com/sow/sow/manifest"
)

const (
	// sharedSpan is the size of a shared segment. It cannot follow the link, since all senders must cut alike.
	sharedSpan = 2 << 20
	// sharedLimit is how far, in compressed bytes, a sender may fall behind before it has to do its own work.
	sharedLimit = 128 << 20
)

// Shared lets the senders of one tree to several remotes read and compress each
// segment once. None waits for another's link.
type Shared struct {
	senders int
	speeds  *speeds

	mu       sync.Mutex
	segments map[manifest.Hash]*sharedSegment
	// order has the finished segments, oldest first, and size is that of those still kept.
	order []manifest.Hash
	size  int
}

// NewShared returns what the given number of senders share. A segment is kept until all have taken it.
func NewShared(senders int) *Shared {
	return &Shared{senders: senders, speeds: newSpeeds(), segments: map[manifest.Hash]*sharedSegment{}}
}

type sharedSegment struct {
	once sync.Once
	out  output
	// takers and size are guarded by Shared.mu. size counts once the segment is finished.
	takers, size int
}

// share returns the segment that a key describes, building it unless another sender has.
// A segment that leaves a file out is not shared, since each sender must account for that file itself.
func (s *Shared) share(key codec.Value, build func() (output, error)) (output, error) {
	if s == nil {
		return build()
	}
	hash := manifest.Sum(codec.Append(nil, key))
	s.mu.Lock()
	segment := s.segments[hash]
	if segment == nil {
		segment = new(sharedSegment)
		s.segments[hash] = segment
	}
	if segment.takers++; segment.takers == s.senders {
		s.drop(hash)
	}
	s.mu.Unlock()
	var out output
	var err error
	built := false
	segment.once.Do(func() {
		if out, err = build(); err == nil && !out.incomplete {
			out.message = bufpool.Detach(out.message)
			segment.out = out
			s.keep(hash, segment)
		}
		built = true
	})
	switch {
	case built:
		return out, err
	case segment.out.message == nil:
		return build()
	}
	return segment.out, nil
}

// keep counts a finished segment, unless all have taken it meanwhile, and drops the oldest to make room.
func (s *Shared) keep(hash manifest.Hash, segment *sharedSegment) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.segments[hash] == segment {
		segment.size = cap(segment.out.message)
		s.order, s.size = append(s.order, hash), s.size+segment.size
	}
	for ; s.size > sharedLimit; s.order = s.order[1:] {
		s.drop(s.order[0])
	}
}

func (s *Shared) drop(hash manifest.Hash) {
	if segment := s.segments[hash]; segment != nil {
		s.size -= segment.size
		delete(s.segments, hash)
	}
}

// describe returns the key of the segment that holds the given changes.
func (t *sending) describe(changes []int) codec.Value {
	return codec.Func(func(c *codec.Codec) {
		for _, i := range changes {
			r := t.record(i, bare)
			r.Code(c)
			c.Entry(&t.Changes[i].Old)
			codec.Uint(c, &t.floor[i])
		}
	})
}

// Package rewind lets a stream be read again from its start, as long as little of it has been read.
package rewind

import (
	"io"
	"sync"

	"github.com/sow/sow/internal/base/fault"
)

// ErrTooLate means that more was read than is kept, so that only the caller can try again.
var ErrTooLate = fault.Transient("connection_lost", "the connection to the remote ended early", "run the same command again")

// Stream remembers the start of a source.
type Stream struct {
	source io.Reader
	limit  int64

	mu sync.Mutex
	// reading is set during a Read of the source, which may block. changed tells of its end.
	reading bool
	changed sync.Cond
	// kept is all that has been read, or nil once that is past the limit.
	kept []byte
	read int64
	err  error
}

// New returns a Stream that keeps up to limit bytes of source, which may be nil.
func New(source io.Reader, limit int64) *Stream {
	s := &Stream{source: source, limit: limit}
	s.changed.L = &s.mu
	return s
}

// Reader returns the stream from its start, or nil if the source is.
// It also gets whatever an earlier reader's Read is still waiting for.
func (s *Stream) Reader() io.Reader {
	if s.source == nil {
		return nil
	}
	return &reader{Stream: s}
}

type reader struct {
	*Stream
	offset int64
}

func (r *reader) Read(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for r.reading && r.offset == r.read {
		r.changed.Wait()
	}
	switch {
	case r.offset < r.read && r.kept == nil:
		return 0, ErrTooLate
	case r.offset < r.read:
		n := copy(p, r.kept[r.offset:])
		r.offset += int64(n)
		return n, nil
	case r.err != nil:
		return 0, r.err
	}
	return r.readSource(p)
}

// readSource lets go of mu while it waits.
func (r *reader) readSource(p []byte) (int, error) {
	r.reading = true
	r.mu.Unlock()
	n, err := r.source.Read(p)
	r.mu.Lock()
	r.reading = false
	r.changed.Broadcast()
	r.read += int64(n)
	r.offset, r.err = r.read, err
	if r.read <= r.limit {
		r.kept = append(r.kept, p[:n]...)
	} else {
		r.kept = nil
	}
	return n, err
}

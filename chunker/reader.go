package chunker

import (
	"errors"
	"io"
)

const bufferSize = 8 * MaxSize

// Reader cuts a stream into chunks. However the stream's reads are split, the
// boundaries are those that Cut finds in the whole.
type Reader struct {
	src    io.Reader
	buf    []byte
	unread []byte // a part of buf
	err    error
}

// NewReader returns a Reader of src.
func NewReader(src io.Reader) *Reader {
	return &Reader{src: src, buf: make([]byte, bufferSize)}
}

// Reset starts again on src, keeping the buffer.
func (r *Reader) Reset(src io.Reader) {
	*r = Reader{src: src, buf: r.buf}
}

// Next returns the next chunk, which is valid until the following call. After the
// last it returns io.EOF. A read error is returned from then on, and the bytes
// that it cut short are not a chunk.
func (r *Reader) Next() ([]byte, error) {
	if len(r.unread) < MaxSize && r.err == nil {
		r.fill()
	}
	if len(r.unread) == 0 || len(r.unread) < MaxSize && !errors.Is(r.err, io.EOF) {
		return nil, r.err
	}
	n := Cut(r.unread)
	chunk := r.unread[:n:n]
	r.unread = r.unread[n:]
	return chunk, nil
}

func (r *Reader) fill() {
	if cap(r.unread) < 2*MaxSize {
		r.unread = append(r.buf[:0], r.unread...)
	}
	for len(r.unread) < MaxSize && r.err == nil {
		var n int
		n, r.err = r.src.Read(r.unread[len(r.unread):cap(r.unread)])
		r.unread = r.unread[:len(r.unread)+n]
	}
}

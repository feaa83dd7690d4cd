package store

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"

	"github.com/sow/sow/internal/block"
	"github.com/sow/sow/internal/bufpool"
	"github.com/sow/sow/manifest"
)

// Load reads a segment's block, unverified, into a buffer from bufpool.
func (s *Store) Load(segment *Segment) (block.Block, error) {
	file, err := os.Open(filepath.Join(s.dir, segment.pack+packSuffix))
	if err != nil {
		return block.Block{}, err
	}
	b := block.Block{Level: segment.Level, Place: segment.Place, Size: segment.Size, Data: bufpool.Get(segment.length)}
	_, err = file.ReadAt(b.Data, segment.offset)
	return b, errors.Join(err, file.Close())
}

// Reader reads small files, and is quickest in the order in which they were added. It serves one goroutine.
type Reader struct {
	store   *Store
	segment *Segment
	content []byte
}

// Reader returns a new Reader.
func (s *Store) Reader() *Reader { return &Reader{store: s} }

// Close releases the reader's buffer.
func (r *Reader) Close() {
	bufpool.Put(r.content)
	r.segment, r.content = nil, nil
}

// Get returns the verified content of a small file, valid until the reader's next call.
func (r *Reader) Get(hash manifest.Hash) ([]byte, bool) {
	segment, m := r.store.find(hash)
	if segment == nil {
		return nil, hash == manifest.Sum(nil)
	}
	if segment != r.segment {
		r.Close()
		b, err := r.store.Load(segment)
		if err == nil {
			r.content, err = b.Decompress()
		}
		if bufpool.Put(b.Data); err != nil {
			return nil, false
		}
		r.segment = segment
	}
	content := r.content[m.Offset : m.Offset+m.Length]
	return content, manifest.Sum(content) == hash
}

// Get returns the verified content of one small file.
func (s *Store) Get(hash manifest.Hash) ([]byte, bool) {
	r := s.Reader()
	defer r.Close()
	content, ok := r.Get(hash)
	return bytes.Clone(content), ok
}

package store

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/sow/sow/internal/block"
	"github.com/sow/sow/internal/bufpool"
	"github.com/sow/sow/internal/patch"
	"github.com/sow/sow/manifest"
)

func (s *Store) openPack(segment *Segment) (*os.File, error) {
	return os.Open(filepath.Join(s.dir, segment.pack+packSuffix))
}

// Load reads a segment's block, unverified, into a buffer from bufpool.
func (s *Store) Load(segment *Segment) (block.Block, error) {
	file, err := s.openPack(segment)
	if err != nil {
		return block.Block{}, err
	}
	b := block.Block{Level: segment.Level, Place: segment.Place, Size: segment.Size, Data: bufpool.Get(segment.length)}
	_, err = file.ReadAt(b.Data, segment.offset)
	return b, errors.Join(err, file.Close())
}

// Reader reads small files, and is quickest in the order in which they were added. It serves one goroutine.
type Reader struct {
	store *Store
	// content is the stretch of segment's block that starts at start.
	segment *Segment
	start   int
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
	content, _ := r.read(hash, maxPatches)
	return content, manifest.Sum(content) == hash
}

func (r *Reader) read(hash manifest.Hash, patches int) ([]byte, bool) {
	segment, m := r.store.find(hash)
	if segment == nil || m.Patched() && patches == 0 {
		return nil, false
	}
	if segment != r.segment || m.Offset < r.start || m.Offset+m.Length > r.start+len(r.content) {
		if r.Close(); r.load(segment, m) != nil {
			return nil, false
		}
		r.segment = segment
	}
	content := r.content[m.Offset-r.start:][:m.Length]
	if !m.Patched() {
		return content, true
	}
	ops := bytes.Clone(content)
	base, ok := r.read(*m.Base, patches-1)
	content = make([]byte, m.FileSize)
	return content, ok && patch.ApplyTo(content, ops, base) == nil
}

func (r *Reader) load(segment *Segment, m Member) error {
	if segment.Level != block.Fast {
		b, err := r.store.Load(segment)
		defer bufpool.Put(b.Data)
		if r.start = 0; err == nil {
			r.content, err = b.Decompress()
		}
		return err
	}
	file, err := r.store.openPack(segment)
	if err != nil {
		return err
	}
	r.content, r.start, err = block.Extract(io.NewSectionReader(file, segment.offset, int64(segment.length)), segment.Size, m.Offset, m.Offset+m.Length)
	return errors.Join(err, file.Close())
}

// Get returns the verified content of one small file.
func (s *Store) Get(hash manifest.Hash) ([]byte, bool) {
	r := s.Reader()
	defer r.Close()
	content, ok := r.Get(hash)
	return bytes.Clone(content), ok
}

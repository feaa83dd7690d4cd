package store

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/sow/sow/internal/base/bufpool"
	"github.com/sow/sow/internal/copy/block"
	"github.com/sow/sow/internal/copy/patch"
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
	// pack is the one that was last read.
	pack     *os.File
	packName string
	// windows has one for a file, one for the base that it is a patch against, and so on.
	windows [maxPatches + 1]window
}

// window is the stretch of a segment's block from start on, and the file that a patch in it last built.
type window struct {
	segment        *Segment
	start          int
	content, built []byte
}

// Reader returns a new Reader.
func (s *Store) Reader() *Reader { return &Reader{store: s} }

// Close releases what the reader holds.
func (r *Reader) Close() {
	for _, w := range r.windows {
		bufpool.Put(w.content)
		bufpool.Put(w.built)
	}
	_ = r.pack.Close()
	*r = Reader{store: r.store}
}

// Get returns the verified content of a small file, valid until the reader's next call.
func (r *Reader) Get(hash manifest.Hash) ([]byte, bool) {
	content, _ := r.Unverified(hash)
	return content, manifest.Sum(content) == hash
}

// Unverified is [Reader.Get] for the base of a patch whose result is verified.
func (r *Reader) Unverified(hash manifest.Hash) ([]byte, bool) { return r.read(hash, r.windows[:]) }

func (r *Reader) read(hash manifest.Hash, windows []window) ([]byte, bool) {
	segment, m := r.store.find(hash)
	if segment == nil || len(windows) == 0 {
		return nil, false
	}
	w := &windows[0]
	if segment != w.segment || m.Offset < w.start || m.Offset+m.Length > w.start+len(w.content) {
		bufpool.Put(w.content)
		w.segment, w.content = nil, nil
		content, start, err := r.load(segment, m)
		if err != nil {
			return nil, false
		}
		w.segment, w.start, w.content = segment, start, content
	}
	content := w.content[m.Offset-w.start:][:m.Length]
	if !m.Patched() {
		return content, true
	}
	if w.built == nil {
		w.built = bufpool.Get(MaxFile)
	}
	base, ok := r.read(*m.Base, windows[1:])
	return w.built[:m.FileSize], ok && patch.ApplyTo(w.built[:m.FileSize], content, base) == nil
}

// load returns a stretch of a segment's block that has m in it, and where that starts.
func (r *Reader) load(segment *Segment, m Member) (content []byte, start int, err error) {
	if segment.Level != block.Fast {
		b, err := r.store.Load(segment)
		defer bufpool.Put(b.Data)
		if err == nil {
			content, err = b.Decompress()
		}
		return content, 0, err
	}
	if r.pack == nil || r.packName != segment.pack {
		_ = r.pack.Close()
		r.packName = segment.pack
		if r.pack, err = r.store.openPack(segment); err != nil {
			return nil, 0, err
		}
	}
	return block.Extract(io.NewSectionReader(r.pack, segment.offset, int64(segment.length)), segment.Size, m.Offset, m.Offset+m.Length)
}

// Get returns the verified content of one small file.
func (s *Store) Get(hash manifest.Hash) ([]byte, bool) {
	r := s.Reader()
	defer r.Close()
	content, ok := r.Get(hash)
	return bytes.Clone(content), ok
}

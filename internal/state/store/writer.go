package store

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/sow/sow/internal/base/bufpool"
	"github.com/sow/sow/internal/copy/block"
	"github.com/sow/sow/internal/fs/rootfs"
	"github.com/sow/sow/internal/state/durable"
	"github.com/sow/sow/manifest"
)

const (
	packSize = 128 << 20
	// reserve is the free space that the store leaves to the user's own files.
	reserve = 4 * packSize
	// smallPack is what the store may add to a disk that is below its reserve.
	smallPack = 4 << 20
)

var errNoRoom = errors.New("no room for the store")

// writer appends to the pack that this process has locked.
type writer struct {
	mu      sync.Mutex
	pack    *lockedPack
	index   *durable.Log
	end     int64
	written int64
	// budget is what may be written until the next Close.
	budget int64
	grown  bool
	err    error
}

// Add keeps a block, and reports whether it could.
func (s *Store) Add(b block.Block, members []Member) bool {
	w := &s.writer
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.err == nil {
		w.err = s.append(b, members)
	}
	return w.err == nil
}

func (s *Store) append(b block.Block, members []Member) error {
	w := &s.writer
	if w.pack == nil || w.end >= packSize {
		if err := s.nextPack(); err != nil {
			return err
		}
	}
	if w.written += int64(len(b.Data)); w.written > w.budget {
		return errNoRoom
	}
	segment := Segment{Level: b.Level, Place: b.Place, Size: b.Size, offset: w.end, length: len(b.Data)}
	if _, err := w.pack.WriteAt(b.Data, w.end); err != nil {
		return err
	}
	w.end += int64(len(b.Data))
	return w.index.Append(segment.record(members), false)
}

// nextPack locks a pack that has room and no other writer, or starts one.
func (s *Store) nextPack() error {
	w := &s.writer
	w.release()
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return err
	}
	// Older packs are mostly full, or taken by the same many writers that made the newer ones.
	const tried = 8
	packs := s.packs()
	for _, name := range append(packs[max(0, len(packs)-tried):], fmt.Sprintf("%016x", time.Now().UnixNano())) {
		pack, size, ok := s.lock(name, os.O_CREATE)
		if !ok {
			continue
		}
		w.pack, w.index, w.end = pack, s.index(name), size
		if size >= packSize {
			w.release()
			continue
		}
		if _, err := w.index.Read(); err != nil {
			return err
		}
		free, err := rootfs.Dir(pack.Fd()).Free()
		w.budget = min(Limit, w.written+max(free-reserve, min(free/8, smallPack)))
		w.grown = w.grown || size == 0
		return err
	}
	return errNoRoom
}

// lockedPack is a pack that no other process writes or removes until it is closed.
type lockedPack struct {
	*os.File
	close func()
}

func (s *Store) lock(name string, flags int) (pack *lockedPack, size int64, ok bool) {
	file, err := os.OpenFile(filepath.Join(s.dir, name+packSuffix), os.O_RDWR|flags, 0o600)
	if err != nil {
		return nil, 0, false
	}
	release, _ := rootfs.TryLock(file)
	if release == nil {
		_ = file.Close()
		return nil, 0, false
	}
	info, err := file.Stat()
	if err != nil {
		release()
		return nil, 0, false
	}
	return &lockedPack{file, release}, info.Size(), true
}

func (w *writer) release() {
	if w.pack != nil {
		w.pack.close()
		w.pack = nil
	}
}

// Close ends a run of additions, and reports whether the store grew enough to
// be worth a [Store.Trim]. The store may be used again.
func (s *Store) Close() (grown bool) {
	w := &s.writer
	w.mu.Lock()
	w.release()
	grown, w.grown, w.written, w.err = w.grown, false, 0, nil
	w.mu.Unlock()
	s.Refresh()
	return grown
}

// Batch gathers small files into blocks. It serves one goroutine.
type Batch struct {
	store   *Store
	content []byte
	members []Member
}

// Batch returns an empty Batch, which must be flushed.
func (s *Store) Batch() *Batch { return &Batch{store: s} }

// Add keeps content, if it is small enough.
func (b *Batch) Add(hash manifest.Hash, content []byte) {
	if len(content) > 0 && len(content) <= MaxFile {
		b.add(Member{Hash: hash, FileSize: int64(len(content))}, content)
	}
}

// AddPatch keeps a small file as ops on base. It reports false if the store could not build it from them soon enough.
func (b *Batch) AddPatch(file manifest.Entry, base manifest.Hash, ops []byte) bool {
	if b.store.Has(file.Hash) {
		return true
	}
	for hash, patches := base, 1; patches <= maxPatches; patches++ {
		segment, m := b.store.find(hash)
		if segment == nil || len(ops) > MaxFile {
			break
		}
		if !m.Patched() {
			b.add(Member{Hash: file.Hash, FileSize: file.Size, Base: &base}, ops)
			return true
		}
		hash = *m.Base
	}
	return false
}

func (b *Batch) add(m Member, content []byte) {
	if len(b.content)+len(content) > MaxFile {
		b.Flush()
	}
	if b.content == nil {
		b.content = bufpool.Get(MaxFile)[:0]
	}
	m.Offset, m.Length = len(b.content), len(content)
	b.members = append(b.members, m)
	b.content = append(b.content, content...)
}

// Flush writes what was added.
func (b *Batch) Flush() {
	if len(b.members) == 0 {
		return
	}
	compressed := block.Compress(b.content, block.Fast)
	b.store.Add(compressed, b.members)
	bufpool.Put(compressed.Data)
	bufpool.Put(b.content)
	b.content, b.members = nil, nil
}

// IsText reports whether content is text by git's test: no NUL near its start.
func IsText(content []byte) bool { return bytes.IndexByte(content[:min(len(content), 8000)], 0) < 0 }

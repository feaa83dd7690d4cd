package delta

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/sow/sow/internal/base/bufpool"
	"github.com/sow/sow/internal/copy/block"
	"github.com/sow/sow/internal/copy/patch"
	"github.com/sow/sow/internal/fs/rootfs"
	"github.com/sow/sow/manifest"
)

// assembly is a large file whose stretches are decoded and written in parallel, and hashed in order.
type assembly struct {
	item  Item
	bases []base
	// next is where the next stretch must start, and last is the turn of the one before it.
	next int64
	last turn

	hasher  *manifest.Hasher
	matcher *patch.Matcher
	// own is the number of the base that is the file's old version, or -1.
	own int

	// writing spares a core: the kernel lets one write into a file at a time, and has the next spin.
	writing sync.Mutex

	mu     sync.Mutex
	file   rootfs.File
	open   map[int]rootfs.File
	broken bool  // a stretch could not be built
	err    error // the file could not be written
}

// stretch checks that s goes on with the current file or starts another, and returns the task that writes it.
func (t *receiving) stretch(ctx context.Context, s segment, message []byte) (task, error) {
	r := &s.records[0]
	if r.at == 0 {
		item, err := t.admit(r)
		if err != nil {
			return nil, err
		}
		t.current = t.newAssembly(item, r.form == chunked)
	}
	a := t.current
	if a == nil || a.item.Path != r.Path || a.next != r.at || a.item.New.Size != r.New.Size {
		return nil, Violation(errors.New("a piece out of order"))
	}
	// Only the last stretch is sure to carry the hash.
	item, ok := t.Admit(Item{Change: manifest.Change{Path: r.Path, Old: a.item.Old, New: r.New}, Attrs: r.Attrs})
	if !ok {
		return nil, Violation(errors.New("a file that was not asked for"))
	}
	decompress := s.body.Decompress
	if s.body.Place != block.Alone {
		// A chain is read here, in order.
		raw, err := t.chain.Decompress(s.body)
		decompress = func() ([]byte, error) { return raw, err }
	}
	previous, mine := a.last, newTurn()
	a.next, a.last = r.at+int64(r.span), mine
	return func(w *writer) error {
		defer close(mine.done)
		content := w.build(a, r, decompress)
		defer bufpool.Put(content)
		bufpool.Put(message)
		// Hashing comes first, since it takes twice as long once the bytes have left this core's cache.
		if err := await(ctx, previous.hashed); err != nil {
			return err
		}
		a.digest(content)
		close(mine.hashed)
		w.write(a, content, r.at)
		if err := await(ctx, previous.done); err != nil {
			return err
		}
		a.pass(r.at)
		w.progress(0, int64(r.span))
		return w.advance(a, item, r.last())
	}, nil
}

// turn is how far a stretch has come. Each channel closes after that of the stretch before.
type turn struct{ hashed, done chan struct{} }

func newTurn() turn { return turn{make(chan struct{}), make(chan struct{})} }

func await(ctx context.Context, event <-chan struct{}) error {
	select {
	case <-event:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// digest adds a stretch to the file's hash and chunk list.
func (a *assembly) digest(content []byte) {
	_, _ = a.hasher.Write(content)
	if a.matcher != nil {
		_, _ = a.matcher.Write(content)
	}
}

func (t *receiving) newAssembly(item Item, chunking bool) *assembly {
	a := &assembly{item: item, bases: t.bases, last: newTurn(), hasher: manifest.NewHasher(), file: rootfs.NoFile, open: map[int]rootfs.File{}}
	close(a.last.hashed)
	close(a.last.done)
	a.own = slices.IndexFunc(a.bases, func(b base) bool { return b.Path == item.Path && !b.Partial })
	if chunking || item.New.Size >= listedFile {
		// The old version's chunks spare most of the search for the new one's boundaries.
		a.matcher = patch.NewIndex([]*patch.Signature{t.Store.Signature(item.Old.Hash)}).NewMatcher()
	}
	return a
}

// build returns the bytes of a stretch, or nil if they cannot be had.
func (w *writer) build(a *assembly, r *record, decompress func() ([]byte, error)) []byte {
	content, err := decompress()
	if err == nil && r.form == chunked {
		ops := content
		defer bufpool.Put(ops)
		content = bufpool.Get(r.span)
		err = patch.Apply(content, ops, func(k int) (io.ReaderAt, error) { return w.openBase(a, k) })
	}
	if err != nil {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.broken = true
		return nil
	}
	return content
}

func (w *writer) write(a *assembly, content []byte, at int64) {
	a.mu.Lock()
	if a.file == rootfs.NoFile && a.err == nil {
		a.file, a.err = w.Sink.Create(w.cursor, a.item)
	}
	file, err := a.file, a.err
	a.mu.Unlock()
	if err != nil {
		return
	}
	a.writing.Lock()
	err = WriteSparse(file, content, at)
	a.writing.Unlock()
	if err != nil {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.err = err
		return
	}
	file.StartFlush(at, int64(len(content)))
}

// pass hands the old version's memory, up to about where the new one has come, back to the
// system. The new one then takes its place in the page cache, which is much quicker than growing that.
func (a *assembly) pass(at int64) {
	const margin = 8 << 20
	a.mu.Lock()
	defer a.mu.Unlock()
	if old, ok := a.open[a.own]; ok && at > margin {
		old.Uncache(at - margin)
	}
}

// advance ends the file after its last stretch, or the transfer if the disk is full.
func (w *writer) advance(a *assembly, item Item, last bool) error {
	a.mu.Lock()
	file, broken, err := a.file, a.broken, a.err
	a.mu.Unlock()
	if !last && !rootfs.Exhausted(err) {
		return nil
	}
	if err != nil {
		return w.staged(item, err)
	}
	if broken || a.hasher.Sum() != item.New.Hash {
		w.miss(item.Path)
		return nil
	}
	if a.matcher != nil {
		w.Store.AddSignature(item.New.Hash, a.matcher.Signature())
	}
	a.file = rootfs.NoFile
	w.progress(1, 0)
	return w.staged(item, w.Sink.Finish(w.cursor, item, file))
}

// releaseIfIdle releases an assembly that is no longer current, if its stretches are all done.
func (a *assembly) releaseIfIdle() bool {
	select {
	case <-a.last.done:
		a.release()
		return true
	default:
		return false
	}
}

func (a *assembly) release() {
	if a.file != rootfs.NoFile {
		a.file.Discard()
	}
	for _, file := range a.open {
		file.Discard()
	}
}

// WriteSparse writes content, leaving its blocks of zeros as holes. The caller sets the file's length.
func WriteSparse(file rootfs.File, content []byte, at int64) error {
	const hole = 32 << 10
	for len(content) > 0 {
		data := 0
		for data < len(content) && (len(content)-data < hole || !patch.IsZero(content[data:data+hole])) {
			data += hole
		}
		if _, err := file.WriteAt(content[:min(data, len(content))], at); err != nil {
			return err
		}
		skip := min(data+hole, len(content))
		content, at = content[skip:], at+int64(skip)
	}
	return nil
}

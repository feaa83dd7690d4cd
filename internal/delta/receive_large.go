package delta

import (
	"context"
	"errors"
	"io"
	"sync"

	"github.com/zeebo/blake3"

	"github.com/sow/sow/internal/block"
	"github.com/sow/sow/internal/bufpool"
	"github.com/sow/sow/internal/codec"
	"github.com/sow/sow/internal/patch"
	"github.com/sow/sow/internal/rootfs"
	"github.com/sow/sow/internal/wire"
	"github.com/sow/sow/manifest"
)

// maxOpenBases bounds the descriptors that one file's bases take.
const maxOpenBases = 16

var errNoBase = errors.New("the file to copy from is gone")

// assembly is a large file whose stretches are decoded and written in parallel, and hashed in order.
type assembly struct {
	item  Item
	bases []base
	// next is where the next stretch must start, and turn closes when the last one dispatched is hashed.
	next int64
	turn chan struct{}

	hasher  *blake3.Hasher
	matcher *patch.Matcher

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
	previous, mine := a.turn, make(chan struct{})
	a.next, a.turn = r.at+int64(r.span), mine
	return func(w *writer) error {
		defer close(mine)
		content := w.build(a, r, decompress)
		defer bufpool.Put(content)
		bufpool.Put(message)
		w.write(a, content, r.at)
		select {
		case <-previous:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		if _, _ = a.hasher.Write(content); a.matcher != nil {
			_, _ = a.matcher.Write(content)
		}
		a.pass(r.at)
		w.progress(0, int64(r.span))
		return w.advance(a, item, r.last())
	}, nil
}

func (t *receiving) newAssembly(item Item, chunking bool) *assembly {
	a := &assembly{item: item, bases: t.bases, turn: make(chan struct{}), hasher: blake3.New(), file: rootfs.NoFile, open: map[int]rootfs.File{}}
	close(a.turn)
	if chunking || item.New.Size >= listedFile {
		// The old version's chunks spare most of the search for the new one's boundaries.
		a.matcher = patch.NewIndex([]*patch.Signature{t.Store.Signature(item.Old.Hash)}).NewMatcher()
	}
	return a
}

// build returns the bytes of a stretch, or nil if they cannot be had.
func (w *writer) build(a *assembly, r *record, decompress func() ([]byte, error)) []byte {
	raw, err := decompress()
	if err == nil && r.form == chunked {
		ops := raw
		defer bufpool.Put(ops)
		raw = bufpool.Get(r.span)
		err = patch.Apply(raw, ops, func(k int) (io.ReaderAt, error) { return w.openBase(a, k) })
	}
	if err != nil {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.broken = true
		return nil
	}
	return raw
}

func (w *writer) openBase(a *assembly, k int) (rootfs.File, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if file, ok := a.open[k]; ok {
		return file, nil
	}
	if k < 0 || k >= len(a.bases) || len(a.open) == maxOpenBases || a.broken {
		return rootfs.NoFile, errNoBase
	}
	file, err := w.baseFile(w.cursor, a.bases[k])
	if err == nil {
		a.open[k] = file
	}
	return file, err
}

// baseFile opens a base. A file that no longer has the baseline's content is none of the sender's business.
func (t *receiving) baseFile(cursor *rootfs.Cursor, b base) (rootfs.File, error) {
	if b.Partial {
		return t.Sink.Partial(cursor, b.Path)
	}
	if entry := t.Base.At(b.Path); entry.Kind == manifest.File {
		if file, ok := t.Sink.Holding(cursor, b.Path, entry.Hash); ok {
			return file, nil
		}
	}
	return rootfs.NoFile, errNoBase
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
	for k, file := range a.open {
		if at > margin && a.bases[k].Path == a.item.Path {
			file.Uncache(at - margin)
		}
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
	if broken || manifest.Hash(a.hasher.Sum(nil)) != item.New.Hash {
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
	case <-a.turn:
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

// describeBases takes note of the sender's bases, and sends the chunk lists that it wants.
func (t *receiving) describeBases(message []byte) error {
	if t.bases != nil {
		return Violation(errors.New("a second list of bases"))
	}
	if err := codec.Decode(message, list(&t.bases)); err != nil || len(t.bases) == 0 || len(t.bases) > maxBases {
		return Violation(errors.New("a malformed list of bases"))
	}
	cursor := t.Root.Cursor()
	defer cursor.Close()
	for _, b := range t.bases {
		if !b.Wanted {
			continue
		}
		body := codec.Append(nil, t.signature(cursor, b))
		if len(body) > wire.MaxMessage {
			body = codec.Append(nil, new(patch.Signature))
		}
		if err := t.Peer.Send(kindSignature, body); err != nil {
			return err
		}
	}
	return nil
}

// signature returns the chunk list of a base, which is empty if the base is not there.
func (t *receiving) signature(cursor *rootfs.Cursor, b base) *patch.Signature {
	file, err := t.baseFile(cursor, b)
	if err != nil {
		return new(patch.Signature)
	}
	defer file.Discard()
	size := int64(manifest.MaxSize)
	if entry := t.Base.At(b.Path); !b.Partial {
		if stored := t.Store.Signature(entry.Hash); stored != nil {
			return stored
		}
		size = entry.Size
	}
	signature, err := patch.Sign(io.NewSectionReader(file, 0, size))
	if err != nil {
		return new(patch.Signature)
	}
	return signature
}

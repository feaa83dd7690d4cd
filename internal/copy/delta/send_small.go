package delta

import (
	"github.com/sow/sow/internal/base/bufpool"
	"github.com/sow/sow/internal/copy/block"
	"github.com/sow/sow/internal/copy/patch"
	"github.com/sow/sow/internal/fs/rootfs"
	"github.com/sow/sow/internal/state/store"
	"github.com/sow/sow/manifest"
)

// builder is one worker's means to make segments.
type builder struct {
	*sending
	cursor *rootfs.Cursor
	reader *store.Reader
}

func (t *sending) newBuilder() *builder {
	return &builder{sending: t, cursor: t.Root.Cursor(), reader: t.Store.Reader()}
}

func (b *builder) close() {
	b.cursor.Close()
	b.reader.Close()
}

// finish encodes s, and gives up its block.
func finish(s segment, out output) output {
	for _, r := range s.records {
		switch {
		case r.form == piece || r.form == chunked:
			out.bytes += int64(r.span)
			if r.last() {
				out.files++
			}
		case r.New.IsLeaf():
			out.files, out.bytes = out.files+1, out.bytes+r.New.Size
		}
	}
	out.message = s.encode()
	bufpool.Put(s.body.Data)
	return out
}

func (b *builder) contentless(changes []int, f form, how method) output {
	var s segment
	var out output
	for _, i := range changes {
		s.records = append(s.records, b.record(i, f))
		if how > guessed {
			out.ways = append(out.ways, way{b.Changes[i].Path, how})
		}
	}
	return finish(s, out)
}

// files reads, hashes and compresses small files in one pass. With patching,
// each is encoded against its baseline version, if the store has that.
func (b *builder) files(changes []int, level block.Level, patching bool) (output, error) {
	return b.Shared.share(b.describe(changes), func() (output, error) { return b.readFiles(changes, level, patching) })
}

func (b *builder) readFiles(changes []int, level block.Level, patching bool) (output, error) {
	size, retried := 0, false
	for _, i := range changes {
		size, retried = size+int(b.Changes[i].New.Size), retried || b.floor[i] > encoded
	}
	defer b.pacer.reserve(level)()
	raw := bufpool.Get(size)[:0]
	defer bufpool.Put(raw)
	s := segment{records: make(records, 0, len(changes))}
	keep := newKeeper(b.Store, int64(size), retried)
	var out output
	var ops []byte
	for _, i := range changes {
		c := &b.Changes[i]
		content := raw[len(raw) : len(raw)+int(c.New.Size)]
		unhashed := c.New.Hash.IsZero()
		if err := b.read(i, content); err != nil {
			if err := b.giveUp(c.Path, err); err != nil {
				return out, err
			}
			out.incomplete = true
			continue
		}
		if unhashed {
			out.hashed = append(out.hashed, *c)
		}
		if unhashed && b.repeats(i) {
			s.records, out.ways = append(s.records, b.record(i, reference)), append(out.ways, way{c.Path, duplicate})
			continue
		}
		r := b.record(i, whole)
		ops = ops[:0]
		if patching {
			if old, ok := b.reader.Unverified(c.Old.Hash); ok {
				ops = patch.Diff(ops, old, content)
			}
		}
		if len(ops) > 0 && len(ops) < len(content)*7/8 {
			keep.patched(*c, ops, content)
			r.form, content = patched, content[:copy(content, ops)]
			out.ways = append(out.ways, way{c.Path, encoded})
		} else {
			keep.inBlock(c.New.Hash, len(raw), len(content))
		}
		r.offset, r.length = len(raw), len(content)
		s.records, raw = append(s.records, r), raw[:len(raw)+len(content)]
	}
	s.body = b.pacer.compress(raw, level, block.Compress)
	keep.flush(s.body, raw, !b.Scoped && !patching)
	return finish(s, out), nil
}

// read fills content with the version of a file that change i names.
func (b *builder) read(i int, content []byte) error {
	c := b.Changes[i]
	dir, name, err := b.cursor.Parent(c.Path)
	if err != nil {
		return err
	}
	file, err := dir.OpenBare(name)
	if err != nil {
		return err
	}
	defer file.Discard()
	n := b.Tree.Find(c.Path)
	_, readErr := file.ReadAt(content, 0)
	info, err := file.Stat()
	switch {
	case err != nil:
		return err
	case info.Kind != manifest.File:
		return rootfs.ErrNotRegular
	case readErr != nil:
		return readErr
	case c.New.Hash.IsZero():
		hash := manifest.Sum(content)
		if !info.Unchanged(n) {
			if err := confirm(file, n, hash); err != nil {
				return err
			}
		}
		b.learn(i, n, hash)
	case !info.Unchanged(n) && manifest.Sum(content) != c.New.Hash:
		return errChanged
	}
	return nil
}

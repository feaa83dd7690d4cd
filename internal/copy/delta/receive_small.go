package delta

import (
	"github.com/sow/sow/internal/base/bufpool"
	"github.com/sow/sow/internal/copy/patch"
	"github.com/sow/sow/manifest"
)

// files verifies and stages the items of one segment.
func (w *writer) files(s segment, items []Item, message []byte) error {
	defer bufpool.Put(message)
	// A block that does not decompress came from a damaged store. Its files fail to verify, and are sent again.
	raw, damaged := s.body.Decompress()
	defer bufpool.Put(raw)
	scratch := bufpool.Get(smallFile)
	defer bufpool.Put(scratch)
	var due int64
	for _, item := range items {
		due += item.New.Size
	}
	keep := newKeeper(w.Store, due, false)
	var references []Item
	var files int
	var size int64
	for i, item := range items {
		r := &s.records[i]
		switch {
		case r.form == bare:
			w.Sink.Add(item)
			continue
		case r.form == reference:
			references = append(references, item)
			continue
		case damaged != nil:
			w.miss(item.Path)
			continue
		}
		content, built := raw[r.offset:r.offset+r.length], true
		if r.form == patched {
			ops := content
			content = scratch[:r.New.Size]
			built = w.patch(content, ops, item)
		}
		if !built || manifest.Sum(content) != item.New.Hash {
			w.miss(item.Path)
			continue
		}
		if r.form == patched {
			keep.patched(item.Change, raw[r.offset:r.offset+r.length], content)
		} else {
			keep.inBlock(item.New.Hash, r.offset, r.length)
		}
		if err := w.staged(item, w.Sink.Put(w.cursor, item, content)); err != nil {
			return err
		}
		files, size = files+1, size+item.New.Size
	}
	keep.flush(s.body, raw, false)
	w.progress(files, size)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.references = append(w.references, references...)
	return nil
}

// patch fills out from ops and the baseline's version of item: the file itself, or else the store's copy.
func (w *writer) patch(out, ops []byte, item Item) bool {
	old := w.Base.At(item.Path)
	if old.Kind != manifest.File || old.Size > smallFile {
		return false
	}
	base := bufpool.Get(int(old.Size))
	defer bufpool.Put(base)
	found := false
	if file, ok := w.Sink.Holding(w.cursor, item.Path, old.Hash); ok {
		_, err := file.ReadAt(base, 0)
		file.Discard()
		found = err == nil
	}
	content := base
	if !found {
		content, found = w.reader.Unverified(old.Hash)
	}
	return found && patch.ApplyTo(out, ops, content) == nil
}

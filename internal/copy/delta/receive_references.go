package delta

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/sow/sow/internal/base/bufpool"
	"github.com/sow/sow/internal/fs/rootfs"
	"github.com/sow/sow/manifest"
)

// errDiffers reports that a place did not have the content after all.
var errDiffers = errors.New("other content")

// places says where on this disk the content of references may be.
type places struct {
	staged map[manifest.Hash]string
	inBase map[manifest.Hash][]string
}

// resolve stages the references of a round, once all that they may refer to has arrived.
func (t *receiving) resolve(ctx context.Context) error {
	items := t.references
	t.references = nil
	slices.SortFunc(items, func(a, b Item) int { return manifest.ComparePaths(a.Path, b.Path) })
	items, err := t.extract(ctx, items)
	if err != nil || len(items) == 0 {
		return err
	}
	wanted := make(map[manifest.Hash]bool, len(items))
	for _, item := range items {
		wanted[item.New.Hash] = true
	}
	p := places{staged: map[manifest.Hash]string{}, inBase: Locate(t.Base, wanted)}
	for hash, path := range t.Sink.Staged(wanted) {
		p.staged[hash] = path
	}
	for _, source := range t.Sources {
		source.Prepare(wanted)
	}
	return t.inParallel(ctx, func(_ context.Context, start func(task) error) error {
		for batch := range slices.Chunk(items, 128) {
			if err := start(func(w *writer) error { return w.fetchLocally(batch, p) }); err != nil {
				return err
			}
		}
		return nil
	})
}

func (w *writer) fetchLocally(items []Item, p places) error {
	keep := w.Store.Batch()
	defer keep.Flush()
	// A cursor of its own for the places, so that the one for writing stays where it is.
	from := w.Root.Cursor()
	defer from.Close()
	results := make([]error, len(items))
	for i, item := range items {
		results[i] = w.copyLocal(item, p, from)
	}
	for _, source := range w.Sources {
		var lacking []int
		var changes []manifest.Change
		for i, err := range results {
			if errors.Is(err, errDiffers) {
				lacking, changes = append(lacking, i), append(changes, items[i].Change)
			}
		}
		if len(lacking) > 0 {
			source.Offer(changes, func(k int, content io.Reader) { results[lacking[k]] = w.copy(items[lacking[k]], content, keep.Add) })
		}
	}
	for i, item := range items {
		err := results[i]
		if errors.Is(err, errDiffers) {
			w.miss(item.Path)
		} else if err := w.staged(item, err); err != nil {
			return err
		} else {
			w.progress(1, item.New.Size)
		}
	}
	return nil
}

func (w *writer) copyLocal(item Item, p places, from *rootfs.Cursor) error {
	hash := item.New.Hash
	paths := p.inBase[hash]
	if path, ok := p.staged[hash]; ok {
		paths = append([]string{path}, paths...)
	}
	for _, path := range paths {
		if file, _, err := from.Open(path); err == nil {
			err = w.copy(item, io.NewSectionReader(file, 0, item.New.Size), nil)
			file.Discard()
			if !errors.Is(err, errDiffers) {
				return err
			}
		}
	}
	if item.New.Size <= smallFile && (w.Shared || len(p.inBase[hash]) > 0) {
		if content, ok := w.reader.Get(hash); ok && int64(len(content)) == item.New.Size {
			return w.Sink.Put(w.cursor, item, content)
		}
	}
	return errDiffers
}

// copy stages item from content, if that verifies. It passes a small file to keep, unless that is nil.
func (w *writer) copy(item Item, content io.Reader, keep func(manifest.Hash, []byte)) error {
	buf := bufpool.Get(smallFile)
	defer bufpool.Put(buf)
	if size := item.New.Size; size <= smallFile {
		if _, err := io.ReadFull(content, buf[:size]); err != nil || manifest.Sum(buf[:size]) != item.New.Hash {
			return errDiffers
		}
		if keep != nil {
			keep(item.New.Hash, buf[:size])
		}
		return w.Sink.Put(w.cursor, item, buf[:size])
	}
	file, err := w.Sink.Create(w.cursor, item)
	if err != nil {
		return err
	}
	hasher := manifest.NewHasher()
	for at := int64(0); at < item.New.Size && err == nil; at += smallFile {
		window := buf[:min(smallFile, item.New.Size-at)]
		if _, err = io.ReadFull(content, window); err != nil {
			err = errDiffers
			break
		}
		_, _ = hasher.Write(window)
		err = WriteSparse(file, window, at)
		file.StartFlush(at, int64(len(window)))
	}
	if err == nil && hasher.Sum() != item.New.Hash {
		err = errDiffers
	}
	if err != nil {
		file.Discard()
		return err
	}
	return w.Sink.Finish(w.cursor, item, file)
}

package delta

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync/atomic"

	"github.com/sow/sow/internal/base/codec"
	"github.com/sow/sow/manifest"
)

// Archive has files from outside the link. Its encoding says where they are.
type Archive interface {
	codec.Value
	// Read calls offer for each file, in an order of its own. The receiver takes only
	// what a reference names. offer returns false if that does not verify.
	Read(ctx context.Context, offer func(path string, content io.Reader) bool)
}

// extract stages those of the sorted items that the archives hold, and returns the rest. It reads each archive once.
func (t *receiving) extract(ctx context.Context, items []Item) ([]Item, error) {
	archives := t.Archives
	if archives == 0 {
		return items, nil
	}
	t.Archives = 0
	taken := make([]atomic.Bool, len(items))
	err := t.inParallel(ctx, func(ctx context.Context, start func(task) error) error {
		for range archives {
			archive := t.NewArchive()
			if err := expect(t.Peer, kindArchive, archive); err != nil {
				return err
			}
			if err := start(func(w *writer) error { return w.extract(ctx, archive, items, taken) }); err != nil {
				return err
			}
		}
		return nil
	})
	var rest []Item
	for i, item := range items {
		if !taken[i].Load() {
			rest = append(rest, item)
		}
	}
	return rest, err
}

func (w *writer) extract(ctx context.Context, archive Archive, items []Item, taken []atomic.Bool) (failure error) {
	keep := w.Store.Batch()
	defer keep.Flush()
	archive.Read(ctx, func(path string, content io.Reader) bool {
		i, wanted := slices.BinarySearchFunc(items, path, func(item Item, path string) int { return manifest.ComparePaths(item.Path, path) })
		if !wanted || failure != nil || taken[i].Swap(true) {
			return true
		}
		err := w.copy(items[i], content, keep.Add)
		if errors.Is(err, errDiffers) {
			taken[i].Store(false)
			return false
		}
		failure = w.staged(items[i], err)
		w.progress(1, items[i].New.Size)
		return true
	})
	return failure
}

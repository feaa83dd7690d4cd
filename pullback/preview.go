package pullback

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"sync"

	"github.com/sow/sow/internal/copy/delta"
	"github.com/sow/sow/internal/engine/session"
	"github.com/sow/sow/internal/fs/rootfs"
	"github.com/sow/sow/manifest"
)

// previews holds remote content that is looked at before any decision: for
// merges, diffs and ignore files. It is a delta.Sink in the state directory, so
// the workspace is not touched. Each content is a file, named by its hash.
type previews struct {
	op *session.Operation
	// dir is nil until something is kept.
	dir *rootfs.Root

	mu    sync.Mutex
	taken map[string]bool
	sizes map[manifest.Hash]int64
}

func newPreviews(op *session.Operation) *previews {
	return &previews{op: op, taken: map[string]bool{}, sizes: map[manifest.Hash]int64{}}
}

// directory returns a scratch directory, which the workspace's lock makes this operation's own.
func (v *previews) directory() (string, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.dir != nil {
		return v.dir.Path, nil
	}
	path := filepath.Join(v.op.Host.Dir, "previews")
	err := errors.Join(os.RemoveAll(path), os.MkdirAll(path, 0o700))
	if err == nil {
		v.dir, err = rootfs.Open(path)
	}
	return path, err
}

func (v *previews) close() {
	if v.dir != nil {
		v.dir.Close()
		_ = os.RemoveAll(v.dir.Path)
	}
}

// fetch gets the new content of sorted changes, unless it is here. Some may fail to arrive.
func (v *previews) fetch(ctx context.Context, changes []manifest.Change) error {
	var items []delta.Item
	asked := map[manifest.Hash]bool{}
	for _, c := range changes {
		if c.New.Kind == manifest.File && c.New.Size > 0 && !asked[c.New.Hash] && !v.has(c.New.Hash) {
			asked[c.New.Hash], items = true, append(items, delta.Item{Change: manifest.Change{Path: c.Path, New: c.New}})
		}
	}
	if len(items) == 0 {
		return nil
	}
	if _, err := v.directory(); err != nil {
		return err
	}
	_, err := fetch(ctx, v.op, newReceiver(v.op, v), items, false)
	return err
}

// add keeps content that was made here, so that it is never asked of the remote.
func (v *previews) add(path string, version manifest.Entry, content []byte) error {
	if _, err := v.directory(); err != nil || v.has(version.Hash) {
		return err
	}
	return v.Put(nil, delta.Item{Change: manifest.Change{Path: path, New: version}}, content)
}

// size returns that of previewed content, or 0 if there is none.
func (v *previews) size(hash manifest.Hash) int64 {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.sizes[hash]
}

func (v *previews) has(hash manifest.Hash) bool { return v.size(hash) > 0 }

func (v *previews) file(hash manifest.Hash) string { return filepath.Join(v.dir.Path, hash.String()) }

// open returns previewed content.
func (v *previews) open(version manifest.Entry) (io.ReadCloser, error) {
	switch {
	case version.Size == 0:
		return io.NopCloser(bytes.NewReader(nil)), nil
	case v.size(version.Hash) != version.Size:
		return nil, fs.ErrNotExist
	}
	return os.Open(v.file(version.Hash))
}

// content returns all of some previewed content.
func (v *previews) content(version manifest.Entry) ([]byte, bool) {
	from, err := v.open(version)
	if err != nil {
		return nil, false
	}
	defer func() { _ = from.Close() }()
	content := make([]byte, version.Size)
	_, err = io.ReadFull(from, content)
	return content, err == nil && (version.Size > 0 || version.Hash == manifest.Sum(nil))
}

// took notes that an item is here, unless writing it failed with err, which it returns.
func (v *previews) took(item delta.Item, err error) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	if err == nil {
		v.taken[item.Path], v.sizes[item.New.Hash] = true, item.New.Size
	}
	return err
}

func (v *previews) Add(delta.Item) {}

func (v *previews) Put(_ *rootfs.Cursor, item delta.Item, content []byte) error {
	return v.took(item, os.WriteFile(v.file(item.New.Hash), content, 0o600))
}

func (v *previews) Create(_ *rootfs.Cursor, item delta.Item) (rootfs.File, error) {
	_ = v.dir.Remove(item.New.Hash.String())
	return v.dir.Create(item.New.Hash.String(), 0o600)
}

func (v *previews) Finish(_ *rootfs.Cursor, item delta.Item, file rootfs.File) error {
	return v.took(item, errors.Join(file.Truncate(item.New.Size), file.Close()))
}

func (v *previews) Partial(*rootfs.Cursor, string) (rootfs.File, error) {
	return rootfs.NoFile, fs.ErrNotExist
}

func (v *previews) Holding(cursor *rootfs.Cursor, path string, hash manifest.Hash) (rootfs.File, bool) {
	return v.op.Host.Tree.Holding(cursor, path, hash)
}

// Staged yields nothing, since no content is asked for twice.
func (v *previews) Staged(map[manifest.Hash]bool) iter.Seq2[manifest.Hash, string] {
	return maps.All(map[manifest.Hash]string(nil))
}

func (v *previews) Taken() map[string]bool { return v.taken }

// Prepare and Offer make previews a delta.Source, so that nothing is fetched twice.
func (v *previews) Prepare(map[manifest.Hash]bool) {}

func (v *previews) Offer(changes []manifest.Change, use func(int, io.Reader)) {
	for i, c := range changes {
		if content, err := v.open(c.New); err == nil {
			use(i, content)
			_ = content.Close()
		}
	}
}

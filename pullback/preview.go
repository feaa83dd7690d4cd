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
// the workspace is not touched.
type previews struct {
	op *session.Operation
	// dir is nil until something is kept.
	dir *rootfs.Root

	// spool has all the small files, since making and removing one for each takes longer than fetching it.
	spool rootfs.File

	mu     sync.Mutex
	end    int64 // of the spool
	taken  map[string]bool
	places map[manifest.Hash]place
}

// place is where in the spool some content is.
type place struct{ at, size int64 }

// apart is the offset of content that has a file of its own, named by its hash.
const apart = -1

func newPreviews(op *session.Operation) *previews {
	return &previews{op: op, spool: rootfs.NoFile, taken: map[string]bool{}, places: map[manifest.Hash]place{}}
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
	if v.spool != rootfs.NoFile {
		v.spool.Discard()
	}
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
	if err := v.openSpool(); err != nil {
		return err
	}
	_, err := fetch(ctx, v.op, newReceiver(v.op, v), items, false)
	return err
}

// add keeps content that was made here, so that it is never asked of the remote.
func (v *previews) add(path string, version manifest.Entry, content []byte) error {
	if err := v.openSpool(); err != nil || v.has(version.Hash) {
		return err
	}
	return v.Put(nil, delta.Item{Change: manifest.Change{Path: path, New: version}}, content)
}

func (v *previews) openSpool() error {
	_, err := v.directory()
	if err == nil && v.spool == rootfs.NoFile {
		v.spool, err = v.dir.Create("spool", 0o600)
	}
	return err
}

func (v *previews) find(hash manifest.Hash) (place, bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	p, ok := v.places[hash]
	return p, ok
}

func (v *previews) has(hash manifest.Hash) bool {
	_, ok := v.find(hash)
	return ok
}

// open returns previewed content.
func (v *previews) open(version manifest.Entry) (io.ReadCloser, error) {
	switch p, ok := v.find(version.Hash); {
	case version.Size == 0:
		return io.NopCloser(bytes.NewReader(nil)), nil
	case !ok || p.size != version.Size:
		return nil, fs.ErrNotExist
	case p.at == apart:
		return os.Open(filepath.Join(v.dir.Path, version.Hash.String()))
	default:
		return io.NopCloser(io.NewSectionReader(v.spool, p.at, p.size)), nil
	}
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

// took notes where content is. The caller holds mu.
func (v *previews) took(item delta.Item, at int64) {
	v.taken[item.Path], v.places[item.New.Hash] = true, place{at, item.New.Size}
}

func (v *previews) Add(delta.Item) {}

func (v *previews) Put(_ *rootfs.Cursor, item delta.Item, content []byte) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	n, err := v.spool.WriteAt(content, v.end)
	if err == nil {
		v.took(item, v.end)
		v.end += int64(n)
	}
	return err
}

func (v *previews) Create(_ *rootfs.Cursor, item delta.Item) (rootfs.File, error) {
	_ = v.dir.Remove(item.New.Hash.String())
	return v.dir.Create(item.New.Hash.String(), 0o600)
}

func (v *previews) Finish(_ *rootfs.Cursor, item delta.Item, file rootfs.File) error {
	err := errors.Join(file.Truncate(item.New.Size), file.Close())
	v.mu.Lock()
	defer v.mu.Unlock()
	if err == nil {
		v.took(item, apart)
	}
	return err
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

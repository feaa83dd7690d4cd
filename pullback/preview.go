package pullback

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"sync"

	"github.com/sow/sow/internal/delta"
	"github.com/sow/sow/internal/rootfs"
	"github.com/sow/sow/internal/session"
	"github.com/sow/sow/manifest"
)

// previews holds remote content that is looked at before any decision: for
// merges, diffs and ignore files. It is a delta.Sink in the state directory, so
// the workspace is not touched.
type previews struct {
	s *session.Session
	// dir is nil until something is kept.
	dir *rootfs.Root

	mu    sync.Mutex
	taken map[string]bool
}

func newPreviews(s *session.Session) *previews { return &previews{s: s, taken: map[string]bool{}} }

// directory returns a scratch directory, which the workspace's lock makes this operation's own.
func (v *previews) directory() (string, error) {
	if v.dir != nil {
		return v.dir.Path, nil
	}
	path := filepath.Join(v.s.Dir, "previews")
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
	_, err := fetch(ctx, v.s, newReceiver(v.s, v), items, false)
	return err
}

func (v *previews) has(hash manifest.Hash) bool {
	if v.dir == nil {
		return false
	}
	_, err := v.dir.Lstat(hash.String())
	return err == nil
}

// open returns previewed content.
func (v *previews) open(version manifest.Entry) (*os.File, error) {
	if version.Size == 0 {
		return os.Open(os.DevNull)
	}
	if v.dir == nil {
		return nil, fs.ErrNotExist
	}
	return os.Open(filepath.Join(v.dir.Path, version.Hash.String()))
}

// content returns all of some previewed content.
func (v *previews) content(version manifest.Entry) ([]byte, bool) {
	if version.Size == 0 || v.dir == nil {
		return []byte{}, version.Hash == manifest.Sum(nil)
	}
	content, err := v.dir.ReadFile(version.Hash.String(), version.Size)
	return content, err == nil
}

func partName(item delta.Item) string { return item.New.Hash.String() + ".part" }

func (v *previews) Add(delta.Item) {}

func (v *previews) Put(cursor *rootfs.Cursor, item delta.Item, content []byte) error {
	file, err := v.Create(cursor, item)
	if err != nil {
		return err
	}
	if _, err := file.WriteAt(content, 0); err != nil {
		file.Discard()
		return err
	}
	return v.Finish(cursor, item, file)
}

func (v *previews) Create(_ *rootfs.Cursor, item delta.Item) (rootfs.File, error) {
	_ = v.dir.Remove(partName(item))
	return v.dir.Create(partName(item), 0o600)
}

func (v *previews) Finish(_ *rootfs.Cursor, item delta.Item, file rootfs.File) error {
	if err := errors.Join(file.Truncate(item.New.Size), file.Close()); err != nil {
		return err
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.taken[item.Path] = true
	return v.dir.Replace(partName(item), v.dir.Dir, item.New.Hash.String())
}

func (v *previews) Partial(*rootfs.Cursor, string) (rootfs.File, error) {
	return rootfs.NoFile, fs.ErrNotExist
}

func (v *previews) Holding(cursor *rootfs.Cursor, path string, hash manifest.Hash) (rootfs.File, bool) {
	return v.s.Tree.Holding(cursor, path, hash)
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

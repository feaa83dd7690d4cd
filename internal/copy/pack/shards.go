package pack

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/sow/sow/internal/copy/block"
	"github.com/sow/sow/internal/copy/cache"
	"github.com/sow/sow/internal/fs/ignore"
	"github.com/sow/sow/internal/fs/rootfs"
	"github.com/sow/sow/internal/git/gitcmd"
	"github.com/sow/sow/manifest"
)

// Shard is a .tar.zst of some files, for the cache.
type Shard struct {
	cache.Object
	Paths []string
}

// Shards divides those files of tree, a hashed scan of root, that may be cached. None has a secret's
// name, or is one that skip reports. In a checkout, each is byte for byte what HEAD holds.
func Shards(ctx context.Context, root *rootfs.Root, tree *manifest.Node, skip func(path string) bool) []Shard {
	const most = 128
	s := survey{ctx: ctx, root: root, cursor: root.Cursor(), skip: skip}
	defer s.cursor.Close()
	var head *checkout
	if _, enclosed := gitcmd.Find(root.Path); enclosed {
		head = s.checkout("")
	}
	s.dir("", tree, head)
	var shards []Shard
	for _, files := range cache.Split(s.files, most, func(e entry) (string, int64) { return e.path, e.node.Size }) {
		shards = append(shards, newShard(root, files))
	}
	return shards
}

func newShard(root *rootfs.Root, files []entry) Shard {
	const perFile = 2048 // two headers, and the padding of a name and of the content
	s := Shard{Object: cache.Object{Limit: perFile}}
	name := manifest.NewHasher()
	for _, f := range files {
		fmt.Fprintf(name, "%s %t %s\x00", f.node.Hash, f.node.Exec, f.path)
		s.Paths = append(s.Paths, f.path)
		s.Limit += f.node.Size + f.node.Size/64 + int64(len(f.path)) + perFile
	}
	s.Name, s.Listing = name.Sum().String()+".tar.zst", cache.ListPaths(s.Paths)
	s.Write = func(ctx context.Context, out io.Writer) error {
		return Archive{Root: root, Entries: sequence(files), Anonymous: true, Level: block.Better}.Write(ctx, out)
	}
	return s
}

// survey collects the files that may be cached.
type survey struct {
	ctx    context.Context
	root   *rootfs.Root
	cursor *rootfs.Cursor
	skip   func(path string) bool
	files  []entry
}

// checkout has the files of HEAD, by their paths from dir.
type checkout struct {
	dir   string
	blobs map[string]gitcmd.Blob
}

// checkout lists nothing if git fails, or there is no commit yet.
func (s *survey) checkout(dir string) *checkout {
	held, _ := gitcmd.ListTree(s.ctx, filepath.Join(s.root.Path, dir), "HEAD")
	return &checkout{dir: dir, blobs: held.Blobs}
}

// dir takes the files of a directory, which lies in the given checkout unless that is nil.
func (s *survey) dir(dir string, tree *manifest.Node, head *checkout) {
	if _, err := os.Lstat(filepath.Join(s.root.Path, dir, ".git")); err == nil && (dir != "" || head == nil) {
		head = s.checkout(dir)
	}
	for i := range tree.Children {
		n := &tree.Children[i]
		path := manifest.Join(dir, n.Name)
		switch {
		case s.ctx.Err() != nil:
			return
		case n.Kind == manifest.Dir:
			s.dir(path, n, head)
		case n.Kind != manifest.File || n.Size > cache.MaxFile || s.skip(path) || ignore.IsSecretName(path):
		case head == nil || s.committed(head, path, n):
			s.files = append(s.files, entry{path, n})
		}
	}
}

func (s *survey) committed(head *checkout, path string, n *manifest.Node) bool {
	blob, ok := head.blobs[strings.TrimPrefix(path[len(head.dir):], "/")]
	return ok && isBlob(s.cursor, path, n, blob)
}

// Objects returns the shards as the cache takes them.
func Objects(shards []Shard) []cache.Object {
	objects := make([]cache.Object, 0, len(shards))
	for _, s := range shards {
		objects = append(objects, s.Object)
	}
	return objects
}

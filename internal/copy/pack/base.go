package pack

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/zstd"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/fs/rootfs"
	"github.com/sow/sow/internal/git/gitcmd"
	"github.com/sow/sow/manifest"
)

// listing is a tree in the making, by path.
type listing map[string]manifest.Node

// tree returns the listing with the directories that it implies.
func (l listing) tree() *manifest.Node {
	for path := range l {
		for dir := range manifest.Ancestors(path) {
			if dir != "" && l[dir].Kind != manifest.Dir {
				l[dir] = manifest.Node{Entry: manifest.Entry{Kind: manifest.Dir}}
			}
		}
	}
	changes := make([]manifest.Change, 0, len(l))
	for path, n := range l {
		changes = append(changes, manifest.Change{Path: path, New: n.Entry})
	}
	manifest.Sort(changes)
	return manifest.ApplyEach(manifest.Empty(), len(changes), func(i int) (*manifest.Change, *manifest.Stat) {
		return &changes[i], new(l[changes[i].Path].Stat)
	})
}

// ReadBase returns the tree that the whole pack in a file holds.
func ReadBase(ctx context.Context, name string) (*manifest.Node, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	if isDelta(file) {
		return nil, fault.New(fault.Usage, "usage", quote.Name(name)+" is a delta, which does not say what else its tree held",
			"name a whole pack or a commit")
	}
	found, err := list(ctx, file)
	if err != nil && ctx.Err() == nil {
		return nil, fault.New(fault.Usage, "usage", quote.Name(name)+" is not a whole .tar.zst",
			"name a file that `sow pack` wrote, or a commit").Because(err)
	}
	return found.tree(), err
}

func isDelta(file *os.File) bool {
	info, err := file.Stat()
	if err != nil {
		return false
	}
	end := make([]byte, len(deltaMark))
	_, err = file.ReadAt(end, info.Size()-int64(len(end)))
	return err == nil && string(end) == deltaMark
}

func list(ctx context.Context, packed io.Reader) (listing, error) {
	unpacked, err := zstd.NewReader(packed)
	if err != nil {
		return nil, err
	}
	defer unpacked.Close()
	found, archive := listing{}, tar.NewReader(unpacked)
	for ctx.Err() == nil {
		h, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return found, nil
		} else if err != nil {
			return nil, err
		}
		name := path.Clean(h.Name)
		if name == "." || h.Typeflag == tar.TypeXGlobalHeader {
			continue
		}
		if !manifest.ValidPath(name) {
			return nil, fmt.Errorf("it holds the path %s", quote.Name(h.Name))
		}
		n := manifest.Node{Stat: manifest.Stat{Perm: uint16(h.Mode & 0o7777)}}
		switch h.Typeflag {
		case tar.TypeDir:
			n.Kind = manifest.Dir
		case tar.TypeSymlink:
			n.Kind, n.Target = manifest.Symlink, h.Linkname
		default:
			n.Kind, n.Exec = manifest.File, h.Mode&0o100 != 0
			if n.Size, n.Hash, err = rootfs.CopySum(io.Discard, archive, 256<<10); err != nil {
				return nil, err
			}
		}
		found[name] = n
	}
	return nil, context.Cause(ctx)
}

// CommitBase returns what a commit holds below root, with its submodules, to be compared with
// tree, a hashed scan of root. A file that differs from tree's has only some other hash.
func CommitBase(ctx context.Context, root *rootfs.Root, tree *manifest.Node, commit string) (*manifest.Node, error) {
	cursor := root.Cursor()
	defer cursor.Close()
	found := listing{}
	var add func(dir, commit string) error
	add = func(dir, commit string) error {
		held, err := gitcmd.ListTree(ctx, filepath.Join(root.Path, dir), commit)
		if err != nil {
			return err
		}
		for name, blob := range held.Blobs {
			path := manifest.Join(dir, name)
			version := manifest.Entry{Kind: manifest.File, Hash: manifest.Sum([]byte(blob.ID))}
			if n := tree.Find(path); n != nil && isBlob(cursor, path, n, blob) {
				version = n.Value()
			}
			version.Exec = blob.Executable
			found[path] = manifest.Node{Entry: version}
		}
		for name, commit := range held.Submodules {
			path := manifest.Join(dir, name)
			found[path] = manifest.Node{Entry: manifest.Entry{Kind: manifest.Dir}}
			if _, ok := gitcmd.At(filepath.Join(root.Path, path)); !ok || tree.At(path).Kind != manifest.Dir {
				continue
			}
			if err := add(path, commit); err != nil {
				return fmt.Errorf("submodule %s: %w", quote.Name(path), err)
			}
		}
		return nil
	}
	if err := add("", commit); err != nil {
		return nil, err
	}
	return found.tree(), nil
}

// isBlob reports whether the version that n names is a blob's, byte for byte.
func isBlob(cursor *rootfs.Cursor, path string, n *manifest.Node, blob gitcmd.Blob) bool {
	if blob.Symlink {
		return n.Kind == manifest.Symlink && blob.Holds(strings.NewReader(n.Target), int64(len(n.Target)))
	}
	if n.Kind != manifest.File {
		return false
	}
	file, _, err := cursor.Open(path)
	if err != nil {
		return false
	}
	defer file.Discard()
	hasher := manifest.NewHasher()
	return blob.Holds(io.TeeReader(io.NewSectionReader(file, 0, n.Size), hasher), n.Size) && hasher.Sum() == n.Hash
}

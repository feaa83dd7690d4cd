// Package githead reads what git has committed of a workspace's files.
package githead

import (
	"bytes"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"errors"
	"hash"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/sow/sow/internal/base/prefix"
	"github.com/sow/sow/internal/git/gitcmd"
	"github.com/sow/sow/manifest"
)

// Checkout answers for each path from the innermost repository that it lies in. It serves one goroutine.
type Checkout struct {
	ctx context.Context
	// Close ends the git processes that answers needed.
	Close func()
	root  string
	// repos has the repository of each directory that was asked about, or nil.
	repos map[string]*repo
}

type repo struct {
	top     string
	index   gitcmd.Index
	objects *gitcmd.Objects
	lfs     func() gitcmd.LFSStore
}

// Open returns the checkout of the workspace at root. It starts no git until one is needed.
func Open(ctx context.Context, root string) *Checkout {
	if resolved, err := filepath.EvalSymlinks(root); err == nil {
		root = resolved
	}
	c := &Checkout{root: root, repos: map[string]*repo{"": nil}}
	c.ctx, c.Close = context.WithCancel(ctx)
	if at, ok := gitcmd.Find(root); ok && (at.Top == root || tracksBelow(ctx, at, root)) {
		c.repos[""] = c.open(at)
	}
	return c
}

func (c *Checkout) open(at gitcmd.Repo) *repo {
	if !gitcmd.Available() {
		return nil
	}
	lfs := sync.OnceValue(func() gitcmd.LFSStore {
		config, _ := at.Config(c.ctx) // without it, the usual place is tried
		return at.LFSStore(config.Values())
	})
	return &repo{top: at.Top, index: at.Index(), objects: at.Objects(c.ctx), lfs: lfs}
}

// tracksBelow tells a part of a project from a directory that merely lies in a repository, as in one of dotfiles.
func tracksBelow(ctx context.Context, at gitcmd.Repo, dir string) bool {
	prefix := strings.TrimPrefix(dir, at.Top+"/") + "/"
	tracked, _ := at.Tracked(ctx)
	i, _ := slices.BinarySearch(tracked, prefix)
	return i < len(tracked) && strings.HasPrefix(tracked[i], prefix)
}

// locate returns the repository that path lies in, or nil, and its name there.
func (c *Checkout) locate(path string) (r *repo, name string) {
	dir, _ := manifest.Split(path)
	if r = c.repoOf(dir); r == nil {
		return nil, ""
	}
	return r, strings.TrimPrefix(filepath.Join(c.root, path), r.top+"/")
}

func (c *Checkout) repoOf(dir string) *repo {
	r, known := c.repos[dir]
	if known {
		return r
	}
	parent, _ := manifest.Split(dir)
	r = c.repoOf(parent)
	top := filepath.Join(c.root, dir)
	if inner, ok := gitcmd.At(top); ok {
		// A repository that a symlink leads to is not the workspace's.
		if resolved, _ := filepath.EvalSymlinks(top); resolved == top {
			r = c.open(inner)
		}
	}
	c.repos[dir] = r
	return r
}

// Covers reports whether path lies in a repository.
func (c *Checkout) Covers(path string) bool {
	r, _ := c.locate(path)
	return r != nil
}

// Staged returns the index's entry for a path that the checkout covers, and whether that could be read without git.
func (c *Checkout) Staged(path string) (entry gitcmd.IndexEntry, known bool) {
	r, name := c.locate(path)
	return r.index.Entry(name)
}

// MaxContent is the size of the largest file whose content [Checkout.Head] returns.
const MaxContent = 1 << 20

// Version is a committed file or symlink. The zero value is absence.
type Version struct {
	manifest.Entry
	ID      string
	Content []byte
}

// Head returns the version that HEAD has of path. One that is known to be large, and
// of none of the given sizes, is not read and has no hash. Nor has one that a partial clone lacks.
// An LFS pointer stands for its object, if that is here and has one of the sizes.
func (c *Checkout) Head(path string, sizes ...int64) (Version, error) {
	r, name := c.locate(path)
	if r == nil {
		return Version{}, nil
	}
	blob, found, err := r.objects.Find("HEAD", name)
	if !found {
		return Version{}, err
	}
	v := Version{Entry: manifest.Entry{Kind: manifest.File, Exec: blob.Executable}, ID: blob.ID}
	staged, _ := r.index.Entry(name)
	if staged.ID == blob.ID && staged.Size > MaxContent && !slices.ContainsFunc(sizes, staged.HasSize) {
		v.Size = int64(staged.Size)
		return v, nil
	}
	read, err := v.withContent(func(w io.Writer) (int64, error) { return r.objects.Copy(w, blob.ID) })
	switch pointer, isPointer := gitcmd.ParseLFSPointer(read.Content); {
	case errors.Is(err, gitcmd.ErrNoObject):
		return v, nil
	case blob.Symlink:
		v.Entry = manifest.Entry{Kind: manifest.Symlink, Target: string(read.Content)}
		return v, err
	case isPointer && slices.Contains(sizes, pointer.Size):
		if object, err := os.Open(r.lfs().File(pointer)); err == nil {
			defer func() { _ = object.Close() }()
			return v.withContent(object.WriteTo)
		}
	}
	return read, err
}

// withContent returns v as the file that write gives.
func (v Version) withContent(write func(io.Writer) (int64, error)) (_ Version, err error) {
	hasher, start := manifest.NewHasher(), &prefix.Buffer{Limit: MaxContent}
	v.Size, err = write(io.MultiWriter(hasher, start))
	v.Hash = hasher.Sum()
	if v.Size <= MaxContent {
		v.Content = start.Data
	}
	return v, err
}

// Stores reports whether the repository that path lies in has an object with the given content.
func (c *Checkout) Stores(path string, content []byte) bool {
	r, _ := c.locate(path)
	return r != nil && slices.ContainsFunc([]hash.Hash{sha1.New(), sha256.New()}, func(sum hash.Hash) bool {
		_, err := r.objects.Copy(io.Discard, gitcmd.BlobID(sum, bytes.NewReader(content), int64(len(content))))
		return err == nil
	})
}

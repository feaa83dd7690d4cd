// Package pack writes a workspace as a tar archive in independent zstd frames,
// which stock tar extracts: whole, as a delta, or in shards for the cache.
package pack

import (
	"archive/tar"
	"context"
	"errors"
	"io"
	"iter"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sow/sow/internal/base/bufpool"
	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/copy/block"
	"github.com/sow/sow/internal/copy/delta"
	"github.com/sow/sow/internal/fs/rootfs"
	"github.com/sow/sow/manifest"
)

// minSpan is the size of frame from which they are within 1% of one stream.
const minSpan = 4 << 20

// Archive describes one archive.
type Archive struct {
	Root *rootfs.Root
	// Entries come from a scan of Root. A file that it left unhashed must stay untouched.
	// An absent entry is a deletion, and is written as a whiteout.
	Entries iter.Seq2[string, *manifest.Node]
	// Delta marks the archive as one, so that it is not taken for a whole tree.
	Delta bool
	// Anonymous leaves out times, and all of a mode but whether it is executable.
	Anonymous bool
	// Level is one of the zstd levels.
	Level block.Level
	// Progress is called with each step's files and bytes. It may be nil.
	Progress func(files int, bytes int64)
}

// frame is a stretch of the tar stream.
type frame struct {
	raw  []byte
	done chan block.Block
}

// Write writes the archive. Its bytes depend only on the entries and the level.
func (a Archive) Write(ctx context.Context, out io.Writer) error {
	group, ctx := errgroup.WithContext(ctx)
	workers := delta.Workers()
	todo, ordered := make(chan *frame), make(chan *frame, workers)
	group.Go(func() error {
		defer close(todo)
		defer close(ordered)
		w := &framer{Archive: a, cursor: a.Root.Cursor(), emit: func(f *frame) error {
			for _, queue := range []chan *frame{ordered, todo} {
				select {
				case queue <- f:
				case <-ctx.Done():
					return context.Cause(ctx)
				}
			}
			return nil
		}}
		defer w.cursor.Close()
		return w.walk()
	})
	for range workers {
		group.Go(func() error {
			for f := range todo {
				f.done <- a.compress(f)
			}
			return nil
		})
	}
	group.Go(func() error {
		for f := range ordered {
			select {
			case b := <-f.done:
				_, err := out.Write(b.Data)
				bufpool.Put(b.Data)
				if err != nil {
					return err
				}
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		}
		return nil
	})
	err := group.Wait()
	if err == nil && a.Delta {
		_, err = io.WriteString(out, deltaMark)
	}
	return err
}

func (a Archive) compress(f *frame) block.Block {
	defer bufpool.Put(f.raw)
	if a.Level >= block.Better && !block.Promising(f.raw) {
		return block.Force(f.raw, block.Light)
	}
	return block.Force(f.raw, a.Level)
}

// framer cuts the tar stream into frames.
type framer struct {
	Archive
	cursor  *rootfs.Cursor
	emit    func(*frame) error
	current frame
}

// Write takes the bytes of the tar stream.
func (w *framer) Write(p []byte) (int, error) {
	span := max(w.Level.Span(), minSpan)
	for rest := p; len(rest) > 0; {
		if w.current.raw == nil {
			w.current.raw = bufpool.Get(span)[:0]
		}
		n := min(len(rest), span-len(w.current.raw))
		if w.current.raw, rest = append(w.current.raw, rest[:n]...), rest[n:]; len(w.current.raw) == span {
			if err := w.flush(); err != nil {
				return 0, err
			}
		}
	}
	return len(p), nil
}

func (w *framer) flush() error {
	f := w.current
	w.current = (frame{})
	if len(f.raw) == 0 {
		return nil
	}
	f.done = make(chan block.Block, 1)
	return w.emit(&f)
}

func (w *framer) walk() error {
	archive := tar.NewWriter(w)
	buf := bufpool.Get(256 << 10)
	defer bufpool.Put(buf)
	for path, n := range w.Entries {
		if n.Kind == manifest.Opaque {
			continue
		}
		if err := archive.WriteHeader(w.header(path, n)); err != nil {
			return err
		}
		if n.Kind == manifest.File {
			if err := w.file(archive, path, n, buf); err != nil {
				return err
			}
		}
		if n.IsLeaf() && w.Progress != nil {
			w.Progress(1, n.Size)
		}
	}
	if err := archive.Close(); err != nil {
		return err
	}
	return w.flush()
}

// header leaves the owner out, and keeps whole seconds, which need no extended header.
func (a Archive) header(path string, n *manifest.Node) *tar.Header {
	h := &tar.Header{Typeflag: tar.TypeReg, Name: path, Size: n.Size, Mode: 0o644, Format: tar.FormatGNU}
	if n.Exec {
		h.Mode = 0o755
	}
	if !a.Anonymous {
		h.Mode, h.ModTime = int64(n.Stat.Perm), time.Unix(0, n.Stat.Mtime).Truncate(time.Second)
	}
	switch n.Kind {
	case manifest.Absent:
		dir, name := manifest.Split(path)
		h.Name = manifest.Join(dir, whiteoutPrefix+name)
	case manifest.Dir:
		h.Typeflag, h.Name = tar.TypeDir, path+"/"
	case manifest.Symlink:
		h.Typeflag, h.Linkname = tar.TypeSymlink, n.Target
	default:
	}
	return h
}

func (w *framer) file(archive io.Writer, path string, n *manifest.Node, buf []byte) error {
	file, info, err := w.cursor.Open(path)
	if err != nil {
		return changed(path, err)
	}
	defer file.Discard()
	var hasher *manifest.Hasher
	if !info.Unchanged(n) {
		hasher = manifest.NewHasher()
		archive = io.MultiWriter(archive, hasher)
	}
	if copied, err := io.CopyBuffer(archive, io.NewSectionReader(file, 0, n.Size), buf); err != nil || copied < n.Size {
		return changed(path, err)
	}
	if after, err := file.Stat(); hasher == nil && (err != nil || !after.Unchanged(n)) || hasher != nil && hasher.Sum() != n.Hash {
		return changed(path, err)
	}
	return nil
}

func changed(path string, cause error) error {
	if cause != nil && !rootfs.Missing(cause) && !errors.Is(cause, io.EOF) {
		return fault.From(cause)
	}
	return fault.Transient("file_changed", quote.Name(path)+" changed while it was packed", "pack again when it is still, or leave it out with --exclude")
}

// Package pack writes a workspace as a tar archive in independent zstd frames,
// which stock tar extracts: whole, as a delta, or in shards for the cache.
package pack

import (
	"archive/tar"
	"cmp"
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

// Write writes the archive. Its bytes depend only on the entries and the level.
func (a Archive) Write(ctx context.Context, out io.Writer) error {
	group, ctx := errgroup.WithContext(ctx)
	// Each frame is compressed by a goroutine of its own. This queue keeps their order, and bounds their number.
	frames := make(chan chan block.Block, delta.Workers())
	emit := func(raw []byte) error {
		compressed := make(chan block.Block, 1)
		select {
		case frames <- compressed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		group.Go(func() error {
			compressed <- a.compress(raw)
			return nil
		})
		return nil
	}
	group.Go(func() error {
		defer close(frames)
		w := &framer{Archive: a, cursor: a.Root.Cursor(), emit: emit}
		defer w.cursor.Close()
		return w.walk()
	})
	group.Go(func() error {
		for compressed := range frames {
			b := <-compressed
			_, err := out.Write(b.Data)
			bufpool.Put(b.Data)
			if err = cmp.Or(err, context.Cause(ctx)); err != nil {
				return err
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

func (a Archive) compress(raw []byte) block.Block {
	defer bufpool.Put(raw)
	if a.Level >= block.Better && !block.Promising(raw) {
		return block.Force(raw, block.Light)
	}
	return block.Force(raw, a.Level)
}

// framer cuts the tar stream into frames.
type framer struct {
	Archive
	cursor  *rootfs.Cursor
	emit    func(raw []byte) error
	current []byte
}

// Write takes the bytes of the tar stream.
func (w *framer) Write(p []byte) (int, error) {
	span := max(w.Level.Span(), minSpan)
	for rest := p; len(rest) > 0; {
		if w.current == nil {
			w.current = bufpool.Get(span)[:0]
		}
		n := min(len(rest), span-len(w.current))
		w.current, rest = append(w.current, rest[:n]...), rest[n:]
		if len(w.current) == span {
			if err := w.flush(); err != nil {
				return 0, err
			}
		}
	}
	return len(p), nil
}

func (w *framer) flush() error {
	raw := w.current
	w.current = nil
	if len(raw) == 0 {
		return nil
	}
	return w.emit(raw)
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
	if hasher != nil && hasher.Sum() != n.Hash {
		return changed(path, nil)
	}
	if after, err := file.Stat(); hasher == nil && (err != nil || !after.Unchanged(n)) {
		return changed(path, err)
	}
	return nil
}

func changed(path string, cause error) error {
	if cause != nil && !rootfs.Missing(cause) && !errors.Is(cause, io.EOF) {
		return fault.From(cause)
	}
	return fault.Transient("file_changed", quote.Name(path)+" changed while it was packed",
		"pack again when it is still, or leave it out with --exclude")
}

package delta

import (
	"errors"
	"io"

	"github.com/sow/sow/internal/base/codec"
	"github.com/sow/sow/internal/copy/patch"
	"github.com/sow/sow/internal/fs/rootfs"
	"github.com/sow/sow/internal/remote/wire"
	"github.com/sow/sow/manifest"
)

// maxOpenBases bounds the descriptors that one file's bases take.
const maxOpenBases = 16

var errNoBase = errors.New("the file to copy from is gone")

// describeBases takes note of the sender's bases, and sends the chunk lists that it wants.
func (t *receiving) describeBases(message []byte) error {
	if t.bases != nil {
		return Violation(errors.New("a second list of bases"))
	}
	if err := codec.Decode(message, codec.Message(&t.bases)); err != nil || len(t.bases) == 0 || len(t.bases) > maxBases {
		return Violation(errors.New("a malformed list of bases"))
	}
	cursor := t.Root.Cursor()
	defer cursor.Close()
	for _, b := range t.bases {
		if !b.Wanted {
			continue
		}
		body := codec.Append(nil, t.signature(cursor, b))
		if len(body) > wire.MaxMessage {
			body = codec.Append(nil, new(patch.Signature))
		}
		if err := t.Peer.Send(kindSignature, body); err != nil {
			return err
		}
	}
	return nil
}

// signature returns the chunk list of a base, which is empty if the base is not there.
func (t *receiving) signature(cursor *rootfs.Cursor, b base) *patch.Signature {
	file, err := t.baseFile(cursor, b)
	if err != nil {
		return new(patch.Signature)
	}
	defer file.Discard()
	version := manifest.Entry{Size: manifest.MaxSize}
	if !b.Partial {
		version = t.Base.At(b.Path)
		if stored := t.Store.Signature(version.Hash); stored != nil {
			return stored
		}
	}
	signature, err := patch.Sign(io.NewSectionReader(file, 0, version.Size))
	if err != nil {
		return new(patch.Signature)
	}
	if !b.Partial {
		// The new version's will follow from it.
		t.Store.AddSignature(version.Hash, signature)
	}
	return signature
}

func (w *writer) openBase(a *assembly, k int) (rootfs.File, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if file, ok := a.open[k]; ok {
		return file, nil
	}
	if k < 0 || k >= len(a.bases) || len(a.open) == maxOpenBases || a.broken {
		return rootfs.NoFile, errNoBase
	}
	file, err := w.baseFile(w.cursor, a.bases[k])
	if err == nil {
		a.open[k] = file
	}
	return file, err
}

// baseFile opens a base. A file that no longer has the baseline's content is none of the sender's business.
func (t *receiving) baseFile(cursor *rootfs.Cursor, b base) (rootfs.File, error) {
	if b.Partial {
		return t.Sink.Partial(cursor, b.Path)
	}
	if entry := t.Base.At(b.Path); entry.Kind == manifest.File {
		if file, ok := t.Sink.Holding(cursor, b.Path, entry.Hash); ok {
			return file, nil
		}
	}
	return rootfs.NoFile, errNoBase
}

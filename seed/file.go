package seed

import (
	"context"
	"encoding/hex"
	"errors"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/base/rewind"
	"github.com/sow/sow/internal/engine/session"
	"github.com/sow/sow/internal/engine/settings"
	"github.com/sow/sow/internal/fs/rootfs"
	"github.com/sow/sow/internal/fs/tree"
	"github.com/sow/sow/internal/remote/protocol"
	"github.com/sow/sow/link"
	"github.com/sow/sow/manifest"
)

// File describes one version of a remote file.
type File struct {
	Path link.Path `json:"path"`
	Size int64     `json:"size"`
	// Hash is the content's BLAKE3, in hexadecimal.
	Hash string `json:"hash"`
}

// NoFile is the value of [WriteOptions.IfHash] for a file that must not exist yet.
const NoFile = "none"

// WriteOptions adjust a [Write].
type WriteOptions struct {
	// IfHash, unless empty, is the hash that the file must have, or [NoFile].
	// If it has another, nothing changes, and the error has the code "file_changed".
	IfHash string
	// DryRun describes the content, and neither connects nor writes.
	DryRun bool
}

// Read copies the remote file at name to to. The content is verified only at its
// end, so after an error, discard it. If to is nil, only the hash is fetched.
//
// For this and the other file calls, a name is relative to the remote workspace,
// or an absolute path inside it. Symlinks are followed as long as they stay
// inside it, and the selection has no say. A missing file is an [fs.ErrNotExist].
func Read(ctx context.Context, l *Link, name string, to io.Writer) (File, error) {
	name, err := remotePath(name)
	if err != nil {
		return File{}, err
	}
	var got protocol.File
	err = call(ctx, l, func(peer *protocol.Peer, _ session.Snapshot) (err error) {
		request := &protocol.Read{Path: name, HashOnly: to == nil}
		if request.HashOnly {
			return peer.Call(protocol.KindRead, request, &got)
		}
		if err = peer.Put(protocol.KindRead, request); err == nil {
			got, err = peer.GetContent(protocol.KindRead, to)
		}
		return err
	})
	return fileAt(name, got, err)
}

// Write gives the remote file at name the whole of
// content, or leaves it as it is. It creates parents, and keeps an existing
// file's mode. To the sync, this is a remote edit, and the old version can be restored.
// One Read of content may outlast the call.
func Write(ctx context.Context, l *Link, name string, content io.Reader, o WriteOptions) (File, error) {
	request, err := writeRequest(name, o.IfHash)
	if err != nil {
		return File{}, err
	}
	var sent protocol.File
	if o.DryRun {
		sent, err = protocol.Describe(io.Discard, content)
		return fileAt(request.Path, sent, err)
	}
	source := rewind.New(content, maxUnanswered)
	err = callToChange(ctx, l, "write", func(peer *protocol.Peer, keeping protocol.Keeping) (displaced protocol.Displaced, err error) {
		request.Keeping = keeping
		sent, displaced, err = peer.WriteFile(request, whileConnected(peer, source.Reader()))
		return displaced, err
	})
	return fileAt(request.Path, sent, err)
}

// whileConnected returns content as a reader that fails once the channel ends, even while content blocks.
func whileConnected(peer *protocol.Peer, content io.Reader) io.Reader {
	reader, writer := io.Pipe()
	go func() {
		_, err := io.CopyBuffer(writer, struct{ io.Reader }{content}, make([]byte, 256<<10))
		writer.CloseWithError(err)
	}()
	go func() {
		<-peer.Done()
		writer.CloseWithError(fault.From(peer.Err()))
	}()
	return reader
}

func writeRequest(name, ifHash string) (request protocol.Write, err error) {
	if request.Path, err = remotePath(name); err != nil {
		return request, err
	}
	if !path.IsAbs(request.Path) && tree.Reserved(request.Path) {
		return request, fault.New(fault.Usage, "bad_path", quote.Name(name)+" belongs to git or to sow", "name another path")
	}
	if request.Conditional = ifHash != ""; request.Conditional && ifHash != NoFile {
		hash, err := hex.DecodeString(ifHash)
		copy(request.Old[:], hash)
		if err != nil || len(hash) != len(request.Old) || request.Old.IsZero() {
			return request, fault.New(fault.Usage, "usage", quote.Name(ifHash)+" is not a hash",
				"give --if-hash what `sow read --hash PATH` prints, or `none` for a new file")
		}
	}
	return request, nil
}

func remotePath(name string) (string, error) {
	clean := path.Clean(name)
	if name != "" && (clean == "." || clean == "/" || manifest.ValidPath(strings.TrimPrefix(clean, "/"))) {
		return clean, nil
	}
	return "", fault.New(fault.Usage, "bad_path", quote.Name(name)+" is not a path inside the workspace",
		"name one inside it; for others, there is `sow exec`")
}

func fileAt(name string, f protocol.File, err error) (File, error) {
	if err != nil {
		return File{}, fault.From(err)
	}
	return File{Path: link.Path(name), Size: f.Size, Hash: f.Hash.String()}, nil
}

// Download is [Read] into the local file at path, which is replaced only once the content is verified.
func Download(ctx context.Context, l *Link, name, path string) (file File, err error) {
	err = replaceFile(path, func(to io.Writer) (err error) {
		file, err = Read(ctx, l, name, to)
		return err
	})
	return file, fault.Typed(err)
}

// replaceFile gives path the whole of what write produces, or leaves it as it is. A device or a pipe is written directly.
func replaceFile(path string, write func(io.Writer) error) error {
	path = settings.RealPath(path)
	temp := filepath.Join(filepath.Dir(path), ".sow-tmp-"+filepath.Base(path))
	info, err := os.Stat(path)
	direct := err == nil && !info.Mode().IsRegular()
	if direct {
		temp = path
	}
	file, err := os.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o666)
	if err != nil {
		return fault.New(fault.Failed, "cannot_write", "cannot write "+quote.Name(path),
			"name a file in a directory that exists and is writable").Because(errors.Unwrap(err))
	}
	if err = write(file); err == nil && !direct {
		err = rootfs.Sync(file)
	}
	err = errors.Join(err, file.Close())
	if direct {
		return err
	}
	if err != nil {
		_ = os.Remove(temp)
		return err
	}
	return os.Rename(temp, path)
}

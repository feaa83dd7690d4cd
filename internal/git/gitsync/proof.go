package gitsync

import (
	"bytes"
	"context"
	"io"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/sow/sow/internal/fs/rootfs"
	"github.com/sow/sow/manifest"
)

// That `git status` does not name a file proves nothing: it may be marked skip-worktree or assume-unchanged,
// be ignored, or have kept its size and time. A file counts as committed only if its hash says so.

// maxConverted bounds the blobs whose line endings are tried both ways.
const maxConverted = 16 << 20

// prover compares files with the objects of one repository, until its context ends.
type prover struct {
	mu sync.Mutex
	*catFile
}

func (r *repo) prover(ctx context.Context) *prover {
	p := &prover{catFile: r.catFile(ctx)}
	context.AfterFunc(ctx, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.close()
	})
	return p
}

func (p *prover) read(id string, use func(size int64, content io.Reader) error) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.catFile.read([]string{id}, func(_ int, size int64, content io.Reader) error { return use(size, content) })
}

// storedFile is what git's objects hold for a path in their repository. The zero value matches no file.
type storedFile struct {
	*prover
	path string
	entry
}

// storedFiles holds them by their paths in the workspace.
type storedFiles map[string]storedFile

// add takes the new side of each of changes, which are of the repository at dir.
func (s storedFiles) add(p *prover, dir string, changes []change) {
	for _, ch := range changes {
		s[under(dir, ch.path)] = storedFile{p, ch.path, ch.to}
	}
}

// is reports whether a checkout gives file. What cannot be read proves nothing.
func (f storedFile) is(file manifest.Entry) bool {
	switch {
	case f.prover == nil:
		return false
	case f.id == "" || f.mode == modeGitlink:
		return file.Kind == manifest.Absent || file.Kind == manifest.Dir
	case file.Kind == manifest.Symlink:
		return f.mode == modeSymlink && f.gives(int64(len(file.Target)), manifest.Sum([]byte(file.Target)))
	case file.Kind != manifest.File:
		return false
	case f.mode == modeSymlink:
		return f.repo.config["core.symlinks"] == "false" && f.gives(file.Size, file.Hash)
	case file.Exec != (f.mode == modeExecutable) && f.repo.config["core.filemode"] != "false":
		return false
	}
	return f.gives(file.Size, file.Hash) || f.convertsTo(file.Hash)
}

// gives reports whether the blob is the content: as it is, with CRLF, or as a pointer to an LFS object.
func (f storedFile) gives(size int64, hash manifest.Hash) bool {
	var blob []byte
	var same bool
	if err := f.read(f.id, func(blobSize int64, content io.Reader) (err error) {
		switch {
		case blobSize <= maxConverted:
			blob, err = io.ReadAll(content)
			same = manifest.Sum(blob) == hash || blobSize < size && manifest.Sum(bytes.ReplaceAll(blob, []byte("\n"), []byte("\r\n"))) == hash
		case blobSize == size:
			var got manifest.Hash
			got, err = copyHashing(io.Discard, content, size)
			same = got == hash
		}
		return err
	}); err != nil {
		return false
	}
	if pointer, ok := parsePointer(string(blob[:min(len(blob), maxPointer)])); ok && !same {
		return pointer.size == size && readEntry(f.repo.lfsPath(pointer)).Hash == hash
	}
	return same
}

// convertsTo asks git what it makes of the blob by itself, as for `ident` and `working-tree-encoding`.
func (f storedFile) convertsTo(hash manifest.Hash) bool {
	hasher := manifest.NewHasher()
	return f.repo.stream(f.ctx, nil, hasher, "cat-file", "--filters", "--path="+f.path, f.id) == nil && hasher.Sum() == hash
}

// onDisk reports whether the working file is this one.
func (f storedFile) onDisk() bool { return f.is(readEntry(filepath.Join(f.repo.Top, f.path))) }

// readEntry hashes what is at path. It is opaque if that cannot be read.
func readEntry(path string) manifest.Entry {
	opaque := manifest.Entry{Kind: manifest.Opaque}
	info, err := os.Lstat(path)
	switch {
	case rootfs.Missing(err):
		return manifest.Entry{}
	case err != nil:
		return opaque
	case info.IsDir():
		return manifest.Entry{Kind: manifest.Dir}
	case !info.Mode().IsRegular():
		if target, err := os.Readlink(path); err == nil {
			return manifest.Entry{Kind: manifest.Symlink, Target: target}
		}
		return opaque
	}
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return opaque
	}
	defer func() { _ = file.Close() }()
	hash, err := copyHashing(io.Discard, file, info.Size())
	if err != nil {
		return opaque
	}
	return manifest.Entry{Kind: manifest.File, Size: info.Size(), Hash: hash, Exec: info.Mode()&0o100 != 0}
}

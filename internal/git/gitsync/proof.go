package gitsync

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"syscall"

	"github.com/sow/sow/internal/fs/rootfs"
	"github.com/sow/sow/internal/git/gitcmd"
	"github.com/sow/sow/manifest"
)

// That `git status` does not name a file proves nothing: it may be marked skip-worktree or assume-unchanged,
// be ignored, or have kept its size and time. A file counts as committed only if its hash says so.

// versionsByPath holds versions by their paths in the workspace.
type versionsByPath map[string]Version

// addVersions adds the new side of each of changes to versions.
func (p pair) addVersions(versions versionsByPath, changes []change) {
	for _, ch := range changes {
		versions[p.inWorkspace(ch.path)] = p.version(ch.path, ch.to)
	}
}

// is reports whether a checkout of v gives file. The zero Version matches none, and what cannot be read proves nothing.
func (v Version) is(file manifest.Entry) bool {
	switch {
	case v.repo == nil:
		return false
	case v.Absent():
		return file.Kind == manifest.Absent || file.Kind == manifest.Dir
	case file.Kind == manifest.Symlink:
		return v.Symlink() && v.gives(int64(len(file.Target)), manifest.Sum([]byte(file.Target)))
	case file.Kind != manifest.File:
		return false
	case v.Symlink():
		return v.repo.config["core.symlinks"] == "false" && v.gives(file.Size, file.Hash)
	case file.Exec != (v.mode == modeExecutable) && v.repo.config["core.filemode"] != "false":
		return false
	}
	return v.gives(file.Size, file.Hash) || v.convertsTo(file.Hash)
}

// gives reports whether the blob is the content: as it is, with CRLF, or as a pointer to an LFS object.
func (v Version) gives(size int64, hash manifest.Hash) bool {
	blob, err := v.load()
	if err != nil {
		return false
	}
	if blob.Hash == hash || blob.Size < size && manifest.Sum(bytes.ReplaceAll(blob.Content, lf, crlf)) == hash {
		return true
	}
	pointer, ok := gitcmd.ParseLFSPointer(blob.Content)
	return ok && pointer.Size == size && readEntry(v.repo.lfsPath(pointer)).Hash == hash
}

// convertsTo asks git what it makes of the blob by itself, as for `ident` and `working-tree-encoding`.
func (v Version) convertsTo(hash manifest.Hash) bool {
	hasher := manifest.NewHasher()
	return v.checkOut(hasher) == nil && hasher.Sum() == hash
}

// onDisk reports whether the working file is this one.
func (v Version) onDisk() bool { return v.is(readEntry(filepath.Join(v.repo.Top, v.path))) }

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

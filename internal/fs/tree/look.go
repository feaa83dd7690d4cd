package tree

import (
	"errors"
	"io"
	"time"

	"github.com/sow/sow/internal/fs/rootfs"
	"github.com/sow/sow/manifest"
)

var errUnstable = errors.New("keeps changing")

// hashFile returns the hash of one version of a file, and the stat that goes with it. named is the stat of its name.
func hashFile(file rootfs.File, named rootfs.Info) (manifest.Hash, rootfs.Info, error) {
	start, settled := time.Now(), named
	if settled.Settle(start); settled.Settled && !mayBeMapped(file, named, start) {
		hash, err := file.Sum(named.Size)
		if after, statErr := file.Stat(); err == nil && statErr == nil && after == named {
			return hash, settled, nil
		}
	}
	return hashBusyFile(file)
}

// hashBusyFile is hashFile for a file that may be changing.
// For one that only grows, the version is a prefix, and the Info has its size.
func hashBusyFile(file rootfs.File) (manifest.Hash, rootfs.Info, error) {
	const tries = 3
	for range tries {
		start := time.Now()
		before, err := file.Stat()
		if err != nil {
			return manifest.Hash{}, before, err
		}
		mapped := mayBeMapped(file, before, start)
		hash, err := file.Sum(before.Size)
		if errors.Is(err, io.EOF) {
			continue
		}
		after, statErr := file.Stat()
		if err = errors.Join(err, statErr); err != nil {
			return hash, before, err
		}
		if after == before && !mapped {
			before.Settle(start)
			if before.Settled {
				return hash, before, nil
			}
		}
		// It is being written, or may be: only a second read that agrees shows that the first was not torn.
		if again, err := file.Sum(before.Size); err == nil && again == hash {
			return hash, before, nil
		}
	}
	return manifest.Hash{}, rootfs.Info{}, errUnstable
}

// mayBeMapped reports whether a file can change while its times stay. A write through a mapping
// sets them only if it finds its page clean, and the kernel cleans pages within about half a minute.
func mayBeMapped(file rootfs.File, info rootfs.Info, now time.Time) bool {
	const dirtyFor = 2 * time.Minute
	return now.Sub(time.Unix(0, info.Mtime)) < dirtyFor && file.Writers() == rootfs.SomeWriters
}

// look returns the node, without children, for name, which lstat described as info just now.
func look(dir rootfs.Dir, name string, info rootfs.Info, cached *manifest.Node) (manifest.Node, error) {
	n := manifest.Node{Name: name, Entry: manifest.Entry{Kind: info.Kind}, Stat: info.Stat}
	if info.Kind != manifest.Dir && info.Unchanged(cached) && (info.Kind != manifest.File || !cached.Hash.IsZero()) {
		n.Entry, n.Stat = cached.Entry, cached.Stat
		n.Exec = info.Kind == manifest.File && info.Exec()
		return n, nil
	}
	var err error
	switch info.Kind {
	case manifest.File:
		var file rootfs.File
		if file, err = dir.OpenBare(name); err != nil {
			return n, err
		}
		defer file.Discard()
		if n.Hash, info, err = hashFile(file, info); err == nil && info.Kind != manifest.File {
			err = rootfs.ErrNotRegular
		}
		n.Size, n.Exec, n.Stat = info.Size, info.Exec(), info.Stat
	case manifest.Symlink:
		info.Settle(time.Now())
		n.Stat = info.Stat
		n.Target, err = dir.Readlink(name)
	case manifest.Opaque:
		n.Why, n.Stat = manifest.Special, manifest.Stat{}
	default:
	}
	return n, err
}

// Holding opens the file at path if it has the given content.
func (w *Workspace) Holding(cursor *rootfs.Cursor, path string, hash manifest.Hash) (rootfs.File, bool) {
	file, info, err := cursor.Open(path)
	if err != nil {
		return rootfs.NoFile, false
	}
	var have manifest.Hash
	if cached := w.Cached().Find(path); info.Unchanged(cached) && !cached.Hash.IsZero() {
		have = cached.Hash
	} else {
		have, err = file.Sum(info.Size)
	}
	if err != nil || have != hash {
		file.Discard()
		return rootfs.NoFile, false
	}
	return file, true
}

// Content returns the content of the file at path, if it is the given version.
func (w *Workspace) Content(path string, version manifest.Entry) ([]byte, bool) {
	cursor := w.Root.Cursor()
	defer cursor.Close()
	dir, name, err := cursor.Parent(path)
	if err != nil {
		return nil, false
	}
	content, err := dir.ReadFile(name, version.Size)
	return content, err == nil && manifest.Sum(content) == version.Hash
}

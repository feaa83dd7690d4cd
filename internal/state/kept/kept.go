// Package kept holds the files that sow displaces from a workspace, on either side.
//
// A kept file is normally the very inode that stood in the workspace, so a
// process that has it open goes on writing to it. An index lists the files
// that may still be written, and those that must not be evicted lightly.
// Callers hold the link's lock.
package kept

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/sow/sow/internal/base/codec"
	"github.com/sow/sow/internal/state/durable"
	"github.com/sow/sow/manifest"
)

// Key names a version of a path that an operation displaced.
type Key struct {
	// Operation is the ID that the host gave it.
	Operation int64
	Path      string
	Hash      manifest.Hash
}

// Code implements codec.Value.
func (k *Key) Code(c *codec.Codec) {
	c.Int(&k.Operation)
	c.Path(&k.Path)
	c.Hash(&k.Hash)
}

// name depends on the path too: two paths with one content are two inodes, and either may be written later.
func (k Key) name() string {
	return fmt.Sprintf("%d-%.32s", k.Operation, manifest.Sum(append(k.Hash[:], k.Path...)))
}

// operationOf returns the operation that a file's name starts with, or false if it is not a kept version.
func operationOf(name string) (int64, bool) {
	prefix, _, _ := strings.Cut(name, "-")
	id, err := strconv.ParseInt(prefix, 10, 64)
	return id, err == nil
}

// Origin says where else a version can be had. Eviction follows this order.
type Origin uint8

// The origins.
const (
	// OnHost means that the host has the content.
	OnHost Origin = iota
	// Sent means that the host once had it.
	Sent
	// Unique means that it exists nowhere else, and is never evicted.
	Unique
)

// Version is an entry of the index.
type Version struct {
	Key
	// Content is what the file held when it was last looked at, with that Size and Mtime.
	Content     manifest.Hash
	Size, Mtime int64
	Exec        bool
	Origin      Origin
	// Late means that the file was written after it had been displaced, and Open that it still may be.
	Late, Open bool

	// successor is the content that took its place, which an interrupted swap leaves under its name.
	successor manifest.Hash
	// doubtful means that the file may change while its mtime stays, as through a mapping.
	doubtful bool
	// unwanted means that the file goes as soon as nobody can write to it.
	unwanted bool
	// since is when it was displaced, and savedAt when it was last saved elsewhere, in nanoseconds.
	since, savedAt int64
}

// Code implements codec.Value.
func (v *Version) Code(c *codec.Codec) {
	v.Key.Code(c)
	c.Hash(&v.Content)
	c.Hash(&v.successor)
	codec.Uint(c, &v.Size)
	codec.Uint(c, &v.Origin)
	for _, stamp := range []*int64{&v.Mtime, &v.since, &v.savedAt} {
		c.Int(stamp)
	}
	for _, flag := range []*bool{&v.Exec, &v.Late, &v.Open, &v.doubtful, &v.unwanted} {
		c.Bool(flag)
	}
	c.Require(v.Origin <= Unique && v.Size <= manifest.MaxSize)
}

var indexFormat = durable.Format{Name: "kept", Version: 1}

// index is a record of the index file, or the sum of its records.
type index struct {
	// bytes estimates the disk that the files take, and trimmed is when they were last counted.
	bytes, trimmed int64
	versions       []Version
}

func (x *index) Code(c *codec.Codec) {
	codec.Uint(c, &x.bytes)
	c.Int(&x.trimmed)
	codec.Values(c, &x.versions)
}

// Store is a directory of kept files.
type Store struct{ Dir string }

// File returns where a version is, if it is kept.
func (s Store) File(k Key) string { return filepath.Join(s.Dir, k.name()) }

func (s Store) log() *durable.Log {
	return &durable.Log{Format: indexFormat, Path: filepath.Join(s.Dir, "index"), Salvage: true}
}

func (s Store) read() (x index, err error) {
	records, err := s.log().Read()
	for _, record := range records {
		var part index
		if codec.Decode(record, &part) == nil {
			x.bytes += part.bytes
			x.trimmed = max(x.trimmed, part.trimmed)
			x.versions = append(x.versions, part.versions...)
		}
	}
	return x, err
}

func (s Store) write(x index) error {
	write := indexFormat.WriteCache
	for _, v := range x.versions {
		if v.Origin == Unique {
			write = indexFormat.Write
		}
	}
	return write(s.log().Path, codec.Append(nil, &x))
}

// Remove deletes the files that unwanted picks by their operation and their path on disk.
// One that was written since it was displaced stays until it is saved, and one that still may be until it is closed.
func (s Store) Remove(unwanted func(operation int64, file string) bool) error {
	if _, err := s.Check(); err != nil {
		return err
	}
	x, err := s.read()
	if err != nil {
		return err
	}
	spared := map[string]bool{}
	for i := range x.versions {
		v := &x.versions[i]
		if (v.Open || v.Origin == Unique) && unwanted(v.Operation, s.File(v.Key)) {
			v.unwanted, spared[v.name()] = true, true
		}
	}
	files, _ := os.ReadDir(s.Dir)
	left := 0
	for _, entry := range files {
		file := filepath.Join(s.Dir, entry.Name())
		switch id, ok := operationOf(entry.Name()); {
		case !ok:
		case spared[entry.Name()] || !unwanted(id, file):
			left++
		default:
			if err := os.Remove(file); err != nil {
				return err
			}
		}
	}
	if left == 0 {
		_ = os.Remove(s.log().Path)
		return nil
	}
	if len(spared) == 0 {
		return nil
	}
	return s.write(x)
}

// Open opens a version as it is now.
func (s Store) Open(k Key) (*os.File, error) {
	return os.OpenFile(s.File(k), os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
}

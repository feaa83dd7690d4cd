// Package rootfs confines file access to one directory tree.
//
// Every path component is opened relative to the one before it, and never
// through a symlink, not even one that stays inside the root. Descriptors are
// used bare, since a transfer opens a million of them.
package rootfs

import (
	"errors"
	"io/fs"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/sow/sow/manifest"
)

// Root is an open directory tree. It is safe for concurrent use.
type Root struct {
	Dir
	// Path is the name that the root was opened by.
	Path string
}

// Open opens the directory at path, which may itself lead through symlinks.
func Open(path string) (*Root, error) {
	fd, err := retry(func() (int, error) { return unix.Open(path, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0) })
	if err != nil {
		return nil, pathError("open", path, err)
	}
	return &Root{Dir: Dir(fd), Path: path}, nil
}

// Cursor opens directories below a root, and keeps the last one open, and a few above it. It serves one goroutine.
type Cursor struct {
	root Dir
	path string
	// open leads down to path, whose directory is the last.
	open []opened
}

// opened is a directory on a cursor's path, and the length of its own.
type opened struct {
	dir    Dir
	length int
}

// maxOpen bounds a cursor's descriptors. Most moves lead to a near relative.
const maxOpen = 3

// Cursor returns a cursor that stands at the root.
func (r *Root) Cursor() *Cursor { return &Cursor{root: r.Dir} }

// Close takes the cursor back to the root. It may be used again.
func (c *Cursor) Close() { c.climb("") }

// climb goes up to the deepest open directory that path lies in.
func (c *Cursor) climb(path string) Dir {
	for _, o := range slices.Backward(c.open) {
		if c.path = c.path[:o.length]; manifest.Within(path, c.path) {
			return o.dir
		}
		o.dir.Close()
		c.open = c.open[:len(c.open)-1]
	}
	c.path = ""
	return c.root
}

// Path returns where the cursor stands.
func (c *Cursor) Path() string { return c.path }

// Enter returns the directory at a valid path, open until the cursor next
// moves. On failure it returns the deepest one that it could open.
func (c *Cursor) Enter(path string) (Dir, error) {
	dir := c.climb(path)
	for c.path != path {
		start := len(c.path)
		if start > 0 {
			start++
		}
		name, _, _ := strings.Cut(path[start:], "/")
		next, err := dir.OpenDir(name)
		if err != nil {
			return dir, err
		}
		if len(c.open) == maxOpen {
			c.open[0].dir.Close()
			c.open = slices.Delete(c.open, 0, 1)
		}
		dir, c.path = next, path[:start+len(name)]
		c.open = append(c.open, opened{dir, len(c.path)})
	}
	return dir, nil
}

// Parent returns the directory that holds path, as [Cursor.Enter] does, and the last name in path.
func (c *Cursor) Parent(path string) (Dir, string, error) {
	i := strings.LastIndexByte(path, '/')
	dir, err := c.Enter(path[:max(i, 0)])
	return dir, path[i+1:], err
}

// Open opens the regular file at path for reading.
func (c *Cursor) Open(path string) (File, Info, error) {
	dir, name, err := c.Parent(path)
	if err != nil {
		return NoFile, Info{}, err
	}
	return dir.Open(name)
}

// Missing reports whether err means that nothing of the expected kind is at a
// path: it is absent, or a file or a symlink stands in the way.
func Missing(err error) bool {
	return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP) || errors.Is(err, ErrNotRegular)
}

// Exhausted reports whether err is about the machine rather than one path, so that going on is pointless.
func Exhausted(err error) bool {
	for _, errno := range []unix.Errno{unix.ENOSPC, unix.EDQUOT, unix.EMFILE, unix.ENFILE, unix.ENOMEM, unix.EROFS} {
		if errors.Is(err, errno) {
			return true
		}
	}
	return false
}

// Refused reports whether err means that the filesystem, or a sandbox around the process, does not offer a system call.
func Refused(err error) bool {
	return errors.Is(err, errors.ErrUnsupported) || errors.Is(err, unix.EINVAL) || errors.Is(err, unix.EPERM) || errors.Is(err, unix.ENOLCK)
}

// CrossesMounts reports whether a rename or a link failed because it would leave its mount, or its layer of one.
func CrossesMounts(err error) bool { return errors.Is(err, unix.EXDEV) }

func retry(call func() (int, error)) (int, error) {
	for {
		if n, err := call(); !errors.Is(err, unix.EINTR) {
			return n, err
		}
	}
}

func do(op, name string, call func() error) error {
	_, err := retry(func() (int, error) { return 0, call() })
	return pathError(op, name, err)
}

func pathError(op, name string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: name, Err: err}
}

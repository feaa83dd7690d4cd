// Package trees copies, compares and removes directory trees. It shares no
// code with sow, so that it can judge sow's results.
package trees

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"golang.org/x/sync/errgroup"
)

// walk calls visit on each directory, parents first, on all cores. Paths are
// relative to the root, and visit returns the subdirectories to enter.
func walk(visit func(dir string) ([]string, error)) error {
	var group errgroup.Group
	group.SetLimit(2 * runtime.GOMAXPROCS(0))
	var enter func(dir string) error
	enter = func(dir string) error {
		children, err := visit(dir)
		for _, child := range children {
			if err == nil && !group.TryGo(func() error { return enter(child) }) {
				err = enter(child)
			}
		}
		return err
	}
	group.Go(func() error { return enter(".") })
	return group.Wait()
}

// Copy copies the tree src to dst, which must not exist.
func Copy(src, dst string) error {
	if err := CopyEntry(src, dst); err != nil {
		return err
	}
	return walk(func(dir string) ([]string, error) {
		entries, err := os.ReadDir(filepath.Join(src, dir))
		if err != nil {
			return nil, err
		}
		var children []string
		for _, entry := range entries {
			path := filepath.Join(dir, entry.Name())
			if err := CopyEntry(filepath.Join(src, path), filepath.Join(dst, path)); err != nil {
				return nil, err
			}
			if entry.IsDir() {
				children = append(children, path)
			}
		}
		return children, nil
	})
}

// CopyEntry copies one file, symlink or directory (without its contents) to a
// new name. The copy keeps a file's mtime, and is writable by its owner so that
// it can be edited and removed. Sockets, FIFOs and devices are left out.
func CopyEntry(src, dst string) error {
	info, err := os.Lstat(src)
	if err != nil {
		return err
	}
	mode := info.Mode().Perm() | 0o200
	switch info.Mode().Type() {
	case fs.ModeDir:
		if err := os.Mkdir(dst, mode); err != nil {
			return err
		}
		return os.Chmod(dst, mode)
	case fs.ModeSymlink:
		target, err := os.Readlink(src)
		if err != nil {
			return err
		}
		return os.Symlink(target, dst)
	case 0:
		if err := copyFile(src, dst, mode); err != nil {
			return err
		}
		return os.Chtimes(dst, time.Time{}, info.ModTime())
	}
	return nil
}

func copyFile(src, dst string, mode fs.FileMode) error {
	in, err := os.Open(src)
	if err != nil {
		return err
	}
	out, err := os.OpenFile(dst, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return errors.Join(err, in.Close())
	}
	_, err = io.Copy(out, in)
	return errors.Join(err, out.Chmod(mode), out.Close(), in.Close())
}

// Remove removes a tree, on all cores. A missing root is no error.
func Remove(root string) error {
	err := walk(func(dir string) ([]string, error) {
		entries, err := os.ReadDir(filepath.Join(root, dir))
		var children []string
		for _, entry := range entries {
			path := filepath.Join(dir, entry.Name())
			if entry.IsDir() {
				children = append(children, path)
			} else if err == nil {
				err = os.Remove(filepath.Join(root, path))
			}
		}
		return children, err
	})
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.RemoveAll(root)
}

// Files lists the regular files under root, relative to it and in lexical
// order, leaving out those of git and sow.
func Files(root string) ([]string, error) {
	var files []string
	err := fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case isMetadata(entry.Name()):
			if entry.IsDir() {
				return fs.SkipDir
			}
		case entry.Type().IsRegular():
			files = append(files, path)
		}
		return nil
	})
	return files, err
}

func isMetadata(name string) bool { return name == ".git" || name == ".sow" }

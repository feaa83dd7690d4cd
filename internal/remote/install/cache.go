package install

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
)

const maxCacheEntries = 24

// cache is a directory of files that can be made again, so a failure to read
// or write one costs only time. The empty cache keeps nothing.
type cache string

// identity changes when the file at path is replaced or rewritten.
func identity(path string, info fs.FileInfo) string {
	return digest(fmt.Appendln(nil, path, info.Size(), info.ModTime().UnixNano(), info.Sys().(*syscall.Stat_t).Ino))
}

func (c cache) path(name string) string {
	if c == "" {
		return ""
	}
	return filepath.Join(string(c), name)
}

func (c cache) read(name string) []byte {
	data, _ := os.ReadFile(c.path(name))
	return data
}

func (c cache) remove(name string) { _ = os.Remove(c.path(name)) }

func (c cache) write(name string, data []byte) {
	_ = c.create(name, func(temporary string) error { return os.WriteFile(temporary, data, 0o600) })
}

// create publishes the file that fill writes.
func (c cache) create(name string, fill func(temporary string) error) error {
	if c == "" {
		return errors.New("there is no cache directory")
	}
	if err := os.MkdirAll(string(c), 0o700); err != nil {
		return err
	}
	dir, err := os.MkdirTemp(string(c), "new")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	temporary := filepath.Join(dir, name)
	if err := fill(temporary); err != nil {
		return err
	}
	c.trim()
	return os.Rename(temporary, c.path(name))
}

func (c cache) trim() {
	entries, _ := os.ReadDir(string(c))
	var infos []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			infos = append(infos, info)
		}
	}
	slices.SortFunc(infos, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, info := range infos[min(len(infos), maxCacheEntries):] {
		_ = os.RemoveAll(c.path(info.Name()))
	}
}

// Note leaves a mark that the next runs can find with Noted, while the cache keeps it.
func (f Finder) Note(name string) { f.cache.write(name, []byte{'\n'}) }

// Noted reports whether the cache holds a mark that Note left.
func (f Finder) Noted(name string) bool { return len(f.cache.read(name)) > 0 }

package manifest

import (
	"cmp"
	"iter"
	"strings"
)

// Limits on a tree. Decoders refuse input past them.
const (
	MaxDepth   = 256
	MaxPath    = 16 << 10
	MaxName    = 1024
	MaxTarget  = 4096
	MaxEntries = 10_000_000
	MaxSize    = 1 << 44 // of one file
)

// ValidPath reports whether path names something below a root, within the limits.
func ValidPath(path string) bool {
	if len(path) > MaxPath || strings.Count(path, "/") >= MaxDepth {
		return false
	}
	for name := range strings.SplitSeq(path, "/") {
		if !validName(name) {
			return false
		}
	}
	return true
}

// HasRoom reports whether any name in the directory at path makes a path within the limits.
func HasRoom(path string) bool {
	return len(path)+1+MaxName <= MaxPath && strings.Count(path, "/")+1 < MaxDepth
}

func validName(name string) bool {
	return name != "" && name != "." && name != ".." && len(name) <= MaxName &&
		strings.IndexByte(name, '/') < 0 && strings.IndexByte(name, 0) < 0
}

// Join returns the path of name in dir. The root's path is "".
func Join(dir, name string) string {
	if dir == "" {
		return name
	}
	return dir + "/" + name
}

// Split is the reverse of [Join].
func Split(path string) (dir, name string) {
	i := strings.LastIndexByte(path, '/')
	return path[:max(i, 0)], path[i+1:]
}

// Within reports whether path is dir or lies below it.
func Within(path, dir string) bool {
	return dir == "" || strings.HasPrefix(path, dir) && (len(path) == len(dir) || path[len(dir)] == '/')
}

// Ancestors yields the directories above path, nearest first, without the root.
func Ancestors(path string) iter.Seq[string] {
	return func(yield func(string) bool) {
		dir, _ := Split(path)
		for dir != "" && yield(dir) {
			dir, _ = Split(dir)
		}
	}
}

// ComparePaths orders paths as a walk meets them: a directory directly before all that it holds.
func ComparePaths(a, b string) int {
	i := sharedPrefix(a, b)
	switch {
	case i == len(a) || i == len(b):
		return cmp.Compare(len(a), len(b))
	case a[i] == '/':
		return -1
	case b[i] == '/':
		return 1
	}
	return cmp.Compare(a[i], b[i])
}

func sharedPrefix(a, b string) int {
	i := 0
	for i < len(a) && i < len(b) && a[i] == b[i] {
		i++
	}
	return i
}

package trees

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// A Difference is one path at which two trees disagree.
type Difference struct {
	Path   string
	Reason string
}

// Rules loosen a comparison. The zero value compares names, types, content,
// permission bits and link targets, everywhere but in .git and .sow.
type Rules struct {
	// ExecutableOnly compares only the owner's executable bit of a mode.
	ExecutableOnly bool
	// LeftOut holds paths of the wanted tree that must not have been copied.
	LeftOut map[string]bool
}

// Check returns an error that names the first differences between two trees.
func (r Rules) Check(want, got string) error {
	differences, err := r.Compare(want, got)
	if err != nil || len(differences) == 0 {
		return err
	}
	var first []string
	for _, d := range differences[:min(3, len(differences))] {
		first = append(first, fmt.Sprintf("%q %s", d.Path, d.Reason))
	}
	return fmt.Errorf("the trees differ at %d paths: %s", len(differences), strings.Join(first, "; "))
}

// Compare lists the differences in path order. A directory that only one side
// has is one difference.
func (r Rules) Compare(want, got string) ([]Difference, error) {
	var mu sync.Mutex
	var differences []Difference
	err := walk(func(dir string) ([]string, error) {
		found, children, err := r.compareDir(want, got, dir)
		mu.Lock()
		defer mu.Unlock()
		differences = append(differences, found...)
		return children, err
	})
	slices.SortFunc(differences, func(a, b Difference) int { return strings.Compare(a.Path, b.Path) })
	return differences, err
}

func (r Rules) compareDir(want, got, dir string) (found []Difference, children []string, err error) {
	wanted, err := list(want, dir)
	if err != nil {
		return nil, nil, err
	}
	maps.DeleteFunc(wanted, func(path string, _ fs.FileInfo) bool { return r.LeftOut[path] })
	present, err := list(got, dir)
	if err != nil {
		return nil, nil, err
	}
	for path := range present {
		if wanted[path] == nil {
			found = append(found, Difference{path, "should not be there"})
		}
	}
	for path, a := range wanted {
		b := present[path]
		reason := r.compareInfo(a, b)
		if b != nil && a.IsDir() && b.IsDir() {
			children = append(children, path)
		} else if reason == "" {
			same, err := sameContent(filepath.Join(want, path), filepath.Join(got, path), a)
			if err != nil {
				return nil, nil, err
			}
			if !same {
				reason = "has other content"
			}
		}
		if reason != "" {
			found = append(found, Difference{path, reason})
		}
	}
	return found, children, nil
}

func list(root, dir string) (map[string]fs.FileInfo, error) {
	entries, err := os.ReadDir(filepath.Join(root, dir))
	if err != nil {
		return nil, err
	}
	infos := make(map[string]fs.FileInfo, len(entries))
	for _, entry := range entries {
		if isMetadata(entry.Name()) {
			continue
		}
		if infos[filepath.Join(dir, entry.Name())], err = entry.Info(); err != nil {
			return nil, err
		}
	}
	return infos, nil
}

func (r Rules) compareInfo(want, got fs.FileInfo) string {
	mask := fs.ModeType | fs.ModePerm
	if r.ExecutableOnly {
		mask = fs.ModeType | 0o100
	}
	switch {
	case got == nil:
		return "is missing"
	case want.Mode()&mask != got.Mode()&mask:
		return fmt.Sprintf("has mode %v, not %v", got.Mode(), want.Mode())
	case want.Mode().IsRegular() && want.Size() != got.Size():
		return fmt.Sprintf("has %d bytes, not %d", got.Size(), want.Size())
	}
	return ""
}

var blocks = sync.Pool{New: func() any { return new([2][256 << 10]byte) }}

// sameContent compares two entries whose type and size are those of info.
func sameContent(a, b string, info fs.FileInfo) (same bool, err error) {
	if info.Mode().Type() == fs.ModeSymlink {
		targetA, errA := os.Readlink(a)
		targetB, errB := os.Readlink(b)
		return targetA == targetB, errors.Join(errA, errB)
	}
	if info.Size() == 0 {
		return true, nil
	}
	var files [2]*os.File
	for i, path := range []string{a, b} {
		if files[i], err = os.Open(path); err != nil {
			return false, err
		}
		defer func() { err = errors.Join(err, files[i].Close()) }()
	}
	block := blocks.Get().(*[2][256 << 10]byte)
	defer blocks.Put(block)
	for left := info.Size(); left > 0; {
		n := min(left, int64(len(block[0])))
		for i, file := range files {
			if _, err := io.ReadFull(file, block[i][:n]); err != nil {
				return false, err
			}
		}
		if !bytes.Equal(block[0][:n], block[1][:n]) {
			return false, nil
		}
		left -= n
	}
	return true, nil
}

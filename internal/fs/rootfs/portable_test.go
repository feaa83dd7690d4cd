package rootfs

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// These tests run the code that macOS uses, on any system.

func rootWith(t *testing.T, files ...string) *Root {
	t.Helper()
	dir := t.TempDir()
	for _, file := range files {
		path := filepath.Join(dir, file)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, nil, 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	root, err := Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(root.Close)
	if err := root.Symlink("nowhere", "link"); err != nil {
		t.Fatal(err)
	}
	return root
}

func TestSyncEachReachesEveryPathAndDirectoryOnce(t *testing.T) {
	root := rootWith(t, "a/b/one", "a/b/two", "emptied/other", "untouched")
	pathOf := map[uint64]string{}
	for _, path := range []string{"a", "a/b", "a/b/one", "a/b/two", "emptied"} {
		var st unix.Stat_t
		if err := unix.Lstat(filepath.Join(root.Path, path), &st); err != nil {
			t.Fatal(err)
		}
		pathOf[st.Ino] = path
	}
	paths := slices.Values([]string{"a/b/two", "a/b/one", "a/b/one", "emptied/gone", "gone/too", "link", ""})
	var flushed []string
	err := root.syncEach(paths, func(fd int) error {
		info, err := File(fd).Stat()
		flushed = append(flushed, pathOf[info.Inode])
		return err
	})
	if want := []string{"a", "a/b", "a/b/one", "a/b/two", "emptied"}; err != nil || !slices.Equal(flushed, want) {
		t.Errorf("flushed %q, %v; want %q", flushed, err, want)
	}
	if err := root.syncEach(paths, func(int) error { return unix.EIO }); !errors.Is(err, unix.EIO) {
		t.Errorf("a failing disk gives %v", err)
	}
	if err := root.syncEach(paths, func(int) error { return unix.ENOTSUP }); err != nil {
		t.Errorf("a disk without fsync gives %v", err)
	}
}

func TestADeletionHidesNoOtherNameFromAStream(t *testing.T) {
	var kept, doomed []string
	for i := range 300 {
		name := fmt.Sprint(i, strings.Repeat("x", 200))
		kept, doomed = append(kept, name), append(doomed, name+"~")
	}
	root := rootWith(t, slices.Concat(kept, doomed, []string{"dir/file"})...)
	for _, next := range slices.Collect(slices.Chunk(doomed, 30)) {
		own, err := root.OpenDir(".")
		if err != nil {
			t.Fatal(err)
		}
		removed := make(chan error)
		go func() {
			var err error
			for _, name := range next {
				err = errors.Join(err, root.Remove(name))
			}
			removed <- err
		}()
		names, others, err := readStream(own)
		if err := errors.Join(err, <-removed); err != nil {
			t.Fatal(err)
		}
		if slices.ContainsFunc(kept, func(name string) bool { return !slices.Contains(names, name) }) {
			t.Fatal("a file that stayed is not listed")
		}
		slices.Sort(others)
		if !slices.Equal(others, []string{"dir", "link"}) {
			t.Fatalf("the names that are no files are %q", others)
		}
	}
}

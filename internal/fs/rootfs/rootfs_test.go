package rootfs

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zeebo/blake3"
	"golang.org/x/sys/unix"

	"github.com/sow/sow/internal/test/check"
	"github.com/sow/sow/manifest"
)

var must = check.Must

var plainFiles = []string{"file", "dir/file", "dir/sub/file", "dir2/file"}

// sampleRoot has plainFiles, each holding its own path, a FIFO, and links that lead in and out.
func sampleRoot(t testing.TB) *Root {
	top := t.TempDir()
	dir := filepath.Join(top, "root")
	for _, path := range append(plainFiles, "../outside/file") {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, path)), 0o755))
		must(t, os.WriteFile(filepath.Join(dir, path), []byte(path), 0o644))
	}
	for name, target := range map[string]string{"in": "dir", "out": "../outside", "dir/link": "file", "dangling": "../outside/new"} {
		must(t, os.Symlink(target, filepath.Join(dir, name)))
	}
	must(t, unix.Mkfifo(filepath.Join(dir, "fifo"), 0o644))
	root, err := Open(dir)
	must(t, err)
	t.Cleanup(root.Close)
	return root
}

func TestNothingIsWrittenThroughALink(t *testing.T) {
	root := sampleRoot(t)
	_, createErr := root.Create("dangling", 0o644)
	_, updateErr := root.Update("dangling", 0o644)
	if !errors.Is(createErr, fs.ErrExist) || !Missing(updateErr) {
		t.Errorf("create: %v; update: %v", createErr, updateErr)
	}
	must(t, root.Replace("file", root.Dir, "dangling"))
	must(t, root.Remove("out"))
	if entries, _ := os.ReadDir(filepath.Join(root.Path, "../outside")); len(entries) != 1 {
		t.Errorf("outside the root: %v", entries)
	}
}

func TestNothingIsReplacedOrRemovedByAccident(t *testing.T) {
	root := sampleRoot(t)
	for name, err := range map[string]error{
		"rename onto a link": root.Rename("file", root.Dir, "dangling"), "rename onto a directory": root.Rename("dir", root.Dir, "dir2"),
		"remove a directory with files": root.RemoveDir("dir"), "link onto a file": root.Link("fifo", root.Dir, "file"),
	} {
		if !errors.Is(err, fs.ErrExist) {
			t.Errorf("%s: %v", name, err)
		}
	}
	if names, err := root.List(); !slices.Equal(names, []string{"dangling", "dir", "dir2", "fifo", "file", "in", "out"}) {
		t.Errorf("left %q, %v", names, err)
	}
}

func TestACursorStopsAtTheDeepestDirectory(t *testing.T) {
	cursor := sampleRoot(t).Cursor()
	defer cursor.Close()
	for path, want := range map[string]string{"dir/sub/none/deeper": "dir/sub", "dir/file/x": "dir", "in/sub": ""} {
		if _, err := cursor.Enter(path); !Missing(err) || cursor.Path() != want {
			t.Errorf("%s: at %q, %v", path, cursor.Path(), err)
		}
	}
}

func TestACursorFindsItsWayFromAnywhere(t *testing.T) {
	root := sampleRoot(t)
	dirs := []string{"", "dir", "dir2", "dir/sub", "dir/su", "dir/sub/a/b/c/d", "dir/sub/a/b/c/e", "dir/sub/a/b", "dir/sub/a/bb"}
	for _, dir := range dirs {
		must(t, os.MkdirAll(filepath.Join(root.Path, dir), 0o755))
		must(t, os.WriteFile(filepath.Join(root.Path, dir, "name"), []byte(dir), 0o644))
	}
	cursor := root.Cursor()
	defer cursor.Close()
	for _, from := range dirs {
		for _, to := range dirs {
			_, err := cursor.Enter(from)
			must(t, err)
			dir, err := cursor.Enter(to)
			must(t, err)
			if name, err := dir.ReadFile("name", 99); err != nil || string(name) != to || cursor.Path() != to || len(cursor.open) > maxOpen {
				t.Errorf("from %q to %q: in %q, with %d open, %v", from, to, name, len(cursor.open), err)
			}
		}
	}
}

func TestSumHashesAPrefixAndNoticesAShortFile(t *testing.T) {
	content := []byte(strings.Repeat("0123456789a", 2_400_000))
	file, err := sampleRoot(t).Create("new", 0o600)
	must(t, err)
	defer file.Discard()
	_, err = file.WriteAt(content, 0)
	must(t, err)
	for _, size := range []int{0, 10, 256 << 10, 256<<10 + 1, 600_000, 1 << 20, 8 << 20, 8<<20 + 1, 8<<20 + 1025, 16 << 20, len(content)} {
		if hash, err := file.Sum(int64(size)); err != nil || hash != blake3.Sum256(content[:size]) {
			t.Errorf("%d bytes: %v", size, err)
		}
	}
	if _, err := file.Sum(int64(len(content)) + 1); !errors.Is(err, io.EOF) {
		t.Errorf("past the end: %v", err)
	}
}

func TestOnlyATimeThatNoWriteCanRepeatIsAged(t *testing.T) {
	fine, coarse := time.Unix(1e9, 123456789), time.Unix(1e9, 0)
	for _, c := range []struct {
		stamp time.Time
		age   time.Duration
		want  bool
	}{
		{fine, time.Millisecond, false}, {fine, time.Second, true}, {coarse, time.Second, false}, {coarse, 3 * time.Second, true},
		{fine, -30 * time.Second, false}, {fine, -time.Hour, true},
	} {
		if got := Aged(c.stamp.UnixNano(), c.stamp.Add(c.age)); got != c.want {
			t.Errorf("%+v", c)
		}
	}
}

// Wherever a cursor stood before, a valid path opens the plain file of that name or nothing.
func FuzzCursor(f *testing.F) {
	for _, path := range append(plainFiles, "in/file", "out/file", "dir/link", "fifo", "dir", "file/x") {
		f.Add("dir", path)
		f.Add("dir/sub/none", path)
	}
	root := sampleRoot(f)
	f.Fuzz(func(t *testing.T, before, path string) {
		if !manifest.ValidPath(before) || !manifest.ValidPath(path) {
			return
		}
		cursor := root.Cursor()
		defer cursor.Close()
		_, _ = cursor.Enter(before)
		dir, name, err := cursor.Parent(path)
		var content []byte
		if err == nil {
			content, err = dir.ReadFile(name, 100)
		}
		if plain := slices.Contains(plainFiles, path); plain != (err == nil) || plain && string(content) != path {
			t.Errorf("%q after %q: %q, %v", path, before, content, err)
		}
	})
}

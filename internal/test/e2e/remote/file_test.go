package remote_test

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/sow/sow/internal/test/e2e"
	"github.com/sow/sow/manifest"
)

func hashOf(content string) string { return manifest.Sum([]byte(content)).String() }

func TestReadAndWrite(t *testing.T) {
	t.Parallel()
	w := e2e.Seeded(t, files{"sub/run*": "old", ".gitignore": "out/\n"})
	feed(w, "new", "-C", "sub", "write", "run").Exits(0).Says(hashOf("new"))
	feed(w, "", "write", "out/empty").Exits(0)
	feed(w, "odd", "write", "~/a\nb").Exits(0)
	feed(w, "no", "write", "-n", "dry").Exits(0).Says("Would write")
	w.Remote.Is(files{"sub/run*": "new", ".gitignore": "out/\n", "out/empty": "", "~/a\nb": "odd"})
	equal(t, w.Sow(0, "read", "out/empty").Stdout, "")
	equal(t, w.Sow(0, "read", "--hash", "sub/run").Stdout, hashOf("new")+"\n")
	type read struct {
		Path, Hash string
		Content    stream
	}
	equal(t, e2e.Result[read](w.Sow(0, "read", "--json", "sub/run")), read{"sub/run", hashOf("new"), stream{"new", "utf-8", false, 3}})
	w.Sow(0, "read", "sub/run", "-o", "copy")
	w.Sow(1, "read", "missing", "-o", "copy").Says("no file missing")
	w.Sow(0, "pull")
	w.Local.Is(files{"sub/run*": "new", ".gitignore": "out/\n", "~/a\nb": "odd", "copy": "new"})
}

func TestWriteIfHash(t *testing.T) {
	t.Parallel()
	w := e2e.Seeded(t, files{"a": "one"})
	feed(w, "x", "write", "a", "--if-hash", hashOf("other"), "--json").Exits(4).Says("file_changed", hashOf("one"))
	feed(w, "x", "write", "a", "--if-hash", "none").Exits(4)
	feed(w, "x", "write", "dir/b", "--if-hash", hashOf("")).Exits(4).Says("does not exist")
	for _, bad := range []string{"", "abc", strings.Repeat("0", 64)} {
		feed(w, "x", "write", "a", "--if-hash", bad).Exits(2)
	}
	w.Remote.Is(files{"a": "one"})
	feed(w, "two", "write", "a", "--if-hash", hashOf("one")).Exits(0)
	feed(w, "new", "write", "b", "--if-hash", "none").Exits(0)
	w.Remote.Is(files{"a": "two", "b": "new"})
	// The refusal does not wait for the input to end.
	equal(t, start(w, "write", "a", "--if-hash", "none").exit(), 4)
}

// startWrite returns a write that has begun to stage its file.
func startWrite(w *e2e.World, args ...string) *running {
	r := start(w, append([]string{"write"}, args...)...)
	r.send("half")
	eventually(w, "the file is staged", func() bool {
		staged, _ := filepath.Glob(w.Remote.Path(".sow-tmp-*"))
		return len(staged) > 0
	})
	return r
}

func TestWriteIsWholeOrNothing(t *testing.T) {
	t.Parallel()
	w := e2e.Seeded(t, files{"a": "one"})
	r := startWrite(w, "a", "--if-hash", hashOf("one"))
	w.Remote.Write(files{"a": "edited"})
	e2e.Must(t, r.input.Close())
	equal(t, r.exit(), 4)

	r = startWrite(w, "new/b")
	e2e.Must(t, r.Process.Signal(os.Interrupt))
	equal(t, r.exit(), 1)
	w.Remote.Is(files{"a": "edited"})

	r = startWrite(w, "a")
	e2e.Must(t, r.Process.Kill())
	r.exit()
	equal(t, w.Remote.Files()["a"], "edited")
	feed(w, "two", "write", "a").Exits(0)
	w.Remote.Is(files{"a": "two"})
}

func TestOnlyOneOfTwoConditionalWritesWins(t *testing.T) {
	t.Parallel()
	w := e2e.Seeded(t, files{"a": "one"})
	first := startWrite(w, "a", "--if-hash", hashOf("one"))
	second := start(w, "write", "a", "--if-hash", hashOf("one"))
	e2e.Must(t, second.input.Close())
	e2e.Must(t, first.input.Close())
	equal(t, []int{first.exit(), second.exit()}, []int{0, 4})
	w.Remote.Is(files{"a": "half"})
}

func TestFilesAreConfined(t *testing.T) {
	t.Parallel()
	w := e2e.Seeded(t, files{"dir/a": "x"})
	outside := e2e.Tree{TB: t, Root: w.Dir + "/outside"}
	outside.Write(files{"f": "private"})
	w.Remote.Write(files{"to-dir": "-> ../outside", "to-file": "-> ../outside/f"})
	e2e.Must(t, syscall.Mkfifo(w.Remote.Path("fifo"), 0o644))
	for path, exit := range map[string]int{"../outside/f": 2, outside.Path("f"): 2, ".": 2, "": 2, "to-dir/f": 1, "to-file": 1, "dir": 1, "dir/a/b": 1, "fifo": 1} {
		equal(t, w.Sow(exit, "read", path).Says("next:").Stdout, "")
		feed(w, "new", "write", path).Exits(exit)
	}
	for _, path := range []string{".git/config", "dir/.GIT/hooks/x", ".sow/x"} {
		feed(w, "new", "write", path).Exits(2)
	}
	outside.Is(files{"f": "private"})

	w.Sow(0, "link", "edit", "--access", "ro")
	feed(w, "new", "write", "b").Exits(4).Says("read-only")
	w.Sow(0, "link", "edit", "--access", "rw")
	w.Remote.Remove("")
	feed(w, "new", "write", "b").Exits(4).Says("missing")
	w.Remote.Write(files{"b": "a stranger's"})
	feed(w, "new", "write", "b").Exits(4).Says("not the workspace")
}

func TestLargeFilesTakeFlatMemory(t *testing.T) {
	t.Parallel()
	const size, limit = 384 << 20, 192 << 20
	w := e2e.Seeded(t, files{"a": ""})
	write, read := w.Command("write", "large"), w.Command("read", "large")
	write.Stdin = io.LimitReader(new(countingZeros), size)
	e2e.Must(t, write.Run())
	e2e.Must(t, read.Run())
	info, err := os.Stat(w.Remote.Path("large"))
	e2e.Must(t, err)
	equal(t, info.Size(), size)
	for _, state := range []*os.ProcessState{write.ProcessState, read.ProcessState} {
		if peak := state.SysUsage().(*syscall.Rusage).Maxrss << 10; peak > limit {
			t.Errorf("a peak of %d bytes", peak)
		}
	}
}

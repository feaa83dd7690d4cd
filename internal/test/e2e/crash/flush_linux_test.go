package crash

import (
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/sow/sow/internal/test/e2e"
	"github.com/sow/sow/manifest"
)

// A kill loses no written page, so the order of flushes, which a power cut depends on, is checked on its own.
// unflushed follows one command's steps, and holds the files and directories that such a cut could set back.
type unflushed struct {
	*world
	receiver         e2e.Tree
	paths            map[string]bool
	renames, commits int
	seeding          bool
}

// mustPrecedeChanges matches staged files, the intent, the remote's marker, and undo's records and copies.
var mustPrecedeChanges = regexp.MustCompile(`/\.sow-tmp-|/intent$|/\.sow/[0-9a-f]+$|/undo/(operations$|[0-9])`)

// isUndoDir matches where a rename leaves a displaced file. That is one step with its change, so it is flushed with it.
func isUndoDir(path string) bool { return filepath.Base(path) == "undo" }

func (u *unflushed) inTree(path string) bool {
	return manifest.Within(path, u.receiver.Root) && !manifest.Within(path, u.receiver.Path(".sow"))
}

func (u *unflushed) forbid(moment string, matches func(string) bool) {
	if late := slices.DeleteFunc(slices.Collect(maps.Keys(u.paths)), func(path string) bool { return !matches(path) }); len(late) > 0 {
		u.Errorf("not flushed %s: %q", moment, late)
	}
}

func (u *unflushed) follow(s step) syscall.Errno {
	switch path := s.file(0); s.call {
	case unix.SYS_SYNCFS:
		clear(u.paths)
	case unix.SYS_FSYNC:
		delete(u.paths, path)
	case unix.SYS_PWRITE64:
		if u.paths[path] = true; manifest.Within(path, u.State) && filepath.Base(path) == "journal" {
			u.commits++
			u.forbid("when the baseline advances", func(path string) bool { return u.inTree(path) || isUndoDir(path) })
		}
	case unix.SYS_LINKAT:
		u.paths[s.file(2)] = true
	case unix.SYS_RENAMEAT, unix.SYS_RENAMEAT2:
		if to := s.file(2); u.inTree(path) || u.inTree(to) {
			u.renames++
			u.forbid("when a file is replaced", func(path string) bool {
				// A resumed seed hashes what it finds, and so does not rest on its intent.
				return mustPrecedeChanges.MatchString(path) && (!u.seeding || filepath.Base(path) != "intent")
			})
			u.paths[path], u.paths[to] = true, true
		}
	case unix.SYS_MKDIRAT, unix.SYS_UNLINKAT:
		if u.inTree(path) {
			u.paths[path] = true
		}
	}
	// A directory that is removed needs no flush of its own.
	delete(u.paths, u.receiver.Path("gone"))
	return 0
}

func (w *world) flushesInOrder(receiver e2e.Tree, args ...string) {
	w.Helper()
	u := &unflushed{world: w, receiver: receiver, paths: map[string]bool{}, seeding: args[0] == "seed"}
	out, _ := w.stepThrough(w.Command(args...), u.follow, nil)
	out.Exits(0)
	u.forbid("at the end of "+args[0], func(path string) bool {
		return u.inTree(path) || manifest.Within(path, w.State) && filepath.Base(path) == "journal"
	})
	if u.renames == 0 || u.commits == 0 {
		w.Errorf("%s: saw %d renames and %d commits", args[0], u.renames, u.commits)
	}
}

func TestEachWriteIsFlushedBeforeWhatRestsOnIt(t *testing.T) {
	t.Parallel()
	// A few files are flushed one by one, and many with their filesystem.
	for _, count := range []int{1, 30} {
		t.Run(fmt.Sprint(count), func(t *testing.T) {
			t.Parallel()
			before, after := e2e.Files{"large": large, "gone/file": "x"}, e2e.Files{"large": large + "end", "new/deep/file": "y"}
			for i := range count {
				before[fmt.Sprint("dir/", i)], after[fmt.Sprint("dir/", i)] = fmt.Sprint("old", i), fmt.Sprint("new", i)
			}
			w := newWorld(t, before)
			w.flushesInOrder(w.Remote, w.seed()...)
			become(w.Remote, after)
			w.flushesInOrder(w.Local, "pull")
			w.Sow(0, "undo")
			become(w.Remote, before)
			become(w.Local, after)
			w.flushesInOrder(w.Remote, "push")
			w.Remote.Write(e2e.Files{"large": "small"})
			w.Sow(0, "pull")
			w.flushesInOrder(w.Local, "undo")
		})
	}
}

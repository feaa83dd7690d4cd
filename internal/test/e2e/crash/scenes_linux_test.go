package crash

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sow/sow/internal/test/e2e"
)

var (
	large = noise(1, 1200<<10)
	lines = "1\n2\n3\n4\n5\n6\n7\n8\n9\n"

	// Between original and edited lies every kind of change.
	original = e2e.Files{
		"same": "same", "edited": "old", "twin1": "twin", "twin2": "twin", "deleted": "deleted", "tool": "#!/bin/sh", "link": "-> same",
		"gone/deep/file": "gone", "from/a": "a", "from/sub/b": "b", "renamed": "renamed", "file-to-dir": "file", "dir-to-file/inner": "inner",
		"file-to-link": "plain", "sub/large": large, "shared": lines,
	}
	edited = e2e.Files{
		"same": "same", "edited": "new", "twin1": "one", "twin2": "two", "tool*": "#!/bin/sh", "link": "-> edited",
		"to/a": "a", "to/sub/b": "b", "new-name": "renamed", "file-to-dir/inner": "now inside", "dir-to-file": "now a file",
		"file-to-link": "-> same", "sub/large": large[:600<<10] + "inserted" + large[600<<10:], "shared": lines,
		"new/deep/added": "added", "empty/": "",
	}
	// own is an edit on the receiving side, which must survive.
	own = e2e.Files{"same": "the receiver's own edit", "own": "the receiver's own file"}
)

// A scene is a command that is about to be struck.
type scene struct {
	*world
	args []string
	// local and remote are what the command leaves when it succeeds.
	local, remote e2e.Files
	// cutShort means that it is a first seed, whose files may be incomplete until it is.
	cutShort bool
	// meanwhile are commands that a user might try before running it again.
	meanwhile [][]string
	// over is the fault of a second run, if the first one did all its work.
	over string
	// checkAttributes checks a seed's times and modes. A path that the seed gave up on comes later, as any change does,
	// and a disk that refuses a time or a mode still gets the content.
	checkAttributes func()
	// afterwards checks that the link works on.
	afterwards func(*rand.Rand)
}

type staging struct {
	name string
	// share is how many of the default sample's runs it gets.
	share int
	set   func(testing.TB) scene
}

var stagings = []staging{
	{"seed", 14, func(t testing.TB) scene { return seedScene(newWorld(t, edited)) }},
	{"first seed", 2, func(t testing.TB) scene { return seedScene(coldWorld(t, edited)) }},
	{"push", 20, pushScene},
	{"pull", 20, pullScene},
	{"push, no swap", 5, withoutSwaps(pushScene)},
	{"pull, no swap", 5, withoutSwaps(pullScene)},
	{"resolve remote", 6, func(t testing.TB) scene { return resolveScene(t, "--remote") }},
	{"resolve local", 4, func(t testing.TB) scene { return resolveScene(t, "--local") }},
	{"resolve merge", 4, func(t testing.TB) scene { return resolveScene(t, "--merge") }},
	{"undo", 14, undoScene},
	{"restore", 8, restoreScene},
	{"reset", 5, resetScene},
	{"watch", 6, watchScene},
	{"git seed", 3, gitSeedScene},
	{"git push", 3, gitPushScene},
	{"git pull", 3, gitPullScene},
}

func seedScene(w *world) scene {
	stamp := time.Date(2020, 1, 2, 3, 4, 5, 0, time.UTC)
	stamped := []string{"edited", "twin1", "to/a", "to/sub", "sub/large", "empty"}
	for _, name := range stamped {
		e2e.Must(w, os.Chmod(w.Local.Path(name), statOf(w.Local, name).Mode()|0o066))
		e2e.Must(w, os.Chtimes(w.Local.Path(name), stamp, stamp))
	}
	return scene{
		world: w, args: w.seed(), local: edited, remote: edited, cutShort: true, meanwhile: [][]string{{"pull"}, {"pull", "--yes"}, {"status"}, {"push"}},
		checkAttributes: func() {
			for _, name := range stamped {
				if got, want := statOf(w.Remote, name), statOf(w.Local, name); got.Mode() != want.Mode() || !got.ModTime().Equal(stamp) {
					w.Errorf("%s has mode %v and time %v, want %v and %v", name, got.Mode(), got.ModTime(), want.Mode(), stamp)
				}
			}
		},
		afterwards: func(*rand.Rand) {
			w.Remote.Write(own)
			w.agreeOn(with(edited, own))
		},
	}
}

func statOf(tree e2e.Tree, name string) os.FileInfo {
	info, err := os.Lstat(tree.Path(name))
	e2e.Must(tree, err)
	return info
}

func pushScene(t testing.TB) scene {
	w := seeded(t, original)
	become(w.Local, edited)
	w.Remote.Write(own)
	return scene{
		world: w, args: []string{"push"}, local: edited, remote: with(edited, own), meanwhile: [][]string{{"status"}, {"pull", "--dry-run"}, {"pull", "edited", "dir-to-file", "file-to-dir"}, {"gc"}},
		afterwards: func(*rand.Rand) {
			w.forgetStore()
			w.restorable(e2e.Files{"edited": "old", "deleted": "deleted", "sub/large": large})
			// Going back is an edit like any other, if the baseline is right.
			become(w.Local, original)
			w.agreeOn(with(original, own))
		},
	}
}

// diverged returns a world in which a pull has all kinds of change to make, and a merge.
func diverged(t testing.TB) (w *world, before, after, remote e2e.Files) {
	w = seeded(t, original)
	before, remote = with(original, own, e2e.Files{"shared": "top\n" + lines}), with(edited, e2e.Files{"shared": lines + "end\n"})
	become(w.Local, before)
	become(w.Remote, remote)
	return w, before, with(edited, own, e2e.Files{"shared": "top\n" + lines + "end\n"}), remote
}

func pullScene(t testing.TB) scene {
	w, before, after, remote := diverged(t)
	return scene{
		world: w, args: []string{"pull"}, local: after, remote: remote, meanwhile: [][]string{{"status"}, {"undo"}, {"gc"}, {"push", "--dry-run"}},
		afterwards: func(random *rand.Rand) {
			if random.IntN(3) > 0 {
				w.undoAll()
				holds(w.Local, before)
			}
			w.agreeOn(after)
		},
	}
}

func undoScene(t testing.TB) scene {
	w, before, after, remote := diverged(t)
	w.Sow(0, "pull")
	return scene{
		world: w, args: []string{"undo"}, local: before, remote: remote, over: "nothing_to_undo", meanwhile: [][]string{{"status"}, {"gc"}},
		afterwards: func(*rand.Rand) { w.agreeOn(after) },
	}
}

func resolveScene(t testing.TB, side string) scene {
	w := seeded(t, e2e.Files{"a": "base\n", "dir/b": "base\n", "same": "same"})
	ours, theirs := e2e.Files{"a": "ours\n", "dir/b": "ours\n", "same": "same"}, e2e.Files{"a": "theirs\n", "dir/b": "theirs too\n", "same": "same"}
	become(w.Local, ours)
	become(w.Remote, theirs)
	w.Sow(3, "pull")
	s := scene{world: w, args: []string{"resolve", side, "."}, local: ours, remote: theirs, over: "nothing_to_resolve", meanwhile: [][]string{{"status"}, {"pull"}, {"gc"}}}
	switch side {
	case "--remote":
		s.local = theirs
	case "--merge":
		w.Sow(0, s.args...)
		s.local = w.Local.Files()
		w.Sow(0, "undo")
		w.Sow(3, "pull")
		if merged := s.local["a"]; !strings.Contains(merged, "ours") || !strings.Contains(merged, "theirs") {
			t.Fatalf("a merge gave %q", merged)
		}
	}
	s.afterwards = func(random *rand.Rand) {
		if side != "--remote" && !w.saved("theirs too\n") {
			t.Error("the remote's version was not saved")
		}
		if random.IntN(2) == 0 {
			w.agreeOn(s.local)
			return
		}
		w.undoAll()
		w.Sow(3, "push")
		holds(w.Local, ours)
		holds(w.Remote, theirs)
	}
	return s
}

// saved reports whether the undo data has a file with the given content.
func (w *world) saved(content string) bool {
	type log struct {
		Operations []struct{ Saved []struct{ File string } }
	}
	for _, operation := range e2e.Result[log](w.Sow(0, "log", "--json")).Operations {
		for _, saved := range operation.Saved {
			if data, _ := os.ReadFile(filepath.Clean(saved.File)); string(data) == content {
				return true
			}
		}
	}
	return false
}

const commitAll = "git add -A && git commit -qm work"

func gitWorld(t testing.TB) *world {
	w := newWorld(t, original)
	w.Shell(w.Local, "git init -q -b main && "+commitAll)
	return w
}

// sameCommit fails the test unless both repositories are sound, clean, and at one commit.
func (w *world) sameCommit(*rand.Rand) {
	w.Helper()
	const state = "git fsck --no-dangling 2>&1; git status --porcelain; git rev-parse HEAD"
	if local, remote := w.Shell(w.Local, state), w.Shell(w.Remote, state); local != remote || strings.Count(local, "\n") != 1 {
		w.Fatalf("git here:\n%s\nand there:\n%s", local, remote)
	}
}

func gitSeedScene(t testing.TB) scene {
	w := gitWorld(t)
	return scene{world: w, args: w.seed(), local: original, remote: original, cutShort: true, meanwhile: [][]string{{"pull"}, {"status"}}, afterwards: w.sameCommit}
}

func gitPushScene(t testing.TB) scene {
	w := gitWorld(t)
	w.Sow(0, w.seed()...)
	become(w.Local, edited)
	w.Shell(w.Local, commitAll)
	return scene{world: w, args: []string{"push"}, local: edited, remote: edited, meanwhile: [][]string{{"pull"}, {"status"}}, afterwards: w.sameCommit}
}

func gitPullScene(t testing.TB) scene {
	w := gitWorld(t)
	w.Sow(0, w.seed()...)
	become(w.Remote, edited)
	w.Shell(w.Remote, commitAll)
	first := w.Shell(w.Local, "git rev-parse HEAD")
	return scene{
		world: w, args: []string{"pull"}, local: edited, remote: edited, meanwhile: [][]string{{"undo"}, {"status"}},
		afterwards: func(random *rand.Rand) {
			w.sameCommit(random)
			w.undoAll()
			holds(w.Local, original)
			if now := w.Shell(w.Local, "git status --porcelain; git rev-parse HEAD"); now != first {
				t.Fatalf("after undo, git has %s, want %s", now, first)
			}
		},
	}
}

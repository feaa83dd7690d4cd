package crash

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/sow/sow/internal/state/store"
	"github.com/sow/sow/internal/test/e2e"
	"github.com/sow/sow/pullback"
)

func (w *world) log() []pullback.Operation {
	return e2e.Result[struct{ Operations []pullback.Operation }](w.Sow(0, "log", "--json", "--limit", "0")).Operations
}

// forgetStore leaves the remote as the only side that has what a push displaced.
func (w *world) forgetStore() { w.Shell(e2e.Tree{Root: w.State}, "rm -rf workspaces/*/store") }

// restorable fails the test unless each of files comes back from one of the logged operations. The workspace stays as it is.
func (w *world) restorable(files e2e.Files) {
	w.Helper()
	missing, before := with(files), w.Local.Files()
	for _, operation := range w.log() {
		for _, path := range operation.Displaced {
			name := string(path)
			if want, due := missing[name]; due {
				// A killed push may have logged more than it did.
				if w.try([]string{"restore", "--from", fmt.Sprint(operation.Number), name}); content(w.Local, name) == want {
					delete(missing, name)
				}
			}
		}
	}
	for name := range missing {
		w.Errorf("no operation restores %s", name)
	}
	become(w.Local, before)
}

// restoreScene takes back a push whose old versions only the remote has.
func restoreScene(t testing.TB) scene {
	before := e2e.Files{"edited": "old", "gone/deep/file": "gone", "tool*": "#!/bin/sh", "link": "-> edited", "large": large, "same": "same"}
	after := e2e.Files{"edited": "new", "large": "small", "same": "same"}
	w := seeded(t, before)
	become(w.Local, after)
	w.Sow(0, "push")
	w.forgetStore()
	return scene{
		world: w, args: []string{"restore", "--from", "2", "."}, local: before, remote: after, meanwhile: [][]string{{"status"}, {"undo"}, {"gc"}, {"pull"}},
		afterwards: func(random *rand.Rand) {
			if random.IntN(2) == 0 {
				w.agreeOn(before)
				return
			}
			w.undoAll()
			w.agreeOn(after)
		},
	}
}

func resetScene(t testing.TB) scene {
	w := gitWorld(t)
	w.Sow(0, w.seed()...)
	become(w.Remote, edited)
	tip := w.Shell(w.Remote, "git switch -qc agent && "+commitAll+" && git rev-parse HEAD")
	return scene{
		world: w, args: []string{"reset", "--yes"}, local: original, remote: original, meanwhile: [][]string{{"status"}, {"gc"}},
		afterwards: func(random *rand.Rand) {
			w.sameCommit(random)
			if refs := w.Shell(w.Remote, "git for-each-ref --contains "+tip); refs == "" {
				t.Error("no ref has the discarded commit")
			}
			w.restorable(e2e.Files{"edited": "new", "new/deep/added": "added", "sub/large": edited["sub/large"]})
		},
	}
}

func TestRestoreTakesTheLastVersionFromEitherSide(t *testing.T) {
	t.Parallel()
	w := seeded(t, e2e.Files{"file": "first", "dir/a": "a", "dir/sub/b": "b"})
	w.Local.Write(e2e.Files{"file": "second"})
	w.Sow(0, "push")
	w.Remote.Write(e2e.Files{"file": "third"})
	w.Sow(0, "pull")
	w.Remote.Write(e2e.Files{"file": "fourth"})
	w.Sow(0, "write", "file")
	w.Local.Remove("dir")
	w.Sow(0, "push")
	w.Sow(0, "log").Says("  1  ", "  5  ", "write")
	for _, c := range []struct{ flags, want string }{
		{"--dry-run", "third"}, {"", "fourth"}, {"", "third"}, {"--from 2", "first"}, {"--from 3", "second"},
	} {
		if w.Sow(0, strings.Fields("restore file "+c.flags)...); content(w.Local, "file") != c.want {
			t.Fatalf("restore %s gave %q, want %q", c.flags, content(w.Local, "file"), c.want)
		}
	}
	w.Sow(0, "undo")
	w.Sow(0, "restore", "dir")
	holds(w.Local, e2e.Files{"file": "first", "dir/a": "a", "dir/sub/b": "b"})
	holds(w.Remote, e2e.Files{"file": ""})
	for _, line := range []string{"restore never", "restore file --from 5", "restore file --from 99"} {
		if f := failureOf(w.Sow(1, strings.Fields(line+" --json")...)); f.Code != "nothing_to_restore" {
			t.Errorf("%s: %+v", line, f)
		}
	}
}

func TestKeptFilesSurviveGitCleanOnAnyDisk(t *testing.T) {
	t.Parallel()
	for _, apart := range []bool{false, true} {
		t.Run(fmt.Sprint("state apart ", apart), func(t *testing.T) {
			t.Parallel()
			w := gitWorld(t)
			if apart {
				w.smallDisk(w.Remote.Root)
			}
			w.Sow(0, w.seed()...)
			log := holdOpen(w.Remote, "edited")
			w.Shell(w.Local, "echo new >edited; rm sub/large; "+commitAll)
			w.Sow(0, "push")
			w.Shell(w.Remote, "git clean -qffdx")
			_, err := log.WriteString(" and late")
			e2e.Must(t, err)
			w.Sow(0, "pull")
			w.Sow(0, "restore", "sub/large", "edited")
			holds(w.Local, with(original, e2e.Files{"edited": "old and late"}))
		})
	}
}

func TestTheRemoteKeepsATenthOfItsFreeSpace(t *testing.T) {
	t.Parallel()
	version := func(n byte) e2e.Files { return e2e.Files{"large": noise(n, 2<<20)} }
	w := newWorld(t, version(0))
	w.smallDisk(w.Remote.Root)
	w.Sow(0, w.seed()...)
	// Only the remote has this one, so it stays however old it is.
	w.Remote.Write(version(100))
	w.Sow(0, "reset", "large")
	for n := range byte(4) {
		w.Local.Write(version(n + 1))
		w.Sow(0, "push")
	}
	w.Sow(0, "status")
	await(t, "the eviction", func() bool { return store.Size(w.Remote.Path(".sow")) <= 64<<20/10 })
	w.Sow(3, "restore", "large", "--from", "3").Says("No longer kept")
	for from, want := range map[string]e2e.Files{"2": version(100), "6": version(3)} {
		w.Sow(0, "restore", "large", "--from", from)
		holds(w.Local, want)
	}
}

func TestAVersionThatTheRemoteCannotKeepComesHomeOrWaits(t *testing.T) {
	t.Parallel()
	huge := e2e.Files{"file": noise(1, 8<<20)}
	w := newWorld(t, e2e.Files{"file": "small"})
	w.smallDisk(w.Remote.Root)
	w.Sow(0, w.seed()...)
	w.Remote.Write(huge)
	if f := failureOf(w.Sow(4, "write", "file", "--json")); !strings.Contains(f.Code, "kept_full") || !strings.Contains(f.Next, "sow pull file") {
		t.Errorf("%+v", f)
	}
	w.Sow(0, "reset", "file")
	e2e.Must(t, os.RemoveAll(w.Remote.Path(".sow")))
	w.Sow(0, "restore", "file")
	holds(w.Local, huge)
	w.Sow(0, "push")
	w.Sow(0, "write", "file")
}

func TestVersionsOfASecretAreNeverKept(t *testing.T) {
	t.Parallel()
	w := newWorld(t, e2e.Files{"file": "", ".env": "TOKEN=first"})
	w.Sow(0, w.seed("--secret", ".env")...)
	w.Local.Write(e2e.Files{".env": "TOKEN=second"})
	w.Sow(0, "push")
	w.Sow(0, "write", ".env")
	w.Sow(1, "restore", ".env")
	if found := w.Shell(e2e.Tree{Root: w.Dir}, "grep -rl TOKEN= remote remote-state/remote state/workspaces || true"); found != "" {
		t.Errorf("a secret is in:\n%s", found)
	}
}

package watch

import (
	"fmt"
	"testing"

	"github.com/sow/sow/internal/test/e2e"
)

func TestARemovalOfMostFilesIsJudgedWhole(t *testing.T) {
	t.Parallel()
	bothWays(t, numbered("f", 24), func(w *world, from, to e2e.Tree) {
		x := w.watch()
		for i := range 20 {
			from.Remove(fmt.Sprint("f", i))
			// Each edit arrives while the removal goes on, and so shows that the watch has seen it.
			w.carries(from, to, "f23", fmt.Sprint("edit ", i))
		}
		x.expect("paused", "mass_deletion", "20 of the 24")
		w.has(to, "f0", "f 0\n")
	})
}

func TestADiscardIsNamedOnceAndEndsWithTheStash(t *testing.T) {
	t.Parallel()
	w := unseeded(t, files{"a": "base\n"})
	w.Shell(w.Local, "git init -q; git add -A; git commit -qm first; echo mine >a")
	x := w.seed().watch()
	w.Shell(w.Remote, "git stash -q")
	x.expect("attention", `"path":"a"`, `"discarded"`)
	w.roundTrip()
	x.counts(1, "attention", "")
	w.has(w.Local, "a", "mine\n")
	w.Shell(w.Remote, "git stash pop -q")
	w.carries(w.Remote, w.Local, "a", "mine, and theirs\n")
}

func TestACommittedRemovalComesWithItsCommit(t *testing.T) {
	t.Parallel()
	w := unseeded(t, files{"a": "a\n", "b": "b\n"})
	w.Shell(w.Local, "git init -q; git add -A; git commit -qm first")
	x := w.seed().watch()
	w.Shell(w.Remote, "git rm -q a; git commit -qm second")
	w.until("the commit is here", func() bool { return w.Shell(w.Local, "git log -1 --format=%s") == "second\n" })
	w.lacks(w.Local, "a")
	x.counts(0, "attention", "")
}

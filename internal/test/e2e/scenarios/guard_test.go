package scenarios_test

import (
	"os"
	"testing"

	"github.com/sow/sow/internal/test/e2e"
	"github.com/sow/sow/link"
)

func TestReplacedRemoteIsRefusedUntilAdopted(t *testing.T) {
	t.Parallel()
	local := files{"same": "1", "differs": "here", "only-here": "2"}
	remote := files{"same": "1", "differs": "there", "only-there": "3"}
	w := e2e.Seeded(t, local)
	w.Remote.Remove("")
	w.Remote.Write(remote)
	for _, args := range [][]string{{"pull"}, {"pull", "--yes"}, {"push", "--yes"}, {"status"}, {"seed", w.Remote.Root}} {
		w.Sow(4, args...).Says("seed again", "--adopt")
	}
	w.Local.Is(local)
	w.Remote.Is(remote)

	leaves(w, 3, causes{"differs": link.Conflict}, "pull", "--adopt")
	w.Local.Is(union(remote, local))
	leaves(w, 3, causes{"differs": link.Conflict}, "push")
	w.Remote.Is(union(local, remote))
}

func TestSeedIntoAnotherDirectoryNeedsAdopt(t *testing.T) {
	t.Parallel()
	local := files{"same": "1", "differs": "here", "dir/only-here": "2"}
	remote := files{"same": "1", "differs": "there", "dir/only-there": "3"}
	w := e2e.New(t, local)
	w.Remote.Write(remote)
	w.Sow(4, "seed", w.Remote.Root, "--yes").Says("not empty", "--adopt")
	w.Remote.Is(remote)
	w.Sow(2, "push").Says("sow seed")
	leaves(w, 3, causes{"differs": link.Conflict}, "seed", w.Remote.Root, "--adopt")
	w.Remote.Is(union(local, remote))
	w.Local.Is(local)
}

func TestAdoptRecoversWorkWhenTheStateIsGone(t *testing.T) {
	t.Parallel()
	w := e2e.Seeded(t, files{"a": "1", "b": "2"})
	w.Remote.Write(files{"work": "3"})
	w.Remote.Remove("b")
	e2e.Must(t, os.RemoveAll(w.State))
	w.Sow(2, "pull")
	w.Sow(0, "pull", "--adopt", "--target", w.Remote.Root)
	w.Local.Is(files{"a": "1", "b": "2", "work": "3"})
}

func TestMissingOrEmptiedRemoteIsNoDeletion(t *testing.T) {
	t.Parallel()
	for name, script := range map[string]string{
		"removed":        `rm -r "$PWD"`,
		"recreated":      `rm -r "$PWD"; mkdir "$PWD"`,
		"emptied":        "rm -r ./*",
		"emptied of all": "rm -r ./* .sow",
	} {
		t.Run(name, func(t *testing.T) {
			tree := files{"a": "1", "d/b": "2"}
			w := e2e.Seeded(t, tree)
			w.Shell(w.Remote, script)
			w.Sow(4, "pull").Says("sow seed")
			w.Sow(4, "push").Says("sow seed")
			w.Local.Is(tree)
			w.Sow(0, "seed", w.Remote.Root)
			w.Remote.Is(tree)
			settled(w)
		})
	}
}

func TestLostMarkerAndNewInodesStrandNoWork(t *testing.T) {
	t.Parallel()
	for name, script := range map[string]string{
		"marker cleaned": "rm -r .sow",
		"copied back":    `cp -a "$PWD" ../copy; rm -r "$PWD"; mv "${PWD%/*}/copy" "$PWD"`,
	} {
		t.Run(name, func(t *testing.T) {
			w := e2e.Seeded(t, files{"a": "1", "b": "2", "c": "3"})
			w.Remote.Write(files{"a": "edited"})
			w.Remote.Remove("c")
			w.Shell(w.Remote, script)
			w.Sow(0, "pull")
			w.Local.Is(files{"a": "edited", "b": "2"})
			settled(w)
		})
	}
}

func TestRewoundRemoteIsNoEdit(t *testing.T) {
	t.Parallel()
	w := e2e.Seeded(t, files{"pushed": "1", "pulled": "1", "later": "1", "deleted": "1"})
	w.Shell(w.Remote, "cp -a . ../checkpoint")
	w.Local.Write(files{"pushed": "2", "added": "2"})
	w.Local.Remove("deleted")
	w.Sow(0, "push")
	w.Remote.Write(files{"pulled": "2"})
	w.Sow(0, "pull")
	w.Shell(w.Local, "rm -r ../remote; cp -a ../checkpoint ../remote")
	w.Remote.Write(files{"later": "2"})

	want := files{"pushed": "2", "pulled": "2", "later": "2", "added": "2"}
	w.Sow(0, "pull").Says("restored")
	w.Local.Is(want)
	w.Sow(0, "push")
	w.Remote.Is(want)
}

func TestMassDeletionNeedsYes(t *testing.T) {
	t.Parallel()
	kept := many("kept", 2)
	all := union(kept, many("doomed", 18))
	t.Run("pull", func(t *testing.T) {
		w := e2e.Seeded(t, all)
		w.Remote.Remove("doomed")
		w.Sow(4, "pull").Says("18 of the 20", "sow pull --yes")
		w.Sow(0, "status").Says("doomed/00")
		w.Local.Is(all)
		w.Sow(0, "pull", "--yes")
		w.Local.Is(kept)
		w.Sow(0, "undo")
		w.Local.Is(all)
	})
	t.Run("push", func(t *testing.T) {
		w := e2e.Seeded(t, all)
		w.Local.Remove("doomed")
		w.Sow(4, "push").Says("18 of the 20", "sow push --yes")
		w.Remote.Is(all)
		w.Sow(0, "push", "--yes")
		w.Remote.Is(kept)
	})
	t.Run("asked on a terminal", func(t *testing.T) {
		w := e2e.Seeded(t, all)
		w.Remote.Remove("doomed")
		w.OnTerminal("sow pull", "\n").Exits(4).Says("18 of the 20", "[y/N]")
		w.Local.Is(all)
		w.OnTerminal("sow pull", "y\n").Exits(0)
		w.Local.Is(kept)
	})
	t.Run("renames aside", func(t *testing.T) {
		w := e2e.Seeded(t, all)
		w.Shell(w.Local, "mv doomed here")
		w.Sow(0, "push")
		w.Shell(w.Remote, "mv here there")
		w.Sow(0, "pull")
		w.Local.Is(w.Remote.Files())
	})
}

func TestUndoRestoresModesAndSparesLaterEdits(t *testing.T) {
	t.Parallel()
	w := e2e.Seeded(t, files{"tool*": "1", "private/key": "1", "edited": "1", "link": "-> tool"})
	w.Shell(w.Local, "chmod 640 private/key; chmod 750 private")
	w.Remote.Write(files{"tool": "2", "edited": "2", "new/file": "2", "link": "-> edited"})
	w.Remote.Remove("private")
	remote := w.Remote.Files()
	w.Sow(0, "pull")
	w.Local.Write(files{"edited": "3"})

	leaves(w, 3, causes{"edited": link.Edited}, "undo")
	w.Local.Is(files{"tool*": "1", "private/key": "1", "edited": "3", "link": "-> tool"})
	hasMode(w.Local, "private/key", 0o640)
	hasMode(w.Local, "private", 0o750)
	w.Sow(0, "log").Says("seed", "(undone)")
	w.Sow(1, "undo").Says("sow log")
	w.Sow(0, "push")
	w.Remote.Is(union(remote, files{"edited": "3"}))
}

func TestUndoDataOutlivesGCUntilAskedToGo(t *testing.T) {
	t.Parallel()
	w := e2e.Seeded(t, files{"a": "1"})
	for _, version := range []string{"2", "3"} {
		w.Remote.Write(files{"a": version})
		w.Sow(0, "pull")
	}
	w.Sow(0, "gc").Says("2 pulls")
	w.Sow(4, "gc", "--undo-older-than", "0").Says("--yes")
	w.Sow(0, "gc", "--undo-older-than", "0", "--dry-run").Says("Nothing was freed")
	w.Sow(4, "link", "forget").Says("--yes")
	w.Sow(0, "undo")
	w.Local.Is(files{"a": "2"})
	w.Sow(0, "gc", "--undo-older-than", "0", "--yes")
	w.Sow(1, "undo")
	w.Sow(0, "pull")
	w.Local.Is(files{"a": "3"})
}

func TestDryRunsChangeNothing(t *testing.T) {
	t.Parallel()
	w := e2e.New(t, files{"a": "1", "b": "1", "both": "1"})
	w.Sow(0, "seed", "-n", w.Remote.Root).Says("Would seed")
	if _, err := os.Lstat(w.Remote.Root); err == nil {
		t.Fatal("a dry run made the target")
	}
	w.Sow(0, "seed", w.Remote.Root)
	w.Local.Write(files{"a": "2", "both": "here"})
	w.Remote.Write(files{"b": "2", "both": "there"})
	local, remote := w.Local.Files(), w.Remote.Files()
	w.Sow(3, "push", "-n").Says("Would push", "modified  a", "both")
	w.Sow(3, "pull", "-n").Says("Would pull", "modified  b", "both")
	w.Sow(0, "resolve", "-n", "--remote", "both").Says("Would resolve")
	w.Sow(0, "resolve", "-n", "--local", "both").Says("Would resolve")
	w.Sow(0, "link", "forget", "-n")
	w.Sow(0, "status").Says("To push:\n  modified  a\nTo pull:\n  modified  b\nConflicts")
	w.Local.Is(local)
	w.Remote.Is(remote)
}

func TestEachLinkHasItsOwnBaseline(t *testing.T) {
	t.Parallel()
	w := e2e.Seeded(t, files{"text": "top" + gap + "bottom\n", "line": "0"}, "--name", "one")
	other := e2e.Tree{TB: t, Root: w.Dir + "/other"}
	w.Sow(0, "seed", other.Root, "--name", "two")
	w.Sow(2, "pull").Says("--target", "one", "two")
	w.Sow(0, "status").Says("one", "two")
	w.Remote.Write(files{"text": "one" + gap + "bottom\n", "line": "1"})
	other.Write(files{"text": "top" + gap + "two\n", "line": "2"})

	w.Sow(0, "pull", "--target", "one")
	leaves(w, 3, causes{"line": link.Conflict}, "pull", "--target", "two")
	w.Sow(0, "resolve", "--remote", "line", "--target", "two")
	want := files{"text": "one" + gap + "two\n", "line": "2"}
	w.Local.Is(want)
	w.Sow(0, "push", "--target", "one")
	w.Sow(0, "push", "--target", "two")
	w.Remote.Is(want)
	other.Is(want)
	w.Sow(0, "link", "forget", "two", "--yes")
	settled(w)
}

package git_test

import (
	"testing"

	"github.com/sow/sow/internal/test/e2e"
)

// checkouts are ways in which git takes dir/c and dir/sub/d out of a working tree, and puts them back.
var checkouts = map[string]struct{ project, narrow, widen string }{
	"sparse":       {sparseProject, "git sparse-checkout set --cone other", "git sparse-checkout disable"},
	"sparse index": {sparseProject, "git sparse-checkout set --cone --sparse-index other", "git sparse-checkout disable"},
	"split index":  {sparseProject, "git sparse-checkout set --cone other; git update-index --split-index", "git sparse-checkout disable"},
	"patterns":     {sparseProject, "git sparse-checkout set --no-cone '/*' '!c' '!d'", "git sparse-checkout disable"},
	"submodule": {
		`git init -q ../lib; (cd ../lib; commit c 1; commit sub/d 1)
		git init -q; commit a 1; git submodule -q add ../lib dir; git commit -qm lib`,
		"git submodule -q deinit dir", "git submodule -q update --init",
	},
}

const sparseProject = project + "commit dir/sub/d 1; commit other/e 1; "

func TestWhatIsNotCheckedOutIsFrozen(t *testing.T) {
	for name, c := range checkouts {
		for _, side := range []string{"here", "on the remote"} {
			t.Run(name+" "+side, func(t *testing.T) {
				w := seeded(t, c.project)
				narrowed, whole, carry := w.Local, w.Remote, "pull"
				if side != "here" {
					narrowed, whole, carry = whole, narrowed, "push"
				}
				w.in(narrowed, c.narrow+"; test ! -e dir/c")
				w.unchanged(func() {
					w.Sow(0, "push")
					w.Sow(0, "pull")
				})
				w.settled()

				w.here("commit a 2")
				w.in(whole, "echo 2 > dir/c")
				w.Sow(0, carry).Says("not checked out " + side)
				w.Sow(0, "push")
				w.Sow(0, "pull")
				w.equal(w.in(whole, "cat a dir/c dir/sub/d"), "2\n2\n1")
				w.equal(w.in(narrowed, "test ! -e dir/c; git status -s"), "")

				w.in(narrowed, c.widen)
				w.Sow(0, carry)
				w.equal(w.in(narrowed, "cat dir/c"), "2")
				w.Remote.Is(w.Local.Files())
			})
		}
	}
}

func TestTheStepThatChecksOutAgainWorks(t *testing.T) {
	for name, c := range checkouts {
		t.Run(name, func(t *testing.T) {
			w := seeded(t, c.project)
			w.here(c.narrow)
			w.there("echo 2 > dir/c")
			w.Sow(0, "status").Says("Frozen", "dir/c")
			w.follow(w.Sow(0, "pull"), "git")
			w.Sow(0, "pull")
			w.equal(w.here("cat dir/c"), "2")
		})
	}
}

func TestCommitsWaitForWhatIsNotCheckedOut(t *testing.T) {
	narrow := checkouts["sparse"].narrow
	for name, c := range map[string]struct{ here, there string }{
		"here":                    {narrow, "commit dir/c 2"},
		"on the remote":           {"true", "commit dir/c 2; " + narrow},
		"new there, then removed": {"true", "commit dir/new 2; " + narrow},
	} {
		for _, pull := range [][]string{{"pull"}, {"pull", "--merge"}} {
			t.Run(name+" "+pull[len(pull)-1], func(t *testing.T) {
				w := seeded(t, sparseProject)
				w.here(c.here)
				w.there(c.there)
				var out e2e.Output
				w.unchanged(func() { out = w.Sow(3, pull...).Says("not checked out") })
				w.follow(out, "restore")
				w.Sow(0, pull...)
				w.same("git rev-parse HEAD; git status -s; cat dir/c")
			})
		}
	}
}

func TestCommitsLeaveASparseCheckoutClean(t *testing.T) {
	w := seeded(t, sparseProject)
	w.there(checkouts["sparse"].narrow)
	w.here("commit dir/c 2; commit dir/new 1")
	w.Sow(0, "push")
	w.Sow(0, "pull")
	w.same("git rev-parse HEAD; git status -s")

	w.there("git sparse-checkout disable")
	w.Sow(0, "pull")
	w.inStep()
}

func TestAPullKeepsTheMarksOfASparseCheckout(t *testing.T) {
	w := seeded(t, sparseProject+checkouts["sparse"].narrow)
	w.there("git update-index --cacheinfo 100644,$(git rev-parse :a | git hash-object -w --stdin),dir/c; git commit -qm unseen")
	w.there("git update-index --skip-worktree dir/c")
	w.Sow(0, "pull")
	w.same("git rev-parse HEAD; git status -s")
}

func TestDeletionsBesideAMarkedFileTravel(t *testing.T) {
	w := seeded(t, sparseProject)
	w.here("git update-index --skip-worktree dir/c; rm -r dir")
	w.Sow(0, "push")
	w.equal(w.there("find dir -type f"), "dir/c")
}

func TestANarrowedInnerCheckoutDeletesNothing(t *testing.T) {
	for name, c := range map[string]struct{ script, workspace, repo string }{
		"nested repository": {"mkdir inner; cd inner; " + sparseProject, "", "inner"},
		"subdirectory":      {"git init -q; commit app/a 1; commit app/dir/c 1", "/app", ".."},
	} {
		t.Run(name, func(t *testing.T) {
			w := checkout(t, c.script)
			w.Local.Root += c.workspace
			w.seed(0)
			before := w.Remote.Files()
			w.here("git -C " + c.repo + " sparse-checkout set --cone app/other")
			w.equal(w.here("find . -name .git -prune -o -name c -print"), "")
			w.Sow(0, "push")
			w.Remote.Is(before)
		})
	}
}

func TestResetAndWhatIsNotCheckedOut(t *testing.T) {
	for _, name := range []string{"sparse", "submodule"} {
		c := checkouts[name]
		t.Run(name, func(t *testing.T) {
			w := seeded(t, c.project)
			w.there(c.narrow)
			w.Sow(0, "reset", "--yes")
			w.Remote.Is(w.Local.Files())

			w.here(c.narrow)
			w.there("echo 2 > dir/c")
			w.Sow(0, "reset", "--yes")
			w.here(c.widen)
			w.Sow(0, "pull")
			w.equal(w.here("cat dir/c dir/sub/d"), "2\n1")
		})
	}
}

func TestTheRemoteWatchesWhatThisSideWatchesAgain(t *testing.T) {
	for name, c := range map[string]struct{ hide, show string }{
		"widened":            {checkouts["sparse"].narrow, "git sparse-checkout add dir"},
		"widened and edited": {checkouts["sparse"].narrow, "git sparse-checkout disable; echo mine > dir/c; commit a 2"},
		"unmarked":           {"git update-index --assume-unchanged dir/c", "git update-index --no-assume-unchanged dir/c"},
	} {
		t.Run(name, func(t *testing.T) {
			w := seeded(t, sparseProject+c.hide+"; git update-index --assume-unchanged other/e")
			w.there("touch -t 200101010000 b; git status -s; git update-index --skip-worktree b")
			w.here(c.show)
			w.Sow(0, "push")
			w.settled()
			w.equal(w.there("echo theirs | tee b dir/c other/e >&2; git status -s"), " M dir/c")
		})
	}
}

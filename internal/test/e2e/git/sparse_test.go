package git_test

import (
	"strings"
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

func TestMyCommitsWaitForWhatIsNotCheckedOut(t *testing.T) {
	const upstream = "git checkout -qb up; commit dir/c 2; git rm -q dir/sub/d; commit dir/new 1; git checkout -q -; "
	narrow := checkouts["sparse"].narrow
	for name, c := range map[string]struct{ here, there string }{
		"here":          {narrow, "true"},
		"on the remote": {"true", narrow},
	} {
		t.Run(name, func(t *testing.T) {
			w := seeded(t, sparseProject+upstream)
			w.here(c.here + "; git merge -q up")
			w.there(c.there)
			before := w.there("git rev-parse HEAD")
			out := w.Sow(3, "push").Says("not checked out " + name)
			w.equal(w.there("git rev-parse HEAD"), before)
			w.follow(out, "restore")
			w.Sow(0, "push")
			w.Sow(0, "pull")
			w.same("git rev-parse HEAD; git status -s")
			w.Remote.Is(w.Local.Files())
		})
	}
}

func TestASubmodulesCommitWaitsWithItsParent(t *testing.T) {
	c := checkouts["submodule"]
	const bump = "(cd dir; commit c 2); git commit -qam bump"
	for _, carry := range [][]string{{"pull"}, {"pull", "--merge"}, {"push"}} {
		t.Run(strings.Join(carry, " "), func(t *testing.T) {
			w := seeded(t, c.project)
			narrowed, whole := w.Local, w.Remote
			if carry[0] == "push" {
				narrowed, whole = whole, narrowed
			}
			w.in(narrowed, c.narrow)
			w.in(whole, bump)
			var out e2e.Output
			w.unchanged(func() { out = w.Sow(3, carry...).Says("not checked out") })
			w.follow(out, "submodule update")
			w.Sow(0, carry...)
			w.same("git rev-parse HEAD; git -C dir rev-parse HEAD; git status -s")
			w.equal(w.in(narrowed, "cat dir/c dir/sub/d"), "2\n1")
		})
	}
}

func TestASubmoduleIsFrozenUntilItHasItsFiles(t *testing.T) {
	c := checkouts["submodule"]
	const failedUpdate = `git update-index --cacheinfo 160000,$(git rev-parse HEAD),dir
		if git submodule -q update --init; then false; fi; test -e dir/.git; git reset -q`
	for name, script := range map[string]string{
		"failed update": failedUpdate,
		"failed clone":  "rm -rf .git/modules; " + failedUpdate,
		"name reused":   "mkdir dir/sub",
	} {
		t.Run(name, func(t *testing.T) {
			w := seeded(t, c.project)
			w.here(c.narrow + "; " + script)
			w.unchanged(func() { w.Sow(0, "push") })
			w.equal(w.there("git -C dir status -s"), "")

			w.there("echo 2 > dir/c")
			out := w.Sow(0, "pull")
			if name == "name reused" {
				out.Says("move the files in dir away")
			}
			w.follow(out, "submodule update")
			w.Sow(0, "pull")
			w.equal(w.here("cat dir/c dir/sub/d"), "2\n1")
		})
	}
}

func TestDeletionsInASubmoduleTravel(t *testing.T) {
	for name, script := range map[string]string{"one file": "rm dir/c", "all, through git": "git -C dir rm -qr ."} {
		t.Run(name, func(t *testing.T) {
			w := seeded(t, checkouts["submodule"].project)
			w.here(script)
			w.Sow(0, "push", "--yes")
			w.same("test ! -e dir/c; ls dir; git -C dir status -s")
		})
	}
}

func TestASwitchAndWhatIsNotCheckedOut(t *testing.T) {
	narrow := checkouts["sparse"].narrow
	for _, carry := range []string{"pull", "push"} {
		for _, side := range []string{"here", "on the remote"} {
			t.Run(carry+" "+side, func(t *testing.T) {
				w := seeded(t, sparseProject)
				narrowed, sender := w.Local, w.Local
				if side != "here" {
					narrowed = w.Remote
				}
				if carry == "pull" {
					sender = w.Remote
				}
				w.in(sender, "git checkout -qb reworded; git commit -q --amend -m reworded")
				w.in(narrowed, narrow)
				w.Sow(0, carry, "--switch")
				w.Sow(0, "push")
				w.Sow(0, "pull")
				w.same("git rev-parse HEAD; git status -s")
				w.in(narrowed, "test ! -e dir; git sparse-checkout disable")
				w.Remote.Is(w.Local.Files())

				w.in(sender, "git checkout -qb edited; commit dir/c 2")
				w.in(narrowed, narrow)
				var out e2e.Output
				w.unchanged(func() { out = w.Sow(4, carry, "--switch").Says("not checked out " + side) })
				w.follow(out, "restore")
				w.Sow(0, carry, "--switch")
				w.same("git rev-parse HEAD; git status -s; cat dir/c")
			})
		}
	}
}

func TestASwitchWritesAFileThatIsNotCheckedOut(t *testing.T) {
	for _, carry := range []string{"pull", "push"} {
		t.Run(carry, func(t *testing.T) {
			w := seeded(t, sparseProject)
			sender, receiver := w.Local, w.Remote
			if carry == "pull" {
				sender, receiver = receiver, sender
			}
			w.in(sender, "git checkout -qb edited; commit dir/c 2")
			w.in(receiver, "git sparse-checkout set --no-cone '/*' '!c' '!e'")
			w.Sow(0, carry, "--switch")
			w.same("git rev-parse HEAD; git status -s; cat dir/c")
			w.in(receiver, "test ! -e other/e")
			w.Sow(0, "pull")
		})
	}
}

func TestTheRemoteCanDeleteAFileThatSowMarked(t *testing.T) {
	w := seeded(t, sparseProject+"git update-index --assume-unchanged dir/c")
	w.there("rm -r dir; git add -A; git commit -qm removed")
	w.Sow(0, "pull")
	w.same("git rev-parse HEAD; test ! -e dir")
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
			w.there("echo 2 | tee a dir/c")
			w.Sow(0, "reset", "a")
			var out e2e.Output
			w.unchanged(func() { out = w.Sow(4, "reset", "--yes").Says("not checked out here", "dir/c") })
			w.follow(out, "git -C")
			w.Sow(0, "reset", "--yes")
			w.equal(w.there("cat a dir/c dir/sub/d"), "1\n1\n1")
		})
		t.Run(name+" on neither side", func(t *testing.T) {
			w := seeded(t, c.project)
			w.here(c.narrow)
			w.there(c.narrow)
			w.unchanged(func() { w.Sow(0, "reset", "--yes") })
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

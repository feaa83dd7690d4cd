package git_test

import (
	"os"
	"testing"

	"github.com/sow/sow/internal/test/testenv"
)

func TestRootLeavesAnotherUsersCheckoutTheirs(t *testing.T) {
	if os.Geteuid() != 0 {
		testenv.Unavailable(t, "needs root")
	}
	for name, c := range map[string]struct{ script, work string }{
		"a checkout":        {project, "commit new/d 1"},
		"a submodule":       {withLibrary, "(cd lib; commit l 3); git commit -qam bump"},
		"a linked worktree": {"git init -q ../main; (cd ../main; commit a 1); git -C ../main worktree add -qb work \"$PWD\"", "commit a 2"},
	} {
		t.Run(name, func(t *testing.T) {
			w := checkout(t, c.script)
			w.here(`mkdir -p "$HOME" ../main; git config --global safe.directory '*'; chown -R 1000:1000 . ../main`)
			sow := func(args ...string) {
				t.Helper()
				w.Sow(0, args...)
				w.equal(w.here("find . ../main ! -user 1000"), "")
			}
			sow("seed", ".", w.Remote.Root, "--name", "box")
			w.there(c.work)
			sow("pull", "--branch", "review")
			sow("pull")
			w.same("git rev-parse HEAD")
			sow("undo")
			sow("link", "rename", "box", "other")
			sow("pull", "--merge")
		})
	}
}

package git_test

import (
	"testing"

	"github.com/sow/sow/internal/test/testenv"
)

const lfsProject = project + "git lfs install --local; commit .gitattributes '*.bin filter=lfs'; commit x.bin content; "

// checkOutPointer checks x.bin out as a git without git-lfs does.
const checkOutPointer = "git config --remove-section filter.lfs; rm x.bin; git checkout -q x.bin; grep -q ^oid x.bin; "

func TestAPointerDoesNotReplaceItsContent(t *testing.T) {
	testenv.Need(t, "git-lfs")
	for name, c := range map[string]struct{ seed, pull []string }{
		"mirror":      {nil, []string{"pull"}},
		"named":       {nil, []string{"pull", "x.bin", "a"}},
		"fork":        {[]string{"--fork"}, []string{"pull", "--merge"}},
		"fork, named": {[]string{"--fork"}, []string{"pull", "x.bin", "a"}},
	} {
		t.Run(name, func(t *testing.T) {
			w := seeded(t, lfsProject, c.seed...)
			w.there(checkOutPointer + "commit a 2")
			w.Sow(0, c.pull...)
			w.Sow(0, c.pull...)
			w.equal(w.here("cat x.bin a"), "content\n2")
		})
	}
}

func TestAPushGivesTheRemoteThePointersContentAgain(t *testing.T) {
	testenv.Need(t, "git-lfs")
	w := seeded(t, lfsProject)
	w.there(checkOutPointer)
	w.Sow(0, "pull").Says("LFS pointer", "x.bin")
	w.Sow(0, "push")
	w.equal(w.there("cat x.bin"), "content")
	w.settled()
}

func TestAPointerDoesNotReplaceUncommittedContent(t *testing.T) {
	testenv.Need(t, "git-lfs")
	for name, edit := range map[string]string{"same size": "CONTENT", "another size": "more content"} {
		t.Run(name, func(t *testing.T) {
			w := seeded(t, lfsProject+"echo "+edit+" > x.bin")
			w.there(checkOutPointer)
			w.Sow(3, "pull")
			w.equal(w.here("cat x.bin"), edit)
		})
	}
}

func TestOnlyMyEditOfAnLFSFileIsGuardedFromAReset(t *testing.T) {
	testenv.Need(t, "git-lfs")
	// The remote has the committed object once its git has cleaned the file that it was seeded with.
	const store = "git lfs clean <x.bin >/dev/null"
	t.Run("mine, of the same size", func(t *testing.T) {
		w := seeded(t, lfsProject)
		w.there(store)
		w.here("echo CONTENT > x.bin")
		w.Sow(0, "push")
		w.there("git checkout -q x.bin; grep -q content x.bin")
		w.Sow(3, "pull").Says("threw away")
		w.equal(w.here("cat x.bin"), "CONTENT")
	})
	for _, back := range []string{"git checkout -q x.bin", "rm x.bin"} {
		t.Run("its own, by "+back, func(t *testing.T) {
			w := seeded(t, lfsProject)
			w.there(store + "; echo CONTENT > x.bin")
			w.Sow(0, "pull")
			w.there(back)
			w.Sow(0, "pull")
			w.Remote.Is(w.Local.Files())
		})
	}
}

func TestTheRemoteCanRebaseOntoLFSFiles(t *testing.T) {
	testenv.Need(t, "git-lfs")
	for name, c := range map[string]struct {
		seed []string
		exit int
	}{"fork": {[]string{"--fork"}, 0}, "diverged mirror": {nil, 3}} {
		t.Run(name, func(t *testing.T) {
			w := seeded(t, lfsProject, c.seed...)
			w.there("commit a theirs")
			w.here("commit x.bin changed; commit y.bin new; echo uncommitted > z.bin; git add z.bin; rm z.bin")
			w.Sow(c.exit, "push")
			w.equal(w.there("git rebase -q sow/home/main; cat x.bin y.bin; grep -rl uncommitted .git/lfs || true"), "changed\nnew")
		})
	}
}

func TestAFileThatWasKeptIsNoEdit(t *testing.T) {
	testenv.Need(t, "git-lfs")
	for name, change := range map[string]string{
		"edited":  "echo theirs > x.bin",
		"renamed": "git mv x.bin y.bin; git commit -qm renamed",
		"deleted": "git rm -qf x.bin; git commit -qm deleted",
	} {
		for _, pull := range [][]string{{"pull"}, {"pull", "--merge"}} {
			t.Run(name+" "+pull[len(pull)-1], func(t *testing.T) {
				w := seeded(t, lfsProject)
				w.there(checkOutPointer)
				w.Sow(0, pull...).Says("LFS pointer")
				w.there(change)
				w.Sow(0, pull...)
				w.same("git rev-parse HEAD")
				w.Local.Is(w.Remote.Files())
			})
		}
	}
}

func TestAnEditOfAFileThatWasKeptConflicts(t *testing.T) {
	testenv.Need(t, "git-lfs")
	w := seeded(t, lfsProject)
	w.there(checkOutPointer)
	w.Sow(0, "pull")
	w.here("echo CONTENT > x.bin")
	w.there("rm x.bin")
	w.Sow(3, "pull")
	w.equal(w.here("cat x.bin"), "CONTENT")
}

package scenarios_test

import (
	"testing"

	"github.com/sow/sow/internal/test/e2e"
)

func TestTwoSpellingsOfAPathAreOneWorkspace(t *testing.T) {
	t.Parallel()
	w := e2e.New(t, files{})
	disk := exFAT(t)
	defer w.AwaitSandbox()
	w.Local.Root = disk + "/Code"
	w.Local.Write(files{"a": "1", "token": "dummy"})
	w.Sow(0, "seed", disk+"/code", w.Remote.Root, "--secret", disk+"/CODE/token:run/token")
	w.Remote.Write(files{"a": "2"})
	w.Sow(0, "-C", disk+"/CODE", "pull", "a")
	w.Sow(0, "push")
	w.Remote.Is(files{"a": "2", "run/token": "dummy"})
	w.Shell(w.Local, "grep -q 2 a")
}

// Through FUSE, each spelling of a name has an inode number of its own.
func TestACheckoutOnExFATTravelsInTheCaseOfItsIndex(t *testing.T) {
	t.Parallel()
	w := e2e.New(t, nil)
	w.Local.Root = exFAT(t)
	defer w.AwaitSandbox()
	w.Shell(w.Local, "git init -q; mkdir dir; printf 1 | tee a b > dir/c; git add .; git commit -qm first; mv a t; mv t A; mv dir t; mv t DIR")
	w.Sow(0, "seed", w.Remote.Root)
	w.Remote.Is(files{"a": "1", "b": "1", "dir/c": "1"})
	w.Shell(w.Remote, "mv b B; printf 2 | tee a > dir/c")
	w.Sow(0, "pull")
	w.Sow(0, "push")
	w.Remote.Is(files{"a": "2", "B": "1", "dir/c": "2"})
	// The kernel remembers for a second what it saw under the other spelling.
	w.Shell(w.Local, "sow push; printf longer | tee A > DIR/c; sow push")
	w.Remote.Is(files{"a": "longer", "B": "1", "dir/c": "longer"})
}

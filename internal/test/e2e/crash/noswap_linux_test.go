package crash

import (
	"fmt"
	"os"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/sow/sow/internal/test/e2e"
)

// noSwap is a disk such as NFS.
var noSwap = system{unix.SYS_RENAMEAT2: unix.EINVAL}

func withoutSwaps(set func(testing.TB) scene) func(testing.TB) scene {
	return func(t testing.TB) scene {
		s := set(t)
		s.refused = noSwap
		return s
	}
}

// killInGap runs sow, and kills both ends at the step that would give a path of tree its new version.
func (w *world) killInGap(tree e2e.Tree, name string, args ...string) {
	w.Helper()
	missing := func() bool {
		_, err := os.Lstat(tree.Path(name))
		return err != nil
	}
	w.refused = noSwap
	w.stepThrough(w.Command(args...), func(s step) syscall.Errno {
		if missing() {
			kill(s.agent, s.client)
			return syscall.EIO
		}
		return 0
	}, nil)
	if !missing() {
		w.Fatal("the kill left no gap")
	}
}

func TestAKillBetweenOldAndNewIsNoDeletion(t *testing.T) {
	t.Parallel()
	for _, command := range []string{"push", "pull", "write"} {
		for _, apart := range []bool{false, true} {
			t.Run(fmt.Sprint(command, ", other disks: ", apart), func(t *testing.T) {
				t.Parallel()
				w := newWorld(t, e2e.Files{"dir/file": "old", "stays": ""})
				if apart {
					w.smallDisk(w.Local.Root)
					w.smallDisk(w.Remote.Root)
				}
				w.Sow(0, w.seed()...)
				sender, receiver := w.sides(command)
				args, want := []string{command}, e2e.Files{"dir/file": "", "stays": ""}
				if command == "write" {
					args = append(args, "dir/file")
				} else {
					sender.Write(want)
				}
				w.killInGap(receiver, "dir/file", args...)
				if command == "pull" {
					w.Sow(0, "push")
				}
				w.agreeOn(want)
				w.Sow(0, "restore", "dir/file")
				holds(w.Local, e2e.Files{"dir/file": "old", "stays": ""})
			})
		}
	}
}

func TestAGapIsNoDeletionToAnotherLink(t *testing.T) {
	t.Parallel()
	w := newWorld(t, e2e.Files{"file": lines, "stays": ""})
	other := e2e.Tree{TB: t, Root: w.Dir + "/other"}
	w.Sow(0, w.seed("--name", "box")...)
	w.Sow(0, "seed", ".", other.Root, "--name", "other")
	w.Local.Write(e2e.Files{"file": "top\n" + lines})
	w.Remote.Write(e2e.Files{"file": lines + "end\n"})
	w.killInGap(w.Local, "file", "pull", "--target", "box")
	w.Sow(0, "push", "--target", "other")
	holds(other, e2e.Files{"file": "top\n" + lines + "end\n", "stays": ""})
	w.Sow(0, "undo", "--target", "box")
	holds(w.Local, e2e.Files{"file": "top\n" + lines, "stays": ""})
}

func TestAFileSavedInAGapStays(t *testing.T) {
	t.Parallel()
	w := seeded(t, e2e.Files{"file": "old", "stays": ""})
	w.Remote.Write(e2e.Files{"file": "theirs"})
	w.killInGap(w.Local, "file", "pull")
	saveByRename(w.Local, "file", "mine")
	w.Sow(3, "pull").Says("file")
	holds(w.Local, e2e.Files{"file": "mine", "stays": ""})
	holds(w.Remote, e2e.Files{"file": "theirs", "stays": ""})
}

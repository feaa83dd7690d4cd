package crash

import (
	"fmt"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sow/sow/internal/test/e2e"
	"github.com/sow/sow/internal/test/testenv"
)

// A system is a kernel or a filesystem that refuses some calls.
type system map[int32]syscall.Errno

// run runs sow with those calls failing, on both ends.
func (refused system) run(w *world, args ...string) e2e.Output {
	w.Helper()
	out, _ := w.stepThrough(w.Command(args...), func(s step) syscall.Errno { return refused[s.call] }, nil, unix.SYS_FLOCK, unix.SYS_STATX)
	return out
}

func TestRefusedSystemCallsHaveFallbacks(t *testing.T) {
	t.Parallel()
	for name, refused := range map[string]system{
		"syncfs invalid":       {unix.SYS_SYNCFS: unix.EINVAL},
		"syncfs forbidden":     {unix.SYS_SYNCFS: unix.EPERM},
		"fsync invalid":        {unix.SYS_FSYNC: unix.EINVAL},
		"no locks":             {unix.SYS_FLOCK: unix.ENOLCK},
		"renameat2 forbidden":  {unix.SYS_RENAMEAT2: unix.EPERM},
		"no renameat2 or link": {unix.SYS_RENAMEAT2: unix.EINVAL, unix.SYS_LINKAT: unix.EPERM},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if refused[unix.SYS_SYNCFS] != 0 {
				// The fallback would flush the whole machine.
				refused[unix.SYS_SYNC] = unix.ENOSYS
			}
			w := newWorld(t, original)
			refused.run(w, w.seed()...).Exits(0)
			become(w.Local, edited)
			refused.run(w, "push").Exits(0)
			holds(w.Remote, edited)
			become(w.Remote, original)
			refused.run(w, "pull").Exits(0)
			holds(w.Local, original)
			refused.run(w, "undo").Exits(0)
			holds(w.Local, edited)
		})
	}
}

func TestCommandsTakeTurnsWithoutFileLocks(t *testing.T) {
	t.Parallel()
	w, _, after, _ := diverged(t)
	var running sync.WaitGroup
	for range 3 {
		running.Go(func() {
			if out := (system{unix.SYS_FLOCK: unix.ENOLCK}).run(w, "pull"); out.Exit != 0 {
				t.Errorf("exit %d\n%s%s", out.Exit, out.Stdout, out.Stderr)
			}
		})
	}
	running.Wait()
	holds(w.Local, after)
}

func TestARootWithNoBirthTimeIsKnownWithoutItsMarker(t *testing.T) {
	t.Parallel()
	ageless := system{unix.SYS_STATX: unix.ENOSYS}
	w := newWorld(t, original)
	ageless.run(w, w.seed()...).Exits(0)
	w.Remote.Remove(".sow")
	w.Remote.Write(own)
	ageless.run(w, "pull").Exits(0)
	holds(w.Local, with(original, own))

	// This stands for a new directory that gets the old one's inode number.
	marked := statOf(w.Remote, ".sow/.gitignore").ModTime()
	await(t, "the clock to move on", func() bool { return time.Since(marked) > 50*time.Millisecond })
	w.Shell(w.Remote, "rm -rf .sow ./*")
	w.Remote.Write(e2e.Files{"same": "another project"})
	if f := failureOf(ageless.run(w, "pull", "--json").Exits(4)); f.Code != "remote_replaced" {
		t.Errorf("%+v", f)
	}
}

func TestADirectoryOfAnOverlaysLowerLayerMoves(t *testing.T) {
	t.Parallel()
	w := seeded(t, e2e.Files{"from/a": "a", "from/sub/b": "b", "edited": "old", "deleted": "x"})
	w.Remote.Write(e2e.Files{"from/sub/theirs": "theirs"})
	w.Shell(e2e.Tree{Root: w.Dir}, "mv remote lower && mkdir remote upper work")
	layers := fmt.Sprintf("lowerdir=%[1]s/lower,upperdir=%[1]s/upper,workdir=%[1]s/work,redirect_dir=off", w.Dir)
	if err := unix.Mount("overlay", w.Remote.Root, "overlay", 0, layers); err != nil {
		testenv.Unavailable(t, "cannot mount an overlay: %v", err)
	}
	t.Cleanup(func() { e2e.Must(t, unix.Unmount(w.Remote.Root, unix.MNT_DETACH)) })
	w.Shell(w.Local, "mv from to && rm deleted && printf new >edited")
	w.Sow(0, "push")
	w.agreeOn(e2e.Files{"to/a": "a", "to/sub/b": "b", "to/sub/theirs": "theirs", "edited": "new"})
}

func TestTheFilesOfAMovedDirectoryGetTheTimeOfArrival(t *testing.T) {
	t.Parallel()
	w := newWorld(t, e2e.Files{"from/a": "a", "from/sub/b": "b", "stays": "stays"})
	w.Shell(w.Local, "touch -d '1 hour ago' from/a from/sub/b stays")
	w.Sow(0, w.seed()...)
	w.Shell(w.Local, "mv from to")
	w.Sow(0, "push")
	for name, fresh := range map[string]bool{"to/a": true, "to/sub/b": true, "stays": false} {
		if age := time.Since(statOf(w.Remote, name).ModTime()); age < 30*time.Minute != fresh {
			t.Errorf("%s is %v old", name, age)
		}
	}
}

func TestRootLeavesFilesToTheirOwners(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 {
		testenv.Unavailable(t, "only root can give a file away")
	}
	w := seeded(t, original)
	w.Shell(w.Remote, "chown -hR 1000:1000 . && chown 1001:1002 edited")
	become(w.Local, edited)
	w.Sow(0, "push")
	e2e.Run(t, w.Command("write", "twin1")).Exits(0)
	e2e.Run(t, w.Command("write", "written/file")).Exits(0)
	if others := w.Shell(w.Remote, "find . -path ./.sow -prune -o ! -uid 1000 -printf '%p %U:%G\n'"); others != "./edited 1001:1002\n" {
		t.Errorf("the files of other owners are:\n%s", others)
	}
}

func TestAGigabyteOfAddressSpaceIsEnough(t *testing.T) {
	t.Parallel()
	if e2e.Race {
		t.Skip("the race detector reserves terabytes")
	}
	w := newWorld(t, original)
	// The usual --rsh is this test's own program, which may need more.
	args := append(w.seed(), "--rsh", `sh -c 'shift; exec sh -c "$*"' rsh`)
	cmd := exec.Command("sh", append([]string{"-c", `ulimit -v 1000000; exec sow "$@"`, "sh"}, args...)...)
	cmd.Dir, cmd.Env = w.Local.Root, w.Env
	e2e.Run(t, cmd).Exits(0)
	holds(w.Remote, original)
}

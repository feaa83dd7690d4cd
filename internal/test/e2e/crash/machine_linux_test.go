package crash

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sow/sow/internal/test/e2e"
	"github.com/sow/sow/internal/test/testenv"
)

// smallDisk moves dir onto a filesystem of its own, and returns a function that leaves just so many bytes of that free.
func (w *world) smallDisk(dir string) (leave func(free int64)) {
	w.Helper()
	e2e.Must(w, os.MkdirAll(dir, 0o755))
	e2e.Must(w, os.Rename(dir, dir+".moved"))
	e2e.Must(w, os.Mkdir(dir, 0o755))
	if err := unix.Mount("tmpfs", dir, "tmpfs", 0, "size=64m,mode=755"); err != nil {
		testenv.Unavailable(w, "cannot mount a tmpfs: %v", err)
	}
	w.Cleanup(func() { e2e.Must(w, unix.Unmount(dir, unix.MNT_DETACH)) })
	w.Shell(e2e.Tree{Root: dir + ".moved"}, "cp -a . "+dir)
	return func(free int64) {
		w.Helper()
		// The last agent may still be saving its caches.
		await(w, "the disk to take its new size", func() bool {
			var st unix.Statfs_t
			e2e.Must(w, unix.Statfs(dir, &st))
			used := int64(st.Blocks-st.Bfree) * st.Bsize
			return unix.Mount("tmpfs", dir, "tmpfs", unix.MS_REMOUNT, fmt.Sprint("size=", max(used+free, 1))) == nil
		})
	}
}

func TestFullDisk(t *testing.T) {
	t.Parallel()
	disks := map[string]func(*world) string{
		"local tree": func(w *world) string { return w.Local.Root }, "remote tree": func(w *world) string { return w.Remote.Root },
		"local state": func(w *world) string { return w.State }, "remote state": func(w *world) string { return w.RemoteState },
	}
	frees := []int64{0, 24 << 10}
	if longRun() {
		frees = []int64{0, 4 << 10, 8 << 10, 12 << 10, 24 << 10, 64 << 10, 600 << 10}
	}
	for disk, dirOf := range disks {
		for _, free := range frees {
			t.Run(fmt.Sprint(disk, " with ", free), func(t *testing.T) {
				t.Parallel()
				w := newWorld(t, original)
				leave, refusals := w.smallDisk(dirOf(w)), 0
				// squeezed runs a command on the full disk, and if that fails, again with room.
				squeezed := func(receiver e2e.Tree, before, after e2e.Files, args ...string) {
					t.Helper()
					leave(free)
					out := w.try(append(args, "--json"))
					leave(64 << 20)
					if out.Exit != 0 {
						refusals++
						if f := failureOf(out); !strings.Contains(f.Code, "disk_full") || !f.Retryable {
							t.Fatalf("%s: exit %d\n%s", args[0], out.Exit, out.Stdout)
						}
						if before != nil {
							oldOrNew(receiver, before, after)
						}
						w.Sow(0, args...)
					}
					holds(receiver, after)
				}
				squeezed(w.Remote, nil, original, w.seed()...)
				become(w.Local, edited)
				squeezed(w.Remote, original, edited, "push")
				become(w.Remote, original)
				squeezed(w.Local, edited, original, "pull")
				for differences(w.Local, edited) != "" {
					// A pull that failed halfway and the one that finished it are undone one by one.
					if leave(free); w.try([]string{"undo"}).Exit != 0 {
						oldOrNew(w.Local, original, edited)
						leave(64 << 20)
						w.Sow(0, "undo")
					}
				}
				leave(64 << 20)
				if w.agreeOn(original); free == 0 && refusals == 0 {
					t.Error("the full disk stopped nothing")
				}
			})
		}
	}
}

func TestAPullThatCannotFitIsRefused(t *testing.T) {
	t.Parallel()
	w := newWorld(t, e2e.Files{"small": "1"})
	leave := w.smallDisk(w.Local.Root)
	w.Shell(w.Local, "mkdir old; head -c 8M /dev/urandom >old/large")
	w.Sow(0, w.seed()...)
	leave(4 << 20)

	w.Shell(w.Remote, "mv old new")
	w.Sow(0, "pull")
	// Undo copies what the pull renamed.
	if f := failureOf(w.Sow(1, "undo", "--json")); f.Code != "disk_full" {
		t.Errorf("undo failed with %v", f)
	}
	w.Shell(w.Local, "cmp new/large "+w.Remote.Path("new/large")+" && test ! -e old")

	w.Shell(w.Remote, "truncate -s 100M sparse")
	w.Sow(1, "pull").Says("the pull needs 105 MB", "--yes")
	w.Sow(0, "pull", "--yes")
	w.Shell(w.Remote, "rm sparse")
	w.Sow(0, "pull")
	w.Sow(0, "undo")
	w.Shell(w.Local, `test "$(stat -c %s sparse)" = 104857600`)
}

const nobody = 65534

// unprivileged returns a world with a local target, and a way to run sow in it without root's power over permissions.
func unprivileged(t *testing.T, files e2e.Files) (w *world, command func(args ...string) *exec.Cmd) {
	w = coldWorld(t, files)
	t.Cleanup(func() { w.Shell(e2e.Tree{Root: w.Dir}, "chmod -R u+rwX .") })
	return w, func(args ...string) *exec.Cmd {
		cmd := w.Command(args...)
		if os.Geteuid() == 0 {
			e2e.Must(t, filepath.WalkDir(w.Dir, func(path string, _ fs.DirEntry, err error) error {
				return errors.Join(err, os.Lchown(path, nobody, nobody))
			}))
			cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
		}
		return cmd
	}
}

func TestAFileOfAnotherOwnerIsRead(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 {
		t.Skip("only root can give a file away")
	}
	files := e2e.Files{"mine": "mine", "theirs": "theirs"}
	w, command := unprivileged(t, files)
	seed := command("seed", ".", w.Remote.Root)
	w.Shell(w.Local, "chown 0:0 theirs && chmod 644 theirs")
	if out, err := seed.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	holds(w.Remote, files)
}

func TestReadOnlyDirectoriesAreWrittenAndStayReadOnly(t *testing.T) {
	t.Parallel()
	before := e2e.Files{"ro/edited": "old", "ro/deleted": "deleted", "ro/deep/file": "file"}
	after := e2e.Files{"ro/edited": "new", "ro/added": "added", "ro/deep/file": "changed", "ro/new/file": "file"}
	for _, direction := range []string{"push", "pull"} {
		t.Run(direction, func(t *testing.T) {
			t.Parallel()
			for at, killed := 1, true; killed; at += stride(9) {
				w, command := unprivileged(t, before)
				sender, receiver := w.Local, w.Remote
				if direction == "pull" {
					sender, receiver = receiver, sender
				}
				locked := func(want e2e.Files) {
					t.Helper()
					holds(receiver, want)
					for _, dir := range []string{".", "ro", "ro/deep"} {
						if perm := statOf(receiver, dir).Mode().Perm(); perm != 0o555 {
							t.Fatalf("after a kill at %d, %s has mode %o", at, dir, perm)
						}
					}
				}
				w.Shell(w.Local, "chmod 555 . ro ro/deep")
				e2e.Run(t, command("seed", ".", w.Remote.Root)).Exits(0)
				w.Shell(receiver, "chmod 555 .")
				w.Shell(sender, "chmod -R u+w .")
				become(sender, after)
				out, _ := w.stepThrough(command(direction), func(s step) syscall.Errno {
					if s.number == at {
						kill(s.client)
					}
					return 0
				}, nil)
				killed = out.Exit != 0
				e2e.Run(t, command(direction)).Exits(0)
				if locked(after); direction == "pull" {
					for differences(receiver, before) != "" {
						e2e.Run(t, command("undo")).Exits(0)
					}
					locked(before)
				}
			}
		})
	}
}

func TestAnotherUsersDirectoryIsNamedAndTheRestGoesOn(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 {
		testenv.Unavailable(t, "only root can give a directory away")
	}
	before, after := e2e.Files{"theirs/file": "old", "theirs/deleted": "x", "file": "old"}, e2e.Files{"theirs/file": "new", "file": "new"}
	w, command := unprivileged(t, before)
	e2e.Run(t, command("seed", ".", w.Remote.Root)).Exits(0)
	become(w.Local, after)
	push := command("push")
	e2e.Must(t, os.Chown(w.Remote.Path("theirs"), 0, 0))
	e2e.Run(t, push).Exits(3).Says("theirs/file", "theirs/deleted", "permission denied")
	holds(w.Remote, with(before, e2e.Files{"file": "new"}))
	e2e.Run(t, command("push")).Exits(0)
	holds(w.Remote, after)
}

func TestReadOnlyStateChangesNothing(t *testing.T) {
	t.Parallel()
	before := e2e.Files{"a": "old", "b": "old"}
	w, command := unprivileged(t, before)
	e2e.Run(t, command("seed", ".", w.Remote.Root)).Exits(0)
	w.Local.Write(e2e.Files{"a": "new"})
	w.Remote.Write(e2e.Files{"b": "new"})
	w.Shell(e2e.Tree{Root: w.State}, "chmod -R a-w workspaces")
	for _, name := range []string{"push", "pull"} {
		if f := failureOf(e2e.Run(t, command(name, "--json")).Exits(1)); f.Code != "permission_denied" {
			t.Errorf("%s: %+v", name, f)
		}
	}
	holds(w.Local, with(before, e2e.Files{"a": "new"}))
	holds(w.Remote, with(before, e2e.Files{"b": "new"}))
}

func TestFewDescriptors(t *testing.T) {
	t.Parallel()
	before, after := with(original), with(edited)
	for i := range 150 {
		name := fmt.Sprintf("wide/%d/file", i)
		before[name], after[name] = fmt.Sprint("old ", i), fmt.Sprint("new ", i)
		before[fmt.Sprintf("gone/%d/a/b/file", i%75)] = "old"
	}
	deep := strings.Repeat("d/", 100) + "file"
	before[deep], after[deep] = "old", "new"
	// 256 is macOS's default. Below it a command may refuse, and must not misread what it cannot open.
	for _, limit := range []int{256, 64, 24, 14} {
		t.Run(fmt.Sprint(limit), func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, before)
			limited := func(receiver e2e.Tree, from, to e2e.Files, args ...string) {
				t.Helper()
				cmd := exec.Command("sh", slices.Concat([]string{"-c", fmt.Sprintf(`ulimit -n %d; exec sow "$@" --json`, limit), "sh"}, args)...)
				cmd.Dir, cmd.Env = w.Local.Root, w.Env
				if out := e2e.Run(t, cmd); out.Exit != 0 {
					if f := failureOf(out.Exits(1)); limit == 256 || !strings.Contains(f.Message, "oo many open files") {
						t.Fatalf("%s: %+v", args[0], f)
					}
					if from != nil {
						oldOrNew(receiver, from, to)
					}
					w.Sow(0, args...)
				}
				holds(receiver, to)
			}
			limited(w.Remote, nil, before, w.seed()...)
			become(w.Local, after)
			limited(w.Remote, before, after, "push")
			become(w.Remote, before)
			limited(w.Local, after, before, "pull")
			w.undoAll()
			holds(w.Local, after)
		})
	}
}

func TestTimesDecideNothing(t *testing.T) {
	t.Parallel()
	for _, skew := range []time.Duration{-10 * 365 * 24 * time.Hour, -time.Hour, 30 * time.Second, 10 * 365 * 24 * time.Hour} {
		t.Run(skew.String(), func(t *testing.T) {
			t.Parallel()
			// Each version has the same size and the same mtime, from a clock that is off.
			stamp := time.Now().Add(skew)
			write := func(tree e2e.Tree, name, content string) {
				tree.Write(e2e.Files{name: content})
				e2e.Must(t, os.Chtimes(tree.Path(name), stamp, stamp))
			}
			w := newWorld(t, nil)
			for _, name := range []string{"here", "there", "both"} {
				write(w.Local, name, "v0")
			}
			w.Sow(0, w.seed()...)
			for _, version := range []string{"v1", "v2"} {
				write(w.Local, "here", version)
				write(w.Remote, "there", version)
				w.agreeOn(e2e.Files{"here": version, "there": version, "both": "v0"})
			}
			write(w.Local, "both", "v1")
			write(w.Remote, "both", "v2")
			w.Sow(3, "push")
			w.Sow(3, "pull")
			if here, there := content(w.Local, "both"), content(w.Remote, "both"); here != "v1" || there != "v2" {
				t.Errorf("a conflict left %q and %q", here, there)
			}
		})
	}
}

func TestCommandsAtOnceTakeTurns(t *testing.T) {
	t.Parallel()
	w, _, after, _ := diverged(t)
	other := e2e.Tree{TB: t, Root: w.Dir + "/other"}
	e2e.Must(t, os.Symlink(w.Local.Root, w.Dir+"/alias"))
	w.Sow(0, "seed", ".", other.Root, "--name", "other")
	var running sync.WaitGroup
	for range 2 {
		for _, line := range []string{"pull --target box", "push --target box", "pull --target box -C ../alias", "push --target other", "status --target box", "gc"} {
			running.Go(func() {
				// A push that comes before the merge meets a conflict.
				if out := w.try(strings.Fields(line)); out.Exit != 0 && (out.Exit != 3 || strings.HasPrefix(line, "pull")) {
					t.Errorf("%s: exit %d\n%s%s", line, out.Exit, out.Stdout, out.Stderr)
				}
			})
		}
	}
	running.Wait()
	w.Sow(0, "push", "--target", "box")
	w.Sow(0, "push", "--target", "other")
	for _, tree := range []e2e.Tree{w.Local, w.Remote, other} {
		holds(tree, after)
	}
}

func TestSeedsAtOnceMakeOneLink(t *testing.T) {
	t.Parallel()
	w := newWorld(t, edited)
	var running sync.WaitGroup
	for range 3 {
		running.Go(func() {
			if out := w.try(w.seed("--json")); out.Exit != 0 && !strings.Contains(out.Stdout, `"retryable":true`) {
				t.Errorf("exit %d\n%s%s", out.Exit, out.Stdout, out.Stderr)
			}
		})
	}
	running.Wait()
	holds(w.Remote, edited)
	w.agreeOn(edited)
}

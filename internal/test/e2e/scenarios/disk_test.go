package scenarios_test

import (
	"io/fs"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sow/sow/internal/test/e2e"
	"github.com/sow/sow/internal/test/testenv"
	"github.com/sow/sow/link"
)

func lstat(tree e2e.Tree, name string) fs.FileInfo {
	tree.Helper()
	info, err := os.Lstat(tree.Path(name))
	e2e.Must(tree, err)
	return info
}

func hasMode(tree e2e.Tree, name string, want fs.FileMode) {
	tree.Helper()
	if got := lstat(tree, name).Mode() &^ fs.ModeType; got != want {
		tree.Errorf("%s has mode %v, want %v", tree.Path(name), got, want)
	}
}

func TestSeedKeepsTimesModesAndHoles(t *testing.T) {
	t.Parallel()
	w := e2e.New(t, files{"dir/private": "1", "setuid": "2", "empty/": "", "linked": noise(1, 100<<10), "sparse": "start"})
	w.Shell(w.Local, "chmod 600 dir/private; chmod 4755 setuid; chmod 750 dir; ln linked twin; mkfifo pipe")
	e2e.Must(t, os.Truncate(w.Local.Path("sparse"), 24<<20))
	past := time.Date(2020, 2, 3, 4, 5, 6, 789, time.UTC)
	for _, name := range []string{"dir/private", "dir", "sparse"} {
		e2e.Must(t, os.Chtimes(w.Local.Path(name), past, past))
	}
	w.InstallAgent()
	r := result(w, 0, "seed", w.Remote.Root)
	if len(r.Problems) != 1 || r.Problems[0] != (link.Problem{Path: "pipe", Cause: link.Special}) || r.Sent > 130<<10 {
		t.Errorf("problems %v, and %d bytes sent", r.Problems, r.Sent)
	}
	w.Remote.Is(w.Local.Files())
	for name, mode := range map[string]fs.FileMode{"dir/private": 0o600, "setuid": 0o755, "dir": 0o750} {
		hasMode(w.Remote, name, mode)
	}
	for _, name := range []string{"dir/private", "dir", "sparse"} {
		if got := lstat(w.Remote, name).ModTime(); !got.Equal(past) {
			t.Errorf("%s has the time %v", name, got)
		}
	}
	if blocks := lstat(w.Remote, "sparse").Sys().(*syscall.Stat_t).Blocks; blocks > 2048 {
		t.Errorf("the sparse file takes %d blocks", blocks)
	}
	if os.SameFile(lstat(w.Remote, "linked"), lstat(w.Remote, "twin")) {
		t.Error("hard links did not arrive as copies")
	}

	w.Shell(w.Local, "echo 2 > dir/private; touch -r dir dir/private; chmod 700 setuid")
	w.Sow(0, "push")
	if !lstat(w.Remote, "dir/private").ModTime().After(past) {
		t.Error("an edit did not get the time of its arrival")
	}
	hasMode(w.Remote, "dir/private", 0o600)
	hasMode(w.Remote, "setuid", 0o755)
}

func TestSpecialFilesAreNeverRemoved(t *testing.T) {
	t.Parallel()
	for _, command := range []string{"push", "pull"} {
		t.Run(command, func(t *testing.T) {
			w := e2e.Seeded(t, files{"d/a": "1", "replaced": "1", "other": "1"})
			from, to := sides(w, command)
			w.Shell(to, "rm replaced; mkfifo d/pipe replaced new")
			w.Shell(from, "rm -r d; echo 2 > replaced; echo 2 > new")
			w.Sow(3, command).Says("replaced", "new")
			w.Shell(to, "test -p d/pipe; test -p replaced; test -p new; test ! -e d/a")
		})
	}
}

// unprivileged returns a world, and the way to run sow in it as a user whom permissions bind.
func unprivileged(t *testing.T, tree files) (*e2e.World, func(exit int, args ...string) e2e.Output) {
	w := e2e.NewIn(t, testenv.PublicDir(t), tree)
	t.Cleanup(func() { w.Shell(w.Local, "chmod -R u+rwx ..") })
	return w, func(exit int, args ...string) e2e.Output {
		t.Helper()
		defer w.AwaitSandbox()
		cmd := w.Command(args...)
		if os.Geteuid() == 0 {
			w.Shell(w.Local, "chown -hR 65534:65534 ..")
			cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
		}
		return e2e.Run(t, cmd).Exits(exit)
	}
}

func TestUnreadablePathsAreNamedAndNeverDeleted(t *testing.T) {
	t.Parallel()
	for _, command := range []string{"push", "pull"} {
		t.Run(command, func(t *testing.T) {
			tree := files{"closed/a": "1", "unlisted/b": "1", "unentered/c": "1", "file": "1", "other": "1"}
			w, sow := unprivileged(t, tree)
			sow(0, "seed", w.Remote.Root)
			from, to := sides(w, command)
			w.Shell(from, "printf 2 | tee other > file; chmod 0 closed file; chmod 300 unlisted; chmod 600 unentered")
			sow(3, command).Says("Cannot be read", "closed", "unlisted", "unentered", "file")
			to.Is(union(tree, files{"other": "2"}))
			w.Shell(from, "chmod 700 closed unlisted unentered; chmod 600 file")
			sow(0, command)
			to.Is(from.Files())
		})
	}
}

func TestUnreadableReceiverIsNamedAndTheRestGoesOn(t *testing.T) {
	t.Parallel()
	for _, command := range []string{"push", "pull"} {
		t.Run(command, func(t *testing.T) {
			w, sow := unprivileged(t, files{"closed/a": "1", "read-only/a": "1", "other": "1"})
			w.Shell(w.Local, "chmod 444 read-only/a; chmod 555 read-only")
			sow(0, "seed", w.Remote.Root)
			from, to := sides(w, command)
			w.Shell(from, "chmod -R u+w read-only")
			from.Write(files{"closed/a": "2", "read-only/a": "2", "read-only/b": "2", "other": "2"})
			w.Shell(to, "chmod 0 closed")
			sow(3, command).Says("Cannot be", "closed", "2 modified")
			w.Shell(to, "chmod 700 closed")
			sow(0, command)
			to.Is(from.Files())
			hasMode(to, "read-only", 0o555)
		})
	}
}

func TestUnreadableFileDoesNotStopASeed(t *testing.T) {
	t.Parallel()
	w, sow := unprivileged(t, files{"closed": "1", "open": "1"})
	w.Shell(w.Local, "chmod 0 closed; touch -t 202001010000 closed; mkdir -m 555 ../read-only")
	sow(4, "seed", w.Dir+"/read-only/ws").Says("permission denied", "next:")
	sow(3, "seed", w.Remote.Root).Says("Cannot be read", "closed", "--exclude")
	w.Remote.Is(files{"open": "1"})
	sow(0, "pull")
	w.Shell(w.Local, "chmod 644 closed")
	sow(0, "push")
	w.Remote.Is(files{"closed": "1", "open": "1"})
}

// exFAT mounts a disk that folds case, and has neither modes nor symlinks.
func exFAT(t *testing.T) string {
	mount, mkfs := testenv.Need(t, "mount.exfat-fuse"), testenv.Need(t, "mkfs.exfat")
	dir := t.TempDir()
	run := func(program string, args ...string) string {
		out, err := exec.Command(program, args...).CombinedOutput()
		if err != nil {
			t.Skipf("this machine cannot mount exFAT: %s: %v: %s", program, err, out)
		}
		return strings.TrimSpace(string(out))
	}
	run("truncate", "-s", "32M", dir+"/image")
	run(mkfs, dir+"/image")
	device := run("losetup", "--find", "--show", dir+"/image")
	t.Cleanup(func() { e2e.Must(t, exec.Command("losetup", "--detach", device).Run()) })
	e2e.Must(t, os.Mkdir(dir+"/disk", 0o755))
	run(mount, device, dir+"/disk")
	t.Cleanup(func() { e2e.Must(t, exec.Command("umount", dir+"/disk").Run()) })
	return dir + "/disk"
}

func TestDiskThatFoldsCaseAndHasNoModes(t *testing.T) {
	t.Parallel()
	w := e2e.New(t, nil)
	w.Local.Root = exFAT(t)
	defer w.AwaitSandbox()
	w.Shell(w.Local, "mkdir dir; for f in a b tool dir/f secret; do printf 1 > $f; done; printf secret > .gitignore")
	w.Sow(0, "seed", w.Remote.Root)
	want := files{".gitignore": "secret", "a": "1", "b": "1", "tool": "1", "dir/f": "1"}
	w.Remote.Is(want)

	w.Shell(w.Remote, "mv a A; mv dir DIR; chmod +x tool")
	w.Sow(0, "pull")
	settled(w)
	if names := w.Shell(w.Local, "LC_ALL=C ls . DIR | xargs"); names != ".: A DIR b secret tool DIR: f\n" {
		t.Fatalf("after a pull of renames: %s", names)
	}
	w.Shell(w.Local, "mv A t; mv t a; printf 2 > tool")
	w.Sow(0, "push")
	want = files{".gitignore": "secret", "a": "1", "b": "1", "tool*": "2", "DIR/f": "1"}
	w.Remote.Is(want)

	twins := files{"B": "twin", "Dir/g": "twin", "SECRET": "twin", "NEW": "first", "new": "second"}
	w.Remote.Write(twins)
	leaves(w, 3, causes{"B": link.Conflict, "Dir": link.Conflict, "SECRET": link.Conflict, "new": link.Conflict}, "pull")
	w.Sow(0, "push")
	w.Remote.Is(union(want, twins))
	w.Sow(0, "status").Says("Conflicts", "B (this disk cannot tell it from")
	w.Sow(4, "resolve", "--remote", "B").Says("rename one")
	w.Sow(4, "resolve", "--remote", "Dir").Says("rename one")
	w.Shell(w.Local, `test "$(cat b secret NEW)" = 11first; test ! -e DIR/g`)

	w.Remote.Remove("B", "Dir", "SECRET", "new")
	w.Remote.Write(files{"link": "-> a"})
	leaves(w, 3, causes{"link": link.Unwritable}, "pull")
	w.Sow(0, "push")
	w.Remote.Is(union(want, files{"NEW": "first", "link": "-> a"}))
}

// On such a disk, as on macOS, the kernel does not say who has a file open.
func TestAFileThatCanOnlyBeCopiedWaitsForItsWriter(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "lsof")
	w := e2e.New(t, nil)
	w.Local.Root = exFAT(t)
	defer w.AwaitSandbox()
	w.Shell(w.Local, "printf 1 | tee log read > other")
	w.Sow(0, "seed", w.Remote.Root)
	w.Remote.Write(files{"log": "2", "read": "2", "other": "2"})
	for name, access := range map[string]int{"log": os.O_WRONLY, "read": os.O_RDONLY} {
		file, err := os.OpenFile(w.Local.Path(name), access, 0)
		e2e.Must(t, err)
		defer func() { _ = file.Close() }()
	}
	leaves(w, 3, causes{"log": link.Unwritable}, "pull")
	w.Shell(w.Local, `test "$(cat log read other)" = 122`)
}

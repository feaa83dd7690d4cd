package channels_test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/sow/sow/internal/test/e2e"
	"github.com/sow/sow/internal/test/testenv"
)

// A machine sets up one kind of remote in a world, and returns the --rsh that reaches it.
type machine func(t *testing.T, w *e2e.World) (rsh string)

const plainShell = `exec sh -c "$c"`

func withTools(userland func(*testing.T) map[string]string) machine {
	return func(t *testing.T, w *e2e.World) string { return remote(onlyTools(w, userland(t)) + plainShell) }
}

// refusing is a kernel that fails the named system calls.
func refusing(calls, errno string) machine {
	return func(t *testing.T, _ *e2e.World) string {
		// Where syncfs is refused, sow would flush the whole machine.
		const format = `exec %s -fqq --seccomp-bpf -o /dev/null -e trace=sync,%[2]s -e inject=sync:retval=0 -e inject=%[2]s:error=%s sh -c "$c"`
		return remote(fmt.Sprintf(format, testenv.Need(t, "strace"), calls, errno))
	}
}

func dropbear(t *testing.T, w *e2e.World) string {
	host := testenv.Dropbear(t)
	w.Remote.Root = host.Home + "/ws"
	return host.RSH
}

// gVisor runs every connection in one sandbox, which has no network and sees this machine's files.
func gVisor(t *testing.T, w *e2e.World) string {
	if os.Geteuid() != 0 {
		testenv.Unavailable(t, "only root can enter a gVisor sandbox")
	}
	runsc := testenv.Need(t, "runsc") + " --network=none --ignore-cgroups --file-access=shared"
	sandbox := exec.Command("sh", "-c", "exec "+runsc+" do -force-overlay=false cat")
	temporary := e2e.Tree{TB: t, Root: testenv.PublicDir(t)}
	sandbox.Env, sandbox.Stderr = append(os.Environ(), "TMPDIR="+temporary.Root), t.Output()
	input, err := sandbox.StdinPipe()
	e2e.Must(t, err)
	output, err := sandbox.StdoutPipe()
	e2e.Must(t, err)
	e2e.Must(t, sandbox.Start())
	t.Cleanup(func() {
		_ = input.Close()
		_ = sandbox.Wait()
	})
	_, _ = fmt.Fprintln(input, "started")
	if _, err := fmt.Fscanln(output, new(string)); err != nil {
		t.Skipf("this machine cannot run gVisor: %v", err)
	}
	// `runsc do` keeps its sandbox in a temporary directory.
	runsc += " --root " + strings.TrimSpace(w.Shell(temporary, "realpath runsc-do*"))
	id := strings.TrimSpace(w.Shell(w.Local, runsc+" list -quiet"))
	return remote("exec " + runsc + ` exec -env "HOME=$HOME" -env "PATH=$PATH" ` + id + ` /bin/sh -c "$c"`)
}

// intoLowerLayer makes the seeded workspace the lower layer of an overlay, as an image that was built with it does.
func intoLowerLayer(w *e2e.World) {
	w.Shell(e2e.Tree{Root: w.Dir}, "mv remote lower && mkdir remote upper work")
	layers := fmt.Sprintf("lowerdir=%[1]s/lower,upperdir=%[1]s/upper,workdir=%[1]s/work,redirect_dir=off", w.Dir)
	if err := unix.Mount("overlay", w.Remote.Root, "overlay", 0, layers); err != nil {
		testenv.Unavailable(w, "cannot mount an overlay: %v", err)
	}
	w.Cleanup(func() { e2e.Must(w, unix.Unmount(w.Remote.Root, unix.MNT_DETACH)) })
}

func TestEveryKindOfRemote(t *testing.T) {
	plain := func(*testing.T, *e2e.World) string { return remote(plainShell) }
	for name, reach := range map[string]machine{
		"GNU":           plain,
		"overlayfs":     plain,
		"busybox":       withTools(busybox),
		"uutils":        withTools(uutils),
		"Dropbear":      dropbear,
		"gVisor":        gVisor,
		"no birth time": refusing("statx", "ENOSYS"),
		"no syncfs":     refusing("syncfs", "EPERM"),
		"no locks":      refusing("flock", "ENOLCK"),
		"no swaps":      refusing("renameat2", "EINVAL"),
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			rsh := reach(t, w)
			w.Shell(w.Local, "git init -q && git add . && git commit -qm first")
			w.Sow(0, "seed", ".", "box:"+w.Remote.Root, "--rsh", rsh)
			w.Remote.Is(w.Local.Files())
			if name == "overlayfs" {
				intoLowerLayer(w)
			}
			pushesAndPulls(w)
			resetsAndRestores(w)
			watches(w)
		})
	}
}

// there runs a script on the remote, as that machine's own programs would.
func there(w *e2e.World, script string) {
	w.Helper()
	w.Sow(0, "exec", "--no-push", "--", "sh", "-ec", script)
}

func pushesAndPulls(w *e2e.World) {
	w.Shell(w.Local, "mv src lib && echo more >>large && rm link && git add -A && git commit -qm second")
	w.Sow(0, "push")
	w.Remote.Is(w.Local.Files())

	there(w, "git clean -qfdx; echo theirs >lib/main.c; git -c user.name=a -c user.email=a@example.com commit -qam third; echo new >made")
	w.Sow(0, "pull")
	w.Local.Is(w.Remote.Files())
	if got := w.Shell(w.Local, "git log -1 --format=%s; git status --short"); got != "third\n?? made\n" {
		w.Errorf("after the pull, git says %q", got)
	}
}

func resetsAndRestores(w *e2e.World) {
	before := w.Local.Files()
	there(w, "echo draft >lib/main.c; rm large")
	w.Sow(0, "reset", "--yes")
	w.Remote.Is(before)
	w.Sow(0, "restore", "lib/main.c")
	before["lib/main.c"] = "draft\n"
	w.Local.Is(before)
}

func watches(w *e2e.World) {
	var log bytes.Buffer
	watch := w.Command("watch")
	watch.Stderr = &log
	e2e.Must(w, watch.Start())
	defer func() {
		e2e.Must(w, watch.Process.Signal(syscall.SIGINT))
		if err := watch.Wait(); err != nil || w.Failed() {
			w.Errorf("the watch ended with %v\n%s", err, &log)
		}
	}()
	arrives := func(at e2e.Tree, name, content string) {
		eventually(w, at.Path(name), func() bool {
			got, _ := os.ReadFile(at.Path(name))
			return string(got) == content
		})
	}
	arrives(w.Remote, "lib/main.c", "draft\n")
	w.Local.Write(files{"lib/saved": "here"})
	arrives(w.Remote, "lib/saved", "here")
	there(w, "printf there >lib/saved")
	arrives(w.Local, "lib/saved", "there")
}

package scenarios_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/sow/sow/internal/test/e2e"
	"github.com/sow/sow/internal/test/testenv"
)

func roundTrip(w *e2e.World, target string, flags ...string) {
	w.Helper()
	w.Local.Write(files{"src/main.c": "1", "run*": "2", "link": "-> run", "empty/": "", "large": noise(1, 3<<20), "it's $HOME": "3"})
	w.Sow(0, append([]string{"seed", target}, flags...)...)
	w.Remote.Is(w.Local.Files())
	w.Local.Write(files{"src/main.c": "pushed"})
	w.Remote.Write(files{"made": "there"})
	w.Sow(0, "push")
	w.Sow(0, "pull")
	w.Local.Is(w.Remote.Files())
}

func TestThroughSSH(t *testing.T) {
	t.Parallel()
	host, w := testenv.SSH(t, "sh"), e2e.New(t, nil)
	w.Remote.Root = filepath.Join(host.Home, "my ws")
	roundTrip(w, host.Alias+":~/my ws", "--rsh", host.RSH)
}

// inContainer returns a world whose remote is in a container that holds only busybox, and its target.
func inContainer(t *testing.T, flags ...string) (*e2e.World, string) {
	box, w := testenv.Podman(t, flags...), e2e.New(t, nil)
	w.Env = append(os.Environ(), "SOW_STATE_DIR="+w.State)
	w.Remote.Root = box.Root + "/work/ws"
	return w, "podman://" + box.Name + "/work/ws"
}

func TestIntoAContainerWithOnlyBusybox(t *testing.T) {
	t.Parallel()
	for _, home := range []string{"rw", "ro", "noexec"} {
		t.Run("home "+home, func(t *testing.T) {
			t.Parallel()
			roundTrip(inContainer(t, "--tmpfs", "/root:"+home))
		})
	}
}

func TestRemoteWithNowhereToRunNamesTheFix(t *testing.T) {
	t.Parallel()
	w, target := inContainer(t, "--tmpfs", "/root:ro", "--tmpfs", "/tmp:noexec", "--tmpfs", "/var/tmp:noexec", "--tmpfs", "/dev/shm:noexec")
	w.Sow(1, "seed", target).Says("--remote-state")
	roundTrip(w, target, "--remote-state", "/work/state")
}

// Without /proc, busybox cannot run a script that has no #! line.
func TestIntoAChrootWithoutProc(t *testing.T) {
	t.Parallel()
	root, w := testenv.BusyboxRoot(t), e2e.New(t, nil)
	if err := exec.Command("unshare", "-Urm", "true").Run(); err != nil {
		testenv.Unavailable(t, "there are no user namespaces here: %v", err)
	}
	e2e.Tree{TB: t, Root: root}.Write(files{"dev/null": "", "enter*": `#!/bin/sh
shift
exec unshare -Urm sh -ec 'mount --bind /dev/null "$0/dev/null"; exec env -i PATH=/usr/sbin:/bin HOME=/root chroot "$0" sh -c "$1"' "${0%/*}" "$*"`})
	w.Remote.Root = root + "/root/ws"
	roundTrip(w, "box:ws", "--rsh", root+"/enter")
}

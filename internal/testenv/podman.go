package testenv

import (
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Container is a running Podman container that holds only busybox and has no network.
type Container struct {
	Name string
	// Root is the container's / as this machine sees it. $HOME is /root.
	Root string
}

// Podman starts a container that lives as long as the test. flags go to podman run.
func Podman(t testing.TB, flags ...string) Container {
	t.Helper()
	podman := Need(t, "podman")
	Need(t, "runc")
	c := Container{Name: "sow-test-" + strings.ToLower(rand.Text()), Root: BusyboxRoot(t)}
	args := append([]string{
		"--runtime", "runc", "--cgroup-manager", "cgroupfs", "run", "--detach", "--name", c.Name,
		"--network", "none", "--ulimit", "nofile=1024:1024", "--ulimit", "nproc=1024:1024", "--env", "HOME=/root",
	}, flags...)
	t.Cleanup(func() { _ = exec.Command(podman, "rm", "--force", "--time", "0", c.Name).Run() })
	if out, err := exec.Command(podman, append(args, "--rootfs", c.Root, "sleep", "3600")...).CombinedOutput(); err != nil {
		Unavailable(t, "podman cannot run a static busybox here: %v: %s", err, out)
	}
	return c
}

// BusyboxRoot returns a root directory that holds only a static busybox.
func BusyboxRoot(t testing.TB) string {
	t.Helper()
	busybox, root := Need(t, "busybox"), PublicDir(t)
	for _, dir := range []string{"bin", "root", "tmp"} {
		must(t, os.Mkdir(filepath.Join(root, dir), 0o755))
	}
	must(t, os.Chmod(filepath.Join(root, "tmp"), 0o777|os.ModeSticky))
	program, err := os.ReadFile(busybox)
	must(t, err)
	must(t, os.WriteFile(filepath.Join(root, "bin", "busybox"), program, 0o755))
	applets, err := exec.Command(busybox, "--list").Output()
	must(t, err)
	for applet := range strings.FieldsSeq(string(applets)) {
		if applet != "busybox" {
			must(t, os.Symlink("busybox", filepath.Join(root, "bin", applet)))
		}
	}
	return root
}

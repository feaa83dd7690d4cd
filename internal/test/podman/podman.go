// Package podman runs a bare container, for tests and the benchmark.
package podman

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Needs are the programs that must be on the PATH. busybox must be a static one.
var Needs = []string{"podman", "runc", "busybox"}

// Container is a running container that has no network.
type Container struct {
	Name string
	// Root is the container's / as this machine sees it. $HOME is /root.
	Root string
}

// Start runs a container in root, which [Furnish] has filled. flags go to podman run.
func Start(root string, flags ...string) (Container, error) {
	c := Container{Name: "sow-test-" + strings.ToLower(rand.Text()), Root: root}
	args := append([]string{
		"--runtime", "runc", "--cgroup-manager", "cgroupfs", "run", "--detach", "--name", c.Name,
		"--network", "none", "--ulimit", "nofile=1024:1024", "--ulimit", "nproc=1024:1024", "--env", "HOME=/root",
	}, flags...)
	if out, err := exec.Command("podman", append(args, "--rootfs", root, "sleep", "3600")...).CombinedOutput(); err != nil {
		c.Close()
		return c, fmt.Errorf("podman cannot run a static busybox here: %w: %s", err, out)
	}
	return c, nil
}

// Close removes the container.
func (c Container) Close() { _ = exec.Command("podman", "rm", "--force", "--time", "0", c.Name).Run() }

// Furnish makes root a root directory that holds only busybox.
func Furnish(root string) error {
	busybox, err := exec.LookPath("busybox")
	if err != nil {
		return err
	}
	program, readErr := os.ReadFile(busybox)
	applets, err := exec.Command(busybox, "--list").Output()
	errs := []error{readErr, err}
	for _, dir := range []string{"bin", "root", "tmp"} {
		errs = append(errs, os.MkdirAll(filepath.Join(root, dir), 0o755))
	}
	errs = append(errs, os.Chmod(filepath.Join(root, "tmp"), 0o777|os.ModeSticky), os.WriteFile(filepath.Join(root, "bin", "busybox"), program, 0o755))
	for applet := range strings.FieldsSeq(string(applets)) {
		if applet != "busybox" {
			errs = append(errs, os.Symlink("busybox", filepath.Join(root, "bin", applet)))
		}
	}
	return errors.Join(errs...)
}

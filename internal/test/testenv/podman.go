package testenv

import (
	"testing"

	"github.com/sow/sow/internal/test/podman"
)

// Podman starts a container that holds only busybox, and lives as long as the test. flags go to podman run.
func Podman(t testing.TB, flags ...string) podman.Container {
	t.Helper()
	for _, program := range podman.Needs {
		Need(t, program)
	}
	c, err := podman.Start(BusyboxRoot(t), flags...)
	if err != nil {
		Unavailable(t, "%v", err)
	}
	t.Cleanup(c.Close)
	return c
}

// BusyboxRoot returns a root directory that holds only a static busybox.
func BusyboxRoot(t testing.TB) string {
	t.Helper()
	Need(t, "busybox")
	root := PublicDir(t)
	must(t, podman.Furnish(root))
	return root
}

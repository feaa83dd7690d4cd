package testenv

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// GitWithMonitor puts a git that has fsmonitor--daemon first on PATH for the rest of the test, which therefore cannot be parallel.
func GitWithMonitor(t testing.TB) {
	t.Helper()
	path := os.Getenv("PATH")
	for _, dir := range filepath.SplitList(path) {
		options, _ := exec.Command(filepath.Join(dir, "git"), "version", "--build-options").Output()
		if bytes.Contains(options, []byte("fsmonitor--daemon")) {
			t.Setenv("PATH", dir+string(os.PathListSeparator)+path)
			return
		}
	}
	Unavailable(t, "no git on the PATH has fsmonitor--daemon")
}

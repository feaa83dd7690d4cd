package gitcmd

import (
	"bytes"
	"os"
	"os/exec"
	"sync"
)

// found remembers the PATH on which git was last found, and whether that git works.
var found struct {
	sync.Mutex
	path  string
	works bool
}

// Available reports whether a working git is on the PATH. It remembers a git that it has found,
// since each batch of a watch asks many times.
func Available() bool {
	path := os.Getenv("PATH")
	found.Lock()
	defer found.Unlock()
	if path != "" && found.path == path {
		return found.works
	}
	program, err := exec.LookPath("git")
	if err != nil {
		return false
	}
	found.path = path
	found.works = !isAppleStub(program) || exec.Command(program, "version").Run() == nil
	return found.works
}

// isAppleStub reports whether program is the git that macOS comes with. That is a small
// program which runs the git of the developer tools, and fails where they are not installed.
func isAppleStub(program string) bool {
	const largestStub = 512 << 10
	if info, err := os.Stat(program); err != nil || info.Size() > largestStub {
		return false
	}
	content, _ := os.ReadFile(program)
	for _, mark := range []string{"xcselect", "xcode-select", "xcrun"} {
		if bytes.Contains(content, []byte(mark)) {
			return true
		}
	}
	return false
}

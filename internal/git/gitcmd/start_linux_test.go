package gitcmd_test

import (
	"errors"
	"os"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/sow/sow/internal/git/gitcmd"
	"github.com/sow/sow/internal/test/testenv"
)

func TestGitAtTheLimitOfOpenFilesSaysSo(t *testing.T) {
	testenv.Need(t, "git")
	const highest = 99
	dir := t.TempDir()
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit) }()
	if err := syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: highest + 1, Max: limit.Max}); err != nil {
		t.Fatal(err)
	}
	if err := unix.Dup2(syscall.Stderr, highest); err != nil {
		t.Fatal(err)
	}
	input := os.NewFile(highest, "input")
	defer func() { _ = input.Close() }()
	cmd := gitcmd.Command(t.Context(), dir, "version")
	cmd.Stdin = input
	if err := gitcmd.Run(t.Context(), cmd); !errors.Is(err, syscall.EMFILE) {
		t.Errorf("git started with %v", err)
	}
}

// Package testenv gives tests real things to run against: an ssh server and a
// container. What is missing skips the test, or fails it when CI=true.
package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/sow/sow/internal/test/sshd"
)

// Need returns the path of a program that the test cannot do without.
func Need(t testing.TB, tool string) string {
	t.Helper()
	path, err := exec.LookPath(tool)
	if tool == "sshd" {
		path, err = sshd.Find()
	}
	if err != nil {
		Unavailable(t, "%s is not installed", tool)
	}
	return path
}

// Unavailable ends a test that this machine cannot run.
func Unavailable(t testing.TB, format string, args ...any) {
	t.Helper()
	reason := fmt.Sprintf(format, args...)
	if os.Getenv("CI") == "true" {
		t.Fatal(reason)
	}
	t.Skip(reason)
}

// PublicDir is t.TempDir with a short path that every user can enter.
func PublicDir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("/tmp", "sow")
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(dir)) })
	must(t, os.Chmod(dir, 0o755))
	return dir
}

// Program puts a shell script first on PATH for the rest of the test, which
// therefore cannot be parallel, and returns its path.
func Program(t testing.TB, name, script string) string {
	t.Helper()
	dir := t.TempDir()
	path := filepath.Join(dir, name)
	must(t, os.WriteFile(path, []byte("#!/bin/sh\n"+script+"\n"), 0o755))
	t.Setenv("PATH", dir+string(os.PathListSeparator)+os.Getenv("PATH"))
	return path
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

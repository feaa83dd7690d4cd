// Package gittest builds real trees and repositories for tests.
package gittest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sow/sow/internal/git/gitcmd"
)

// Home hides the machine's git settings behind a new home directory, which it
// returns. Without git it skips the test, or fails it in CI.
func Home(t testing.TB) string {
	t.Helper()
	if !gitcmd.Available() {
		if os.Getenv("CI") == "true" {
			t.Fatal("git is missing")
		}
		t.Skip("git is missing")
	}
	home := Tree(t, map[string]string{".gitconfig": "[user]\nname = test\nemail = test@example.com\n"})
	t.Setenv("HOME", home)
	t.Setenv("XDG_CONFIG_HOME", "")
	t.Setenv("GIT_CONFIG_GLOBAL", home+"/.gitconfig")
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	return home
}

// Tree returns the real path of a new directory filled by Write.
func Tree(t testing.TB, files map[string]string) string {
	t.Helper()
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	Write(t, root, files)
	return root
}

// Write creates files and their parents. The content "-> x" makes a symlink to x.
func Write(t testing.TB, root string, files map[string]string) {
	t.Helper()
	for name, content := range files {
		path := filepath.Join(root, name)
		err := os.MkdirAll(filepath.Dir(path), 0o755)
		if target, isLink := strings.CutPrefix(content, "-> "); err == nil && isLink {
			err = os.Symlink(target, path)
		} else if err == nil {
			err = os.WriteFile(path, []byte(content), 0o755)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

// Git runs git in dir and returns its output.
func Git(t testing.TB, dir string, args ...string) string {
	t.Helper()
	out, err := gitcmd.Output(t.Context(), dir, args...)
	if err != nil {
		t.Fatal(err)
	}
	return string(out)
}

package gitcmd

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/sow/sow/internal/fs/rootfs"
)

// Repo locates a repository with a working tree, by absolute paths.
type Repo struct {
	// Top is the top of the working tree.
	Top string
	// GitDir holds this working tree's HEAD and index.
	GitDir string
	// CommonDir holds objects, refs and config. It differs from GitDir in a linked worktree.
	CommonDir string
}

// Find returns the repository that encloses dir, without running git. Like
// git, it resolves symlinks in dir first.
func Find(dir string) (Repo, bool) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return Repo{}, false
	}
	if resolved, err := filepath.EvalSymlinks(dir); err == nil {
		dir = resolved
	}
	for {
		if repo, ok := At(dir); ok {
			return repo, true
		}
		parent := filepath.Dir(dir)
		if parent == dir {
			return Repo{}, false
		}
		dir = parent
	}
}

// At returns the repository whose working tree starts exactly at top, an absolute path.
func At(top string) (Repo, bool) {
	gitDir := filepath.Join(top, ".git")
	info, err := os.Stat(gitDir)
	if err != nil {
		return Repo{}, false
	}
	if !info.IsDir() {
		target, ok := strings.CutPrefix(readPointer(gitDir), "gitdir: ")
		if !ok {
			return Repo{}, false
		}
		gitDir = resolve(top, target)
	}
	common := gitDir
	if target := readPointer(filepath.Join(gitDir, "commondir")); target != "" {
		common = resolve(gitDir, target)
	}
	for _, part := range []string{gitDir + "/HEAD", common + "/objects", common + "/refs"} {
		if _, err := os.Lstat(part); err != nil {
			return Repo{}, false
		}
	}
	return Repo{Top: top, GitDir: gitDir, CommonDir: common}, true
}

// readPointer returns the line in a file that names a directory, or "".
func readPointer(path string) string {
	const maxPointer = 8 << 10
	data, err := rootfs.ReadStart(path, 0, maxPointer)
	if err != nil {
		return ""
	}
	return strings.TrimRight(string(data), "\r\n")
}

func resolve(base, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(base, path)
}

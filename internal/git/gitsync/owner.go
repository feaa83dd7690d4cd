package gitsync

import (
	"io/fs"
	"os"
	"syscall"

	"github.com/sow/sow/internal/git/gitcmd"
)

// A target may belong to another user, as a container's workspace does when the agent runs as root.
// Git refuses to find a repository there, since its settings could run that user's commands. The link
// names this directory, so the agent points git at it, and turns off what could run a command.

func ownerOf(path string) (uid, gid int) {
	info, err := os.Stat(path)
	if err != nil {
		return os.Geteuid(), os.Getegid()
	}
	stat := info.Sys().(*syscall.Stat_t)
	return int(stat.Uid), int(stat.Gid)
}

// foreign reports whether the repository or its working tree belongs to another user.
func foreign(at gitcmd.Repo) bool {
	top, _ := ownerOf(at.Top)
	dir, _ := ownerOf(at.GitDir)
	return top != os.Geteuid() || dir != os.Geteuid()
}

// pointAt returns the environment with which git uses a repository without looking for it.
func pointAt(at gitcmd.Repo) []string {
	return []string{"GIT_DIR=" + at.GitDir, "GIT_WORK_TREE=" + at.Top}
}

// handOver gives what root has made in a repository to the owner of its working tree, whose git could not use it otherwise.
// Where root may not give files away, as in some containers, they stay its own.
func handOver(at gitcmd.Repo) {
	uid, gid := ownerOf(at.Top)
	if os.Geteuid() != 0 || uid == 0 {
		return
	}
	// The owner can make .git lead anywhere, and only what lies in the working tree is given away.
	top, err := os.OpenRoot(at.Top)
	if err != nil {
		return
	}
	defer func() { _ = top.Close() }()
	_ = fs.WalkDir(top.FS(), ".git", func(path string, d fs.DirEntry, err error) error {
		if err != nil {
			return nil //nolint:nilerr // git may be removing files
		}
		info, err := d.Info()
		if err != nil {
			return nil //nolint:nilerr // as above
		}
		// A file with several names may be shared with another repository.
		if stat := info.Sys().(*syscall.Stat_t); stat.Uid == 0 && (d.IsDir() || stat.Nlink == 1) {
			return top.Lchown(path, uid, gid)
		}
		return nil
	})
}

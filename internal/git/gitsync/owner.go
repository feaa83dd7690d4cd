package gitsync

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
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
	giveAway(at.Top, ".git", uid, gid)
	// A linked worktree or a submodule has its repository elsewhere.
	if at.CommonDir != filepath.Join(at.Top, ".git") {
		giveAway(at.CommonDir, ".", uid, gid)
	}
}

// giveAway gives root's files at and below start, in dir, to a user.
// That user can make .git lead anywhere, so dir must be theirs already, and no link out of it is followed.
func giveAway(dir, start string, uid, gid int) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return
	}
	defer func() { _ = root.Close() }()
	if info, err := root.Stat("."); err != nil || int(info.Sys().(*syscall.Stat_t).Uid) != uid {
		return
	}
	_ = fs.WalkDir(root.FS(), start, func(path string, d fs.DirEntry, err error) error {
		if err != nil {
			return nil //nolint:nilerr // git may be removing files
		}
		info, err := d.Info()
		if err != nil {
			return nil //nolint:nilerr // as above
		}
		// A file with several names may be shared with another repository.
		if stat := info.Sys().(*syscall.Stat_t); stat.Uid == 0 && (d.IsDir() || stat.Nlink == 1) {
			return root.Lchown(path, uid, gid)
		}
		return nil
	})
}

// openedKey leads to the set of the local repositories that have been opened under a context.
type openedKey struct{}

// WithHandOver returns a context for work on the host, and a function to call after that work. If root
// has done it in another user's checkout, the function gives that user what it made in the repositories.
func WithHandOver(ctx context.Context) (_ context.Context, finish func()) {
	opened := new(sync.Map)
	return context.WithValue(ctx, openedKey{}, opened), func() {
		for at := range opened.Range {
			handOver(at.(gitcmd.Repo))
		}
	}
}

// noteOpened tells [WithHandOver] of a local repository.
func noteOpened(ctx context.Context, at gitcmd.Repo) {
	if opened, ok := ctx.Value(openedKey{}).(*sync.Map); ok {
		opened.Store(at, true)
	}
}

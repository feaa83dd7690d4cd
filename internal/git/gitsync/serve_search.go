package gitsync

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sow/sow/internal/git/gitcmd"
)

// foundRepos are the repositories in a workspace, by paths from its root.
type foundRepos struct {
	// tops are the directories below the root that have a .git.
	tops []string
	// gitDirs are the repositories that git keeps for submodules, checked out or not, and those of jujutsu.
	gitDirs []string
}

// jujutsuStore is where a jujutsu that is not colocated has its git repository.
const jujutsuStore = "/.jj/repo/store/git"

func findRepos(root string) (found foundRepos) {
	root, _ = realPath(root)
	_ = filepath.WalkDir(root, func(abs string, d fs.DirEntry, err error) error {
		if err != nil {
			return nil //nolint:nilerr // what cannot be listed cannot be read either
		}
		path := strings.TrimPrefix(abs, root+"/")
		if d.Name() == ".git" && validPath(filepath.Dir(path)) {
			found.tops = append(found.tops, filepath.Dir(path))
		}
		if d.IsDir() && validGitDir(path) && isGitDir(abs) {
			found.gitDirs = append(found.gitDirs, path)
		}
		if d.IsDir() && d.Name() == "objects" && isGitDir(filepath.Dir(abs)) {
			return fs.SkipDir
		}
		return nil
	})
	return found
}

// validGitDir reports whether path is a place for one of [foundRepos.gitDirs].
func validGitDir(path string) bool {
	inGit := strings.Contains("/"+path, "/.git/") && slices.Contains(strings.Split(path, "/"), "modules")
	return (inGit || strings.HasSuffix("/"+path, jujutsuStore)) && validPath(strings.ReplaceAll(path, ".git/", "git/"))
}

func isGitDir(dir string) bool {
	return exists(dir+"/HEAD") && exists(dir+"/objects") && exists(dir+"/refs")
}

// openGitDir opens a repository that has no working tree. Its settings may still name one that is gone.
func (t *task) openGitDir(root, path string) *repo {
	root, err := realPath(root)
	t.fail(err)
	dir := filepath.Join(root, path)
	at := gitcmd.Repo{Top: dir, GitDir: dir, CommonDir: dir}
	return t.open(at, append(pointAt(at), "GIT_ALLOW_PROTOCOL=")...) // a partial clone is not to fetch what it lacks
}

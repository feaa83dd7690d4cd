package gitcmd_test

import (
	"bytes"
	"maps"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sow/sow/internal/git/gitcmd"
	"github.com/sow/sow/internal/test/gittest"
)

// repository returns one whose only commit has the files.
func repository(t *testing.T, files map[string]string) gitcmd.Repo {
	t.Helper()
	gittest.Home(t)
	root := gittest.Tree(t, files)
	gittest.Git(t, root, "init")
	gittest.Git(t, root, "add", ".")
	gittest.Git(t, root, "commit", "--allow-empty", "-m", "first")
	repo, _ := gitcmd.At(root)
	return repo
}

func TestHooksFromTheSettingsAreOff(t *testing.T) {
	// The last git on the PATH is to run, which in CI is the newest.
	dirs := filepath.SplitList(os.Getenv("PATH"))
	slices.Reverse(dirs)
	t.Setenv("PATH", strings.Join(dirs, ":"))
	root := repository(t, nil).Top
	t.Setenv("GIT_CONFIG_COUNT", "1")
	t.Setenv("GIT_CONFIG_KEY_0", "user.name")
	t.Setenv("GIT_CONFIG_VALUE_0", "from the environment")
	for scope, name := range map[string]string{"--local": "Lint=all.of it", "--global": "mine"} {
		gittest.Git(t, root, "config", scope, "hook."+name+".command", "touch ran; true")
		gittest.Git(t, root, "config", scope, "hook."+name+".event", "reference-transaction")
	}
	// Any git shows the settings that a command runs with.
	if got := gittest.Git(t, root, "var", "-l"); !strings.Contains(got, "hook.Lint=all.of it.enabled=false\n") ||
		!strings.Contains(got, "hook.mine.enabled=false\n") || !strings.Contains(got, "user.name=from the environment\n") {
		t.Errorf("git runs with:\n%s", got)
	}
	gittest.Git(t, root, "update-ref", "refs/heads/quiet", "HEAD")
	if _, err := os.Stat(root + "/ran"); err == nil {
		t.Fatal("a hook ran")
	}
	if out, err := exec.Command("git", "-C", root, "branch", "loud").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	if _, err := os.Stat(root + "/ran"); err != nil {
		t.Log("this git is older than 2.54, and runs no hook from its settings")
	}
}

func TestPathsInSettingsAreExpandedAsGitDoes(t *testing.T) {
	repo := repository(t, map[string]string{"first": "", "second": ""})
	me, err := user.Current()
	if err != nil {
		t.Skip(err)
	}
	gittest.Git(t, repo.Top, "config", "--global", "core.excludesFile", "first")
	prefixed := strings.TrimSpace(gittest.Git(t, repo.Top, "-c", "a.b=%(prefix)/ignore", "config", "--type=path", "a.b"))
	for value, want := range map[string]string{
		":(optional)second":           repo.Top + "/second",
		":(optional)missing":          repo.Top + "/first",
		"~" + me.Username + "/ignore": me.HomeDir + "/ignore",
		"%(prefix)/ignore":            prefixed,
		"":                            "",
	} {
		gittest.Git(t, repo.Top, "config", "core.excludesFile", value)
		if config, err := repo.Config(t.Context()); err != nil || config.ExcludesFile() != want {
			t.Errorf("%q is %q (%v), want %q", value, config.ExcludesFile(), err, want)
		}
	}
}

func TestASplitIndexKeepsItsMarks(t *testing.T) {
	repo := repository(t, map[string]string{"assumed": "", "plain": "", "skipped": ""})
	gittest.Git(t, repo.Top, "update-index", "--assume-unchanged", "assumed")
	gittest.Git(t, repo.Top, "update-index", "--skip-worktree", "skipped")
	gittest.Git(t, repo.Top, "update-index", "--split-index")
	if index := repo.Index(); !slices.Equal(index.Unwatched, []string{"assumed", "skipped"}) || index.Unmerged {
		t.Errorf("unwatched %q, unmerged %v", index.Unwatched, index.Unmerged)
	}
}

func TestTheStubOfMacOSIsNoGit(t *testing.T) {
	for script, want := range map[string]bool{
		"echo 'xcode-select: note: no developer tools were found' >&2; exit 1": false,
		"echo 'git, by way of xcrun'":                                          true,
	} {
		t.Setenv("PATH", gittest.Tree(t, map[string]string{"git": "#!/bin/sh\n" + script + "\n"}))
		if gitcmd.Available() != want {
			t.Errorf("%s: available is %v", script, !want)
		}
	}
}

func TestObjectsReadsWhatACommitHolds(t *testing.T) {
	repo := repository(t, map[string]string{"a/odd name\n": "committed", "a/link": "-> elsewhere", "top": ""})
	gittest.Write(t, repo.Top, map[string]string{"a/odd name\n": "edited", "staged": ""})
	gittest.Git(t, repo.Top, "add", ".")
	objects := repo.Objects(t.Context())
	for _, path := range []string{"staged", "a", "none/x", "top/x"} {
		if blob, ok, err := objects.Find("HEAD", path); ok || err != nil {
			t.Errorf("%s: %+v, %v", path, blob, err)
		}
	}
	for path, want := range map[string]string{"a/odd name\n": "committed", "a/link": "elsewhere", "top": ""} {
		var content bytes.Buffer
		blob, ok, err := objects.Find("HEAD", path)
		if ok {
			_, err = objects.Copy(&content, blob.ID)
		}
		if err != nil || !ok || content.String() != want || blob.Symlink != (path == "a/link") {
			t.Errorf("%q: %+v with %q, %v", path, blob, content.String(), err)
		}
	}
}

func TestMergeByLine(t *testing.T) {
	root := repository(t, map[string]string{
		".gitattributes":     "a merge=binary\nb -merge\nc binary\nd merge=ours\ne merge=text\nf merge\n",
		"sub/.gitattributes": "a !merge\n",
	}).Top
	want := map[string]bool{t.TempDir() + "/a": true}
	for path, byLine := range map[string]bool{
		"a": false, "b": false, "c": false, "d": false, "sub/b": false, "unmade/dir/b": false, "e": true, "f": true, "g": true, "sub/a": true,
	} {
		want[root+"/"+path] = byLine
	}
	if got, err := gitcmd.MergeByLine(t.Context(), slices.Collect(maps.Keys(want))...); !maps.Equal(got, want) || err != nil {
		t.Errorf("%v, %v", got, err)
	}
}

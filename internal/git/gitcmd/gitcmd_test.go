package gitcmd_test

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sow/sow/internal/git/gitcmd"
	"github.com/sow/sow/internal/test/gittest"
)

func TestFindAgreesWithGit(t *testing.T) {
	gittest.Home(t)
	root := gittest.Tree(t, map[string]string{"main/a/b/f": "", "main/a/.git/junk": "", "apart/f": "", "link": "-> main/a/b"})
	gittest.Git(t, root+"/main", "init")
	gittest.Git(t, root+"/main", "commit", "--allow-empty", "-m", "first")
	gittest.Git(t, root+"/main", "worktree", "add", "../linked")
	gittest.Git(t, root+"/apart", "init", "--separate-git-dir", root+"/store")
	for _, dir := range []string{"main", "main/a/b", "linked", "apart", "link"} {
		want := gittest.Git(t, root+"/"+dir, "rev-parse", "--path-format=absolute", "--show-toplevel", "--git-dir", "--git-common-dir")
		repo, ok := gitcmd.Find(root + "/" + dir)
		if got := repo.Top + "\n" + repo.GitDir + "\n" + repo.CommonDir + "\n"; !ok || got != want {
			t.Errorf("%s: got\n%swant\n%s", dir, got, want)
		}
	}
	if repo, ok := gitcmd.At(root); ok {
		t.Errorf("found %v in a plain directory", repo)
	}
}

func TestHooksAndInheritedRepositoryAreOff(t *testing.T) {
	gittest.Home(t)
	root := gittest.Tree(t, nil)
	gittest.Git(t, root, "init")
	gittest.Write(t, root, map[string]string{".git/hooks/pre-commit": "#!/bin/sh\ntouch ran\n"})
	gittest.Git(t, root, "config", "core.fsmonitor", ".git/hooks/pre-commit")
	t.Setenv("GIT_DIR", root+"/missing")
	gittest.Git(t, root, "commit", "--allow-empty", "-m", "first")
	gittest.Git(t, root, "status")
	if _, err := os.Stat(root + "/ran"); err == nil {
		t.Error("a hook ran")
	}
	_, err := gitcmd.Output(t.Context(), root, "-c", "a.b=c", "rev-parse", "--verify", "nothing")
	if _, ok := errors.AsType[*exec.ExitError](err); !ok || !strings.HasPrefix(err.Error(), "git rev-parse: fatal:") {
		t.Errorf("error = %v", err)
	}
}

func TestAnswersLastUntilTheirFilesChange(t *testing.T) {
	home := gittest.Home(t)
	root := gittest.Tree(t, map[string]string{"a": "", "b": ""})
	gittest.Git(t, root, "init")
	gittest.Git(t, root, "add", "a")
	gittest.Git(t, root, "config", "include.path", "../shared")
	old := time.Now().Add(-time.Hour)
	for _, file := range []string{root + "/.git/index", root + "/.git/config", root + "/.git/HEAD", home + "/.gitconfig"} {
		if err := os.Chtimes(file, old, old); err != nil {
			t.Fatal(err)
		}
	}
	repo, _ := gitcmd.Find(root)
	expect := func(tracked, hooks []string) {
		t.Helper()
		paths, err := repo.Tracked(t.Context())
		config, configErr := repo.Config(t.Context())
		if err != nil || configErr != nil || !slices.Equal(paths, tracked) || !slices.Equal(config.Paths("core.hookspath"), hooks) {
			t.Fatalf("tracked %q (%v), hooks %q (%v)", paths, err, config.Paths("core.hookspath"), configErr)
		}
	}
	expect([]string{"a"}, nil)

	path := os.Getenv("PATH")
	t.Setenv("PATH", gittest.Tree(t, map[string]string{"git": "#!/bin/sh\nexit 1\n"}))
	expect([]string{"a"}, nil)
	t.Setenv("PATH", path)

	gittest.Git(t, root, "add", "b")
	gittest.Write(t, root, map[string]string{"shared": "[core]\nhooksPath = ~/hooks\n"})
	expect([]string{"a", "b"}, []string{home + "/hooks"})
}

func TestIndexIsReadAsGitReadsIt(t *testing.T) {
	for name, c := range map[string]struct {
		format, command string
		needsGit        bool
	}{
		"version 2": {"sha1", "write-tree", false},
		"version 3": {"sha1", "add -N later", false},
		"version 4": {"sha1", "update-index --index-version 4", false},
		"sha256":    {"sha256", "update-index --index-version 4", false},
		"split":     {"sha1", "update-index --split-index", true},
		"sparse":    {"sha1", "sparse-checkout set --sparse-index a", true},
	} {
		t.Run(name, func(t *testing.T) {
			gittest.Home(t)
			long := strings.Repeat(strings.Repeat("x", 100)+"/", 3)
			root := gittest.Tree(t, map[string]string{"a/b": "", "a/bc": "", "a.b": "", long + "f": "", "z/odd\n\xc3\xa9": ""})
			gittest.Git(t, root, "init", "--object-format="+c.format)
			gittest.Git(t, root, "add", ".")
			gittest.Git(t, root, "commit", "-m", "first")
			gittest.Write(t, root, map[string]string{"later": ""})
			gittest.Git(t, root, strings.Fields(c.command)...)
			want := gittest.Git(t, root, "ls-files", "-z")
			if !c.needsGit {
				t.Setenv("PATH", "")
			}
			repo, _ := gitcmd.Find(root)
			if paths, err := repo.Tracked(t.Context()); err != nil || strings.Join(paths, "\x00")+"\x00" != want {
				t.Errorf("tracked %q (%v), want %q", paths, err, want)
			}
		})
	}
}

func TestATruncatedIndexIsLeftToGit(t *testing.T) {
	gittest.Home(t)
	root := gittest.Tree(t, map[string]string{"a": "", "b": ""})
	gittest.Git(t, root, "init")
	gittest.Git(t, root, "add", ".")
	repo, _ := gitcmd.Find(root)
	info, err := os.Stat(root + "/.git/index")
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", "")
	for size := info.Size() - 1; size >= 0; size-- {
		if err := os.Truncate(root+"/.git/index", size); err != nil {
			t.Fatal(err)
		}
		if paths, err := repo.Tracked(t.Context()); err == nil {
			t.Fatalf("%d bytes read as %q", size, paths)
		}
	}
}

func TestAnUpdateOfRefsOutlastsItsContext(t *testing.T) {
	gittest.Home(t)
	root := gittest.Tree(t, nil)
	gittest.Git(t, root, "init")
	gittest.Git(t, root, "commit", "--allow-empty", "-m", "first")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	cmd := gitcmd.Command(ctx, root, "update-ref", "--stdin")
	input, err := cmd.StdinPipe()
	if err = errors.Join(err, cmd.Start()); err != nil {
		t.Fatal(err)
	}
	cancel()
	time.Sleep(50 * time.Millisecond) // A signal would have come by now.
	_, err = io.WriteString(input, "create refs/heads/late HEAD\n")
	if err = errors.Join(err, input.Close(), cmd.Wait()); err != nil {
		t.Fatal(err)
	}
	gittest.Git(t, root, "rev-parse", "--verify", "late")
}

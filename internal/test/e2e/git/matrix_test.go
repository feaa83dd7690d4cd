package git_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/sow/sow/internal/test/e2e"
	"github.com/sow/sow/internal/test/testenv"
)

// machine is one side's git, and the defaults that it has.
type machine struct {
	newest   bool
	defaults string
}

// setUp returns the shell commands that select the machine's git.
func (m machine) setUp(t *testing.T) string {
	t.Helper()
	if !m.newest {
		return "export " + m.defaults + " PATH='" + e2e.BinDir + ":" + os.Getenv("PATH") + "'; "
	}
	return "export " + m.defaults + " PATH='" + newestGit(t) + ":" + e2e.BinDir + ":" + os.Getenv("PATH") + "'; "
}

// newestGit returns the directory on the PATH with a git that knows reftables.
func newestGit(t *testing.T) string {
	t.Helper()
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		if exec.Command(filepath.Join(dir, "git"), "init", "--quiet", "--ref-format=reftable", t.TempDir()).Run() == nil {
			return dir
		}
	}
	testenv.Unavailable(t, "no git on the PATH is 2.45 or later")
	return ""
}

func TestMatrixOfGits(t *testing.T) {
	const (
		sha256   = "GIT_DEFAULT_HASH=sha256"
		reftable = "GIT_DEFAULT_REF_FORMAT=reftable"
		split    = "GIT_TEST_SPLIT_INDEX=true"
	)
	for name, c := range map[string]struct {
		here, there machine
		// cloned means that the remote starts as a clone of its own making.
		cloned bool
	}{
		"newest there, which prefers SHA-256 and reftables": {there: machine{true, sha256 + " " + reftable}},
		"newest here, with SHA-256 and a reftable":          {here: machine{true, sha256 + " " + reftable}},
		"newest on both, with reftables":                    {machine{true, reftable}, machine{true, reftable}, true},
		"split indexes":                                     {here: machine{true, split}, there: machine{false, split}},
	} {
		t.Run(name, func(t *testing.T) {
			local, remote := c.here.setUp(t), c.there.setUp(t)
			w := checkout(t, local+project+"git tag v1")
			here := func(script string) string { t.Helper(); return w.here(local + script) }
			there := func(script string) string { t.Helper(); return w.there(remote + script) }
			inStep := func() {
				t.Helper()
				w.equal(there(gitView), here(gitView))
				w.equal(here("sow status --json | grep -c '\"code\"' || true"), "0")
			}
			tools := e2e.Tree{TB: t, Root: w.Dir}
			tools.Write(e2e.Files{"rsh*": "#!/bin/sh\nunset GIT_DEFAULT_HASH GIT_DEFAULT_REF_FORMAT\n" + remote + "shift; exec \"$@\"\n"})
			if c.cloned {
				w.here(remote + "git clone -q . ../remote")
			}
			here("echo 2 > b; git add b; sow seed . box:" + w.Remote.Root + " --adopt --rsh ../rsh --remote-state " + w.Dir + "/remote-state")
			inStep()
			there("commit a 2; echo 1 > n; git add n")
			here("sow pull")
			inStep()
			here("git commit -qm staged; git tag v2; sow push")
			inStep()

			// A revert that has stopped with no conflict leaves only a ref to say so.
			here("git revert --no-commit HEAD; sow push 2>&1 | grep 'git revert is unfinished'; git revert --abort")
			there("git revert --no-commit HEAD")
			here("sow push 2>&1 | grep 'git revert is unfinished'")
		})
	}
}

func TestColocatedJujutsu(t *testing.T) {
	testenv.Need(t, "jj")
	const jj = "export JJ_USER=test JJ_EMAIL=test@example.com; "
	w := seeded(t, jj+project+"jj git init --colocate")
	w.here(jj + "echo 2 > a; jj commit -m two")
	w.Sow(0, "push")
	w.same("git rev-parse HEAD; cat a")
	w.equal(w.there("git branch --show-current; test ! -e .jj"), "main")

	w.there("commit b 2")
	w.Sow(0, "pull")
	w.equal(w.here(jj+"jj log --no-graph -r @- -T description; jj diff --summary"), "b: 2")
	w.settled()

	// The agent uses it, and this side does not.
	w.here("rm -r .jj; git switch -qC main")
	w.Sow(0, "push")
	w.there(jj + "jj git init --colocate; echo 3 > a; jj commit -m three")
	w.Sow(0, "pull")
	w.equal(w.here("git branch --show-current; git log -1 --format=%s"), "main\nthree")
	w.here("commit b 3")
	w.Sow(0, "push")
	w.same("git rev-parse HEAD")
}

func TestExecFromAHook(t *testing.T) {
	w := seeded(t, project)
	w.Local.Write(e2e.Files{".git/hooks/pre-commit*": "#!/bin/sh\nsow exec --no-push -- git add there\n"})
	w.there("echo 1 > there")
	w.here("echo 2 > a; git commit -qam two")
	w.equal(w.here("git show --name-only --format="), "a")
	w.equal(w.there("git status -s"), "A  there")
}

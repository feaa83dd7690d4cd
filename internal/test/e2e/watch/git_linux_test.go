package watch

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/test/e2e"
	"github.com/sow/sow/internal/test/testenv"
)

func checkout(t *testing.T, content files) *world {
	t.Helper()
	testenv.Need(t, "git")
	w := unseeded(t, content)
	w.Shell(w.Local, "git init -q -b main && git add . && git commit -qm first")
	return w.seed()
}

func gitBothWays(t *testing.T, content files, test func(w *world, from, to e2e.Tree)) {
	t.Helper()
	eachWay(t, func(t *testing.T) *world { return checkout(t, content) }, test)
}

func (w *world) gitAgrees() {
	w.Helper()
	const state = "git rev-parse HEAD && git --no-optional-locks status --short --branch"
	w.until("git reads the same on both sides", func() bool { return w.Shell(w.Local, state) == w.Shell(w.Remote, state) })
}

func TestCommitsAreCarried(t *testing.T) {
	t.Parallel()
	w := checkout(t, files{"a": "a", ".gitignore": "*.gen\n", "forced.gen": "forced"})
	x := w.watch()
	for i, side := range []e2e.Tree{w.Local, w.Remote, w.Local} {
		w.Shell(side, fmt.Sprintf("echo %d >> a && echo new > new%[1]d && git add . && git commit -qm next && echo loose > loose%[1]d", i))
		w.arrives(map[bool]e2e.Tree{true: w.Remote, false: w.Local}[side == w.Local], fmt.Sprint("loose", i), "loose\n")
		w.gitAgrees()
	}
	w.Shell(w.Local, "git add -f forced.gen && git commit -qm forced")
	w.converges()
	w.gitAgrees()
	if log := w.Shell(w.Local, "git log --oneline"); strings.Count(log, "\n") != 5 {
		t.Errorf("the log is\n%s", log)
	}
	x.counts(0, "paused", "")
}

func TestExcludesOutsideTheTreeTakeEffect(t *testing.T) {
	t.Parallel()
	w := checkout(t, files{"a": "a"})
	w.watch()
	w.Local.Write(files{".git/info/exclude": "*.note\n"})
	w.Local.Write(files{"mine.note": "mine"})
	w.Remote.Write(files{"theirs.note": "theirs"})
	w.roundTrip()
	w.lacks(w.Remote, "mine.note")
	w.lacks(w.Local, "theirs.note")
	w.Local.Write(files{".git/info/exclude": ""})
	w.converges()
}

func TestASwitchOfBranchMixesNoFiles(t *testing.T) {
	t.Parallel()
	gitBothWays(t, files{"a": "main", "z.slow": "main"}, func(w *world, from, to e2e.Tree) {
		// The filter keeps the checkout half done for far longer than a batch takes.
		w.Shell(from, `git checkout -qb other && echo other > a && echo other > z.slow && git commit -qam other && git checkout -q main
			mkdir -p .git/info && echo '*.slow filter=slow' > .git/info/attributes && git config filter.slow.smudge 'sleep 0.3; cat'`)
		w.Shell(to, "git branch other")
		x := w.watch()
		w.Shell(from, "git checkout -q other")
		x.expect("paused", "git_branch")
		from.Write(files{"while-apart": "x"})
		to.Write(files{"theirs": "y"})
		w.Shell(from, "git checkout -q main")
		x.expect("resumed")
		w.converges()
		x.counts(1, "paused", "")
		x.counts(0, "pushed", `"path":"a"`)
		x.counts(0, "pulled", `"path":"a"`)
		x.counts(0, "retrying", "")
	})
}

func TestAWatchFollowsANewBranch(t *testing.T) {
	t.Parallel()
	gitBothWays(t, files{"a": "main"}, func(w *world, from, to e2e.Tree) {
		w.watch()
		w.Shell(from, "git checkout -qb other && echo other > a && git commit -qam other")
		w.converges()
		w.roundTrip()
		w.has(to, ".git/HEAD", "ref: refs/heads/other\n")
		w.has(to, "a", "other\n")
	})
}

func TestAnUnfinishedMergePauses(t *testing.T) {
	t.Parallel()
	gitBothWays(t, files{"a": "base\n"}, func(w *world, from, to e2e.Tree) {
		w.Shell(from, "git checkout -qb other && echo other > a && git commit -qam other && git checkout -q main && echo main > a && git commit -qam main")
		x := w.watch()
		w.has(to, "a", "main\n")
		w.Shell(from, "! git merge -q other")
		x.expect("paused", "git_busy")
		w.has(to, "a", "main\n")
		w.Shell(from, "echo joined > a && git commit -qam joined")
		x.expect("resumed")
		w.arrives(to, "a", "joined\n")
		w.gitAgrees()
	})
}

func TestAPushThatSwitchesEndsThePause(t *testing.T) {
	t.Parallel()
	w := checkout(t, files{"a": "main"})
	w.Shell(w.Local, "git checkout -qb other && echo other > a && git commit -qam other")
	x := w.watch()
	x.expect("paused", "--switch")
	w.Sow(0, "push", "--switch")
	x.expect("resumed")
	w.roundTrip()
	w.gitAgrees()
}

func TestABatchStartsNoGit(t *testing.T) {
	t.Parallel()
	w := checkout(t, files{"a": "a", ".gitignore": "*.swp\n"})
	calls := w.Dir + "/calls"
	shims := e2e.Tree{TB: t, Root: w.Dir + "/shims"}
	shims.Write(files{"git*": "#!/bin/sh\necho \"$*\" >> " + quote.Shell(calls) + "\nexec " + quote.Shell(testenv.Need(t, "git")) + " \"$@\"\n"})
	w.Env = append(w.Env, "PATH="+shims.Root+":"+os.Getenv("PATH"))
	w.watch()
	edit := func() {
		w.Local.Write(files{".a.swp": "an editor's"})
		w.roundTrip()
	}
	edit()
	before, err := os.ReadFile(calls)
	e2e.Must(t, err)
	for range 5 {
		edit()
	}
	if after, _ := os.ReadFile(calls); len(after) > len(before) {
		t.Errorf("git ran:\n%s", after[len(before):])
	}
}

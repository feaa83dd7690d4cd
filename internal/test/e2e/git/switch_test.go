package git_test

import (
	"testing"

	"github.com/sow/sow/internal/test/e2e"
)

// reshape commits directories that appear, vanish and trade places with files.
const reshape = "git rm -qr dir b; git commit -qm gone; commit dir file; commit b/inner 1; commit new/deep/d 1; commit a 2; "

func TestUnfinishedOperationsBlock(t *testing.T) {
	const clash = "git switch -qc side; commit a side; git switch -q main; commit a main; "
	for name, c := range map[string]struct{ script, way string }{
		"merge":       {clash + "git merge side || true", "commit --no-edit"},
		"rebase":      {clash + "git rebase side || true", "--continue"},
		"cherry-pick": {clash + "git cherry-pick side || true", "--continue"},
		"revert":      {"commit a x; commit a y; git revert HEAD~ || true", "--continue"},
		"am":          {clash + "git format-patch -1 --stdout side | git am || true", "--continue"},
		"stash pop":   {"echo x > a; git stash -q; commit a y; git stash pop || true", "status"},
	} {
		for _, side := range []string{"here", "on the remote"} {
			t.Run(name+" "+side, func(t *testing.T) {
				w := seeded(t, project)
				busy := map[bool]e2e.Tree{true: w.Local, false: w.Remote}[side == "here"]
				w.in(busy, c.script)
				var out e2e.Output
				w.unchanged(func() {
					out = w.Sow(4, "push").Says(side)
					w.Sow(3, "pull").Says(side)
					w.Sow(4, "push", "--switch")
					w.Sow(4, "pull", "--switch")
				})
				w.in(busy, "echo z > a; git add a")
				w.here("unset GIT_EDITOR; export VISUAL=false EDITOR=false; " + printed(out, c.way))
				w.Sow(0, "pull")
				w.Sow(0, "push")
				w.inStep()
			})
		}
	}
}

func TestPushSwitch(t *testing.T) {
	w := seeded(t, project)
	w.there("git branch work")
	w.here("git switch -qc work; " + reshape + "echo s > staged; git add staged")
	var out e2e.Output
	w.unchanged(func() {
		out = w.Sow(4, "push")
		w.Sow(3, "pull")
		w.Sow(0, "push", "--switch", "--dry-run")
	})
	w.follow(out, "push --switch")
	w.inStep()
	w.here("git commit -qm staged; git switch -q main")
	w.follow(w.Sow(4, "push"), "git switch")
	w.Sow(0, "push")
	w.here("git switch -q main")
	w.Sow(0, "push", "--switch")
	w.inStep()
}

func TestPushSwitchSparesUncarriedWork(t *testing.T) {
	w := seeded(t, project+"echo 1 > notes")
	tip := w.there(reshape + "echo edit > a; echo 1 > loose; git rev-parse HEAD")
	w.here("git switch -qc work; commit w 1")
	var out e2e.Output
	w.unchanged(func() {
		w.Sow(4, "push", "--switch").Says("have not come home")
		w.Sow(3, "pull").Says("sow/box/uncommitted")
		out = w.Sow(4, "push", "--switch").Says("uncommitted work")
	})
	w.follow(out, "pull --merge")
	w.Sow(0, "push", "--switch")
	w.inStep()
	w.equal(w.there("git rev-parse main; cat a loose"), tip+"\nedit\n1")
}

func TestPullSwitchAndItsUndo(t *testing.T) {
	w := seeded(t, project)
	w.there("git switch -qc agent; " + reshape + "echo 1 > loose")
	w.here("commit unpushed/u 1; commit dir/c ours; echo edit > a")
	w.unchanged(func() { w.Sow(4, "pull", "--switch").Says("uncommitted work", "commit it") })
	w.here("git commit -qam edit")
	w.unchanged(func() {
		w.Sow(0, "pull", "--switch")
		w.inStep()
		w.Sow(0, "undo")
	})
	// The local commits are still to be pushed, files and all.
	w.there("rm loose; git switch -q main")
	w.Sow(0, "push")
	w.inStep()
}

func TestPullSwitchAfterTheRemoteRewrote(t *testing.T) {
	w := seeded(t, project)
	old := w.here("git rev-parse HEAD")
	w.there("git reset -q --hard HEAD~; commit other 1")
	w.follow(w.Sow(3, "pull").Says("rewritten"), "pull --switch")
	w.inStep()
	w.equal(w.here("git rev-parse refs/sow/backup/"+old), old)
}

func TestPullSwitchHoldsPaths(t *testing.T) {
	w := seeded(t, project)
	w.there("git switch -qc agent; commit .husky/pre-commit theirs; commit a 2")
	w.Sow(3, "pull", "--switch").Says(".husky/pre-commit")
	w.equal(w.here("git branch --show-current; git status -s"), "agent\n D .husky/pre-commit")
	w.Sow(0, "resolve", "--remote", ".husky/pre-commit")
	w.inStep()
}

func TestSwitchGuardsDeletionsThatCommitsDoNotExplain(t *testing.T) {
	w := seeded(t, project+"git branch small; for i in $(seq 20); do echo $i > f$i; done; git add .; git commit -qm many")
	w.there("rm f*")
	w.unchanged(func() {
		w.Sow(4, "pull", "--switch").Says("--yes")
		w.there("git switch -qc agent")
		w.Sow(4, "pull", "--switch").Says("--yes")
		w.there("git switch -q main")
	})
	w.there("git checkout -q .")
	w.here("git switch -q small")
	w.Sow(0, "push", "--switch")
	w.inStep()
}

func TestBranchInTheWayOfASwitch(t *testing.T) {
	w := seeded(t, project+"git branch fix")
	w.there("git switch -qc fix/one; commit a 2")
	w.follow(w.Sow(4, "pull", "--switch"), "branch -m")
	w.Sow(0, "pull", "--switch")
	w.there("git branch next; git branch -m fix")
	w.follow(w.Sow(4, "pull", "--switch"), "branch -m")
	w.Sow(0, "pull", "--switch")
	w.here("git switch -qc next/one")
	w.follow(w.Sow(4, "push", "--switch"), "branch -m")
	w.Sow(0, "push", "--switch")
	w.statusNotes("git_to_pull") // the renamed branch
	w.Sow(0, "pull")
	w.inStep()
}

func TestSwitchSparesABranchOfAnotherWorktree(t *testing.T) {
	w := seeded(t, project)
	w.there("git worktree add -qb side ../other")
	w.here("git switch -qc side; commit a 2")
	w.unchanged(func() { w.follow(w.Sow(4, "push", "--switch"), "worktree list") })
	w.equal(w.there("git -C ../other status -s"), "")
}

func TestKilledSwitchResumes(t *testing.T) {
	for _, command := range []string{"push", "pull"} {
		for _, step := range []string{"update-index", "update-ref -m sow refs/heads", "symbolic-ref"} {
			t.Run(command+" at "+step, func(t *testing.T) {
				w := seeded(t, project)
				w.in(map[string]e2e.Tree{"push": w.Local, "pull": w.Remote}[command], "git switch -qc work; "+reshape+"echo s > s; git add s")
				w.withGit(`case "$*" in *" `+step+`"*) kill -9 $PPID; exit 1;; esac`).Sow(-1, command, "--switch")
				w.Sow(0, command, "--switch")
				w.unchanged(func() { w.Sow(0, "pull") })
				w.inStep()
			})
		}
	}
}

func TestAWeekWithThreeLinks(t *testing.T) {
	w := checkout(t, upstream+"git clone -q ../up .; git switch -qc feature; commit f 1")
	links := map[string]world{}
	for _, name := range []string{"one", "two", "three"} {
		other := *w.World
		other.Remote.Root = w.Dir + "/" + name
		links[name] = world{&other}
		w.Sow(0, "seed", ".", other.Remote.Root, "--name", name)
	}
	sow := func(exit int, name string, args ...string) e2e.Output {
		t.Helper()
		return w.Sow(exit, append(args, "--target", name)...)
	}
	allFollow := func(args ...string) {
		t.Helper()
		for name, l := range links {
			sow(0, name, args...)
			l.same(gitView)
			l.Remote.Is(w.Local.Files())
		}
	}

	// Three agents work at once, and one makes its own branch.
	links["one"].there("commit one 1")
	links["two"].there("commit two 1; commit f two")
	links["three"].there("git switch -qc idea; commit three/t 1; echo 1 > draft")
	for name := range links {
		sow(0, name, "pull", "--branch", "review/"+name)
	}
	sow(0, "one", "pull")
	w.follow(sow(3, "two", "pull"), "pull --target two --merge")
	sow(3, "three", "pull")
	w.here("git merge -q --no-edit sow/three/idea")
	w.here("rm ../three/draft")
	allFollow("push", "--switch")

	// The origin moves on, and the feature is rebased.
	w.here("(cd ../up; commit b upstream); git fetch -q; git rebase -q origin/main")
	allFollow("push")

	// A fix on main interrupts, on one link only.
	w.here("git switch -q main; git merge -q --ff-only; commit hotfix 1")
	sow(4, "two", "push")
	sow(0, "one", "push", "--switch")
	links["one"].there("commit hotfix 2")
	sow(0, "one", "pull")
	links["two"].there("commit two 2")
	sow(0, "two", "pull", "--switch")
	w.here("git switch -q main; git merge -q --no-edit feature")
	allFollow("push", "--switch")
	w.equal(w.here("git status -s; cat f hotfix one three/t two b | xargs"), "two 2 1 1 2 upstream")
}

package git_test

import (
	"strings"
	"testing"

	"github.com/sow/sow/internal/test/e2e"
	"github.com/sow/sow/pullback"
)

// fork seeds one more fork of the workspace.
func (w world) fork(name string) world {
	w.Helper()
	other := *w.World
	other.Remote.Root = w.Dir + "/" + name
	w.Sow(0, "seed", "--fork", ".", other.Remote.Root, "--name", name)
	return world{&other}
}

// work returns the lines that `sow diff` adds and removes.
func (w world) work(flags ...string) string {
	w.Helper()
	var lines []string
	for _, file := range e2e.Result[pullback.Differences](w.Sow(0, append([]string{"diff", "--json"}, flags...)...)).Files {
		_, hunks, _ := strings.Cut(string(file.Patch), "\n@@")
		for line := range strings.Lines(hunks) {
			if line[0] == '+' || line[0] == '-' {
				lines = append(lines, string(file.Path)+strings.TrimSpace(line))
			}
		}
	}
	return strings.Join(lines, " ")
}

func TestEachSideFollowsANewBranch(t *testing.T) {
	w := seeded(t, project)
	w.there("git switch -qc agent/fix; commit a 2; echo 1 > loose")
	w.here("echo mine > b")
	w.unchanged(func() {
		w.Sow(4, "push").Says("`sow pull`")
		w.Sow(125, "exec", "--", "true").Says("1 changed file cannot be sent")
		w.Sow(0, "pull", "--dry-run").Says("loose")
	})
	w.undone(func() { w.Sow(0, "pull").Says("new branch agent/fix, with 1 commit") })
	w.equal(w.here("git branch --list 'agent/*'"), "")
	w.Sow(0, "pull", "a")
	w.equal(w.here("git branch --show-current; cat a"), "main\n2")
	w.Sow(0, "pull")
	w.Sow(0, "push")
	w.inStep()

	w.here("git switch -qc next; commit n 1")
	w.there("echo theirs > dir/c")
	w.unchanged(func() { w.Sow(0, "push", "--dry-run") })
	w.Sow(0, "push").Says("new branch next, with 1 commit")
	w.Sow(0, "pull")
	w.inStep()

	w.there("git switch -qc empty")
	if out := w.Sow(0, "pull"); strings.Contains(out.Stdout, "Nothing to pull") {
		t.Fatalf("a branch came, and sow says:\n%s", out.Stdout)
	}
	w.inStep()
}

func TestSidesThatCannotFollowStayApart(t *testing.T) {
	for name, c := range map[string]struct{ here, there string }{
		"this side committed":    {"commit b 2", "git switch -qc fix"},
		"the branch exists":      {"git branch fix", "git switch -qc fix"},
		"a branch is in the way": {"git branch fix/old", "git switch -qc fix"},
		"from an older commit":   {"true", "git switch -qc fix HEAD~"},
		"detached":               {"true", "git switch -q --detach"},
		"both branched":          {"git switch -qc mine", "git switch -qc fix"},
	} {
		t.Run(name, func(t *testing.T) {
			w := seeded(t, project)
			w.here(c.here)
			w.there(c.there + "; commit a 2; echo 1 > loose")
			w.unchanged(func() {
				w.equal(w.work(), "a-1 a+2 loose+1")
				w.Sow(3, "pull").Says("sow/box/uncommitted")
				w.Sow(4, "push").Says("sow/home/")
			})
			w.equal(w.here("git show sow/box/uncommitted:loose"), "1")
			w.merge(0)
			w.equal(w.here("git status -s; cat a dir/c"), "?? loose\n2\n1")
			w.equal(w.work(), "")
		})
	}
}

func TestCommandsRunOnAMirrorThatIsApart(t *testing.T) {
	w := seeded(t, project+"git branch fix")
	w.there("git switch -qc fix; commit a 2")
	w.Sow(0, "exec", "--", "cat", "a").Says("2")
	w.here("echo mine > b")
	w.unchanged(func() { w.Sow(125, "exec", "--", "touch", "ran") })
}

func TestWorkJoinedIntoAnotherBranchIsNotPushedAway(t *testing.T) {
	w := seeded(t, project)
	tip := w.there("commit a 2; git rev-parse HEAD")
	w.here("git switch -qc side")
	w.merge(0)
	w.here("git switch -q main")
	w.follow(w.Sow(4, "push"), "pull --merge")
	w.Sow(0, "push")
	w.equal(w.there("git rev-parse HEAD"), tip)
	w.inStep()
}

func TestNothingCrossesToAForkUnasked(t *testing.T) {
	w := seeded(t, project+"echo sent > b", "--fork")
	w.there("commit a 2; echo 1 > loose")
	w.here("commit mine 1; echo later > dir/c; git add dir/c")
	w.unchanged(func() {
		w.Sow(0, "exec", "--pull", "--", "test", "!", "-e", "mine")
		w.Sow(0, "push").Says("sow/home/main")
		w.Sow(0, "status").Says("main: 1 commit ahead, 1 commit behind, 1 uncommitted file")
		w.Sow(4, "watch").Says("fork")
	})
	w.equal(w.there("git rev-parse sow/home/main"), w.here("git rev-parse HEAD"))
	w.there("! git cat-file --batch-all-objects --batch | grep -aq later")
}

func TestSentEditsNeverConflictWithThemselves(t *testing.T) {
	for name, meanwhile := range map[string]string{
		"left uncommitted": "true",
		"committed":        "git add .; git commit -qm mine",
		"taken further":    "sed -i 10s/sent/sent-again/ long; git add .; git commit -qm mine",
	} {
		t.Run(name, func(t *testing.T) {
			w := checkout(t, long+`sed -i '3s/.*/sent/;10s/.*/sent/' long; seq 9 > draft; printf '\0' > image`)
			one, two := w.fork("one"), w.fork("two")
			one.there(`sed -i 3s/sent/one/ long; echo one >> draft; printf '\0one' > image; git add .; git commit -qm one`)
			two.there("git switch -qc two; sed -i 20s/.*/two/ long; sed -i 1s/1/two/ draft; git add .; git commit -qm two")
			w.here(meanwhile)
			w.equal(w.work("--target", "two"), "draft-1 draft+two long-20 long+two")
			w.merge(0, "--target", "one")
			w.merge(0, "--target", "two")
			w.equal(w.here("git status -s; grep -h '[a-z]' long draft | sed s/-again// | xargs; tail -c3 image"), "one sent two two one\none")
		})
	}
}

func TestAForkRebasesOnWhatItWasGiven(t *testing.T) {
	w := seeded(t, long, "--fork")
	w.there("git switch -qc fix; sed -i 20s/.*/theirs/ long; git commit -qam theirs")
	w.here("sed -i 1s/.*/first/ long; git commit -qam first; commit b 2")
	w.Sow(0, "push")
	w.there("git rebase -q sow/home/main; sed -i 10s/.*/loose/ long")
	w.here("sed -i 1s/.*/second/ long; git commit -qa --amend -m second; commit b 1")
	w.equal(w.work(), "long-10 long+loose long-20 long+theirs")
	w.Sow(0, "pull", "long")
	w.equal(w.here("grep '[a-z]' long | xargs; git checkout -q long"), "second loose theirs")
	w.Sow(0, "undo")
	w.merge(0)
	w.equal(w.here("git status -s; grep '[a-z]' long | xargs; cat b"), " M long\nsecond loose theirs\n1")
}

func TestAForksNextTaskLeavesTheFirst(t *testing.T) {
	for name, again := range map[string]string{"on a new branch": "git switch -qc next main", "on the same one": "git reset -q --hard main"} {
		t.Run(name, func(t *testing.T) {
			w := seeded(t, project, "--fork")
			w.there("git switch -qc task; commit first 1")
			w.merge(0)
			w.there(again + "; commit second 1")
			w.equal(w.work(), "second+1")
			w.merge(0)
			w.equal(w.here("git status -s; cat first second"), "1\n1")
		})
	}
}

func TestAForkThatDropsMyEditsDoesNotTakeThem(t *testing.T) {
	w := seeded(t, long+"sed -i 1s/.*/mine/ long", "--fork")
	w.there("git reset -q --hard; sed -i 20s/.*/theirs/ long; git commit -qam theirs")
	w.merge(0)
	w.equal(w.here("git status -s; grep '[a-z]' long | xargs; git show HEAD:long | grep '[a-z]'"), " M long\nmine theirs\ntheirs")
}

func TestAForkWithoutGit(t *testing.T) {
	w := seeded(t, "seq 20 > long", "--fork")
	w.there("sed -i 1s/.*/theirs/ long")
	w.here("sed -i 20s/.*/ours/ long")
	before := w.Local.Files()
	w.Sow(0, "push")
	w.Sow(0, "pull").Says("1 changed file", "pull --merge")
	w.Local.Is(before)
	w.equal(w.work(), "long-1 long+theirs")
	w.merge(0)
	w.equal(w.here("grep '[a-z]' long | xargs")+w.there("tail -1 long"), "theirs ours20")
	w.Sow(0, "undo")
	w.Local.Is(before)
}

func TestJoinsAreUndoneFromTheLastToTheFirst(t *testing.T) {
	w := checkout(t, project)
	w.Remote = w.fork("one").Remote
	w.there("commit a one")
	w.fork("two").there("commit a two")
	before := w.here(state)
	w.merge(0, "--target", "one")
	w.merge(3, "--target", "two")
	w.unchanged(func() { w.Sow(4, "undo", "--target", "one").Says("unfinished") })
	w.here("echo both > a; git commit -qa --no-edit")
	w.unchanged(func() { w.Sow(4, "undo", "--target", "one").Says("commits have been added") })
	w.Sow(0, "undo", "--target", "two")
	w.Sow(0, "undo", "--target", "one").Says("sow pull --target one --merge")
	w.equal(w.here(state), before)
}

func TestAForkThatLeavesMyEditsOutDoesNotRevertThem(t *testing.T) {
	const sent = long + "sed -i '5s/.*/mine/;15s/.*/mine/' long"
	t.Run("it commits one and changes it", func(t *testing.T) {
		w := seeded(t, sent, "--fork")
		w.there("git reset -q --hard; sed -i 5s/.*/mine-better/ long; git commit -qam theirs")
		w.here("git commit -qam mine")
		w.merge(0)
		w.equal(w.here("git status -s; grep '[a-z]' long | xargs"), "mine-better mine")
	})
	t.Run("it edits the next line", func(t *testing.T) {
		w := seeded(t, sent, "--fork")
		w.there("git reset -q --hard; sed -i 6s/.*/theirs/ long; git commit -qam theirs")
		w.here("git commit -qam mine")
		w.merge(3)
		w.equal(w.here("grep -c mine long"), "2")
	})
}

func TestARemoteWithNoNewCommitIsFirstOfferedASwitch(t *testing.T) {
	for _, there := range []string{"true", "echo 2 > b"} {
		t.Run(there, func(t *testing.T) {
			w := seeded(t, project)
			w.here("git switch -qc old HEAD~; commit a 2")
			w.there(there)
			out := w.Sow(4, "push").Says("next: take the remote to branch old with `sow push --switch`")
			if there != "true" {
				w.follow(out, "pull --merge")
			}
			w.follow(out, "push --switch")
			w.inStep()
		})
	}
}

func TestADiscardOnAForkAdvisesNoPush(t *testing.T) {
	w := seeded(t, project+"echo mine > a", "--fork")
	w.there("git checkout -q a")
	out := w.Sow(3, "pull", "a").Says("threw away", "sow resolve --local")
	kept := w.Sow(0, "resolve", "--local", "a")
	if said := out.Stdout + out.Stderr + kept.Stdout + kept.Stderr; strings.Contains(said, "sow push") {
		t.Errorf("a push gives a fork no file, yet sow said:\n%s", said)
	}
}

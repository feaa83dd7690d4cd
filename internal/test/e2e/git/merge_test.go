package git_test

import (
	"strings"
	"testing"

	"github.com/sow/sow/internal/test/e2e"
	"github.com/sow/sow/link"
)

// long is a project with a file whose ends can be edited apart.
const long = project + "seq 20 > long; git add long; git commit -qm long; "

// state is all that an undo must bring back, besides the files.
const state = "git status --porcelain=v2 --branch -uall; git ls-files -s; ls .git | grep MERGE || true"

func (w world) merge(exit int, flags ...string) link.Result {
	w.Helper()
	return e2e.Result[link.Result](w.Sow(exit, append([]string{"pull", "--merge", "--json"}, flags...)...))
}

// undone requires that do can be taken back whole.
func (w world) undone(do func()) {
	w.Helper()
	before, files := w.here(state), w.Local.Files()
	do()
	w.Sow(0, "undo")
	w.equal(w.here(state), before)
	w.Local.Is(files)
}

func TestMergeKeepsUncommittedWorkUncommitted(t *testing.T) {
	w := seeded(t, long+"commit .gitignore '*.log'")
	theirs := w.there(`sed -i 1s/.*/theirs/ long; git commit -qam theirs; git rm -qr dir; git commit -qm gone
		sed -i 7s/.*/theirs-loose/ long; echo 1 > theirs-new; git rev-parse HEAD`)
	ours := w.here(`sed -i 20s/.*/ours/ long; git commit -qam ours; sed -i 14s/.*/ours-loose/ long
		echo 2 > b; git add b; echo 1 > ours-new; echo 1 > dir/x.log; git rev-parse HEAD`)
	w.unchanged(func() { w.equal(w.merge(0, "--dry-run").Git.String(), "main: merged 2 commits of main") })
	check := func() {
		w.merge(0)
		w.equal(w.here("git rev-parse HEAD^1 HEAD^2"), ours+"\n"+theirs)
		w.equal(w.here("git show HEAD:long | grep '[a-z]' | xargs; grep '[a-z]' long | xargs"), "theirs ours\ntheirs theirs-loose ours-loose ours")
		w.equal(w.here("git status -s; ls dir"), "M  b\n M long\n?? ours-new\n?? theirs-new\nx.log")
	}
	w.undone(check)
	check()
	w.unchanged(func() { w.merge(0) })
	w.here("rm -r dir")
	w.Sow(0, "push")
	w.inStep()
}

func TestMergeFollowsRenames(t *testing.T) {
	const rename, edit = "mkdir new; git mv long new/name; git commit -qm move; ", "sed -i 1s/.*/edit/ long; git commit -qam edit"
	const loose = "sed -i 20s/.*/loose/ new/name"
	for name, c := range map[string]struct{ here, there, status string }{
		"here":             {rename, edit, ""},
		"there":            {edit, rename, ""},
		"and edited here":  {rename + loose, edit, " M new/name"},
		"and edited there": {edit, rename + loose, " M new/name"},
	} {
		t.Run(name, func(t *testing.T) {
			w := seeded(t, long)
			w.here(c.here)
			w.there(c.there)
			w.merge(0)
			w.equal(w.here("git status -s"), c.status)
			w.equal(w.here("head -1 new/name; git show HEAD:new/name | head -1; test ! -e long"), "edit\nedit")
			w.Sow(0, "push")
			w.inStep()
		})
	}
}

func conflicting(t *testing.T) world {
	w := seeded(t, long+`printf '\0' > image; git add image; git commit -qm image`)
	w.there(`sed -i 1s/.*/theirs/ long; printf '\0theirs' > image; git commit -qam theirs; commit a theirs; commit added 1; commit dir/c 2; echo 1 > loose`)
	w.here(`printf '\0ours' > image; sed -i 1s/.*/ours/ long; git commit -qam ours; commit a ours; sed -i 20s/.*/mine/ long; echo 2 > b; git add b`)
	return w
}

func TestMergeWithConflictsIsConcludedByACommit(t *testing.T) {
	w := conflicting(t)
	out := w.Sow(3, "pull", "--merge").Says("3 conflicts")
	w.equal(w.here("git status -s; cat a; tail -1 long"),
		"UU a\nA  added\n M b\nM  dir/c\nUU image\nUU long\n?? loose\n<<<<<<< local\nours\n=======\ntheirs\n>>>>>>> remote\nmine")
	w.Sow(4, "push").Says("sow undo")
	w.here("echo both > a; seq 21 > long; git add a long image")
	w.follow(out, "commit")
	w.equal(w.here("git status -s; git rev-list --count --merges HEAD"), " M b\n?? loose\n1")
	w.Sow(0, "push")
	w.inStep()
}

func TestMergeWithConflictsIsAbandoned(t *testing.T) {
	for name, meanwhile := range map[string]string{
		"at once":       "true",
		"half resolved": "echo both > a; git add a",
		"concluded":     "echo both > a; git add a long image; git commit -q --no-edit",
	} {
		t.Run(name, func(t *testing.T) {
			w := conflicting(t)
			w.undone(func() {
				w.merge(3)
				w.here(meanwhile)
			})
			if got := w.merge(3).Git.Conflicts; len(got) != 3 {
				t.Fatalf("the second merge conflicts in %q", got)
			}
		})
	}
}

func TestMergeThatGitGaveUpTakesNothingFromTheRemote(t *testing.T) {
	w := conflicting(t)
	w.merge(3)
	w.here("git merge --abort")
	w.Sow(3, "push").Says("sow restore")
	w.Sow(0, "restore", "long")
	w.equal(w.here("grep '[a-z]' long | xargs"), "ours mine")
	w.equal(w.there("cat a added dir/c; head -1 long"), "theirs\n1\n2\ntheirs")
	if got := w.merge(3).Git.Conflicts; len(got) != 3 {
		t.Fatalf("the second merge conflicts in %q", got)
	}
}

func TestMergeWaitsForADecision(t *testing.T) {
	for name, c := range map[string]struct{ here, there, says, decide string }{
		"held":                 {"", "commit .husky/pre-commit evil", ".husky/pre-commit", "sow resolve --remote .husky/pre-commit"},
		"held and hidden":      {"", "commit .husky/pre-commit evil; rm -r .husky", ".husky/pre-commit", "cd ../remote; git commit -qam gone"},
		"uncommitted":          {"echo mine > a", "commit a theirs", "changed on both sides", "sow resolve --remote a"},
		"untracked":            {"echo mine > new", "commit new theirs", "added on both sides", "mv new other"},
		"file for a directory": {"echo mine > new", "commit new/f theirs", "  new (", "sow resolve --remote new"},
		"ignored directory":    {"mkdir data; echo 1 > data/only", "ln -s b data; git add data; git commit -qm link", "data", "mv data elsewhere"},
		"ignored file":         {"echo mine > x.log", "commit x.log theirs", "x.log", "mv x.log y.log; sow pull x.log || true"},
	} {
		t.Run(name, func(t *testing.T) {
			w := seeded(t, project+`printf 'data/\n*.log\n' > .gitignore; git add .; git commit -qm ignore`)
			w.there("commit theirs 1; " + c.there)
			w.here("commit ours 1; " + c.here)
			w.unchanged(func() { w.Sow(3, "pull", "--merge").Says(c.says, "nothing was changed") })
			w.here(strings.ReplaceAll(c.decide, "../remote", w.Remote.Root))
			w.merge(0)
			w.equal(w.here("git rev-parse HEAD^2"), w.there("git rev-parse HEAD"))
		})
	}
}

func TestMergeKeepsAVersionThatWasOnlyStaged(t *testing.T) {
	w := seeded(t, project)
	w.there("commit a theirs")
	w.here("commit ours 1; echo STAGED > a; git add a; echo 1 > a")
	out := w.Sow(0, "pull", "--merge")
	w.here("git gc -q --prune=now")
	w.equal(w.follow(out, "show"), "STAGED")
	w.equal(w.here("cat a; git rev-parse HEAD^2"), w.there("cat a; git rev-parse HEAD"))
}

func TestMergeNeverWritesAHeldFileThatWasTurnedDown(t *testing.T) {
	const hook = ".husky/pre-commit"
	w := seeded(t, project+"commit "+hook+" fine")
	w.there("commit " + hook + " evil")
	w.here("commit ours 1")
	w.merge(3)
	w.Sow(0, "resolve", "--local", hook)
	w.merge(0)
	w.equal(w.here("cat "+hook), "fine")
}

func TestMergeRunsNothing(t *testing.T) {
	w := seeded(t, long+`cp long filtered; cp long lines; printf 'long merge=a=b\nfiltered filter=f\nlines merge=union\n' > .gitattributes
		git add .; git commit -qm attributes`)
	w.there("sed -i 1s/.*/theirs/ long filtered lines; git commit -qam theirs")
	w.here(`sed -i 20s/.*/ours/ long filtered; sed -i 1s/.*/ours/ lines; git commit -qam ours
		git config merge.a=b.driver 'touch ../ran'; git config merge.renormalize true
		git config filter.f.clean 'touch ../ran; cat'; git config filter.f.smudge 'touch ../ran; cat'
		for hook in reference-transaction post-index-change post-merge pre-merge-commit; do printf '#!/bin/sh\ntouch ../ran\n' > .git/hooks/$hook; chmod +x .git/hooks/$hook; done`)
	if got := w.merge(3).Git.Conflicts; len(got) != 1 || got[0] != "long" {
		t.Fatalf("conflicts: %q", got)
	}
	w.equal(w.here("head -2 lines | xargs; grep '[a-z]' filtered | xargs"), "ours theirs\ntheirs ours")
	w.Sow(0, "undo")
	w.here("test ! -e ../ran")
}

func TestMergeKeepsLineEndings(t *testing.T) {
	w := seeded(t, long+"commit .gitattributes 'long eol=crlf'; rm long; git checkout -q long")
	w.there("sed -i 1s/1/theirs/ long; git commit -qam theirs")
	w.here("sed -i 20s/20/ours/ long; git commit -qam ours")
	w.merge(0)
	w.equal(w.here("git status -s; sed -n '1p;20p' long"), "theirs\r\nours\r")
}

func TestMergeFollowsTheRemotesAmend(t *testing.T) {
	const amend = "echo 2 > new; git rm -q extra; git commit -qa --amend -m amended; git rev-parse HEAD"
	for _, flags := range [][]string{nil, {"--fork"}} {
		t.Run("idle"+strings.Join(flags, ""), func(t *testing.T) {
			w := seeded(t, project, flags...)
			w.there("echo 1 > new; echo 1 > extra; git add .; git commit -qm first")
			w.merge(0)
			w.here("echo mine > b")
			tip := w.there(amend)
			w.equal(string(w.merge(0).Git.Action), "replaced")
			w.equal(w.here("git rev-parse HEAD; git status -s; cat new; test ! -e extra"), tip+"\n M b\n2")
		})
		t.Run("built on"+strings.Join(flags, ""), func(t *testing.T) {
			w := seeded(t, project, flags...)
			w.there("echo 1 > new; echo 1 > extra; git add .; git commit -qm first")
			w.merge(0)
			w.here("commit b ours")
			w.there(amend)
			w.merge(0)
			w.equal(w.here("git status -s; cat new b; test ! -e extra"), "2\nours")
		})
	}
}

func TestMergeOfUnrelatedHistories(t *testing.T) {
	w := seeded(t, project)
	w.there("rm -rf .git; git init -q; echo 2 > a; git add a b dir; git commit -qm anew")
	w.merge(0)
	w.equal(w.here("git status -s; cat a"), "2")
}

func TestKilledMergeIsFinished(t *testing.T) {
	for _, step := range []string{"update-index --replace -z --index-info", "update-ref -m sow refs/heads"} {
		t.Run(step, func(t *testing.T) {
			w := seeded(t, long)
			w.there("sed -i 1s/.*/theirs/ long; git commit -qam theirs; commit new 1")
			w.here("sed -i 20s/.*/ours/ long; git commit -qam ours")
			w.withGit(`case "$*" in *" `+step+`"*) [ ! -e new ] || { kill -9 $PPID; exit 1; };; esac`).Sow(-1, "pull", "--merge")
			w.merge(0)
			w.equal(w.here("git status -s; grep '[a-z]' long | xargs"), "theirs ours")
			w.Sow(0, "push")
			w.inStep()
		})
	}
}

func TestMergeRefusesAnOldGit(t *testing.T) {
	w := seeded(t, project)
	w.there("commit a 2")
	w.here("commit b 2")
	old := w.withGit(`case "$*" in *" merge-tree "*) exit 129;; *" version") echo git version 2.34.1; exit;; esac`)
	w.unchanged(func() { old.Sow(4, "pull", "--merge").Says("git 2.38") })
}

// The new name is in commits that a pull leaves for a merge, so the pull sees only a removal.
func TestHalfOfARenameThatAPullNamesCanBeResolved(t *testing.T) {
	w := seeded(t, project+"echo mine > draft")
	w.here("commit ours 1")
	w.there("mv draft final; git add final; git commit -qm final")
	w.Sow(3, "pull").Says("threw away", "draft")
	w.Sow(0, "resolve", "--remote", "draft")
	w.merge(0)
	w.equal(w.here("cat final; test ! -e draft"), "mine")
}

// To git, one side has renamed a file that the other has removed. The remote has the new name too, uncommitted.
func TestAMergeNamesNoConflictThatResolveDenies(t *testing.T) {
	const edit, block = "echo more >> new", "commit b theirs"
	for name, c := range map[string]struct{ there, named string }{
		"as it was sent":            {"", ""},
		"edited":                    {edit, "new"},
		"edited, and another waits": {edit + "; " + block, "b"},
	} {
		t.Run(name, func(t *testing.T) {
			w := seeded(t, project)
			w.here("mv a new")
			w.Sow(0, "push")
			w.here("git add -A; git commit -qm renamed; echo uncommitted > b")
			w.there("git commit -qam removed; " + c.there)
			var named []string
			for _, problem := range w.merge(3).Problems {
				named = append(named, string(problem.Path))
			}
			w.equal(strings.Join(named, " "), c.named)
			if c.named != "" {
				w.Sow(0, "resolve", "--remote", c.named)
			}
		})
	}
}

package git_test

import (
	"strings"
	"testing"

	"github.com/sow/sow/internal/test/e2e"
	"github.com/sow/sow/link"
)

func TestPushAfterCommitAmendAndRebase(t *testing.T) {
	w := seeded(t, project+"git branch base; git switch -qc work")
	w.here("commit a 2; commit new/deep/file 1")
	w.statusNotes("git_to_push")
	w.Sow(0, "push")
	w.equal(w.there("git diff-files --name-only"), "")
	w.inStep()
	for _, rewrite := range []string{"git rm -qr new; git commit -q --amend --allow-empty -m amended", "git switch -q base; commit b 2; git rebase -q base work"} {
		old := w.there("git rev-parse HEAD")
		w.here(rewrite)
		w.Sow(0, "push")
		w.inStep()
		w.equal(w.there("git rev-parse refs/sow/backup/"+old), old)
	}
	w.there("commit theirs 1")
	w.here("git commit -q --amend --allow-empty -m again")
	w.unchanged(func() { w.Sow(3, "push").Says("both sides have new commits") })
}

func TestFastForwardAndItsUndo(t *testing.T) {
	w := seeded(t, project)
	before, files := w.here(gitView), w.Local.Files()
	tip := w.there("commit a 2; git rm -qr dir; git commit -qm gone; commit new/d 1; echo s > staged; git add staged; echo 2 > b; git rev-parse HEAD")
	w.statusNotes("git_to_pull")
	w.Sow(0, "pull")
	w.inStep()
	w.Sow(0, "undo")
	w.equal(w.here(gitView), before)
	w.Local.Is(files)
	w.statusNotes("git_to_pull")
	w.unchanged(func() { w.Sow(0, "push") })
	w.equal(w.there("git rev-parse HEAD"), tip)
	w.Sow(0, "pull")
	w.inStep()

	w.there("git commit -qam rest")
	before = w.here(gitView)
	w.Sow(0, "pull")
	w.inStep()
	w.Sow(0, "undo")
	w.equal(w.here(gitView), before)
}

func TestFastForwardKeepsLocalWork(t *testing.T) {
	w := seeded(t, project+"seq 20 > a; git commit -qam long")
	w.there("sed -i 1s/.*/theirs/ a; git commit -qam theirs")
	w.here("sed -i 20s/.*/ours/ a; git add a; echo 2 > b; git add b")
	out := w.Sow(3, "pull").Says("you have staged your own a")
	w.follow(out, "reset")
	w.here("git add b")
	w.Sow(0, "pull")
	w.equal(w.here("git status -s; sed -n '1p;20p' a"), " M a\nM  b\ntheirs\nours")
	w.Sow(0, "push")
	w.inStep()
}

func TestPushLeavesWhatTheRemoteStaged(t *testing.T) {
	w := seeded(t, project)
	w.there("echo theirs > a; git add a; echo 1 > a")
	w.here("commit a 2")
	w.follow(w.Sow(3, "push").Says("staged its own a"), "reset")
	w.Sow(0, "push")
	w.inStep()
}

func TestDivergenceJoinedByGit(t *testing.T) {
	w := seeded(t, project)
	tip := w.there("commit a theirs; commit new/d 1; git rm -qr dir; git commit -qm gone; echo loose > loose; git rev-parse HEAD")
	w.here("commit b ours")
	w.statusNotes("git_to_pull git_diverged git_to_push")
	w.unchanged(func() { w.Sow(3, "push") })
	w.Sow(3, "pull").Says("sow pull --merge")
	w.equal(w.here("git fsck --strict >&2; git rev-parse sow/box/main; git status -s; ls"), tip+"\n?? loose\na\nb\ndir\nloose")
	w.here("git merge -q --no-edit sow/box/main")
	w.statusNotes("git_to_push")
	w.here("commit a 'after the merge'; git rm -qr new; git commit -qm 'not wanted'")
	w.unchanged(func() { w.Sow(0, "pull") })
	w.Sow(0, "push")
	w.inStep()
}

func TestDivergenceAfterLooseFilesWerePulled(t *testing.T) {
	for _, files := range []string{"2", "30"} {
		t.Run(files+" files", func(t *testing.T) {
			w := seeded(t, project)
			w.there("for i in $(seq " + files + "); do echo 1 > \"new *$i\"; done; echo 2 > a")
			w.Sow(0, "pull")
			w.there("echo 3 > a; git add .; git commit -qm theirs; echo 4 > a")
			w.here("commit ours/b 1")
			w.unchanged(func() { w.Sow(3, "push") })
			w.here("echo mine > 'new one1'")
			w.follow(w.Sow(3, "pull"), "pull --merge")
			w.Sow(0, "push")
			w.Sow(0, "pull")
			w.equal(w.here("cat a 'new one1'"), "4\nmine")
			w.inStep()
		})
	}
}

func TestPushOfACommitThatMeetsARemoteEdit(t *testing.T) {
	w := seeded(t, project+"seq 20 > a; git commit -qam long")
	w.there("sed -i 1s/.*/theirs/ a")
	w.here("sed -i 20s/.*/ours/ a; git commit -qam ours")
	w.unchanged(func() { w.Sow(3, "push").Says("stays behind") })
	w.Sow(0, "pull")
	w.Sow(0, "push")
	w.equal(w.there("git status -s; sed -n '1p;20p' a"), " M a\ntheirs\nours")
	w.inStep()
}

func TestDivergenceJoinedByRebase(t *testing.T) {
	w := seeded(t, project)
	w.there("commit a theirs")
	w.here("commit a ours")
	w.Sow(3, "pull")
	w.here("git rebase -q -X theirs sow/box/main")
	w.Sow(0, "push")
	w.inStep()
}

func TestRemoteCommitsAnIgnoredLocalSecret(t *testing.T) {
	w := seeded(t, project+"commit .gitignore .env; echo hunter2 > .env")
	head := w.here("git rev-parse HEAD")
	w.there("commit .env theirs")
	w.Sow(3, "pull")
	w.Sow(0, "push")
	w.equal(w.here("git rev-parse HEAD; cat .env"), head+"\nhunter2")
	w.equal(w.there("cat .env"), "theirs")
	// Nor does it advance while neither side has the file, since a later one would then be sent.
	w.here("rm .env")
	w.there("rm .env")
	w.Sow(3, "pull")
	w.equal(w.here("git rev-parse HEAD"), head)
}

func TestRemoteCommitsAnIgnoredFileThatIsThenAskedFor(t *testing.T) {
	w := seeded(t, project+"commit .gitignore '*.out'")
	w.there("commit x.out 1; commit a 2")
	w.Sow(3, "pull").Says("x.out", "sow pull PATH")
	w.Sow(0, "pull", "x.out")
	w.inStep()
}

func TestHeldPathsKeepTheBranchBack(t *testing.T) {
	const hook = ".husky/pre-commit"
	for name, script := range map[string]string{
		"hook hidden by the old file": "commit " + hook + " evil; echo fine > " + hook,
		"file gone from the tree":     "commit .vscode/tasks.json evil; rm -r .vscode",
		"symlink gone from the tree":  "ln -s /etc out; git add out; git commit -qm out; rm out",
		"gitignore":                   "commit .gitignore '!x'; echo x > .gitignore",
	} {
		t.Run(name, func(t *testing.T) {
			w := seeded(t, project+"commit .gitignore x; commit "+hook+" fine")
			w.there(script)
			w.unchanged(func() { w.Sow(3, "pull").Says("HEAD stays") })
		})
	}
	t.Run("until resolved", func(t *testing.T) {
		w := seeded(t, project)
		head := w.here("git rev-parse HEAD")
		w.there("commit " + hook + " theirs; commit a 2; commit .gitignore '*.log'")
		w.Sow(3, "pull").Says(hook)
		w.equal(w.here("git rev-parse HEAD; test ! -e "+hook), head)
		w.Sow(0, "resolve", "--remote", hook)
		w.Sow(0, "pull")
		w.inStep()
	})
	t.Run("named before a merge", func(t *testing.T) {
		w := seeded(t, project)
		w.there("commit " + hook + " theirs")
		w.here("commit a 2")
		w.Sow(3, "pull").Says("pull --merge", hook)
	})
}

func TestNothingOfTheRemotesRunsHere(t *testing.T) {
	w := seeded(t, project+`git config filter.f.clean 'touch ../ran; cat'; git config filter.f.smudge 'touch ../ran; cat'
		for hook in reference-transaction post-index-change post-merge; do printf '#!/bin/sh\ntouch ../ran\n' > .git/hooks/$hook; chmod +x .git/hooks/$hook; done`)
	w.there("commit .gitattributes '* filter=f'; commit a 2")
	w.Sow(0, "pull")
	w.there("git switch -qc other; commit a 3")
	w.Sow(0, "pull", "--switch")
	w.Sow(0, "undo")
	w.here("test ! -e ../ran")
}

func TestMalformedCommitsAreNotKept(t *testing.T) {
	w := seeded(t, project)
	w.there(`inner=$(git rev-parse HEAD:dir); tree=$(printf '040000 tree %s\t.GIT\n' $inner | git mktree)
		git update-ref refs/heads/bad $(git commit-tree -m bad $tree)`)
	out := w.Sow(1, "pull").Says("failed git's checks")
	if found := w.here(printed(out, "fsck") + " 2>&1 || true"); !strings.Contains(found, "hasDotgit") {
		t.Fatalf("fsck says:\n%s", found)
	}
	w.follow(out, "--history none")
	w.equal(w.here("git fsck --strict 2>&1; git for-each-ref refs/remotes"), "")
}

func TestTagsComeHomeBesideTheUsersOwn(t *testing.T) {
	w := seeded(t, project+"git tag -am v1 v1")
	w.there("commit a 2; git tag -am v2 v2")
	out := w.Sow(0, "pull")
	w.equal(w.here("git tag; git for-each-ref --format='%(refname)' refs/sow"), "v1\nrefs/sow/box/tags/v2")
	w.follow(out, "git tag")
	w.same("git describe; git rev-parse v2")

	w.there("git tag -f v1")
	w.follow(w.Sow(0, "pull"), "git tag")
	w.same("git rev-parse v1")

	theirs := w.there("git tag -am theirs v3; git rev-parse v3")
	w.here("git tag -am ours v3")
	w.Sow(0, "push")
	w.same("git rev-parse v3")
	w.equal(w.there("git rev-parse refs/sow/backup/"+theirs), theirs)
}

func TestDivergenceInASubmodule(t *testing.T) {
	w := seeded(t, project+"git init -q ../lib; (cd ../lib; commit l 1); git submodule -q add ../lib 'my lib'; git commit -qm lib")
	w.there("cd 'my lib'; commit l theirs; git tag v1")
	w.here("cd 'my lib'; commit m ours")
	out := w.Sow(3, "pull")
	w.follow(out, "pull --merge")
	w.follow(out, " tag ")
	w.Sow(0, "push")
	w.same("git -C 'my lib' describe --tags")
	w.inStep()
}

func TestPullToABranch(t *testing.T) {
	w := seeded(t, project+"commit .gitignore '*.log'; commit dir/.gitignore x; echo mine > b")
	w.there(`git switch -qc agent; commit a 2; commit .husky/pre-push evil; commit dir/.gitignore y; echo '*.tmp' >> .gitignore
		ln -s /etc out; ln -s a in; echo 1 > .mcp.json; echo 1 > x.log; echo 1 > loose`)
	w.unchanged(func() {
		var held []string
		for _, p := range e2e.Result[link.Result](w.Sow(0, "pull", "--branch", "review/box", "--json")).Problems {
			held = append(held, string(p.Path))
		}
		w.equal(strings.Join(held, " "), ".husky/pre-push .mcp.json dir/.gitignore out")
	})
	w.equal(w.here("git rev-parse review/box~; git diff --name-only review/box~ review/box | xargs"),
		w.there("git rev-parse HEAD")+"\n.gitignore .mcp.json b in loose out")
	w.there("echo again > loose")
	if diff := w.follow(w.Sow(0, "pull", "--branch", "review/box"), "git diff"); !strings.Contains(diff, "+again") {
		t.Fatalf("the review lacks the last edit:\n%s", diff)
	}
	w.Sow(4, "pull", "--branch", "main")
	w.Sow(2, "pull", "--branch", "no good")

	w.there("git checkout -q --orphan anew; git commit -qm 'no shared history'")
	if log := w.follow(w.Sow(0, "pull", "--branch", "review/box"), "git log"); !strings.Contains(log, "no shared history") {
		t.Fatalf("the review lacks the new commit:\n%s", log)
	}
}

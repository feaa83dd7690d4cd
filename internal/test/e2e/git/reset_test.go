package git_test

import (
	"testing"
)

const projectWithEdits = project + "commit .gitignore node_modules; echo edited >> a; echo staged > s; git add s; echo new > untracked; "

func TestResetDiscardsAnyStateAndKeepsWhatIsIgnored(t *testing.T) {
	const conflicting = "git stash -q; git switch -qc other; commit b other; git switch -q main; commit b main; "
	for name, c := range map[string]struct{ there, named string }{
		"edits":            {"echo agent >> b; rm dir/c; mkdir new; echo x > new/x", "3 changed files (b, dir/c, new/x)"},
		"commits":          {"git add -A; git commit -qm all; commit b 2; commit d 1", "3 commits on branch main"},
		"a branch":         {"git switch -qc agent/fix; commit b 2; echo more >> a", "1 commit on branch agent/fix"},
		"a detached HEAD":  {"git switch -q --detach; commit b 2", "1 commit on a detached HEAD"},
		"rewritten":        {"git reset -q --hard HEAD~2; commit e 1", "1 commit on branch main"},
		"staged only":      {"echo only > b; git add b; echo 1 > b", "1 staged version"},
		"mid-merge":        {conflicting + "git merge other || true", "an unfinished merge"},
		"mid-rebase":       {conflicting + "git rebase other || true", "an unfinished rebase"},
		"mid-pick":         {conflicting + "git cherry-pick other other~1 || true", "an unfinished cherry-pick"},
		"hidden by ignore": {"echo junk >> .gitignore; echo x > junk", ".gitignore"},
		"file for dir":     {"rm -r dir b; echo file > dir; mkdir b; echo x > b/x", "b/x"},
	} {
		t.Run(name, func(t *testing.T) {
			w := seeded(t, projectWithEdits, "--history", "3")
			w.there("mkdir node_modules; echo installed > node_modules/x; " + c.there)
			w.here("commit mine 1")
			w.unchanged(func() {
				w.Sow(4, "reset").Says(c.named, "--yes")
				w.Sow(0, "reset", "--dry-run").Says(c.named)
			})
			w.Sow(0, "reset", "--yes").Says(c.named)
			w.equal(w.there("cat node_modules/x; rm -r node_modules; ls .git | grep -e rebase -e sequencer -e _PICK -e MERGE_HEAD || true"), "installed")
			w.same(gitView)
			w.Remote.Is(w.Local.Files())
			w.Sow(0, "pull")
			w.Sow(0, "reset")
			w.inStep()
		})
	}
}

func TestWhatAResetDiscardsCanBeHadBack(t *testing.T) {
	w := seeded(t, projectWithEdits)
	tip := w.there("git switch -qc agent; commit b 2; echo agent >> a; mkdir new .vscode; echo x > new/x; echo run > .vscode/tasks.json; git rev-parse HEAD")
	want := w.Remote.Files()
	delete(want, ".vscode/tasks.json")
	out := w.Sow(0, "reset", "--yes")
	w.there("git reflog expire --expire=now --all; git gc -q --prune=now; git clean -qfdx -e untracked")
	w.follow(out, "git branch")
	w.there("git merge-base --is-ancestor " + tip + " $(git for-each-ref --format='%(objectname)' 'refs/heads/discarded-*')")
	w.here(printed(out, "sow restore") + " >../restored || test $? = 3")
	w.Local.Is(want)
	w.equal(w.here(`grep -q Held ../restored; cat "$(sed -n 's/.*that version is in \(.*\))$/\1/p' ../restored)"`), "run")
}

func TestResetOfAPathThenPullTakesAllButIt(t *testing.T) {
	for name, there := range map[string]string{
		"uncommitted":       "echo 2 > a; echo 2 > b; echo 2 > dir/new; mkdir deep; echo 2 > deep/new",
		"committed":         "commit a 2; commit b 2; commit dir/new 2; commit deep/new 2",
		"on its own branch": "git switch -qc agent; commit a 2; commit b 2; commit dir/new 2; commit deep/new 2",
	} {
		t.Run(name, func(t *testing.T) {
			w := seeded(t, project)
			w.there(there)
			w.here("echo mine > dir/c")
			w.Sow(0, "reset", "b", "deep/new")
			w.equal(w.there("cat b dir/c; ls"), "1\n1\na\nb\ndir")
			w.Sow(0, "pull")
			w.equal(w.here("cat a b dir/c dir/new; ls"), "2\n1\nmine\n2\na\nb\ndir")
			w.Sow(0, "push")
			w.inStep()
		})
	}
}

func TestResetFollowsThisSideToAnotherBranch(t *testing.T) {
	w := seeded(t, project+"git branch old HEAD~1")
	w.there("commit b 2")
	w.here("git switch -q old; commit e 1")
	w.Sow(0, "reset", "--yes")
	w.same(gitView)
	w.Remote.Is(w.Local.Files())
}

func TestResetOfAForkStartsItAfresh(t *testing.T) {
	w := seeded(t, projectWithEdits, "--fork")
	w.there("git switch -qc agent; commit b 2; echo junk > junk")
	w.here("commit mine 1; echo again >> a")
	w.Sow(0, "reset", "--yes")
	w.same(gitView)
	w.Remote.Is(w.Local.Files())
	w.equal(w.Sow(0, "diff").Stdout, "")
	w.there("echo second >> dir/c")
	w.Sow(0, "pull", "--merge")
	w.Remote.Is(w.Local.Files())
}

func TestResetOfAPathOfAForkThenMergeTakesAllButIt(t *testing.T) {
	w := seeded(t, project, "--fork")
	w.there("git switch -qc agent; commit a 2; commit b 2")
	w.Sow(0, "reset", "b")
	w.Sow(0, "pull", "--merge")
	w.equal(w.here("cat a b"), "2\n1")
}

func TestResetRefusesWhatItCannotDo(t *testing.T) {
	w := seeded(t, projectWithEdits)
	w.there("mkdir node_modules; echo x > node_modules/x; echo agent > b")
	w.here("git stash -q; git switch -qc other; commit a other; git switch -q main; commit a main; git merge other || true")
	w.unchanged(func() {
		w.Sow(1, "reset", "b", "typo").Says("typo")
		w.Sow(1, "reset", "node_modules").Says("--why")
		w.Sow(2, "reset", ".git/HEAD")
		w.Sow(4, "reset", "--yes").Says("unfinished here")
	})
}

func TestResetNamesTheSecretsThatItLeaves(t *testing.T) {
	w := seeded(t, project+"commit .gitignore .env; echo sent > id_rsa", "--secret", "id_rsa")
	w.there("echo KEY=1 | tee .env > dir/new.pem; echo 2 > a")
	w.Sow(0, "reset", "--yes").Says("a reset leaves the remote's 2 withheld files (.env, dir/new.pem)")
	w.equal(w.there("cat .env a"), "KEY=1\n1")
}

func TestAResetLeavesNothingToPullOfWhatItDiscards(t *testing.T) {
	for name, c := range map[string]struct{ before, after, notes string }{
		"a commit":            {before: "commit b 2"},
		"a later one":         {before: "commit b 2", after: "commit b 3"},
		"a branch":            {before: "git switch -qc agent; commit b 2", after: "commit b 3"},
		"a later branch":      {before: "commit b 2", after: "git switch -qc agent; commit b 3"},
		"a tag that stays":    {before: "commit b 2", after: "git tag v1 HEAD~", notes: "git_to_pull"},
		"a branch that stays": {before: "commit b 2", after: "git branch idea", notes: "git_to_pull"},
	} {
		t.Run(name, func(t *testing.T) {
			w := seeded(t, project)
			w.there(c.before)
			w.Sow(0, "pull")
			w.Sow(0, "undo")
			w.there(c.after)
			w.Sow(0, "reset", "--yes")
			w.statusNotes(c.notes)
		})
	}
}

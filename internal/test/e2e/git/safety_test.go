package git_test

import (
	"strings"
	"testing"

	"github.com/sow/sow/internal/test/e2e"
	"github.com/sow/sow/internal/test/testenv"
	"github.com/sow/sow/pullback"
)

// hiddenEdits are ways to put PRECIOUS in the file cfg, of the same size, so that `git status` does not name it.
var hiddenEdits = map[string]string{
	"skip-worktree":    "git update-index --skip-worktree cfg; echo PRECIOUS > cfg",
	"assume-unchanged": "git update-index --assume-unchanged cfg; echo PRECIOUS > cfg",
	"same time": `git config core.trustctime false; git config core.checkStat minimal
		touch -t 200101010000 cfg; git status -s; echo PRECIOUS > cfg; touch -t 200101010000 cfg`,
}

func TestPushSwitchKeepsAHiddenEdit(t *testing.T) {
	for name, edit := range hiddenEdits {
		t.Run(name, func(t *testing.T) {
			w := seeded(t, project+"commit cfg original")
			w.equal(w.there(edit+"; git status -s"), "")
			w.here("git switch -qc other HEAD~; commit cfg replaced")
			out := w.Sow(4, "push", "--switch")
			w.equal(w.there("cat cfg"), "PRECIOUS")
			w.follow(out, "cfg")
			if w.there("git status -s") != "" {
				// Git does see that the file is gone.
				w.follow(w.Sow(4, "push", "--switch"), "pull --merge")
			}
			w.Sow(0, "push", "--switch")
			w.equal(w.there("cat cfg"), "replaced")
			w.equal(w.here("cat ../*.aside"), "PRECIOUS")
		})
	}
}

func TestPullSwitchKeepsAHiddenEdit(t *testing.T) {
	for name, edit := range hiddenEdits {
		t.Run(name, func(t *testing.T) {
			w := seeded(t, project+"commit cfg original")
			w.equal(w.here(edit+"; git status -s"), "")
			w.there("git switch -qc other HEAD~; commit cfg replaced")
			w.Sow(4, "pull", "--switch").Says("cfg")
			w.equal(w.here("cat cfg"), "PRECIOUS")
		})
	}
}

func TestHiddenEditsOutliveAMerge(t *testing.T) {
	for name, edit := range hiddenEdits {
		t.Run(name, func(t *testing.T) {
			w := seeded(t, project)
			w.there("commit cfg original; " + edit)
			w.here("commit a 2")
			w.Sow(3, "pull")
			w.here("git merge -q --no-edit sow/box/main; commit cfg replaced")
			w.Sow(3, "push").Says("cfg")
			w.equal(w.there("cat cfg"), "PRECIOUS")
			w.Sow(3, "pull").Says("cfg")
			w.equal(w.here("cat cfg"), "replaced")
		})
	}
}

func TestSwitchKnowsConvertedFiles(t *testing.T) {
	testenv.Need(t, "git-lfs")
	w := seeded(t, `git init -q; git lfs install --local; printf '*.bin filter=lfs\n*.crlf eol=crlf\n*.id ident\n' > .gitattributes
		git add .; git commit -qm attributes; git branch other`)
	w.there(`commit x.bin big; commit x.crlf line; commit x.id '$Id$'; rm x.*; git checkout -q .`)
	w.here("git switch -q other; commit a 1")
	w.Sow(3, "pull")
	w.Sow(0, "push", "--switch")
	w.inStep()
}

func TestAStagedOnlyVersionIsNotLost(t *testing.T) {
	w := seeded(t, project+"echo STAGED > a; git add a; echo work > a")
	w.there("git add -A")
	w.equal(w.follow(w.Sow(0, "pull"), "show"), "STAGED")
	w.Sow(0, "push")
	w.equal(w.here("git show :a")+w.there("git show :a"), "STAGEDwork")

	w.there("git commit -qm work")
	out := w.Sow(0, "pull")
	w.here("git gc -q --prune=now")
	w.equal(w.follow(out, "show"), "STAGED")
	w.inStep()

	// What the remote staged itself, it may replace.
	w.there("echo 1 > n; git add n; echo 2 > n")
	w.Sow(0, "pull")
	w.there("git add n")
	w.Sow(0, "pull")
	w.inStep()
}

func TestUnstagingAsAdvisedLosesNothing(t *testing.T) {
	w := seeded(t, project)
	w.there("commit a 2")
	w.here("echo STAGED > a; git add a; echo 2 > a")
	out := w.Sow(3, "pull")
	w.follow(out, "reset")
	w.Sow(0, "pull")
	w.equal(w.here("git gc -q --prune=now; git show $(git for-each-ref --format='%(refname)' refs/sow/backup):a"), "STAGED")
}

func TestAStagedSecretIsInNoObject(t *testing.T) {
	w := seeded(t, project+"commit .npmrc template; echo hunter2 | tee .env > .npmrc; git add -A")
	w.here("echo hunter3 > id_rsa; git add -A")
	w.Sow(0, "push").Says("staged: .env and 2 more")
	w.equal(w.there("git diff --cached --name-only; git cat-file --batch-all-objects --batch | grep -ac hunter || true"), "0")
}

func TestPlaintextDoesNotComeHomeCommitted(t *testing.T) {
	testenv.Need(t, "git-crypt")
	w := seeded(t, project+"git-crypt init; commit .gitattributes 'vault/** filter=git-crypt'; commit vault/key plain", "--all")
	head := w.here("git rev-parse HEAD")
	w.there("echo 2 > a; git add -A")
	w.Sow(0, "pull")
	w.equal(w.here("git diff --cached --name-only"), "a")

	// The last commit is sound, and the one before it is not.
	w.there("git commit -qm all; git restore --staged --source=HEAD~ vault; git commit -qm back")
	out := w.Sow(3, "pull").Says("vault/key in the clear")
	w.Sow(4, "pull", "--branch", "review").Says("vault/key in the clear")
	w.equal(w.here("git rev-parse HEAD; cat a"), head+"\n2")
	w.follow(out, "reset")
	w.Sow(0, "pull")
	w.equal(w.here("git commit -qam mine; git cat-file -p HEAD:vault/key | grep -ac plain || true"), "0")
}

func TestARescueSavesLFSObjects(t *testing.T) {
	testenv.Need(t, "git-lfs")
	w := seeded(t, project+"git lfs install --local; commit .gitattributes '*.bin filter=lfs'; commit x.bin first")
	w.there(`git config --global core.autocrlf input; printf 'only\r\nstashed' > x.bin; git stash -q`)
	rescued := e2e.Result[pullback.Rescued](w.Sow(0, "rescue", "--json"))
	w.here(rescued.Saved[0].Next)
	w.here(`git ls-tree -r $(git for-each-ref --format='%(refname)' 'refs/remotes/*/lfs') |
		while read mode kind id path; do git cat-file blob $id | git lfs clean; done
		git stash apply -q $(git for-each-ref --format='%(refname)' 'refs/remotes/*/stash/0')`)
	w.equal(w.Local.Files()["x.bin"], "only\r\nstashed")
}

func TestLFSObjectsComeHomeOrTheBranchWaits(t *testing.T) {
	testenv.Need(t, "git-lfs")
	w := seeded(t, project+"git lfs install --local; commit .gitattributes '*.bin filter=lfs'")
	w.there("commit x.bin first; commit x.bin second")
	w.Sow(0, "pull")
	w.equal(w.here("git cat-file --filters HEAD~:x.bin; git lfs fsck --objects HEAD~2..HEAD >&2"), "first")

	head := w.here("git rev-parse HEAD")
	object := w.there("commit x.bin third; grep -rlx third .git/lfs/objects")
	w.there("commit x.bin fourth; echo wrong > " + object)
	w.Sow(3, "pull").Says("no sound LFS object")
	w.equal(w.here("git rev-parse HEAD; grep -rl wrong .git/lfs || true"), head)
	w.there("echo third > " + object)
	w.Sow(0, "pull")
	w.same("git rev-parse HEAD")

	w.there("git config --remove-section filter.lfs; commit y.bin " + strings.Repeat("raw", 500))
	w.follow(w.Sow(3, "pull").Says("y.bin itself"), "reset")
	w.Sow(0, "pull")
	w.equal(w.here("git status -s"), "?? y.bin")
}

package git_test

import (
	"strings"
	"testing"

	"github.com/sow/sow/internal/test/e2e"
	"github.com/sow/sow/internal/test/testenv"
	"github.com/sow/sow/pullback"
)

// withLibrary is a project with the submodule lib, which is ahead of its origin. ../library can be added again.
const withLibrary = "git init -q ../library; (cd ../library; commit l 1); " + project +
	`git submodule -q add "$PWD/../library" lib; (cd lib; commit l 2); git commit -qam lib; `

// rescues requires that forgetting the link names some work, and that a rescue brings home the line "precious".
func (w world) rescues(named string) {
	w.Helper()
	w.Sow(4, "link", "forget").Says(named, " rescue")
	for _, saved := range e2e.Result[pullback.Rescued](w.Sow(0, "rescue", w.Dir+"/rescued", "--json")).Saved {
		w.here(saved.Next)
	}
	history := w.here(`for dir in . lib ../rescued/*/; do [ ! -d "$dir" ] || git -C "$dir" log --all -p -m; done`)
	if !strings.Contains(history, "+precious") {
		w.Fatalf("the work did not come home:\n%s", history)
	}
}

func (w world) leavesNothing() {
	w.Helper()
	if left := e2e.Result[pullback.Forgotten](w.Sow(0, "link", "forget", "-n", "--json")).Unpulled; len(left) > 0 {
		w.Fatalf("named %v", left)
	}
}

func TestCommitsThatNoPullBringsAreNamedAndRescued(t *testing.T) {
	const (
		add      = `git submodule -q add "$(git config -f .gitmodules submodule.lib.url)" deps/new; git commit -qm add; `
		detached = "git switch -q --detach; commit a precious; "
	)
	for name, c := range map[string]struct{ here, there, named string }{
		"an added submodule": {there: add + "cd deps/new; commit l precious", named: "1 commit on main in deps/new"},
		"a submodule that is not checked out here": {
			here:  "git -C lib push -q origin HEAD:refs/heads/next; git submodule -q deinit lib",
			there: "git submodule -q update --init; cd lib; commit l precious", named: "1 commit on a detached HEAD in lib",
		},
		"a deinitialised submodule": {
			there: "(cd lib; commit l precious); git submodule -q deinit -f lib", named: "1 commit on main in .git/modules/lib",
		},
		"a removed submodule": {
			there: add + "(cd deps/new; commit l precious); git rm -qf deps/new; git commit -qm remove", named: "in .git/modules/deps/new",
		},
		"a stash in a deinitialised submodule": {
			there: "(cd lib; echo precious >l; git stash -q); git submodule -q deinit -f lib", named: "1 stash in .git/modules/lib",
		},
		"a tag":                {there: detached + "git tag -am one v1; git switch -q main", named: "1 commit on no branch, kept by refs/tags/v1"},
		"a tag in a submodule": {there: "cd lib; " + detached + "git tag v1; git switch -q main", named: "kept by refs/tags/v1 in lib"},
		"a ref of jujutsu's":   {there: detached + "git update-ref refs/jj/keep/1 HEAD; git switch -q main", named: "kept by refs/jj/keep/1"},
	} {
		t.Run(name, func(t *testing.T) {
			w := seeded(t, withLibrary+c.here)
			w.there(c.there)
			e2e.Run(w, w.Command("pull", "--yes"))
			w.rescues(c.named)
		})
	}
}

func TestCommitsThatAreHereAreNoLeftovers(t *testing.T) {
	w := seeded(t, withLibrary+"git tag old; git tag tree HEAD^{tree}")
	w.here("git commit -q --amend -m reworded")
	w.Sow(0, "push")
	w.there("commit a 2; git tag new; git submodule -q deinit -f lib")
	w.Sow(0, "pull")
	w.leavesNothing()
}

func TestARemovedSubmodulesCommitsThatAreHereAreNoLeftovers(t *testing.T) {
	for name, c := range map[string]struct{ here, there string }{
		"sent":                    {withLibrary, "true"},
		"pulled":                  {withLibrary, "(cd lib; commit l 3); git commit -qam lib"},
		"sent from a .git in lib": {project + "git init -q lib; (cd lib; commit l 1); git submodule -q add ./lib; git commit -qm lib", "true"},
	} {
		t.Run(name, func(t *testing.T) {
			w := seeded(t, c.here)
			w.there(c.there)
			w.Sow(0, "pull")
			w.there("git rm -qf lib; git commit -qm remove")
			w.Sow(0, "pull", "--yes")
			w.leavesNothing()
		})
	}
}

func TestARemovedSubmodulesWorkIsFetchedWithoutItsDirectory(t *testing.T) {
	w := seeded(t, withLibrary)
	w.there("(cd lib; commit l precious); git rm -qf lib; git commit -qm remove")
	w.Sow(0, "pull", "--yes")
	w.here("rm -rf lib")
	w.Sow(4, "link", "forget").Says("1 commit on main in .git/modules/lib")
	w.here(e2e.Result[pullback.Rescued](w.Sow(0, "rescue", w.Dir+"/rescued", "--json")).Saved[0].Next)
	w.equal(w.here("git --git-dir=.git/modules/lib --work-tree=. log --all -p | grep -x +precious"), "+precious")
}

const prune = "; git reflog expire --expire=now --all; git gc -q --prune=now"

func TestCommitsThatWereSentAreNoLeftoversOncePruned(t *testing.T) {
	w := seeded(t, project)
	for _, rewrite := range []string{"git commit -q --amend -m reworded", "commit a 2; commit a 3", "git reset -q HEAD~2; commit a 4"} {
		w.here(rewrite + prune)
		w.Sow(0, "push")
		w.leavesNothing()
	}
	w.equal(w.there("git for-each-ref refs/sow/backup | wc -l"), "2")
}

func TestTheRemotesCommitBelowOneThatWasSentIsALeftoverOncePruned(t *testing.T) {
	for name, there := range map[string]string{"with its reflog": "true", "without": "git reflog expire --expire=now --all"} {
		t.Run(name, func(t *testing.T) {
			w := seeded(t, project)
			w.there("commit a precious; " + there)
			w.Sow(0, "pull")
			w.here("commit a 3")
			w.Sow(0, "push")
			w.here("git reset -q --hard HEAD~2; commit a 4")
			w.Sow(0, "push")
			w.here("git for-each-ref --format='delete %(refname)' refs/remotes refs/sow | git update-ref --stdin" + prune)
			w.rescues("1 commit on no branch, kept by refs/sow/backup/")
		})
	}
}

func TestTheTagsThatCameWithACloneAreNoLeftovers(t *testing.T) {
	w := seeded(t, project+"commit .gitignore vendor")
	w.there(`git init -q ../library; (cd ../library; export GIT_COMMITTER_DATE=2020-01-01T00:00:00Z
		commit l 1; git switch -q --detach; commit l 2; git tag release; git switch -q main)
		git clone -q ../library vendor`)
	w.leavesNothing()
	w.there("cd vendor; git switch -q --detach; commit l precious; git tag mine; git switch -q main")
	w.rescues("1 commit on no branch, kept by refs/tags/mine in vendor")
}

func TestLeftoversAreNamedOnOneLine(t *testing.T) {
	w := seeded(t, project)
	w.there("echo 1 >'new\nfile'; git init -qb 'side\u2028line' 'nested\nrepo'; cd nested?repo; commit l 1")
	w.Sow(4, "link", "forget").Says(`"new\nfile"`, `1 commit on "side\u2028line" in "nested\nrepo"`)
}

func TestJujutsusWorkIsNamedWithoutItsSnapshots(t *testing.T) {
	testenv.Need(t, "jj")
	w := seeded(t, project)
	w.Env = append(w.Env, "JJ_USER=a", "JJ_EMAIL=a@example.com")
	w.there("jj git init --colocate; echo 2 >a; jj status; echo 3 >a; jj commit -m three; echo 4 >a; jj status")
	w.Sow(0, "pull")
	w.leavesNothing()
	w.there("echo precious >a; jj new @-")
	w.rescues("1 commit on no branch, kept by refs/jj/keep/")
}

package sprites_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/sow/sow/internal/test/e2e"
	"github.com/sow/sow/internal/test/testenv"
	"github.com/sow/sow/link"
	"github.com/sow/sow/pullback"
)

// agentsWork leaves a uniquely worded change in each place that a pull of the files does not reach.
const agentsWork = `set -e
export GIT_AUTHOR_NAME=a GIT_AUTHOR_EMAIL=a@b GIT_COMMITTER_NAME=a GIT_COMMITTER_EMAIL=a@b
echo older-stash >a; git stash -q
echo newer-stash >untracked; git stash -qu
git checkout -qb side; echo on-a-branch >a; git commit -qam side; git checkout -q -
git worktree add -q --detach ~/tree; echo in-a-worktree >~/tree/new
git init -q vendor/lib; cd vendor/lib; echo nested-commit >b; git add b; git commit -qm lib`

func checkoutWorld(t *testing.T) *world {
	testenv.Need(t, "git")
	w := newWorld(t, e2e.Files{"a": "1", ".gitignore": "vendor/\n"})
	w.Shell(w.Local, "git init -q; git add .; git commit -qm one; git commit -qm two --allow-empty")
	return w
}

func unpulledOf(out e2e.Output) []link.Unpulled {
	return e2e.Result[struct{ Unpulled []link.Unpulled }](out).Unpulled
}

// follow runs a command that sow advised, as it was printed.
func (w *world) follow(command string) string {
	w.Helper()
	return w.Shell(e2e.Tree{TB: w, Root: w.Dir}, `PATH="`+e2e.BinDir+`:$PATH"; `+command)
}

func TestWorkThatNoPullBringsIsNamedAndCanBeRescued(t *testing.T) {
	t.Parallel()
	w := checkoutWorld(t)
	w.seed("--history", "1", "--checkpoint")
	equal(t, "the work on a new Sprite", len(unpulledOf(w.Sow(0, "sprite", "destroy", box, "-n", "--json"))), 0)
	w.Sow(0, "exec", "--no-push", "--", "sh", "-c", agentsWork)

	for _, discard := range [][]string{{"sprite", "destroy", box}, {"checkpoint", "restore", "v0"}, {"link", "forget"}} {
		w.fails(4, "needs_yes", discard...).Says("2 stashes", "1 commit on side", "worktree /home/sprite/tree", "in vendor/lib", " rescue")
	}
	steps := unpulledOf(w.fails(4, "needs_yes", "sprite", "destroy", box))[0].Next
	for _, step := range steps[:len(steps)-1] {
		w.follow(step)
	}
	rescued := e2e.Result[pullback.Rescued](e2e.Output{TB: t, Stdout: w.follow(steps[len(steps)-1] + " --json")})
	w.Sow(0, "sprite", "destroy", box, "--yes")

	equal(t, "bundles", len(rescued.Saved), 2)
	for _, saved := range rescued.Saved {
		w.follow(saved.Next)
	}
	history := w.Shell(w.Local, "git log -p -m --all") + w.follow("git -C "+strings.TrimSuffix(string(rescued.Saved[1].File), ".bundle")+" log -p --all")
	for _, word := range []string{"older-stash", "newer-stash", "on-a-branch", "in-a-worktree", "nested-commit"} {
		if !strings.Contains(history, "+"+word) {
			t.Errorf("%s did not come home", word)
		}
	}
	equal(t, "the workspace's status", w.Shell(w.Local, "git status --porcelain"), "")
}

func TestABranchNeedsOnlyAPull(t *testing.T) {
	t.Parallel()
	w := checkoutWorld(t)
	w.seed()
	w.Shell(w.Remote, "git branch side $(git commit-tree -p HEAD -m side HEAD^{tree})")
	w.follow(unpulledOf(w.fails(4, "needs_yes", "link", "forget"))[0].Next[0])
	equal(t, "the work after a pull", len(unpulledOf(w.Sow(0, "sprite", "destroy", box, "-n", "--json"))), 0)
	w.Sow(0, "rescue").Says("no work")
	w.fails(2, "bad_directory", "rescue", "inside")
}

func TestAnEphemeralSpriteStaysWithAStash(t *testing.T) {
	t.Parallel()
	w := checkoutWorld(t)
	stash := []string{"--", "sh", "-c", "echo work >a; git -c user.name=a -c user.email=a@b stash -q"}
	w.Sow(3, append([]string{"exec", "--ephemeral"}, stash...)...).Says("1 stash", "Kept the Sprite", " rescue")
	kept := w.sprites()
	equal(t, "Sprites", len(kept), 1)
	w.Sow(0, append([]string{"exec", "--ephemeral", "--yes"}, stash...)...).Says("Not pulled: 1 stash", "Destroyed")
	if !slices.Equal(w.sprites(), kept) {
		t.Errorf("--yes left %v", w.sprites())
	}
}

func TestForgettingALinkToARemoteThatIsGoneNeedsConsent(t *testing.T) {
	t.Parallel()
	w := newWorld(t, e2e.Files{"a": "1"})
	w.seed()
	e2e.Must(t, w.sim.Client.Destroy(t.Context(), box))
	w.fails(4, "needs_yes", "link", "forget").Says("there is no Sprite")
	w.Sow(0, "link", "forget", "--yes").Says("Forgot")
}

func TestFilesThatNoPullBringsAreNamedAndCanBeRescued(t *testing.T) {
	t.Parallel()
	w := newWorld(t, e2e.Files{"a": "1", ".gitignore": ".env\n"})
	w.seed()
	w.Remote.Write(e2e.Files{"a": "the agent's"})
	w.Local.Write(e2e.Files{"a": "mine"})
	w.Sow(3, "pull")
	w.Sow(0, "resolve", "--local", "a")
	w.Sow(0, "push")
	w.Remote.Write(e2e.Files{"a": "never seen here", ".env": "KEY=made there"})
	write := w.Command("write", "a")
	write.Stdin = strings.NewReader("mine")
	e2e.Run(t, write).Exits(0)

	steps := unpulledOf(w.fails(4, "needs_yes", "sprite", "destroy", box).Says("replaced versions of a", "withheld .env"))[0].Next
	equal(t, "steps", len(steps), 1)
	var contents []string
	for _, saved := range e2e.Result[pullback.Rescued](e2e.Output{TB: t, Stdout: w.follow(steps[0] + " --json")}).Saved {
		contents = append(contents, read(e2e.Tree{}, string(saved.File)))
	}
	if !slices.Contains(contents, "never seen here") || !slices.Contains(contents, "KEY=made there") {
		t.Errorf("rescued %q", contents)
	}
	if again := w.Sow(0, "sprite", "destroy", box, "-n").Stdout; strings.Contains(again, "replaced versions") {
		t.Errorf("after the rescue: %s", again)
	}
}

func TestWorkOnASideThatIsApartIsNamedUntilItIsJoined(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string][]string{"fork": {"--fork"}, "mirror": nil} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := checkoutWorld(t)
			w.Local.Write(e2e.Files{"mine": "uncommitted"})
			w.seed(flags...)
			equal(t, "the work at first", len(unpulledOf(w.Sow(0, "sprite", "destroy", box, "-n", "--json"))), 0)
			w.Shell(w.Local, "git branch task")
			w.Shell(w.Remote, "git checkout -qb task; echo committed >a; git commit -qm task a; echo loose >b")
			work := unpulledOf(w.fails(4, "needs_yes", "sprite", "destroy", box))[0]
			if !slices.Equal(work.Paths, []link.Path{"a", "b"}) || !work.Git || work.Unknown != "" {
				t.Errorf("got %+v", work)
			}
			for _, step := range work.Next {
				w.follow(step)
			}
			equal(t, "the files", read(w.Local, "a")+read(w.Local, "b"), "committed\nloose\n")
			if left := unpulledOf(w.Sow(0, "sprite", "destroy", box, "-n", "--json")); len(left) > 0 {
				t.Errorf("%q left %+v", work.Next, left)
			}
			w.Remote.Write(e2e.Files{".env": "KEY=made there"})
			w.fails(4, "needs_yes", "sprite", "destroy", box).Says("withheld .env")
		})
	}
}

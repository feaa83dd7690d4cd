package git_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/sow/sow/internal/test/e2e"
)

// otherCase makes a clean checkout whose disk has A, DIR and DIR/C, where its index has a, dir and dir/c.
const otherCase = "commit a 1; commit b 1; commit dir/c 1; commit dir/.env 1; mv a A; mv dir/c dir/C; mv dir DIR"

const names = "find . -name .git -prune -o -name .sow -prune -o -type f -printf '%P\n' | LC_ALL=C sort | xargs"

func TestLetterCaseTravelsAsGitSpellsIt(t *testing.T) {
	w := onAMac(t, otherCase+"; echo 1 | tee DIR/New > DIR/Private")
	w.seed(0, "--exclude", "DIR/Private")
	w.equal(w.there("git status --porcelain"), "?? dir/New")
	w.settled()

	w.here("echo 2 > A")
	w.there("echo 2 > dir/c; echo 2 > dir/theirs")
	w.Sow(0, "pull")
	w.Sow(0, "push")
	w.equal(w.here("cat DIR/C DIR/theirs"), "2\n2")
	w.equal(w.there("git status --porcelain | xargs"), "M a M dir/c ?? dir/New ?? dir/theirs")

	w.here("git commit -qam edits; git mv a A.new; git mv A.new A; git mv b B; git commit -qm renames")
	w.Sow(0, "push")
	w.equal(w.there(names), "A B dir/.env dir/New dir/c dir/theirs")
	w.equal(w.there("git status --porcelain -uno"), "")
}

func TestARenameByCaseIsNotPushedBack(t *testing.T) {
	const before, after = "a b dir/c", "A B DIR/c"
	const tree = "commit a 1; commit b 1; commit dir/c 1; mv a A; "
	for name, c := range map[string]struct{ here, there string }{
		"unstaged":           {tree, "mv a A; mv b B; mv dir DIR; echo 2 | tee A B > DIR/c"},
		"committed":          {tree, "git mv a A; git mv b B; git mv dir DIR; git commit -qm renames"},
		"to the disk's case": {tree + "mv dir DIR", "mv a A; mv b B; mv dir DIR"},
	} {
		t.Run(name, func(t *testing.T) {
			w := onAMac(t, c.here)
			w.seed(0)
			w.there(c.there)
			w.Sow(0, "pull")
			w.settled()
			w.Sow(0, "undo")
			w.equal(w.here(names+"; cat a b dir/c | xargs"), before+"\n1 1 1")
			if toPush := w.status().ToPush; len(toPush) > 0 {
				t.Errorf("after the undo, a push would send %v", toPush)
			}
			w.Sow(0, "pull")
			w.Sow(0, "push")
			w.equal(w.here(names), after)
			w.Remote.Is(w.Local.Files())
		})
	}
}

// The first release sent the disk's spelling, as this one does without core.ignoreCase.
func TestALinkKeepsTheCaseThatItHasSent(t *testing.T) {
	w := onAMac(t, "commit a 1; commit dir/c 1; mv a A; mv dir DIR; git config core.ignoreCase false")
	w.seed(0)
	w.here("git config core.ignoreCase true")
	other := e2e.Tree{TB: t, Root: w.Dir + "/other"}
	w.Sow(0, "seed", ".", other.Root, "--name", "other")
	for _, name := range []string{"box", "other", "box"} {
		w.Sow(0, "push", "--target", name)
	}
	w.equal(w.there(names), "A DIR/c")
	w.equal(w.in(other, names), "a dir/c")

	w.here("mv A t; mv t a; mv DIR t; mv t dir")
	w.Sow(0, "push", "--target", "box")
	w.equal(w.there("git status --porcelain"), "")
}

func TestAPullDoesNotUndoALocalGitMvByCase(t *testing.T) {
	w := onAMac(t, "commit a 1; commit b 1")
	w.seed(0)
	w.here("git mv a A")
	w.there("rm a")
	w.Sow(0, "pull")
	w.equal(w.here(names), "A b")
}

func TestAWatchFollowsANameThatTheDiskSpellsOtherwise(t *testing.T) {
	w := onAMac(t, otherCase)
	w.seed(0)
	watch := w.Command("watch")
	e2e.Must(t, watch.Start())
	defer func() {
		_ = watch.Process.Signal(os.Interrupt)
		_ = watch.Wait()
	}()
	await := func(side func(string) string, script, want string) {
		t.Helper()
		for deadline := time.Now().Add(time.Minute); !strings.Contains(side(script+" 2>&1 || true"), want); time.Sleep(20 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("%s never gave %q", script, want)
			}
		}
	}
	for _, text := range []string{"first", "second"} {
		w.here("echo " + text + " | tee A > DIR/C")
		await(w.there, "cat a dir/c", text+"\n"+text)
	}
	w.there("mv b B; echo renamed > B")
	await(w.here, "cat B", "renamed")
	w.here("echo third > B")
	await(w.there, "cat B", "third")
	w.equal(w.there(names), "B a dir/.env dir/c")
}

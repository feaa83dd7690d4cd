package sprites_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/sow/sow/internal/test/e2e"
	"github.com/sow/sow/internal/test/testenv"
	"github.com/sow/sow/link"
	"github.com/sow/sow/transport/sprite"
)

func TestOnlyOurSpritesAreListedRestoredAndDestroyed(t *testing.T) {
	t.Parallel()
	w := newWorld(t, e2e.Files{"a": "1"})
	_, err := w.sim.Client.Create(t.Context(), sprite.Spec{Name: box, Labels: []string{"sow"}})
	e2e.Must(t, err)
	theirs := w.seed("--checkpoint").Sprite
	equal(t, "owned", theirs.Owned, false)
	w.Sow(0, "sprite", "list", "--json").Says(`"sprites":[]`)
	w.fails(4, "sprite_not_owned", "sprite", "destroy", box, "--yes")
	w.fails(4, "sprite_not_owned", "checkpoint", "restore", theirs.Checkpoint, "--yes")
	w.Sow(4, "lane", "bake", box, "--yes")
	w.Remote.Is(w.Local.Files())

	w.Sow(0, "seed", ".", "sprite://ours")
	listed := e2e.Result[struct{ Sprites []sprite.Info }](w.Sow(0, "sprite", "list", "--json")).Sprites
	if len(listed) != 1 || listed[0].Name != "ours" {
		t.Errorf("listed %+v", listed)
	}
	w.Sow(0, "sprite", "destroy", "sprite://ours", "--yes")
	w.fails(1, "sprite_not_found", "sprite", "destroy", "ours", "--yes")
	// The link to what was destroyed is passed over.
	w.Sow(0, "push").Says(target)
}

func TestDestroyNamesUnpulledWorkFirst(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "git")
	w := newWorld(t, e2e.Files{"a": "1"})
	w.Shell(w.Local, "git init -q; git add a; git commit -qm one")
	w.seed()
	w.Shell(w.Remote, "git commit -q --allow-empty -m two")
	w.Remote.Write(e2e.Files{"precious": "work", ".envrc": "held"})
	// It is found from any directory.
	w.fails(4, "needs_yes", "-C", w.Dir, "sprite", "destroy", box).Says("precious", ".envrc", "1 commit on")
	unpulled := e2e.Result[struct{ Unpulled []link.Unpulled }](w.Sow(0, "sprite", "destroy", box, "-n", "--json")).Unpulled
	if len(unpulled) != 1 || !slices.Contains(unpulled[0].Paths, "precious") || !unpulled[0].Git || len(w.sprites()) != 1 {
		t.Fatalf("a dry run gave %+v, and left %v", unpulled, w.sprites())
	}
	w.Sow(0, "sprite", "destroy", box, "--yes").Says("Not pulled: ", "precious", "Destroyed")
	equal(t, "Sprites", len(w.sprites()), 0)
	w.fails(1, "sprite_not_found", "pull").Says("sow seed")
	w.Local.Is(e2e.Files{"a": "1"})
}

func TestAfterARestoreAPullRevertsNothingAndAPushRepairs(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "git")
	w := newWorld(t, e2e.Files{"edited": "1", "deleted": "1", "theirs": "1"})
	w.Shell(w.Local, "git init -q; git add .; git commit -qm one")
	w.seed()
	w.Sow(0, "checkpoint", "create", "--dry-run")
	equal(t, "checkpoints after a dry run", len(w.checkpoints()), 0)
	id := e2e.Result[struct{ Checkpoint struct{ ID string } }](w.Sow(0, "checkpoint", "create", "-m", "early \x1b[2J", "--json")).Checkpoint.ID
	if listed := w.Sow(0, "-C", w.Dir, "checkpoint", "list", "--sprite", box).Says(id, "early"); strings.Contains(listed.Stdout, "\x1b") {
		t.Errorf("a comment steers the terminal: %q", listed.Stdout)
	}
	w.Local.Write(e2e.Files{"edited": "2", "added": "2"})
	w.Shell(w.Local, "rm deleted; git add -A; git commit -qm two")
	w.Sow(0, "push")
	w.Remote.Write(e2e.Files{"theirs": "2"})
	w.Sow(0, "pull")
	want := w.Local.Files()
	w.Remote.Write(e2e.Files{"precious": "work"})
	w.fails(2, "no_checkpoint", "checkpoint", "restore", "v99", "--yes")
	w.fails(4, "needs_yes", "checkpoint", "restore", id).Says("precious")
	w.Sow(0, "checkpoint", "restore", id, "--dry-run")
	equal(t, "the work", read(w.Remote, "precious"), "work")

	for _, restore := range []func(){
		func() { w.Sow(0, "checkpoint", "restore", id, "--yes") },
		func() { e2e.Must(t, w.sim.Client.Restore(t.Context(), box, id)) },
	} {
		restore()
		w.Remote.Is(e2e.Files{"edited": "1", "deleted": "1", "theirs": "1"})
		w.Sow(0, "pull")
		w.Local.Is(want)
		w.Sow(0, "push")
		w.Remote.Is(want)
		for _, side := range []e2e.Tree{w.Local, w.Remote} {
			equal(t, "the history", w.Shell(side, "git log --format=%s"), "two\none\n")
		}
	}
}

type ephemeral struct {
	Sprite struct {
		Name, Link, Kept string
		Destroyed        bool
	}
}

func TestAnEphemeralSpriteGoesOnceItsWorkIsHome(t *testing.T) {
	t.Parallel()
	w := newWorld(t, e2e.Files{"a": "1"})
	w.Sow(0, "seed", ".", w.Dir+"/plain")
	w.Sow(0, "exec", "--ephemeral", "-n", "--", "true").Says("Would run")
	equal(t, "the output", w.Sow(0, "exec", "--ephemeral", "--setup", "echo noise", "--", "cat", "a").Stdout, "1")
	equal(t, "links", strings.Count(w.Sow(0, "link", "list").Stdout, "\n"), 1)

	fate := e2e.Result[ephemeral](w.Sow(5, "exec", "--ephemeral", "--json", "--", "sh", "-c", "printf 2 >a; exit 5")).Sprite
	if !fate.Destroyed || len(w.sprites()) != 0 {
		t.Fatalf("got %+v, and the Sprites %v", fate, w.sprites())
	}
	w.Local.Is(e2e.Files{"a": "2"})
	w.Sow(0, "undo", "--target", fate.Link)
	w.Local.Is(e2e.Files{"a": "1"})
	w.Sow(0, "push").Says("plain")
	w.fails(125, "usage", "exec", "--setup", "true", "--", "true")
}

func TestAnEphemeralSpriteStaysWhileItHoldsWork(t *testing.T) {
	t.Parallel()
	w := newWorld(t, e2e.Files{"a": "1"})
	fate := e2e.Result[ephemeral](w.Sow(3, "exec", "--ephemeral", "--json", "--", "sh", "-c", "echo held >.envrc")).Sprite
	if fate.Destroyed || fate.Kept == "" || !slices.Equal(w.sprites(), []string{fate.Name}) {
		t.Fatalf("got %+v, and the Sprites %v", fate, w.sprites())
	}
	w.Sow(0, "resolve", "--remote", ".envrc", "--target", fate.Link)
	equal(t, "the held file", read(w.Local, ".envrc"), "held\n")
	w.Sow(125, "exec", "--ephemeral", "--setup", "false", "--", "true").Says("Kept the Sprite", "sow sprite destroy")
}

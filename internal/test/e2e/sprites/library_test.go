package sprites_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sow/sow/internal/test/e2e"
	"github.com/sow/sow/link"
	"github.com/sow/sow/pullback"
	"github.com/sow/sow/seed"
	"github.com/sow/sow/seed/sprites"
)

func wantCode(t *testing.T, err error, code string) {
	t.Helper()
	if e, ok := errors.AsType[*link.Error](err); !ok || e.Code != code {
		t.Fatalf("got %v, want %s", err, code)
	}
}

func TestTheLibraryWithCredentialsAsOptions(t *testing.T) {
	t.Parallel()
	w, ctx := newWorld(t, e2e.Files{"a": "1"}), t.Context()
	o := seed.LinkOptions{Dir: w.Local.Root, StateDir: w.State, Credentials: link.Credentials{Token: w.sim.Token, APIURL: w.sim.URL}}
	if strings.Contains(fmt.Sprintf("%+v", o), w.sim.Token) {
		t.Error("printing the options shows the token")
	}
	leaky := o
	leaky.Settings.Setup = "echo " + w.sim.Token
	_, err := seed.Join(leaky, target)
	wantCode(t, err, "token_in_setup")

	command := pullback.RunOptions{ExecOptions: seed.ExecOptions{Args: []string{"sh", "-c", "printf 2 >a"}}}
	ran, err := sprites.RunEphemeral(ctx, o, sprites.EphemeralOptions{RunOptions: command})
	if err != nil || !ran.Sprite.Destroyed {
		t.Fatalf("got %+v and %v", ran.Sprite, err)
	}
	w.Local.Is(e2e.Files{"a": "2"})

	l, err := seed.Join(o, target)
	e2e.Must(t, err)
	defer l.Close()
	_, err = seed.Seed(ctx, l, seed.Options{})
	e2e.Must(t, err)
	s, err := sprites.Of(l)
	e2e.Must(t, err)
	auto, err := w.sim.AutoCheckpoint(box)
	e2e.Must(t, err)
	w.Remote.Write(e2e.Files{"precious": "work"})
	refused, err := s.Restore(ctx, auto, link.DiscardOptions{})
	wantCode(t, err, link.CodeNeedsYes)
	if !slices.Equal(refused.Unpulled[0].Paths, []link.Path{"precious"}) {
		t.Errorf("got %+v", refused)
	}
	_, err = s.Restore(ctx, auto, link.DiscardOptions{Confirm: func(question string) bool { return strings.Contains(question, "precious") }})
	e2e.Must(t, err)
	w.Remote.Is(e2e.Files{"a": "2"})

	_, err = s.Destroy(ctx, link.DiscardOptions{Yes: true})
	e2e.Must(t, err)
	if left, err := sprites.List(ctx, o); err != nil || len(left) > 0 {
		t.Errorf("got %v and %v", left, err)
	}
	lacks(t, w.State, w.sim.Token)
	lacks(t, w.State, w.sim.URL)
}

func TestNoSpriteIsCreatedWithoutAnAgentForIt(t *testing.T) {
	t.Parallel()
	w := newWorld(t, e2e.Files{"a": "1"})
	// This test's own executable is no agent, and with a cache that is a file, none can be built.
	state := t.TempDir()
	e2e.Must(t, os.WriteFile(filepath.Join(state, "cache"), nil, 0o600))
	l, err := seed.Join(seed.LinkOptions{Dir: w.Local.Root, StateDir: state, Credentials: link.Credentials{Token: w.sim.Token, APIURL: w.sim.URL}}, target)
	e2e.Must(t, err)
	defer l.Close()
	_, err = seed.Seed(t.Context(), l, seed.Options{})
	wantCode(t, err, "no_agent")
	equal(t, "Sprites", len(w.sprites()), 0)
}

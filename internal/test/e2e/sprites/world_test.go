// Package sprites_test runs the built command against the Sprites simulator.
package sprites_test

import (
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sow/sow/internal/test/e2e"
	"github.com/sow/sow/internal/test/spritesim"
	"github.com/sow/sow/internal/test/spritesim/simtest"
	"github.com/sow/sow/link"
	"github.com/sow/sow/transport/sprite"
)

func TestMain(m *testing.M) { os.Exit(e2e.Main(m)) }

const (
	box    = "box"
	target = "sprite://" + box
)

// world has a simulator, and its Remote is the workspace of the Sprite box.
type world struct {
	*e2e.World
	sim simtest.Sim
	// home is /home/sprite on box.
	home e2e.Tree
}

func newWorld(t *testing.T, files e2e.Files) *world {
	t.Helper()
	return newWorldWith(t, files, spritesim.Options{})
}

func newWorldWith(t *testing.T, files e2e.Files, service spritesim.Options) *world {
	t.Helper()
	w := &world{World: e2e.New(t, files), sim: simtest.StartWith(t, service)}
	w.Env = append(w.Env, "SPRITES_API_URL="+w.sim.URL, "SPRITES_TOKEN="+w.sim.Token)
	w.home = e2e.Tree{TB: t, Root: w.sim.Home(box)}
	w.Remote.Root = w.home.Path("workspace")
	// All worlds share the compressed agent.
	cache := filepath.Join(e2e.BinDir, "cache")
	e2e.Must(t, os.MkdirAll(cache, 0o700))
	e2e.Must(t, os.MkdirAll(w.State, 0o700))
	e2e.Must(t, os.Symlink(cache, filepath.Join(w.State, "cache")))
	return w
}

func (w *world) seed(flags ...string) link.Result {
	w.Helper()
	return e2e.Result[link.Result](w.Sow(0, append([]string{"seed", ".", target, "--json"}, flags...)...))
}

// fails runs sow with --json, and checks its exit code and its error's.
func (w *world) fails(exit int, code string, args ...string) e2e.Output {
	w.Helper()
	out := w.Sow(exit, append([]string{"--json"}, args...)...)
	var envelope struct{ Error struct{ Code, Next string } }
	e2e.Must(w, json.Unmarshal([]byte(out.Stdout), &envelope))
	if envelope.Error.Code != code || envelope.Error.Next == "" {
		w.Fatalf("%q: want the error %s and a next step, got %s", args, code, out.Stdout)
	}
	return out
}

func (w *world) checkpoints() []sprite.Checkpoint {
	w.Helper()
	list, err := w.sim.Client.Checkpoints(w.Context(), box)
	e2e.Must(w, err)
	return list
}

func (w *world) sprites() []string {
	w.Helper()
	names, err := w.sim.Client.List(w.Context(), "")
	e2e.Must(w, err)
	return names
}

// read returns a file's content, or "" if it is missing.
func read(tree e2e.Tree, name string) string {
	data, _ := os.ReadFile(tree.Path(name))
	return string(data)
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("never happened: " + what)
		}
	}
}

// lacks fails the test if any file below root holds text.
func lacks(t testing.TB, root, text string) {
	t.Helper()
	e2e.Must(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && strings.Contains(read(e2e.Tree{}, path), text) {
			t.Errorf("%s holds %q", path, text)
		}
		return err
	}))
}

// killed runs sow, and kills it at the given request to the service.
func (w *world) killed(at simtest.Kill, args ...string) {
	w.Helper()
	cmd, started := w.Command(args...), make(chan struct{})
	w.sim.SetHook(func(r spritesim.Request) spritesim.Action {
		action := at.Action(r)
		if <-started; action == spritesim.Fail {
			_ = cmd.Process.Kill()
		}
		return action
	})
	defer w.sim.SetHook(nil)
	err := cmd.Start()
	close(started)
	e2e.Must(w, err)
	if cmd.Wait() == nil {
		w.Fatalf("%q succeeded, although it was killed at %+v", args, at)
	}
}

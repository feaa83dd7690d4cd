package sprites_test

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/sprites"
	"github.com/sow/sow/internal/test/check"
	"github.com/sow/sow/internal/test/spritesim"
	"github.com/sow/sow/internal/test/spritesim/simtest"
	"github.com/sow/sow/transport/sprite"
)

func TestMain(m *testing.M) {
	_ = os.Unsetenv("SOW_INSTANCE_ID")
	m.Run()
}

var must = check.Must

func open(t *testing.T, client *sprite.Client, dir string) *sprites.Manager {
	t.Helper()
	m, err := sprites.Open(client, dir)
	must(t, err)
	return m
}

func hold(t *testing.T, m *sprites.Manager, name string) *sprites.Held {
	t.Helper()
	held, err := m.Lock(t.Context(), name)
	must(t, err)
	t.Cleanup(held.Unlock)
	return held
}

func sharedName(dir string) (string, error) {
	m, err := sprites.Open(nil, dir)
	if err != nil {
		return "", err
	}
	return m.Name("", sprites.ScopeShared, "")
}

func TestInstallationID(t *testing.T) {
	name := func(dir string) string {
		name, err := sharedName(dir)
		if err != nil {
			t.Error(err)
		}
		return name
	}
	dir := t.TempDir()
	var racers sync.WaitGroup
	var names [8]string
	for i := range names {
		racers.Go(func() { names[i] = name(dir) })
	}
	racers.Wait()
	for _, got := range names {
		if got != name(dir) {
			t.Fatalf("first runs disagree: %q", names)
		}
	}
	if name(t.TempDir()) == names[0] {
		t.Error("two installations share a name")
	}
	must(t, os.WriteFile(filepath.Join(dir, "instance-id"), []byte("\ufeffgiven\r\n"), 0o600))
	fromFile := name(dir)
	t.Setenv("SOW_INSTANCE_ID", "given")
	if got := name(t.TempDir()); got != fromFile {
		t.Errorf("one id gives %s and %s", got, fromFile)
	}
}

func TestNamesAreValidAndDistinct(t *testing.T) {
	m, seen := open(t, nil, t.TempDir()), map[string]bool{}
	long := strings.Repeat("k", 300)
	for _, prefix := range []string{"", "team-", strings.Repeat("p", 32)} {
		for _, scope := range []sprites.Scope{sprites.ScopeAgent, sprites.ScopeSession, sprites.ScopeShared} {
			for _, key := range []string{"main", "Main", "a/b", "a-b", "日本", "中国", "\xff", "\xfe", long + "1", long + "2"} {
				name, err := m.Name(prefix, scope, key)
				must(t, err)
				if sprite.ValidateName(name) != nil || seen[name] || !strings.HasPrefix(name, prefix) {
					t.Errorf("%q, %s and %.20q give %q", prefix, scope, key, name)
				}
				seen[name] = true
			}
		}
	}
	for _, bad := range [][3]string{{"Team", "shared", ""}, {"", "global", "k"}, {"", "agent", " "}} {
		if _, err := m.Name(bad[0], sprites.Scope(bad[1]), bad[2]); err == nil || fault.From(err).Class != fault.Usage {
			t.Errorf("%q: got %v", bad, err)
		}
	}
}

func TestOnlyOurSpritesAreListedRestoredOrDestroyed(t *testing.T) {
	t.Parallel()
	ctx, sim := t.Context(), simtest.Start(t, 0, "unlabelled")
	us, them := open(t, sim.Client, t.TempDir()), open(t, sim.Client, t.TempDir())
	ours := hold(t, us, "ours")
	for _, held := range []*sprites.Held{ours, hold(t, them, "theirs")} {
		if got, err := held.Ensure(ctx, sprites.Settings{}); err != nil || !got.Created || !got.Owned {
			t.Fatalf("got %+v and %v", got, err)
		}
	}
	info, err := ours.RequireOwned(ctx)
	must(t, err)
	_, err = sim.Client.Create(ctx, sprite.Spec{Name: "half", Labels: info.Labels[1:]})
	must(t, err)

	for _, name := range []string{"unlabelled", "theirs", "half"} {
		held := hold(t, us, name)
		if got, err := held.Ensure(ctx, sprites.Settings{}); err != nil || got.Created || got.Owned {
			t.Fatalf("%s: got %+v and %v", name, got, err)
		}
		checkpoint, err := held.Checkpoint(ctx, "")
		must(t, err)
		for _, err := range []error{held.Restore(ctx, checkpoint.ID), held.Destroy(ctx)} {
			if !fault.Is(err, sprites.CodeNotOwned) || fault.From(err).Class != fault.Refused {
				t.Errorf("%s: got %v", name, err)
			}
		}
	}
	if list, err := us.List(ctx); err != nil || len(list) != 1 || list[0].Name != "ours" {
		t.Errorf("got %+v and %v", list, err)
	}
	must(t, ours.Destroy(ctx))
	if names, err := sim.Client.List(ctx, ""); err != nil || len(names) != 3 {
		t.Errorf("got %q and %v", names, err)
	}
}

func TestASpriteCreatedMeanwhileIsNotAdopted(t *testing.T) {
	t.Parallel()
	sim := simtest.Start(t, 0)
	sim.SetHook(func(r spritesim.Request) spritesim.Action {
		if r.N == 2 {
			_, _ = sim.Client.Create(t.Context(), sprite.Spec{Name: "box"})
		}
		return spritesim.Pass
	})
	got, err := hold(t, open(t, sim.Client, t.TempDir()), "box").Ensure(t.Context(), sprites.Settings{})
	if err != nil || got.Created || got.Owned || got.ID == "" {
		t.Errorf("got %+v and %v", got, err)
	}
}

func TestBadSettingsCreateNothing(t *testing.T) {
	held := hold(t, open(t, nil, t.TempDir()), "box")
	for _, settings := range []sprites.Settings{
		{Labels: []string{"sow-install-0123"}},
		{Policy: sprites.Policy{Privileges: &sprite.PrivilegePolicy{Profile: "root"}}},
		{Policy: sprites.Policy{Network: &sprite.NetworkPolicy{Rules: []sprite.NetworkRule{{Domain: "https://example.com", Action: "allow"}}}}},
	} {
		if _, err := held.Ensure(t.Context(), settings); err == nil || fault.From(err).Class != fault.Usage {
			t.Errorf("%+v: got %v", settings, err)
		}
	}
}

func TestLockExcludes(t *testing.T) {
	dir := t.TempDir()
	held, other := hold(t, open(t, nil, dir), "box"), open(t, nil, dir)
	if _, err := other.TryLock("box"); !fault.Is(err, sprites.CodeBusy) {
		t.Fatalf("got %v", err)
	}
	hold(t, other, "another")
	go held.Unlock()
	hold(t, other, "box")
}

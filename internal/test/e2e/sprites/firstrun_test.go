package sprites_test

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/sow/sow/internal/test/e2e"
	"github.com/sow/sow/internal/test/spritesim"
	"github.com/sow/sow/internal/test/spritesim/simtest"
	"github.com/sow/sow/link"
	"github.com/sow/sow/seed"
	"github.com/sow/sow/transport/sprite"
)

var (
	project  = e2e.Files{"main.c": "int main;\n", ".env": "KEY=hunter2\n"}
	firstRun = []string{
		"seed", ".", target, "--setup", `echo "$WORD" >>~/runs`, "--setup-env", "WORD=it's $x",
		"--secret", ".env", "--checkpoint", "--allow-domain", "example.com", "--privileges", "minimal",
	}
)

// finished checks all that firstRun promises.
func (w *world) finished() {
	w.Helper()
	w.Remote.Is(project)
	equal(w, "the setup's runs", read(w.home, "runs"), "it's $x\n")
	network, _ := w.sim.Client.NetworkPolicy(w.Context(), box)
	privileges, _ := w.sim.Client.PrivilegePolicy(w.Context(), box)
	equal(w, "the policy", fmt.Sprint(network.Rules, privileges.Profile), "[{example.com allow }]minimal")
	equal(w, "checkpoints", len(w.checkpoints()), 1)
	e2e.Must(w, w.sim.Client.Restore(w.Context(), box, w.checkpoints()[0].ID))
	w.Remote.Is(e2e.Files{"main.c": project["main.c"]})
	equal(w, "the setup's runs in the checkpoint", read(w.home, "runs"), "it's $x\n")
	lacks(w, w.home.Root, "hunter2")
}

func TestFirstRunAndItsRepeat(t *testing.T) {
	t.Parallel()
	w := newWorld(t, project)
	w.Sow(0, append(firstRun, "--dry-run")...).Says("Would seed", "would create the Sprite", "would run the setup", "checkpoint")
	equal(t, "Sprites after a dry run", len(w.sprites()), 0)

	var first e2e.Output
	requests := w.sim.Record(func() { first = w.Sow(0, append(firstRun, "--json")...) })
	result := e2e.Result[link.Result](first)
	equal(t, "the Sprite", *result.Sprite, link.Machine{Name: box, Created: true, Owned: true, Checkpoint: w.checkpoints()[0].ID})
	equal(t, "setup", result.Setup, link.SetupRan)
	firstExec := slices.IndexFunc(requests, func(r spritesim.Request) bool { return strings.HasSuffix(r.URL.Path, "/exec") })
	if !strings.HasSuffix(requests[firstExec-1].URL.Path, "/policy/privileges") {
		t.Errorf("something ran before the policy was set: %v", requests)
	}

	w.Local.Write(e2e.Files{"new": "x"})
	again := w.seed()
	if again.Seeded || again.Added != 1 || again.Sprite.Created || again.Setup != link.SetupDone || again.Sprite.Checkpoint != result.Sprite.Checkpoint {
		t.Errorf("the repeat is not a push: %+v", again)
	}
	w.Local.Remove("new")
	w.Sow(0, "push")
	w.finished()
	w.Sow(0, "push")
	w.Remote.Is(project)

	w.Sow(0, "sprite", "destroy", box, "--yes")
	w.Sow(0, "seed", ".", target, "-n").Says("would create the Sprite", "Would seed")
	w.seed()
	w.finished()
}

func TestFirstRunFinishesAfterAKillAtEachStep(t *testing.T) {
	t.Parallel()
	whole := newWorld(t, project)
	simtest.Together(t, simtest.Kills(t, whole.sim.Record(func() { whole.Sow(0, firstRun...) })), func(t *testing.T, at simtest.Kill) {
		w := newWorld(t, project)
		w.killed(at, firstRun...)
		w.Sow(0, firstRun...)
		w.finished()
	})
}

func TestSetupThatIsKilledOrFailsRunsAgain(t *testing.T) {
	t.Parallel()
	w := newWorld(t, project)
	args := []string{"seed", ".", target, "--checkpoint", "--secret", ".env", "--setup",
		`echo run >>~/runs; test -e ~/mended && exit; echo broken; test -e ~/fail && exit 7; exec sleep 600`}
	cmd := w.Command(args...)
	e2e.Must(t, cmd.Start())
	eventually(t, "the setup starts", func() bool { return read(w.home, "runs") != "" })
	e2e.Must(t, cmd.Process.Kill())
	_ = cmd.Wait()
	w.fails(1, "setup_failed", append(args, "--setup-timeout", "1s")...).Says("ended after 1s")
	w.home.Write(e2e.Files{"fail": "", "runs": ""})
	w.fails(1, "setup_failed", args...).Says("status 7", "broken")
	equal(t, "checkpoints of a failed setup", len(w.checkpoints()), 0)
	equal(t, "the secret before the checkpoint", read(w.Remote, ".env"), "")

	// A push sends the secret, which the checkpoint still must not hold.
	w.Sow(0, "push")
	w.Remote.Is(project)
	w.home.Write(e2e.Files{"mended": ""})
	w.Sow(0, args...)
	w.Remote.Is(project)
	equal(t, "runs", read(w.home, "runs"), "run\nrun\n")
	w.Sow(0, "checkpoint", "restore", w.checkpoints()[0].ID, "--yes")
	lacks(t, w.home.Root, "hunter2")
}

func TestSeedsAtOnceDoEachStepOnce(t *testing.T) {
	t.Parallel()
	w := newWorld(t, project)
	var seeds sync.WaitGroup
	for range 3 {
		seeds.Go(func() {
			if out, err := w.Command(firstRun...).CombinedOutput(); err != nil {
				t.Errorf("%v: %s", err, out)
			}
		})
	}
	seeds.Wait()
	w.finished()
}

func TestSettingsFromTheFileAndFlagsOverThem(t *testing.T) {
	t.Parallel()
	w := newWorld(t, e2e.Files{"sow.toml": `
[setup]
command = 'echo "$A $B $C" >~/env'
env = { A = "$HOME", B = "file" }
[sprite]
checkpoint = true
labels = ["team"]
network = { deny = ["example.org"] }
`})
	w.fails(2, "no_variable", "seed", ".", target, "--setup-env", "C")
	equal(t, "Sprites after a bad request", len(w.sprites()), 0)
	w.Env = append(w.Env, "C=passed-on")
	w.seed("--setup-env", "B=flag", "--setup-env", "C", "--checkpoint=false")
	equal(t, "the environment", read(w.home, "env"), "$HOME flag passed-on\n")
	lacks(t, w.State, "passed-on")
	info, _ := w.sim.Client.Get(t.Context(), box)
	if !slices.Contains(info.Labels, "team") || len(w.checkpoints()) != 0 {
		t.Errorf("got %+v and %+v", info, w.checkpoints())
	}
	equal(t, "the denied domain resolves", w.sim.Resolves(box, "example.org"), false)
	equal(t, "another resolves", w.sim.Resolves(box, "example.com"), true)
}

func TestAProjectLoosensNoPolicyOfSomeoneElsesSprite(t *testing.T) {
	t.Parallel()
	w := newWorld(t, e2e.Files{"sow.toml": "[sprite]\nnetwork = { allow = [\"*\"] }\nprivileges = { profile = \"privileged\" }\n"})
	_, err := w.sim.Client.Create(t.Context(), sprite.Spec{Name: box})
	e2e.Must(t, err)
	e2e.Must(t, w.sim.Client.SetNetworkPolicy(t.Context(), box, sprite.NetworkPolicy{Rules: []sprite.NetworkRule{{Domain: "a.example", Action: "allow"}}}))
	policy := func() string {
		network, _ := w.sim.Client.NetworkPolicy(t.Context(), box)
		privileges, _ := w.sim.Client.PrivilegePolicy(t.Context(), box)
		return network.Rules[0].Domain + " " + privileges.Profile
	}
	w.Sow(0, "seed", ".", target).Says("does not change its network and privilege policy")
	equal(t, "the policy", policy(), "a.example ")
	w.seed("--allow-domain", "b.example")
	equal(t, "the policy", policy(), "b.example ")
}

func TestDerivedNames(t *testing.T) {
	t.Parallel()
	w := newWorld(t, e2e.Files{"a": "1"})
	derive := func(flags ...string) string {
		return e2e.Result[link.Result](w.Sow(0, append([]string{"seed", ".", "sprite://", "--json"}, flags...)...)).Sprite.Name
	}
	made := derive("--scope", "agent", "--scope-key", "Ada/1", "--name-prefix", "team")
	if !strings.HasPrefix(made, "team-agent-ada-1-") || !slices.Equal(w.sprites(), []string{made}) {
		t.Fatalf("derived %s, and made %v", made, w.sprites())
	}
	equal(t, "the same key's name", derive("--scope", "agent", "--scope-key", "Ada/1", "--name-prefix", "team", "-n"), made)
	w.Env = append(w.Env, "SOW_INSTANCE_ID=another")
	if derive("--scope", "agent", "--scope-key", "Ada/1", "--name-prefix", "team", "-n") == made {
		t.Error("two installations share a name")
	}
	w.fails(2, "bad_target", "seed", ".", "sprite://")
	w.fails(2, "missing_scope_key", "seed", ".", "sprite://", "--scope", "session")
	w.fails(2, "usage", "seed", ".", target, "--scope", "shared")
	w.fails(2, "bad_sprite_name", "seed", ".", "sprite://No_Good")
	w.fails(2, "bad_policy", "seed", ".", target, "--privileges", "root")
	w.fails(2, "not_a_sprite", "seed", ".", w.Dir+"/plain", "--checkpoint")
}

func TestSetupAndAccessOnEachKindOfTarget(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"directory", "shell", "sprite"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			files := e2e.Files{"src/a": "1", "run*": "#!/bin/sh\n"}
			w := newWorld(t, files)
			t.Cleanup(func() { _ = exec.Command("chmod", "-R", "u+w", w.Dir).Run() })
			link := func(access, dir string, flags ...string) e2e.Tree {
				remote := e2e.Tree{TB: t, Root: w.Dir + "/" + dir}
				args := []string{remote.Root}
				switch kind {
				case "shell":
					args = []string{"host:" + remote.Root, "--rsh", e2e.ShellRSH}
				case "sprite":
					args, remote.Root = []string{target}, w.home.Path(dir)
				}
				for range 2 {
					w.Sow(0, slices.Concat([]string{"seed", "."}, args, []string{"--name", access, "--access", access}, flags)...)
				}
				return remote
			}
			link("none", "workspace", "--setup", "echo ran >>log").Is(e2e.Files{"log": "ran\n"})
			w.fails(2, "no_pull", "pull", "--target", "none")

			readOnly := link("ro", "agent")
			readOnly.Is(files)
			w.Local.Write(e2e.Files{"src/a": "2", "src/deep/b": "3", "top": "4"})
			w.Local.Remove("run")
			w.Sow(0, "push", "--target", "ro")
			readOnly.Is(w.Local.Files())
			for _, name := range []string{".", "top", "src", "src/a", "src/deep", "src/deep/b"} {
				if info, err := os.Stat(readOnly.Path(name)); err != nil || info.Mode()&0o222 != 0 {
					t.Errorf("%s is writable, or missing: %v", name, err)
				}
			}
			w.fails(2, "no_pull", "pull", "--target", "ro")
		})
	}
}

func TestSetupRunsAgainInARefilledWorkspace(t *testing.T) {
	t.Parallel()
	w := e2e.New(t, e2e.Files{"a": "1", ".gitignore": "built\n"})
	args := []string{"seed", ".", w.Remote.Root, "--setup", "echo ran >>built"}
	w.Sow(0, args...)
	w.Remote.Remove("a", ".gitignore", "built")
	w.Sow(0, args...)
	w.Sow(0, "seed", ".", w.Remote.Root, "--setup", "echo other >>built")
	equal(t, "the runs", read(w.Remote, "built"), "ran\nother\n")
}

// The library is given the simulator through the process's environment, so this test runs alone.
func TestFirstRunThroughTheLibrary(t *testing.T) {
	w := newWorld(t, project)
	t.Setenv("SPRITES_API_URL", w.sim.URL)
	t.Setenv("SPRITES_TOKEN", w.sim.Token)
	l, err := seed.Join(seed.LinkOptions{Dir: w.Local.Root, StateDir: w.State, Settings: seed.Settings{
		Setup: `echo "$WORD" | tee -a ~/runs`, SetupEnv: []string{"WORD=it's $x"}, Secrets: []seed.Secret{{Local: ".env"}},
		Sprite: seed.SpriteSettings{Checkpoint: new(true), Network: seed.Network{Allow: []string{"example.com"}}, Privileges: seed.Privileges{Profile: "minimal"}},
	}}, target)
	e2e.Must(t, err)
	defer l.Close()
	var output strings.Builder
	result, err := seed.Seed(t.Context(), l, seed.Options{SetupOutput: &output})
	e2e.Must(t, err)
	if !result.Seeded || !result.Sprite.Created || output.String() != "it's $x\n" {
		t.Errorf("got %+v and %q", result, output.String())
	}
	w.finished()
}

func TestSetupAndTheCheckpointWaitForACompleteCopy(t *testing.T) {
	t.Parallel()
	w := newWorld(t, project)
	w.seed()
	w.Local.Write(e2e.Files{"main.c": "local"})
	w.Remote.Write(e2e.Files{"main.c": "remote"})
	w.Sow(3, firstRun...).Says("the setup command waits", "the checkpoint, and any secrets, wait")
	equal(t, "what ran or was sent", read(w.home, "runs")+read(w.Remote, ".env"), "")
	equal(t, "checkpoints", len(w.checkpoints()), 0)
}

func TestEachOfSeveralTargetsGetsItsFirstRun(t *testing.T) {
	t.Parallel()
	w := newWorld(t, project)
	w.Sow(0, slices.Insert(slices.Clone(firstRun), 2, "sprite://other")...)
	e2e.Tree{TB: t, Root: w.sim.Home("other") + "/workspace"}.Is(project)
	w.finished()
}

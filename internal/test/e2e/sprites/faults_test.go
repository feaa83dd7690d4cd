package sprites_test

import (
	"strings"
	"testing"

	"github.com/sow/sow/internal/test/check"
	"github.com/sow/sow/internal/test/e2e"
	"github.com/sow/sow/internal/test/spritesim"
	"github.com/sow/sow/internal/test/spritesim/simtest"
	"github.com/sow/sow/internal/test/testenv"
)

var noise = check.NoiseText

func TestEveryOperationSurvivesEachFault(t *testing.T) {
	t.Parallel()
	all := []spritesim.Faults{spritesim.Survivable}
	for fault := spritesim.Faults(1); fault < spritesim.Survivable; fault <<= 1 {
		all = append(all, fault)
	}
	simtest.Together(t, all, func(t *testing.T, faults spritesim.Faults) {
		size := 100 << 10
		if faults&spritesim.StdoutLoss != 0 {
			size = 3 << 20
		}
		w := newWorld(t, e2e.Files{"a": "1", "large": noise(1, size)})
		w.sim.SetFaults(faults)
		checkpoint := w.seed("--setup", "echo noise >&2", "--checkpoint").Sprite.Checkpoint
		w.Local.Write(e2e.Files{"a": "2"})
		w.Sow(0, "push")
		w.Remote.Is(w.Local.Files())
		made := noise(2, size)
		w.Remote.Write(e2e.Files{"made": made})
		w.Sow(0, "pull")
		w.Local.Is(w.Remote.Files())
		out := w.Sow(9, "exec", "--", "sh", "-c", "cat made; echo why >&2; exit 9")
		if out.Stdout != made || out.Stderr != "why\n" {
			t.Errorf("exec gave %d of %d bytes, and %q", len(out.Stdout), len(made), out.Stderr)
		}
		w.Sow(0, "checkpoint", "restore", checkpoint, "--yes")
		w.Sow(0, "push")
		w.Remote.Is(e2e.Files{"a": "2", "large": noise(1, size), "made": made})
	})
}

func TestAFailedCheckpointIsTakenByTheNextRun(t *testing.T) {
	t.Parallel()
	w := newWorld(t, project)
	w.sim.SetFaults(spritesim.CheckpointError)
	w.fails(1, "checkpoint_failed", firstRun...)
	equal(t, "the secret", read(w.Remote, ".env"), "")
	w.sim.SetFaults(0)
	w.Sow(0, firstRun...)
	w.finished()
}

func TestTimeoutsAndTheLimitAfterADisconnect(t *testing.T) {
	t.Parallel()
	w := newWorld(t, e2e.Files{"a": "1"})
	w.sim.SetHook(func(spritesim.Request) spritesim.Action { return spritesim.Hang })
	w.fails(1, "sprite_timeout", "seed", ".", target, "--request-timeout", "50ms", "--wake-timeout", "50ms")
	w.sim.SetHook(nil)
	w.seed("--max-run-after-disconnect", "42s")
	requests := w.sim.Record(func() { w.Sow(0, "push") })
	if len(requests) != 1 || !strings.Contains(requests[0].URL.RawQuery, "max_run_after_disconnect=42s") {
		t.Errorf("a push made the requests %v", requests)
	}
}

func TestKeepAwakeHoldsALeaseOnlyWhileConnected(t *testing.T) {
	t.Parallel()
	w := newWorld(t, e2e.Files{"a": "1"})
	w.seed()
	w.home.Write(e2e.Files{".local/bin/curl*": `#!/bin/sh
for word; do case $word in PUT | DELETE) echo $word >>~/leases ;; esac; done; printf 200`})
	w.Sow(0, "link", "edit", "--keep-awake")
	equal(t, "during the command", w.Sow(0, "exec", "--", "cat", "../leases").Stdout, "PUT\n")
	w.Sow(0, "push", "--keep-awake=false")
	equal(t, "afterwards", read(w.home, "leases"), "PUT\nDELETE\n")
}

func TestAFirstRunAndALaneOnEachUserland(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "git")
	for _, userland := range []spritesim.Userland{spritesim.Uutils, spritesim.Busybox} {
		t.Run(string(userland), func(t *testing.T) {
			t.Parallel()
			w := newWorldWith(t, project, spritesim.Options{Userland: userland})
			w.Sow(0, firstRun...)
			w.finished()
			w = newWorldWith(t, task, spritesim.Options{Userland: userland})
			w.Sow(0, bake...)
			w.prepared(w.Sow(0, prepare...))
		})
	}
}

package sprite_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sow/sow/internal/test/spritesim"
	"github.com/sow/sow/internal/test/spritesim/simtest"
	"github.com/sow/sow/transport/sprite"
)

func TestARestoreHasHappenedWhenItReturns(t *testing.T) {
	t.Parallel()
	sim := simtest.Start(t, spritesim.LateRestore, box)
	saved, err := sim.Client.CreateCheckpoint(t.Context(), box, "")
	must(t, err)
	for _, reply := range []string{"no verdict", "an early verdict"} {
		must(t, os.WriteFile(filepath.Join(sim.Home(box), "later"), nil, 0o644))
		must(t, sim.Client.Restore(t.Context(), box, saved.ID))
		if left, err := os.ReadDir(sim.Home(box)); err != nil || len(left) > 0 {
			t.Errorf("after a reply with %s, the disk has %v (%v)", reply, left, err)
		}
	}
	sim.SetFaults(spritesim.CheckpointError)
	wantCode(t, sim.Client.Restore(t.Context(), box, saved.ID), sprite.CodeCheckpoint)
	if left, _ := os.ReadDir(sim.Home(box)); len(left) > 0 {
		t.Errorf("a failed restore left %v", left)
	}
}

func TestADiskThatTakesNoMarkCanBeRestored(t *testing.T) {
	t.Parallel()
	sim := simtest.Start(t, 0, box)
	saved, err := sim.Client.CreateCheckpoint(t.Context(), box, "")
	must(t, err)
	must(t, os.Mkdir(filepath.Join(sim.Home(box), ".sow-restoring"), 0o755))
	must(t, sim.Client.Restore(t.Context(), box, saved.ID))
	if left, _ := os.ReadDir(sim.Home(box)); len(left) > 0 {
		t.Errorf("the disk has %v", left)
	}
}

func TestCheckpointsAreInTheOrderOfTheirIDs(t *testing.T) {
	t.Parallel()
	sim := simtest.Start(t, spritesim.OddLists, box)
	var want []string
	for i := range 11 {
		_, err := sim.Client.CreateCheckpoint(t.Context(), box, "")
		must(t, err)
		want = append(want, fmt.Sprintf("v%d", i))
	}
	auto, err := sim.AutoCheckpoint(box)
	must(t, err)
	ids := func(list []sprite.Checkpoint, err error) (ids []string) {
		must(t, err)
		for _, c := range list {
			ids = append(ids, c.ID)
		}
		return ids
	}
	if got := ids(sim.Client.Checkpoints(t.Context(), box)); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
	if got := ids(sim.Client.AllCheckpoints(t.Context(), box)); !slices.Equal(got, append([]string{auto}, want...)) {
		t.Errorf("with the automatic ones, got %q", got)
	}
}

func TestOddLists(t *testing.T) {
	t.Parallel()
	sim := simtest.Start(t, spritesim.OddLists, box)
	if names, err := sim.Client.List(t.Context(), ""); err != nil || !slices.Equal(names, []string{box}) {
		t.Errorf("got %q and %v", names, err)
	}
	client, err := sprite.New(sprite.Options{Getenv: sim.Getenv})
	must(t, err)
	started(t, client, "cat")
	for asker, own := range map[*sprite.Client]bool{client: true, sim.Client: false} {
		want := []sprite.Session{{Command: "sh", Active: true, Own: own}}
		if got, err := asker.Sessions(t.Context(), box); err != nil || !slices.Equal(got, want) {
			t.Errorf("got %+v and %v, want %+v", got, err, want)
		}
	}
}

func TestADetachedCommandIsNotActive(t *testing.T) {
	t.Parallel()
	sim := simtest.Start(t, 0, box)
	client, err := sprite.New(sprite.Options{Getenv: sim.Getenv, MaxRunAfterDisconnect: new(time.Duration(0))})
	must(t, err)
	must(t, started(t, client, "sleep 600").Close())
	eventually(t, "it is listed as inactive", func() bool {
		sessions, err := sim.Client.Sessions(t.Context(), box)
		return err == nil && len(sessions) == 1 && !sessions[0].Active
	})
}

func TestEachUserland(t *testing.T) {
	t.Parallel()
	for userland, program := range map[spritesim.Userland]string{spritesim.Uutils: "coreutils", spritesim.Busybox: "busybox"} {
		t.Run(string(userland), func(t *testing.T) {
			t.Parallel()
			client := simtest.StartWith(t, spritesim.Options{Userland: userland}, box).Client
			input := strings.Repeat("\x00\xff\r\n", 9000)
			out, err := client.Run(t.Context(), box, "readlink /proc/self/exe; cat", []byte(input))
			tool, echoed, _ := strings.Cut(string(out), "\n")
			if err != nil || !strings.Contains(tool, program) || echoed != input {
				t.Errorf("got %d bytes, %.40q, and %v", len(out), out, err)
			}
		})
	}
}

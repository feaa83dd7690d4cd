package sprites_test

import (
	"os"
	"strings"
	"testing"

	"github.com/sow/sow/internal/test/e2e"
	"github.com/sow/sow/internal/test/spritesim/simtest"
	"github.com/sow/sow/internal/test/testenv"
	"github.com/sow/sow/link"
	"github.com/sow/sow/transport/sprite"
)

var (
	task    = e2e.Files{"a": "1", "card.md": "Fix it."}
	bake    = []string{"lane", "bake", box, "--yes", "--setup", `echo "$TOOL" >tool`, "--setup-env", "TOOL=it's baked"}
	prepare = []string{"lane", "prepare", box, "--card", "card.md", "--yes", "--json"}
)

func laneWorld(t *testing.T) *world {
	testenv.Need(t, "git")
	return newWorld(t, task)
}

// prepared checks the lane of a prepare, and makes it the world's remote.
func (w *world) prepared(out e2e.Output) link.LaneReceipt {
	w.Helper()
	receipt := e2e.Result[struct{ Receipt link.LaneReceipt }](out).Receipt
	w.Remote.Root = w.home.Path(strings.TrimPrefix(receipt.WorkPath, sprite.Home))
	w.Remote.Is(w.Local.Files())
	equal(w, "the card", read(w.home, strings.TrimPrefix(receipt.CardPath, sprite.Home)), task["card.md"])
	equal(w, "the tool", read(w.home, "tool"), "it's baked\n")
	lanes, _ := os.ReadDir(w.home.Path("lanes"))
	equal(w, "lanes", len(lanes), 1)
	return receipt
}

func (w *world) laneStatus() link.LaneStatus {
	w.Helper()
	return e2e.Result[link.LaneStatus](w.Sow(0, "lane", "status", box, "--json"))
}

func TestALaneFromBakeToReset(t *testing.T) {
	t.Parallel()
	w := laneWorld(t)
	w.fails(4, "lane_no_baseline", prepare...)
	w.Sow(0, append(bake, "-n")...).Says("Would bake")
	equal(t, "Sprites after a dry run", len(w.sprites()), 0)
	w.Sow(0, bake...)
	first := w.prepared(w.Sow(0, prepare...))
	equal(t, "the lane", w.laneStatus().Lane, first.ID)

	w.Remote.Write(e2e.Files{"precious": "work"})
	w.fails(4, "needs_yes", "lane", "prepare", box, "--card", "card.md").Says("precious")
	w.fails(4, "needs_yes", "lane", "reset", box).Says("precious")
	w.Sow(0, append(prepare, "-n")...).Says("precious")
	w.Sow(0, "pull")
	equal(t, "the work", read(w.Local, "precious"), "work")

	failed := w.prepared(w.fails(1, "lane_setup_failed", append(prepare, "--setup", "exit 7")...))
	if failed.State != link.LaneSetupFailed || failed.ExitCode != 7 {
		t.Errorf("got %+v", failed)
	}
	// The new lane's link takes the old one's place.
	w.Sow(0, "push").Says(failed.ID)
	w.Sow(0, "lane", "reset", box, "--yes")
	if s := w.laneStatus(); s.Lane != "" || len(s.Receipts) != 2 {
		t.Errorf("after a reset: %+v", s)
	}
	w.home.Remove(".sow-lane")
	w.Sow(4, "lane", "status", box).Says("Not proven")
	w.fails(4, "lane_unproven", prepare...)
}

func TestBakeFinishesAfterAKillAtEachStep(t *testing.T) {
	t.Parallel()
	whole := laneWorld(t)
	simtest.Together(t, simtest.Kills(t, whole.sim.Record(func() { whole.Sow(0, bake...) })), func(t *testing.T, at simtest.Kill) {
		w := laneWorld(t)
		w.killed(at, bake...)
		w.Sow(0, bake...)
		if s := w.laneStatus(); !s.Proven || len(w.checkpoints()) != 1 || read(w.home, "tool") != "it's baked\n" {
			t.Errorf("ended with %+v and %+v", s, w.checkpoints())
		}
	})
}

func TestPrepareFinishesAfterAKillAtEachStep(t *testing.T) {
	t.Parallel()
	args := append(prepare, "--setup", "test -e a")
	w := laneWorld(t)
	w.Sow(0, bake...)
	w.Sow(0, args...)
	kills := simtest.Kills(t, w.sim.Record(func() { w.Sow(0, args...) }))
	for _, at := range kills {
		w.killed(at, args...)
		w.prepared(w.Sow(0, args...))
	}
	states := map[link.LaneState]int{}
	status := w.laneStatus()
	for _, r := range status.Receipts {
		states[r.State]++
	}
	if states[link.LanePrepared] != len(kills)+2 || states[link.LaneInterrupted] == 0 || len(states) != 2 {
		t.Errorf("%d kills left the receipts %v", len(kills), states)
	}
	w.Sow(0, "pull").Says(status.Lane)
}

package crash

import (
	"testing"

	"github.com/sow/sow/internal/test/e2e"
	"github.com/sow/sow/seed"
)

func TestGCShowsUndoDataAndKeepsWhatUndoNeeds(t *testing.T) {
	t.Parallel()
	w, before, after, _ := diverged(t)
	w.Sow(0, "pull")
	gc := func(flags ...string) (seed.Usage, int64) {
		t.Helper()
		c := e2e.Result[seed.Collection](w.Sow(0, append([]string{"gc", "--json"}, flags...)...))
		if len(c.Workspaces) != 1 || string(c.Workspaces[0].Root) != w.Local.Root {
			t.Fatalf("%+v", c)
		}
		return c.Workspaces[0], c.Freed
	}
	for _, flags := range [][]string{{"--dry-run", "--undo-older-than", "0", "--yes"}, {}, {"--undo-older-than", "1h", "--yes"}} {
		if usage, _ := gc(flags...); usage.Undoable != 1 || usage.Undo < int64(len(large)) {
			t.Errorf("%v left %+v", flags, usage)
		}
	}
	w.Sow(0, "undo")
	holds(w.Local, before)
	// This merges again, against a version that was in no baseline during the collection.
	w.agreeOn(after)
	if usage, freed := gc("--undo-older-than", "0", "--yes"); usage.Undoable != 0 || usage.Undo != 0 || freed < int64(len(large)) {
		t.Errorf("freed %d, and left %+v", freed, usage)
	}
	holds(w.Local, after)
}

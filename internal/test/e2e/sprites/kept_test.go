package sprites_test

import (
	"testing"

	"github.com/sow/sow/internal/test/e2e"
)

func TestTheFirstRunCheckpointHoldsNoKeptFile(t *testing.T) {
	t.Parallel()
	w := newWorld(t, project)
	w.seed()
	w.Remote.Write(e2e.Files{"main.c": "a discarded version"})
	w.Sow(0, "reset", "main.c")
	w.Sow(0, firstRun...)
	equal(t, "checkpoints", len(w.checkpoints()), 1)
	lacks(t, w.home.Root, "a discarded version")
	w.Sow(0, "restore", "main.c")
	equal(t, "the restored file", read(w.Local, "main.c"), "a discarded version")
}

package scenarios_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/sow/sow/internal/test/e2e"
)

// Each agent reads the index of every pack, so a pack for each would cost the square of their number.
func TestManyLocalTargetsShareOnePack(t *testing.T) {
	t.Parallel()
	w := e2e.New(t, files{"a": "1", "b": "2"})
	seed := []string{"seed", "."}
	for i := range 24 {
		seed = append(seed, fmt.Sprint(w.Dir, "/fleet/", i, "/ws"))
	}
	w.Sow(0, seed...)
	w.Local.Write(files{"a": "edited"})
	w.Sow(0, "push", "--all-targets")
	w.Sow(0, "status", "--all-targets")
	for _, root := range seed[2:] {
		e2e.Tree{TB: t, Root: root}.Is(files{"a": "edited", "b": "2"})
	}
	if packs, _ := filepath.Glob(w.State + "/remote/store/*.pack"); len(packs) != 1 {
		t.Errorf("the agents wrote %d packs", len(packs))
	}
}

package seed_test

import (
	"testing"

	"github.com/sow/sow/internal/test/e2e"
	"github.com/sow/sow/pullback"
	"github.com/sow/sow/seed"
)

func TestWhatARemoveOrARenameDisplacesCanBeRestored(t *testing.T) {
	l, local, remote := seeded(t, seed.LinkOptions{}, e2e.Files{"stays": ""})
	remote.Write(e2e.Files{"removed": "one", "dir/replaced": "two", "new": "three"})
	e2e.Must(t, seed.Remove(t.Context(), l, "removed", seed.RemoveOptions{}))
	e2e.Must(t, seed.Rename(t.Context(), l, "new", "dir/replaced", seed.RenameOptions{Replace: true}))
	remote.Is(e2e.Files{"stays": "", "dir/replaced": "three"})
	_, err := pullback.Restore(t.Context(), l, pullback.RestoreOptions{Paths: []string{"removed", "dir"}})
	e2e.Must(t, err)
	local.Is(e2e.Files{"stays": "", "removed": "one", "dir/replaced": "two"})
}

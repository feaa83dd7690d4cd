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

func TestWhatARecursiveRemoveTakesCanBeRestored(t *testing.T) {
	l, local, remote := seeded(t, seed.LinkOptions{}, e2e.Files{".gitignore": "*.o\n", "dir/synced": "one"})
	work := e2e.Files{"dir/synced": "edited", "dir/deep/new*": "two"}
	remote.Write(work)
	remote.Write(e2e.Files{"dir/built.o": "o", "dir/node_modules/x": "x", "dir/sub/.git/HEAD": "h", "dir/link": "-> synced"})
	e2e.Must(t, seed.Remove(t.Context(), l, "dir", seed.RemoveOptions{Recursive: true}))
	remote.Is(e2e.Files{".gitignore": "*.o\n"})
	_, err := pullback.Pull(t.Context(), l, pullback.Options{})
	e2e.Must(t, err)
	local.Is(remote.Files())
	_, err = pullback.Restore(t.Context(), l, pullback.RestoreOptions{Paths: []string{"dir"}, From: 2})
	e2e.Must(t, err)
	work[".gitignore"] = "*.o\n"
	local.Is(work)
}

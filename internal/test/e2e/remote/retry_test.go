package remote_test

import (
	"testing"

	"github.com/sow/sow/internal/test/e2e"
	"github.com/sow/sow/seed"
)

func TestAPushThatScansAgainSendsAllThatItFinds(t *testing.T) {
	t.Parallel()
	w := e2e.Seeded(t, files{"a": "1", "clash": "1"})
	w.Local.Write(files{"dir/new": "1", "clash": "ours"})
	w.Remote.Write(files{"clash": "theirs"})
	moved := false
	l, err := seed.Open(seed.LinkOptions{Dir: w.Local.Root, StateDir: w.State, Progress: func(p seed.Progress) {
		if p.Phase == "sending" && !moved {
			moved = true
			w.Shell(w.Local, "mv dir elsewhere")
		}
	}})
	e2e.Must(t, err)
	defer l.Close()
	result, err := seed.Push(t.Context(), l, seed.Options{})
	e2e.Must(t, err)
	equal(t, len(result.Problems), 1)
	w.Remote.Is(files{"a": "1", "clash": "theirs", "elsewhere/new": "1"})
}

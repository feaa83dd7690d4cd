package crash

import (
	"os"
	"slices"
	"syscall"
	"testing"

	"github.com/sow/sow/internal/test/e2e"
	"github.com/sow/sow/internal/test/macdisk"
)

func TestAKilledPullOfARenameByCaseIsNoConflict(t *testing.T) {
	t.Parallel()
	w := newWorld(t, e2e.Files{"a": "old", "b": ""})
	w.Shell(w.Local, "git init -q -b main && git config core.ignoreCase true && "+commitAll)
	behind := w.Local.Root
	w.Local.Root = w.Dir + "/mac"
	e2e.Must(t, os.Mkdir(w.Local.Root, 0o755))
	macdisk.Mount(t, behind, w.Local.Root)
	w.Sow(0, w.seed()...)
	w.Shell(w.Remote, "mv a A && printf new > A")
	out, _ := w.stepThrough(w.Command("pull"), func(s step) syscall.Errno {
		entries, _ := os.ReadDir(behind)
		if slices.ContainsFunc(entries, func(e os.DirEntry) bool { return e.Name() == "A" }) {
			return killBoth.strike(s)
		}
		return 0
	}, nil)
	out.Exits(-1)
	w.agreeOn(e2e.Files{"A": "new", "b": ""})
}

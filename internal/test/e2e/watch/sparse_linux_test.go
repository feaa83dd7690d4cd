package watch

import (
	"testing"

	"github.com/sow/sow/internal/test/e2e"
)

func TestAnEditArrivesOnceItsPathIsCheckedOutAgain(t *testing.T) {
	gitBothWays(t, files{"dir/a": "a", "dir/b": "b", "other/c": "c"}, func(w *world, from, to e2e.Tree) {
		x := w.watch()
		w.Shell(to, "git sparse-checkout set --cone other")
		w.roundTrip()
		from.Write(files{"dir/a": "edited"})
		w.until("the watch names dir", func() bool {
			return x.count("pushed", "not checked out")+x.count("pulled", "not checked out") > 0
		})
		w.has(from, "dir/b", "b")
		w.Shell(to, "git sparse-checkout disable")
		w.arrives(to, "dir/a", "edited")
	})
}

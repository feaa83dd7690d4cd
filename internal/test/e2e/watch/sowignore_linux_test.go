package watch

import "testing"

func TestAStashedSowIgnoreStillHides(t *testing.T) {
	t.Parallel()
	w := unseeded(t, files{"a": "a", "private": "mine"})
	w.Shell(w.Local, "git init -q && git add . && git commit -qm first && echo private > .sowignore")
	x := w.seed().watch()
	w.Shell(w.Local, "git stash -qu")
	x.expect("pushed", "patterns_lost")
	w.roundTrip()
	w.lacks(w.Remote, "private")
	w.Sow(0, "push", "--yes")
	w.arrives(w.Remote, "private", "mine")
}

package remote_test

import (
	"fmt"
	"testing"

	"github.com/sow/sow/internal/test/e2e"
	"github.com/sow/sow/pullback"
)

func status(w *e2e.World, args ...string) (lines []string) {
	w.Helper()
	s := e2e.Result[pullback.Report](w.Sow(0, append([]string{"status", "--json"}, args...)...))
	for _, c := range s.ToPush {
		lines = append(lines, fmt.Sprint("push ", c.Action, " ", c.Path))
	}
	for _, c := range s.ToPull {
		lines = append(lines, fmt.Sprint("pull ", c.Action, " ", c.Path))
	}
	for _, p := range s.Problems {
		lines = append(lines, fmt.Sprint(p.Cause, " ", p.Path))
	}
	for _, path := range s.Withheld {
		lines = append(lines, fmt.Sprint("withheld ", path))
	}
	for _, n := range s.Notes {
		lines = append(lines, n.Code)
	}
	return lines
}

func TestStatusOfBothSides(t *testing.T) {
	t.Parallel()
	w := e2e.Seeded(t, files{"sub/ours": "1", "sub/theirs": "1", "clash": "1", "same": "1", "gone": "1", "dir/a": "1"})
	w.Sow(0, "status").Says("No file to push or to pull")
	w.Local.Write(files{"sub/ours": "2", "clash": "local", "same": "2", ".env": "s", "kind/a": "x", "dir/new": "x"})
	w.Remote.Write(files{"sub/theirs": "2", "clash": "remote", "same": "2", ".envrc": "run", "kind": "x"})
	w.Remote.Remove("gone")
	local, remote := w.Local.Files(), w.Remote.Files()
	equal(t, status(w), []string{
		"push added dir/new", "push modified sub/ours", "pull deleted gone", "pull modified sub/theirs", "held .envrc", "conflict clash", "conflict kind", "withheld .env",
	})
	equal(t, status(w, "-C", "sub", "."), []string{"push modified sub/ours", "pull modified sub/theirs"})
	equal(t, status(w, "--local", "clash", "sub"), []string{"push modified clash", "push modified sub/ours"})
	w.Sow(0, "status").Says("To push:", "To pull:", "Conflicts", "Held", "Secrets withheld: .env")
	w.Sow(1, "status", "typo")
	w.Local.Is(local)
	w.Remote.Is(remote)
}

func TestStatusThatNeedsNoRemoteWakesNone(t *testing.T) {
	t.Parallel()
	w := e2e.New(t, files{"a": "1", ".gitignore": "# build\nout/\n"})
	w.Sow(0, "status", "--why", "out/x").Says(".gitignore:2")
	const rsh = `sh -c ': > "$HOME/woken"; shift; exec sh -c "$*"' rsh`
	for _, name := range []string{"one", "two"} {
		w.Sow(0, "seed", ".", "box:"+w.Dir+"/"+name, "--name", name, "--rsh", rsh)
	}
	w.Shell(w.Local, "rm ../home/woken")
	w.Local.Write(files{"a": "2"})
	w.Sow(0, "status").Says("one", "two", "--target")
	equal(t, status(w, "--target", "one", "--local"), []string{"push modified a"})
	w.Sow(0, "status", "--target", "two", "--why", ".env").Says("secret")
	w.Sow(2, "diff")
	equal(t, exists(w.Dir+"/home/woken"), false)
}

func TestStatusAfterAnUndoHasNothingToPush(t *testing.T) {
	t.Parallel()
	w := e2e.New(t, files{"a": "1\n"})
	w.Shell(w.Local, "git init -q; git add a; git commit -qm one")
	w.Sow(0, "seed", ".", w.Remote.Root)
	w.Shell(w.Remote, "echo 2 > a; git commit -qam two")
	w.Sow(0, "pull")
	equal(t, status(w), nil)
	w.Sow(0, "undo")
	equal(t, status(w), []string{"pull modified a", "git_to_pull"})
}

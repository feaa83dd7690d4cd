// Package guards_test proves, with the built binary, that neither side's work is
// thrown away by a reset, a replaced workspace, an absence or a conflict without an end.
package guards_test

import (
	"os"
	"strings"
	"testing"

	"github.com/sow/sow/internal/test/e2e"
	"github.com/sow/sow/internal/test/testenv"
	"github.com/sow/sow/link"
)

func TestMain(m *testing.M) { os.Exit(e2e.Main(m)) }

// project is a checkout whose files have nine lines each.
const project = `git init -q -b main; mkdir d; for f in a b d/c; do seq 9 | sed "s|^|$f |" >$f; done; git add -A; git commit -qm first
`

// helpers defines `put FILE LINE TEXT`, which replaces a line.
const helpers = `put() { sed "$2s/.*/$3/" "$1" >"$HOME/put" && cat "$HOME/put" >"$1"; }
`

type world struct{ *e2e.World }

func unseeded(t *testing.T, script string) world {
	t.Helper()
	testenv.Need(t, "git")
	t.Parallel()
	w := world{e2e.New(t, e2e.Files{})}
	w.Env = append(w.Env, "GIT_TEST_FSYNC=0")
	w.here(script)
	return w
}

func seeded(t *testing.T, script string, flags ...string) world {
	t.Helper()
	w := unseeded(t, script)
	w.Sow(0, append([]string{"seed", ".", w.Remote.Root, "--name", "box"}, flags...)...)
	return w
}

func (w world) here(script string) string  { w.Helper(); return w.Shell(w.Local, helpers+script) }
func (w world) there(script string) string { w.Helper(); return w.Shell(w.Remote, helpers+script) }

// names runs a command, and requires exactly these problems, each as cause:path.
func (w world) names(want string, args ...string) {
	w.Helper()
	out := e2e.Run(w, w.Command(append(args, "--json")...))
	var got []string
	for _, p := range e2e.Result[struct{ Problems []link.Problem }](out).Problems {
		got = append(got, string(p.Cause)+":"+string(p.Path))
	}
	exit := 3
	if want == "" || args[0] == "status" || args[0] == "diff" {
		exit = 0
	}
	if strings.Join(got, " ") != want || out.Exit != exit {
		w.Fatalf("sow %s: exit %d, names %q, want %q\n%s", args, out.Exit, got, want, out.Stdout)
	}
}

// inStep requires the same files on both sides, and nothing left to carry.
func (w world) inStep() {
	w.Helper()
	w.Remote.Is(w.Local.Files())
	w.Sow(0, "status").Says("No file to push or to pull")
}

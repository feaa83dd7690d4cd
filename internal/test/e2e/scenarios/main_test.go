// Package scenarios_test proves the promises of seed, push, pull, resolve and undo on real directories.
package scenarios_test

import (
	"fmt"
	"maps"
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sow/sow/internal/test/check"
	"github.com/sow/sow/internal/test/e2e"
	"github.com/sow/sow/link"
)

type (
	files  = e2e.Files
	causes = map[string]link.Cause
)

func TestMain(m *testing.M) { os.Exit(e2e.Main(m)) }

var noise = check.NoiseText

// many returns n files in dir, each with content of its own.
func many(dir string, n int) files {
	all := files{}
	for i := range n {
		all[fmt.Sprintf("%s/%02d", dir, i)] = fmt.Sprintln(dir, i)
	}
	return all
}

func union(parts ...files) files {
	all := files{}
	for _, part := range parts {
		maps.Copy(all, part)
	}
	return all
}

// result runs sow with --json, and returns what it did.
func result(w *e2e.World, exit int, args ...string) link.Result {
	w.Helper()
	return e2e.Result[link.Result](w.Sow(exit, append([]string{"--json"}, args...)...))
}

// leaves fails the test unless a command exits as given, and reports exactly the wanted problems.
func leaves(w *e2e.World, exit int, want causes, args ...string) {
	w.Helper()
	got := causes{}
	for _, p := range result(w, exit, args...).Problems {
		got[string(p.Path)] = p.Cause
	}
	if diff := cmp.Diff(want, got); diff != "" {
		w.Fatalf("problems of sow %q (-want +got):\n%s", args, diff)
	}
}

// settled fails the test unless neither push nor pull finds anything to do.
func settled(w *e2e.World) {
	w.Helper()
	for _, command := range []string{"pull", "push"} {
		if r := result(w, 0, command); len(r.Changes) > 0 {
			w.Fatalf("%s still changes %v", command, r.Changes)
		}
	}
}

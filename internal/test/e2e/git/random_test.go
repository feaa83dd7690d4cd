package git_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/sow/sow/internal/test/e2e"
)

// Each side edits, stages and commits files of its own, between pushes, pulls and undos. No edit may be lost.
func TestRandomWorkConverges(t *testing.T) {
	for seed := range uint64(10) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			w := seeded(t, project)
			random := rand.New(rand.NewPCG(seed, 1))
			want := w.Local.Files()
			sow := func(args ...string) e2e.Output {
				out := e2e.Run(t, w.Command(args...))
				t.Logf("sow %s: %d\n%s%s", args, out.Exit, out.Stdout, out.Stderr)
				if out.Exit != 0 && out.Exit != 3 && args[0] != "undo" {
					t.FailNow()
				}
				return out
			}
			for step := range 20 {
				side, owner := w.Local, "ours"
				if random.IntN(2) == 0 {
					side, owner = w.Remote, "theirs"
				}
				path := fmt.Sprintf("%s%d/f", owner, random.IntN(2))
				switch n := random.IntN(9); n {
				case 8:
					t.Log(owner, "removes", path)
					w.in(side, "git rm -qf --ignore-unmatch "+path+"; rm -rf $(dirname "+path+"); git commit -qm gone -- "+path+" 2>/dev/null || true")
					delete(want, path)
				case 0, 1:
					sow("push")
				case 2:
					sow("pull")
				case 3:
					if strings.Contains(sow("pull").Stdout, "Pulled") {
						sow("undo")
					}
				default:
					script := fmt.Sprintf([]string{"commit %s %d", "commit %s %d", "echo %[2]d > %[1]s", "echo %[2]d > %[1]s; git add %[1]s"}[n-4], path, step)
					t.Log(owner, script)
					w.in(side, "mkdir -p $(dirname "+path+"); "+script)
					want[path] = fmt.Sprintln(step)
				}
			}
			if out := sow("pull"); strings.Contains(out.Stdout, "pull --merge") {
				w.follow(out, "pull --merge")
			}
			w.Sow(0, "push")
			w.Sow(0, "pull")
			w.Local.Is(want)
			w.Remote.Is(want)
			w.same("git rev-parse HEAD")
		})
	}
}

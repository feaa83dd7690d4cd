package git_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"testing"
)

// Two forks and this side each edit their own line of shared files, commit all that they have, amend and rebase.
// So no join may conflict, and after one, each line must be what its owner last wrote before it was taken.
// SOW_FORK_RUNS sets the number of seeds.
func TestRandomForksNeverConflict(t *testing.T) {
	runs, _ := strconv.Atoi(os.Getenv("SOW_FORK_RUNS"))
	for seed := range uint64(cmp.Or(runs, 2)) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			const local, files = 2, 2
			w := checkout(t, "git init -q; for f in 0 1; do seq 15 > f$f; done; git add .; git commit -qm start; sed -i 15s/.*/sent/ f0 f1")
			names := []string{"one", "two"}
			sides := []world{w.fork(names[0]), w.fork(names[1]), w}
			sides[local].Remote = w.Local
			// written has each owner's last line in each file, and taken what this side should have of those.
			written := [][files]string{{"1", "1"}, {"8", "8"}, {"sent", "sent"}}
			taken := [][files]string{written[0], written[1], written[local]}
			join := func(fork int) {
				w.merge(0, "--target", names[fork])
				taken[fork], taken[local] = written[fork], written[local]
				for f := range files {
					want := strings.Join([]string{taken[0][f], taken[1][f], taken[local][f]}, " ")
					w.equal(w.here(fmt.Sprintf("sed -n '1p;8p;15p' f%d | xargs; wc -l < f%[1]d | xargs", f)), want+"\n15")
				}
			}
			random := rand.New(rand.NewPCG(seed, 2))
			for step := range 24 {
				side, fork := random.IntN(3), random.IntN(2)
				commit := fmt.Sprintf("git commit -qa --allow-empty -m by%d-%d", side, step)
				var script string
				switch action := random.IntN(10); {
				case action < 4:
					f := random.IntN(files)
					written[side][f] = fmt.Sprintf("by%d-%d", side, step)
					script = fmt.Sprintf("sed -i %ds/.*/%s/ f%d", 1+7*side, written[side][f], f)
				case action < 6:
					script = commit
				case action < 7:
					script = fmt.Sprintf("case $(git log -1 --format=%%s) in by%d-*) %s --amend;; esac", side, commit)
				case action < 8:
					t.Log("gives", names[fork])
					w.Sow(0, "push", "--target", names[fork])
					side = fork
					script = fmt.Sprintf("git commit -qa --allow-empty -m by%d-%d; git rebase -q sow/home/main || git rebase --abort", side, step)
				default:
					t.Log("joins", names[fork])
					join(fork)
					continue
				}
				t.Log(side, script)
				sides[side].there(script)
			}
			join(0)
			join(1)
		})
	}
}

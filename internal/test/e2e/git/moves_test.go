package git_test

import (
	"slices"
	"testing"

	"github.com/sow/sow/internal/test/e2e"
	"github.com/sow/sow/link"
)

const withRules = project + `commit .gitignore '*.o'; commit dir/.gitignore "$(printf '%s\n' '*.o' '*.log' node_modules '!kept.*')"
commit dir/logs/.gitignore "$(printf '%s\n' '*' '!.gitignore')"; `

func TestADirectoryMovesWithItsGitIgnore(t *testing.T) {
	for name, c := range map[string]struct {
		here, there string
		held        bool
	}{
		"alone":                         {there: "mv dir new"},
		"in a commit":                   {there: "git mv dir new; git commit -qm move"},
		"from files that stay ignored":  {here: "mkdir dir/node_modules; touch dir/c.o dir/node_modules/m", there: "mv dir new"},
		"from a file that it hides":     {here: "touch dir/private.log", there: "mv dir new", held: true},
		"from one that another hides":   {here: "touch dir/logs/today", there: "mv dir new", held: true},
		"from a file that it lets pass": {here: "touch dir/kept.o", there: "mv dir new", held: true},
		"into a directory that is here": {here: "mkdir new; touch new/kept.o", there: "mv dir new", held: true},
		"without the directory":         {there: "mkdir new; mv dir/.gitignore new", held: true},
		"with other rules":              {there: "mv dir new; echo '!*.o' >> new/.gitignore", held: true},
	} {
		t.Run(name, func(t *testing.T) {
			w := seeded(t, withRules)
			w.here(c.here)
			w.there(c.there)
			result := e2e.Result[link.Result](e2e.Run(t, w.Command("pull", "--json")))
			isHeld := func(p link.Problem) bool { return p.Cause == link.Held && p.Path == "dir/.gitignore" }
			if slices.ContainsFunc(result.Problems, isHeld) != c.held {
				t.Fatalf("the problems are %+v", result.Problems)
			}
			if !c.held {
				w.same("git rev-parse HEAD; git status --porcelain -uno; cat new/.gitignore new/logs/.gitignore")
			}
		})
	}
}

func TestAForksMoveOfAGitIgnoreMerges(t *testing.T) {
	w := seeded(t, withRules, "--fork")
	w.there("git mv dir new; git commit -qm move")
	w.here("commit a 2")
	w.merge(0)
	w.equal(w.here("git status --porcelain; ls -A new | LC_ALL=C sort | xargs; test ! -e dir"), ".gitignore c logs")
}

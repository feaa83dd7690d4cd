package gitsync

import (
	"strings"
	"testing"
)

// inventory returns each repository's summary, and then what is only there.
func (w *world) inventory(options InventoryOptions) (summaries, onlyThere string) {
	w.Helper()
	works, err := w.dial().Inventory(w.Context(), options)
	must(w, err)
	var summary, lines []string
	for _, work := range works {
		summary, lines = append(summary, work.String()), append(lines, work.OnlyThere()...)
	}
	return strings.Join(summary, "\n"), strings.ReplaceAll(strings.Join(lines, "\n"), w.remote, "")
}

func TestInventory(t *testing.T) {
	w := newWorld(t, project+" && echo staged > b && git add b && echo edited > b")
	w.memory.History = 1
	w.push()
	summary, onlyThere := w.inventory(InventoryOptions{Nested: true})
	equal(t, "after a seed", summary+onlyThere, "main: 1 uncommitted file")

	w.here("commit mine 1")
	w.there(`git stash -q && git switch -qc idea && commit i 1 && git switch -qc agent/fix main && commit a 2 && commit a 3
		echo 1 > s && git add s && echo 2 > s
		git worktree add -q --detach trees/t && (cd trees/t && commit t 1 && echo 2 > t)
		init deps/lib && (cd deps/lib && commit l 1) && git clone -q deps/lib deps/clean`)
	summary, onlyThere = w.inventory(InventoryOptions{Nested: true})
	equal(t, "summary", summary, "agent/fix: 2 commits ahead, 1 commit behind, 1 uncommitted file, 1 stash, 1 other branch, 1 other worktree\n"+
		"main in deps/clean: nothing new\nmain in deps/lib: 1 commit ahead")
	const unfetchable = "1 stash\n1 uncommitted file in the worktree /trees/t\n"
	equal(t, "only there", onlyThere, "2 commits on agent/fix\n1 commit on idea\n1 staged version\n"+unfetchable+
		"3 commits in the worktree /trees/t\n1 commit on main in deps/lib")

	w.pullWith(PullOptions{})
	w.here("git reset -q --hard && git merge -q --no-edit sow/box/idea")
	summary, onlyThere = w.inventory(InventoryOptions{})
	equal(t, "summary", summary, "agent/fix: 2 commits ahead, 3 commits behind, 1 uncommitted file, 1 stash, 1 other worktree")
	equal(t, "only there", onlyThere, "1 staged version\n"+unfetchable+"1 commit in the worktree /trees/t")
}

func TestHiddenEditsAreUncommittedWork(t *testing.T) {
	w := seeded(t)
	w.there("git update-index --skip-worktree a dir/c && git update-index --assume-unchanged b && echo edited | tee a > b")
	summary, _ := w.inventory(InventoryOptions{})
	equal(t, "summary", summary, "main: 2 uncommitted files")
	review, err := w.dial().Review(t.Context(), "review")
	must(t, err)
	equal(t, "reviewed", joinPaths(review.Changes), "a,b")
}

func TestInventoryOfASnapshot(t *testing.T) {
	w := newWorld(t, project)
	w.excluded["b"] = true
	w.push("git_snapshot")
	w.there("commit a 2 && git switch -qc idea && commit i 1 && git switch -q main")
	_, onlyThere := w.inventory(InventoryOptions{})
	equal(t, "only there", onlyThere, "1 commit on idea")
}

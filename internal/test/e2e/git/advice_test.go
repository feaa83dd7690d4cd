package git_test

import (
	"strings"
	"testing"
)

func TestADeclinedFileThatWasCommitted(t *testing.T) {
	const held = ".vscode/tasks.json"
	for name, c := range map[string]struct{ here, there string }{
		"added":   {"true", "commit " + held + " theirs"},
		"edited":  {"commit " + held + " mine", "commit " + held + " theirs"},
		"deleted": {"commit " + held + " mine", "commit " + held + " theirs; git mv " + held + " .vscode/launch.json; git commit -qm moved"},
	} {
		for _, pull := range [][]string{{"pull"}, {"pull", "--merge"}} {
			t.Run(name+" "+pull[len(pull)-1], func(t *testing.T) {
				w := seeded(t, project+c.here)
				want := w.Local.Files()
				w.there(c.there + "; commit a 2; echo staged > b; git add b")
				w.Sow(3, "pull")
				w.Sow(0, "resolve", "--local", ".vscode")
				w.Sow(0, "push")
				out := w.Sow(3, pull...)
				w.follow(out, "update-index")
				w.follow(out, "git commit")
				w.Sow(0, pull...)
				want["a"], want["b"] = "2\n", "staged\n"
				w.Local.Is(want)
				w.same("git rev-parse HEAD")
				w.equal(w.there("git status -s"), "M  b")
			})
		}
	}
}

func TestStepsWorkInASubdirectory(t *testing.T) {
	for name, args := range map[string][]string{"one file": {"reset", "c"}, "all": {"reset", "--yes"}} {
		t.Run(name, func(t *testing.T) {
			w := seeded(t, project)
			w.there("echo theirs | tee a dir/c")
			out := w.Sow(0, append([]string{"-C", "dir"}, args...)...)
			w.here("cd dir; " + printed(out, "sow restore"))
			w.equal(w.here("cat dir/c"), "theirs")
			w.equal(w.here("cat a"), map[string]string{"one file": "1", "all": "theirs"}[name])
		})
	}
}

func TestStepsUnderAListOfPathsWorkInASubdirectory(t *testing.T) {
	w := seeded(t, project+"echo mine > a")
	w.there("git checkout -q a")
	w.Sow(3, "pull").Says("`sow resolve --local PATH`")
	step := printed(w.Sow(3, "-C", "dir", "pull"), "--local PATH")
	w.here("cd dir; " + strings.Replace(step, "PATH", "a", 1))
	w.Sow(0, "push")
	w.equal(w.there("cat a"), "mine")
}

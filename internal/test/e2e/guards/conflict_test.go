package guards_test

import (
	"testing"

	"github.com/sow/sow/internal/test/e2e"
)

func TestResolveSettlesEveryConflictThatAPushNames(t *testing.T) {
	const plain = "mkdir pkg; seq 9 >a; echo code >pkg/m.py; printf '*.pyc\\nout/\\n' >.gitignore"
	for name, row := range map[string]struct{ there, here, path string }{
		"one of two hunks is kept":          {"put a 2 one; put a 8 two", "put a 2 one", "a"},
		"a directory holds ignored files":   {"echo o >pkg/m.pyc", "rm -r pkg; echo file >pkg", "pkg"},
		"an ignored directory has the name": {"mkdir out; echo o >out/o", "echo file >out", "out"},
		"the remote alone ignores the path": {"echo log >pkg/.gitignore; echo .gitignore >>pkg/.gitignore; echo theirs >pkg/log", "echo mine >pkg/log", "pkg/log"},
		"a file stands above a new one":     {"rm -r pkg; echo file >pkg", "echo new >pkg/new", "pkg/new"},
	} {
		for _, side := range []string{"--local", "--remote"} {
			t.Run(name+" "+side, func(t *testing.T) {
				w := seeded(t, plain)
				w.there(row.there)
				w.here(row.here)
				winner := w.Local
				if side == "--remote" {
					winner = w.Remote
				}
				want := winner.Files()[row.path]
				w.names("conflict:"+row.path, "push", "--dry-run")
				w.names("conflict:"+row.path, "push")
				if status := w.Sow(0, "status"); row.path != "a" {
					status.Says("Conflicts")
				}
				w.Sow(0, "resolve", side, row.path)
				w.Sow(0, "exec", "--", "true")
				w.Sow(0, "pull")
				if here, there := w.Local.Files()[row.path], w.Remote.Files()[row.path]; here != want || there != want {
					t.Fatalf("%s is %q here and %q there, want %q", row.path, here, there, want)
				}
			})
		}
	}
}

func TestIgnoredFilesThatGiveWayAreSaved(t *testing.T) {
	w := seeded(t, "mkdir pkg; echo code >pkg/m.py; echo '*.pyc' >.gitignore")
	w.there("echo only-there >pkg/m.pyc")
	w.here("rm -r pkg; echo file >pkg")
	w.Sow(0, "resolve", "--local", "pkg")
	w.Sow(0, "push")
	w.inStep()
	w.Sow(0, "log", "--saved").Says("pkg/m.pyc")
}

func TestAConflictOnALinkThatIsNeverPulledCanBeSettled(t *testing.T) {
	w := seeded(t, "echo 1 >a", "--access", "ro")
	w.there("chmod u+w a; echo theirs >a")
	w.here("echo mine >a")
	w.names("conflict:a", "push")
	w.Sow(2, "resolve", "--remote", "a").Says("--local")
	w.Sow(0, "resolve", "--local", "a")
	w.Sow(0, "push")
	w.Remote.Is(e2e.Files{"a": "mine\n"})
}

func TestASpecialFileInTheWayIsNamedWithAStepThatWorks(t *testing.T) {
	w := seeded(t, "echo 1 >a")
	w.there("mkfifo pipe")
	w.here("echo mine >pipe")
	w.Sow(3, "push")
	const step = "sow exec --no-push -- mv -n pipe pipe.moved"
	w.Sow(4, "resolve", "--local", "pipe").Says("`" + step + "`")
	w.here(step)
	w.Sow(0, "push")
}

func TestACommitThatCaughtAStagedFileIsCarried(t *testing.T) {
	w := seeded(t, project)
	w.there("echo part >d/.sow-tmp-1; git add -A; git diff --cached --quiet")
	w.there("git add -f d/.sow-tmp-1; git commit -qm caught; rm d/.sow-tmp-1")
	w.Sow(0, "pull")
	w.here("echo part >.sow-tmp-2; git add .sow-tmp-2; git commit -qm caught; rm .sow-tmp-2")
	w.Sow(0, "push")
	if here, there := w.here("git rev-parse HEAD"), w.there("git rev-parse HEAD"); here != there {
		t.Fatalf("HEAD is %s here, and %s there", here, there)
	}
	w.inStep()
}

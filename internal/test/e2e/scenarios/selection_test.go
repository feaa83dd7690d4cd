package scenarios_test

import (
	"testing"
	"time"

	"github.com/sow/sow/internal/fs/rootfs"
	"github.com/sow/sow/internal/test/e2e"
	"github.com/sow/sow/link"
)

func TestSecretsAndIgnoredPathsStayHomeAndAreNamed(t *testing.T) {
	t.Parallel()
	sent := files{".gitignore": "build/\n", ".env.example": "A=", "out": "-> /etc/hosts"}
	w := e2e.New(t, union(sent, files{".env": "A=1", "certs/key.pem": "-----BEGIN PRIVATE KEY-----", "certs/readme": "", "build/x": "1"}))
	w.Sow(0, "seed", w.Remote.Root).Says("Ignored: build", "withheld: .env, certs/key.pem", "--secret .env", "as links: out")
	w.Remote.Is(union(sent, files{"certs/readme": ""}))
	w.Sow(0, "status").Says("withheld: .env")
	w.Sow(0, "status", "--why", "build/x").Says(".gitignore", "build/")
}

func TestRuleFilesAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	rules := files{".gitignore": "\ufeff*.log  \r\nbuild/\r\n", "sow.toml": "\ufeffexclude = [\"*.tmp\"]  \r\n", "kept": ""}
	w := e2e.Seeded(t, union(rules, files{"a.log": "", "build/b": "", "c.tmp": ""}))
	w.Remote.Is(rules)
}

func TestRemovedDirectoryKeepsItsIgnoredFiles(t *testing.T) {
	t.Parallel()
	for _, command := range []string{"push", "pull"} {
		t.Run(command, func(t *testing.T) {
			w := e2e.Seeded(t, files{".gitignore": "*.o\n", "d/a.c": "1", "d/e/b.c": "2", "other": "1"})
			from, to := sides(w, command)
			to.Write(files{"d/e/b.o": "built"})
			from.Remove("d")
			from.Write(files{"other": "2"})
			leaves(w, 0, causes{"d/e": link.Kept}, command)
			settled(w)
			to.Is(files{".gitignore": "*.o\n", "d/e/b.o": "built", "other": "2"})
			from.Is(files{".gitignore": "*.o\n", "other": "2"})
		})
	}
}

// sides returns the sender and the receiver of a push or a pull.
func sides(w *e2e.World, command string) (from, to e2e.Tree) {
	if command == "pull" {
		return w.Remote, w.Local
	}
	return w.Local, w.Remote
}

func TestFilesThatToolsRunAreHeld(t *testing.T) {
	t.Parallel()
	w := e2e.Seeded(t, files{"a": "1"})
	w.Remote.Write(files{
		"a": "2", "sub/.git/hooks/x*": "run", "sub/file": "1", ".GIT/config": "run",
		".husky/pre-commit*": "run", ".envrc": "run", "sow.toml": "", ".sowignore": "!x\n", "out": "-> ../..", "inward": "-> .git/config",
	})
	held := causes{".husky/pre-commit": link.Held, ".envrc": link.Held, "sow.toml": link.Held, ".sowignore": link.Held, "out": link.Held, "inward": link.Held}
	w.Sow(4, "resolve", "--remote", ".envrc").Says("sow diff")
	leaves(w, 3, held, "pull")
	leaves(w, 3, held, "pull", "--yes")
	w.Sow(3, "pull", ".envrc")
	w.Sow(2, "pull", "sub/.git/hooks/x")
	w.Local.Is(files{"a": "2", "sub/file": "1"})
	w.Shell(w.Local, "test ! -e sub/.git")

	w.Remote.Write(files{".envrc": "swapped"})
	w.Sow(4, "resolve", "--remote", ".envrc").Says("changed since it was shown")
	w.Sow(0, "status")
	w.Sow(0, "resolve", "--remote", ".envrc", ".husky")
	w.Local.Is(files{"a": "2", "sub/file": "1", ".envrc": "swapped", ".husky/pre-commit*": "run"})
	w.Sow(0, "undo")
	w.Local.Is(files{"a": "2", "sub/file": "1"})
}

func TestWhatALocalLinkAtAHeldPathLeadsToIsHeld(t *testing.T) {
	t.Parallel()
	for name, scanned := range map[string]bool{"a link that the last scan saw, and left out": true, "a link made since": false} {
		t.Run(name, func(t *testing.T) {
			w := e2e.Seeded(t, files{".gitignore": ".envrc\n", "app/env.sh": "1", "app/other": "1"})
			symlink := files{"app/.envrc": "-> env.sh"}
			if scanned {
				w.Local.Write(symlink)
			}
			// Once its times have aged, the scan vouches for the directory's names.
			time.Sleep(2 * rootfs.Tick)
			w.Sow(0, "push")
			if !scanned {
				w.Local.Write(symlink)
			}
			w.Remote.Write(files{"app/env.sh": "run", "app/other": "2"})
			leaves(w, 3, causes{"app/env.sh": link.Held}, "pull")
		})
	}
}

func TestRemoteCannotWidenTheSelection(t *testing.T) {
	t.Parallel()
	for name, script := range map[string]string{
		"line dropped":      "echo '*.log' > d/.gitignore",
		"negation added":    "echo '!private' >> d/.gitignore",
		"file removed":      "rm d/.gitignore",
		"directory removed": "rm -r d",
		"directory renamed": "mv d e",
		"symlink":           "ln -sf a d/.gitignore",
	} {
		t.Run(name, func(t *testing.T) {
			w := e2e.Seeded(t, files{"d/.gitignore": "*.log\nprivate\n", "d/private": "mine", "d/a": "1", "b": "1"})
			w.Shell(w.Remote, script)
			leaves(w, 3, causes{"d/.gitignore": link.Held}, "pull")
			w.Sow(0, "push")
			w.Shell(w.Remote, "! grep -r mine .")
		})
	}
}

func TestNewIgnoreRuleArrivesWithoutWhatItHides(t *testing.T) {
	t.Parallel()
	w := e2e.Seeded(t, files{".gitignore": "*.log\n", "tracked.js": "1"})
	arriving := files{".gitignore": "*.log\nnode_modules\ntracked.js\n", "tracked.js": "2"}
	w.Remote.Write(union(arriving, many("node_modules/left-pad", 3)))
	w.Sow(0, "pull")
	w.Local.Is(arriving)
	settled(w)
}

func TestPathThatLeavesTheSelectionIsFrozen(t *testing.T) {
	t.Parallel()
	w := e2e.Seeded(t, files{"d/edited": "1", "d/gone-here": "1", "d/gone-there": "1", "a": "1"})
	w.Sow(0, "link", "edit", "--exclude", "d/")
	w.Local.Write(files{"d/edited": "here"})
	w.Local.Remove("d/gone-here")
	w.Remote.Write(files{"d/new": "there"})
	w.Remote.Remove("d/gone-there")
	settled(w)
	w.Local.Remove("d")
	settled(w)
	w.Remote.Is(files{"d/edited": "1", "d/gone-here": "1", "d/new": "there", "a": "1"})
}

func TestFrozenFileIsNotReplacedByADirectory(t *testing.T) {
	t.Parallel()
	w := e2e.Seeded(t, files{"x": "1", "a": "1"})
	w.Local.Write(files{".sowignore": "x\n!x/\n"})
	w.Remote.Remove("x")
	w.Remote.Write(files{"x/inside": "2"})
	w.Sow(0, "pull")
	w.Local.Is(files{"x": "1", "a": "1", ".sowignore": "x\n!x/\n"})
}

func TestNamedPathsAreFetchedAlthoughIgnored(t *testing.T) {
	t.Parallel()
	start := files{".gitignore": "results/\n*.log\n", "src/a": "1", "b": "1"}
	w := e2e.Seeded(t, start)
	w.Remote.Write(files{"results/deep/r": "1", "src/a": "2", "b": "2", "run.log": "1"})
	w.Sow(1, "pull", "nothing").Says("nothing")
	w.Sow(2, "pull", "../remote")
	w.Local.Is(start)
	w.Sow(0, "pull", "results/")
	w.Sow(0, "-C", "src", "pull", "a")
	w.Local.Is(union(start, files{"results/deep/r": "1", "src/a": "2"}))

	w.Remote.Write(files{"results/deep/r": "2"})
	w.Sow(0, "pull", "results", ".")
	w.Local.Is(union(start, files{"results/deep/r": "2", "src/a": "2", "b": "2"}))
	w.Local.Write(files{"results/deep/r": "mine"})
	settled(w)
	w.Local.Remove("results")
	settled(w)
	w.Sow(0, "pull", "results")
	w.Local.Is(union(start, files{"results/deep/r": "2", "src/a": "2", "b": "2"}))
}

func TestPullIncludeFetchesAndNeverPushes(t *testing.T) {
	t.Parallel()
	w := e2e.Seeded(t, files{".gitignore": "out/\n", "out/cov/mine": "1"}, "--pull-include", "out/cov/")
	w.Remote.Write(files{"out/cov/report": "1", "out/other": "1"})
	w.Sow(0, "pull")
	w.Local.Remove("out/cov/report")
	w.Remote.Write(files{"out/cov/report": "2"})
	w.Sow(0, "pull")
	settled(w)
	w.Local.Is(files{".gitignore": "out/\n", "out/cov/mine": "1", "out/cov/report": "2"})
	w.Remote.Is(files{".gitignore": "out/\n", "out/other": "1", "out/cov/report": "2"})
}

func TestDirectoryOfASecretIsNotPulled(t *testing.T) {
	t.Parallel()
	w := e2e.New(t, files{"a": "1"})
	w.Shell(w.Local, "echo 1 > ../key")
	w.Sow(0, "seed", w.Remote.Root, "--secret", "../key:conf/deep/key")
	w.Remote.Is(files{"a": "1", "conf/deep/key": "1\n"})
	settled(w)
}

func TestUnselectedFileInTheWayIsNeverTouched(t *testing.T) {
	t.Parallel()
	local := files{".env": "mine", "a": "1"}
	w := e2e.Seeded(t, local)
	w.Remote.Write(files{".env": "theirs"})
	leaves(w, 3, causes{".env": link.Blocked}, "pull", ".env")
	w.Sow(4, "resolve", "--remote", ".env").Says("move it away")
	w.Sow(4, "resolve", "--merge", ".env")
	settled(w)
	w.Local.Is(local)
	w.Remote.Is(files{".env": "theirs", "a": "1"})
}

func TestNoDeleteKeepsLocalFiles(t *testing.T) {
	t.Parallel()
	w := e2e.Seeded(t, files{"d/gone": "1", "edited": "1", "becomes": "1"})
	w.Remote.Remove("d", "becomes")
	w.Remote.Write(files{"edited": "2", "becomes/dir": "2"})
	w.Sow(0, "pull", "--no-delete").Says("kept 2 files")
	w.Local.Is(files{"d/gone": "1", "edited": "2", "becomes": "1"})
	w.Sow(0, "push")
	w.Sow(0, "pull")
	w.Local.Is(files{"edited": "2", "becomes/dir": "2"})
}

func TestConflictsKeepBothSides(t *testing.T) {
	t.Parallel()
	text := "top" + gap + "bottom\n"
	w := e2e.Seeded(t, files{"apart": text, "overlap": text, "binary": "\x00" + text, "deleted-here": "1", "deleted-there": "1"})
	w.Local.Write(files{"apart": "here" + gap + "bottom\n", "overlap": "here" + gap + "bottom\n", "binary": "\x00here" + gap + "bottom\n", "deleted-there": "2", "kind": "file"})
	w.Remote.Write(files{"apart*": "top" + gap + "there\n", "overlap": "there" + gap + "bottom\n", "binary": "\x00top" + gap + "there\n", "deleted-here": "2", "kind/a": "dir"})
	w.Local.Remove("deleted-here")
	w.Remote.Remove("deleted-there")
	local, remote := w.Local.Files(), w.Remote.Files()
	w.Sow(3, "push")
	w.Remote.Is(remote)
	leaves(w, 3, causes{"overlap": link.Conflict, "binary": link.Conflict, "deleted-here": link.Conflict, "deleted-there": link.Conflict, "kind": link.Conflict}, "pull")
	delete(local, "apart")
	w.Local.Is(union(local, files{"apart*": "here" + gap + "there\n"}))

	w.Sow(1, "resolve", "--merge", "binary").Says("--local or --remote")
	w.Sow(0, "resolve", "--merge", "overlap")
	w.Sow(0, "resolve", "--remote", "kind", "deleted-here")
	w.Sow(0, "resolve", "--local", ".")
	w.Sow(0, "push")
	w.Remote.Is(files{
		"apart*": "here" + gap + "there\n", "overlap": "<<<<<<< local\nhere\n=======\nthere\n>>>>>>> remote" + gap + "bottom\n",
		"binary": local["binary"], "deleted-here": "2", "deleted-there": "2", "kind/a": "dir",
	})
	settled(w)
}

func TestResolveTakesADirectoryAwayWithItsLastFile(t *testing.T) {
	t.Parallel()
	w := e2e.Seeded(t, files{"d/e/one": "1", "d/two": "1", "other": "1"})
	w.Local.Write(files{"d/e/one": "2", "d/two": "2"})
	w.Remote.Remove("d")
	w.Sow(3, "pull")
	w.Sow(0, "resolve", "--remote", "d/e/one")
	w.Local.Is(files{"d/two": "2", "other": "1"})
	leaves(w, 3, causes{"d/two": link.Conflict}, "pull")
	w.Sow(0, "resolve", "--remote", "d")
	w.Local.Is(files{"other": "1"})
	settled(w)
}

func TestWithoutGitTwoSidedEditsConflict(t *testing.T) {
	t.Parallel()
	w := e2e.Seeded(t, files{"a": "top" + gap + "bottom\n"})
	w.Env = append(w.Env, "PATH="+e2e.BinDir)
	w.Local.Write(files{"a": "here" + gap + "bottom\n"})
	w.Remote.Write(files{"a": "top" + gap + "there\n"})
	leaves(w, 3, causes{"a": link.Conflict}, "pull")
}

package guards_test

import (
	"os"
	"strings"
	"testing"

	"github.com/sow/sow/internal/test/e2e"
)

// myWork leaves an edit, a staged edit, a deletion and a new file uncommitted.
const myWork = "put a 2 mine; put b 2 staged; git add b; rm d/c; mkdir new; echo mine >new/file\n"

func TestTheRemoteCannotDiscardUncommittedWork(t *testing.T) {
	for script, waits := range map[string]string{
		"git reset -q --hard":                  "a b d/c",
		"git checkout -q .":                    "a d/c",
		"git stash -q -u":                      "a b d/c new/file",
		"git clean -fdq":                       "new/file",
		"git checkout -q a; put a 8 theirs":    "a",
		"git show HEAD:b >b":                   "b",
		"git checkout -q a; git mv a renamed":  "a",
		"rm a":                                 "a",
		"rm new/file; mkdir new/file; :>new/x": "new/file",
	} {
		t.Run(script, func(t *testing.T) {
			w := seeded(t, project+myWork)
			mine := w.Local.Files()
			w.there(script + "; echo theirs >other")
			want := "discarded:" + strings.ReplaceAll(waits, " ", " discarded:")
			for _, command := range [][]string{{"status"}, {"diff"}, {"pull", "--dry-run"}, {"pull"}, {"pull", "--yes"}} {
				w.names(want, command...)
			}
			got := w.Local.Files()
			for path, content := range mine {
				if got[path] != content && path != "d/" {
					t.Errorf("%s is now %q", path, got[path])
				}
			}
			if _, back := got["d/c"]; back || got["other"] != "theirs\n" {
				t.Errorf("the deletion was taken back, or the other path did not come: %v", got)
			}
			w.Sow(0, "exec", "--", "true")
		})
	}
}

func TestADiscardIsSettled(t *testing.T) {
	discarded := func(t *testing.T) (world, e2e.Files) {
		w := seeded(t, project)
		w.here(myWork)
		w.Sow(0, "push")
		w.there("git stash -q -u")
		w.Sow(3, "pull").Says("sow resolve --local", "--remote")
		return w, w.Local.Files()
	}
	t.Run("by --local", func(t *testing.T) {
		w, mine := discarded(t)
		w.here("git show :b | grep -q staged")
		w.Sow(4, "resolve", "--merge", "a").Says("--local")
		w.Sow(0, "resolve", "--local", ".")
		w.Sow(0, "push")
		w.Local.Is(mine)
		w.inStep()
	})
	t.Run("by --remote, which can be undone", func(t *testing.T) {
		w, mine := discarded(t)
		w.Sow(0, "resolve", "--remote", ".")
		w.inStep()
		w.Sow(0, "undo")
		w.Local.Is(mine)
	})
	t.Run("by git stash pop", func(t *testing.T) {
		w, mine := discarded(t)
		w.there("git stash pop -q")
		w.Sow(0, "pull")
		// Git removes the directory that my deletion left empty.
		delete(mine, "d/")
		w.Local.Is(mine)
		w.inStep()
	})
	t.Run("not by a commit here", func(t *testing.T) {
		w, mine := discarded(t)
		w.here("git add -A; git commit -qm mine")
		w.Sow(3, "pull")
		w.Local.Is(mine)
	})
}

func TestEditingOnAfterADiscardBlocksNoCommand(t *testing.T) {
	w := seeded(t, project+"put a 2 mine")
	w.Sow(0, "exec", "--", "git", "reset", "-q", "--hard")
	w.here("put a 8 more")
	for _, command := range [][]string{{"push", "--dry-run"}, {"push"}, {"status"}, {"pull"}} {
		w.names("discarded:a", command...)
	}
	w.Sow(0, "exec", "--", "true").Says("sow resolve --local")
	w.Sow(0, "resolve", "--local", "a")
	w.Sow(0, "exec", "--", "grep", "-c", "-e", "mine", "-e", "more", "a").Says("2\n")
}

func TestTheRemoteIsFollowedWhereItDiscardsNothingOfMine(t *testing.T) {
	for name, row := range map[string]struct{ mine, first, then string }{
		"its own edits":              {"true", "put a 8 theirs; echo theirs >t; rm b", "git reset -q --hard; git clean -fdq"},
		"its own, beside mine":       {"put a 2 mine", "put a 8 theirs", "put a 8 'a 8'"},
		"its own, after staging":     {"true", "put a 8 theirs; git add a", "git reset -q --hard"},
		"its own, renamed":           {"true", "put a 8 theirs; git mv a renamed", "git reset -q --hard"},
		"my file, renamed back":      {"put a 2 mine", "mv a renamed", "mv renamed a"},
		"its own, under my old name": {"put a 2 mine", "mv a renamed; echo theirs >t", "rm t; echo theirs >a"},
		"one of my two hunks":        {"put a 2 mine; put a 8 mine", "true", "put a 2 'a 2'"},
		"a rewrite of my line":       {"put a 2 mine", "true", "put a 2 better"},
		"a rename":                   {"seq 9 >new; put a 2 mine", "true", "mv new renamed; mv a d/a"},
		"a rename with an edit":      {"seq 9 >new", "true", "mv new renamed; echo more >>renamed"},
		"a committed file":           {"true", "true", "rm a"},
		"CRLF":                       {"git config core.autocrlf true; rm a; git checkout -q a; sleep 0.05; touch a", "true", "rm a"},
		"no checkout":                {"rm -rf .git", "true", "rm a"},
	} {
		t.Run(name, func(t *testing.T) {
			w := seeded(t, project+row.mine)
			for _, script := range []string{row.first, row.then} {
				w.there(script)
				w.Sow(0, "pull")
				w.Remote.Is(w.Local.Files())
			}
		})
	}
}

func TestMyWorkStaysMineAfterTheRemoteReshapesIt(t *testing.T) {
	for name, row := range map[string]struct {
		pulled      []string
		then, waits string
	}{
		"renamed":                 {[]string{"git mv a to"}, "git reset -q --hard", "to"},
		"renamed, and cleaned":    {[]string{"mv a to"}, "git clean -fdq", "to"},
		"renamed, and taken back": {[]string{"git mv a to"}, "git checkout -q .", "to"},
		"renamed and edited":      {[]string{"git mv a to; put to 8 theirs"}, "git stash -q", "to"},
		"renamed twice":           {[]string{"git mv a via", "git mv via to"}, "git reset -q --hard", "to"},
		"renamed in a commit":     {[]string{"git mv a to; git commit -qm rename"}, "git reset -q --hard", "to"},
		"formatted":               {[]string{"put a 10 '  mine;'"}, "git checkout -q .", "a"},
	} {
		t.Run(name, func(t *testing.T) {
			w := seeded(t, project+"echo mine >>a")
			for _, script := range row.pulled {
				w.there(script)
				w.Sow(0, "pull")
			}
			w.there(row.then)
			w.names("discarded:"+row.waits, "status")
			w.names("discarded:"+row.waits, "pull")
			w.Sow(0, "resolve", "--local", row.waits)
			w.Sow(0, "push")
			w.there("grep -q mine " + row.waits)
		})
	}
}

func TestMyEditOfAFileThatTheRemoteRenamedIsGuarded(t *testing.T) {
	for _, script := range []string{"git reset -q --hard", "git stash -q", "git checkout -q to"} {
		t.Run(script, func(t *testing.T) {
			w := seeded(t, project)
			w.there("git mv a to")
			w.Sow(0, "pull")
			w.here("echo mine >>to")
			w.Sow(0, "push")
			w.there(script)
			w.names("discarded:to", "pull")
			w.here("grep -q mine to")
		})
	}
}

func TestAPullThatWasUndoneAfterACommitComesAgain(t *testing.T) {
	w := seeded(t, project)
	w.there("put a 2 theirs; echo theirs >new; rm d/c; git add -A; git commit -qm theirs")
	w.Sow(0, "pull")
	w.here("put b 1 mine; git commit -qam mine")
	w.Sow(0, "undo")
	w.Sow(0, "pull")
	w.Sow(0, "push")
	w.inStep()
}

func TestAResetOfMyRenameRemovesNeitherName(t *testing.T) {
	w := seeded(t, project+"git mv a renamed")
	w.there("git reset -q --hard")
	w.names("discarded:a discarded:renamed", "pull")
	w.here("test -f renamed")
}

func TestWorkInASubdirectoryOfARepositoryIsGuarded(t *testing.T) {
	w := unseeded(t, project+"put d/c 2 mine; echo 1 >d/other")
	w.Local.Root += "/d"
	w.Sow(0, "seed", ".", w.Remote.Root)
	w.there("rm c")
	w.names("discarded:c", "pull")
}

func TestAPullOfTheRemotesOwnEditsRunsNoGitToJudgeThem(t *testing.T) {
	w := seeded(t, project)
	spy := e2e.Tree{TB: t, Root: w.Dir + "/spy"}
	spy.Write(e2e.Files{"git*": "#!/bin/sh\necho \"$*\" >>" + spy.Path("log") + "\nPATH='" + os.Getenv("PATH") + "' exec git \"$@\"\n", "log": ""})
	w.Env = append(w.Env, "PATH="+spy.Root+":"+os.Getenv("PATH"))
	for _, script := range []string{"put a 2 one; echo one >t", "put a 2 two; echo two >t", "rm a t"} {
		w.there(script)
		w.Sow(0, "pull")
	}
	if log := spy.Files()["log"]; strings.Contains(log, "ls-tree") || log == "" {
		t.Fatalf("git was run as:\n%s", log)
	}
}

func TestTheRemotesMassDeletionCanBeTurnedDown(t *testing.T) {
	w := seeded(t, project+"for n in $(seq 20); do echo $n >f$n; done; git add -A; git commit -qm more; put a 2 mine")
	w.there("rm -rf d f*")
	w.Sow(4, "pull").Says("`sow reset`")
	w.Sow(4, "reset").Says("--yes")
	w.Sow(0, "reset", "--yes")
	w.inStep()
}

func TestADiscardCanBeSettledAfterThePullHasIgnoredItsPath(t *testing.T) {
	for side, check := range map[string]string{"--local": "grep -q mine draft.tmp", "--remote": "test ! -e draft.tmp"} {
		t.Run(side, func(t *testing.T) {
			w := seeded(t, project+"echo mine >draft.tmp")
			w.there("rm draft.tmp; echo '*.tmp' >.gitignore")
			w.names("discarded:draft.tmp", "pull")
			w.Sow(0, "resolve", side, "draft.tmp")
			w.Sow(0, "pull")
			w.Sow(0, "push")
			w.here(check)
		})
	}
}

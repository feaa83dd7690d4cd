package watch

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/sow/sow/internal/test/check"
	"github.com/sow/sow/internal/test/e2e"
)

var noise = check.NoiseText

// frozen makes changes that the watch sees only when they are all made.
func (x *watcher) frozen(change func()) {
	x.Helper()
	e2e.Must(x, x.cmd.Process.Signal(syscall.SIGSTOP))
	x.signal(agentFile, syscall.SIGSTOP)
	change()
	x.signal(agentFile, syscall.SIGCONT)
	e2e.Must(x, x.cmd.Process.Signal(syscall.SIGCONT))
}

func TestEditsToOneFileAreMerged(t *testing.T) {
	t.Parallel()
	middle := strings.Repeat("line\n", 20)
	w := seeded(t, files{"a": "top\n" + middle + "bottom\n"})
	x := w.watch()
	x.frozen(func() {
		w.Local.Write(files{"a": "local\n" + middle + "bottom\n"})
		w.Remote.Write(files{"a": "top\n" + middle + "remote\n"})
	})
	w.arrives(w.Local, "a", "local\n"+middle+"remote\n")
	w.arrives(w.Remote, "a", "local\n"+middle+"remote\n")
	x.counts(0, "attention", "")
}

func TestAConflictIsNamedOnceAndCostsNothingUntilItIsSettled(t *testing.T) {
	t.Parallel()
	for name, settle := range map[string]func(w *world, mine, theirs string) string{
		"local":   func(w *world, mine, _ string) string { w.Sow(0, "resolve", "--local", "a"); return mine },
		"remote":  func(w *world, _, theirs string) string { w.Sow(0, "resolve", "--remote", "a"); return theirs },
		"revert":  func(w *world, _, theirs string) string { w.Local.Write(files{"a": "base\n"}); return theirs },
		"give up": func(w *world, mine, _ string) string { w.Remote.Write(files{"a": "base\n"}); return mine },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := seeded(t, files{"a": "base\n"})
			x := w.watch()
			mine, theirs := fmt.Sprintf("%x\n", noise(1, 50_000)), fmt.Sprintf("%x\n", noise(2, 50_000))
			x.frozen(func() {
				w.Local.Write(files{"a": mine})
				w.Remote.Write(files{"a": theirs})
			})
			x.expect("attention", `"path":"a"`, `"conflict"`)
			w.roundTrip()
			for _, e := range []event{x.expect("pushed", "ping"), x.expect("pulled", "pong")} {
				if e.Result.Sent+e.Result.Received > 10_000 {
					t.Errorf("the conflict crossed again: %s", e.line)
				}
			}
			x.counts(1, "attention", "")
			w.has(w.Local, "a", mine)
			w.has(w.Remote, "a", theirs)
			w.Sow(0, "exec", "--no-push", "--", "true")
			e2e.Run(t, w.Command("status")).Says("a", "onflict")
			want := settle(w, mine, theirs)
			w.arrives(w.Local, "a", want)
			w.arrives(w.Remote, "a", want)
		})
	}
}

func TestAHeldPathWaitsForResolve(t *testing.T) {
	t.Parallel()
	w := seeded(t, files{"a": "a"})
	x := w.watch()
	w.Remote.Write(files{".vscode/tasks.json": "{}\n", "out": "-> /etc"})
	w.until("both are held", func() bool {
		return x.count("attention", `tasks.json","cause":"held"`)+x.count("attention", `"out","cause":"held"`) == 2
	})
	w.roundTrip()
	w.lacks(w.Local, ".vscode/tasks.json", "out")
	e2e.Run(t, w.Command("diff")).Says("+{}")
	w.Sow(0, "resolve", "--remote", ".vscode/tasks.json")
	w.roundTrip()
	w.has(w.Local, ".vscode/tasks.json", "{}\n")
	w.has(w.Remote, ".vscode/tasks.json", "{}\n")
}

func TestAnUndonePullStaysUndone(t *testing.T) {
	t.Parallel()
	w := seeded(t, files{"a": "mine"})
	w.watch()
	w.carries(w.Remote, w.Local, "a", "theirs")
	w.Sow(0, "undo")
	w.roundTrip()
	w.Remote.Write(files{"a": "theirs again"})
	w.roundTrip()
	w.has(w.Local, "a", "mine")
	w.has(w.Remote, "a", "theirs again")
	w.Sow(0, "pull")
	w.carries(w.Remote, w.Local, "a", "released")
}

func TestDeletionsAreSummedUntilConfirmed(t *testing.T) {
	t.Parallel()
	bothWays(t, numbered("f", 24), func(w *world, from, to e2e.Tree) {
		x := w.watch()
		for i := range 12 {
			from.Remove(fmt.Sprint("f", i))
			if i%4 == 3 {
				w.converges()
			}
		}
		from.Remove("f12")
		x.expect("paused", "mass_deletion", "13 of the 24")
		// The other direction goes on.
		w.carries(to, from, "f23", "still carried")
		w.has(to, "f12", "f 12\n")
		command := map[bool]string{true: "push", false: "pull"}[from == w.Local]
		w.Sow(0, command, "--yes")
		x.expect("resumed")
		from.Remove("f13")
		w.converges()
	})
}

func TestScratchFilesAreNoMassDeletion(t *testing.T) {
	t.Parallel()
	bothWays(t, numbered("f", 12), func(w *world, from, _ e2e.Tree) {
		x := w.watch()
		for round := range 5 {
			from.Write(numbered(fmt.Sprint("scratch/", round, "-"), 5))
			w.converges()
			from.Remove("scratch")
			w.converges()
		}
		x.counts(0, "paused", "")
	})
}

func TestYesCoversOnlyWhatWaitsAtTheStart(t *testing.T) {
	t.Parallel()
	content := numbered("old/", 40)
	for name, text := range numbered("new/", 12) {
		content[name] = text
	}
	content["keep"] = "keep"
	w := seeded(t, content)
	w.Remote.Remove("old")
	x := w.watch()
	x.expect("paused", "mass_deletion")
	x.stop()
	x = w.watch("--yes")
	w.lacks(w.Local, "old")
	w.Remote.Remove("keep")
	w.converges()
	x.frozen(func() { w.Remote.Remove("new") })
	x.expect("paused")
	w.has(w.Local, "new/0", "new/ 0\n")
}

func TestALostRemoteDeletesNothing(t *testing.T) {
	t.Parallel()
	for code, script := range map[string]string{
		"remote_emptied":  "rm -r remote/*",
		"remote_missing":  "rm -r remote",
		"remote_replaced": "mv remote away && mkdir remote && echo other > remote/a",
	} {
		t.Run(code, func(t *testing.T) {
			t.Parallel()
			content := files{"a": "a", "d/b": "b"}
			w := seeded(t, content)
			x := w.watch()
			top := e2e.Tree{TB: t, Root: w.Dir}
			x.frozen(func() { w.Shell(top, script) })
			x.expect("paused", code)
			w.Local.Is(content)
			w.Shell(top, "rm -rf remote")
			w.Sow(0, "seed", ".", "sandbox:"+w.Remote.Root)
			x.expect("resumed")
			w.roundTrip()
			w.converges()
			w.has(w.Local, "d/b", "b")
		})
	}
}

func TestARestoredRemoteRevertsNothing(t *testing.T) {
	t.Parallel()
	w := seeded(t, files{"a": "old"})
	x := w.watch()
	top := e2e.Tree{TB: t, Root: w.Dir}
	w.Shell(top, "cp -a remote backup")
	w.carries(w.Local, w.Remote, "a", "new")
	w.roundTrip()
	x.frozen(func() { w.Shell(top, "mv remote away && mv backup remote") })
	w.arrives(w.Remote, "a", "new")
	w.has(w.Local, "a", "new")
	w.converges()
}

func TestAWorkspaceThatIsGoneEndsTheWatch(t *testing.T) {
	t.Parallel()
	w := seeded(t, files{"a": "a", "b": "b"})
	x := w.watch()
	e2e.Must(t, os.Rename(w.Local.Root, w.Dir+"/away"))
	x.expect("stopped", "workspace_gone")
	x.exits(1)
	w.Remote.Is(files{"a": "a", "b": "b"})
}

// The files that another command writes must never read as edits, or as edits taken back.
func TestOtherCommandsWorkMeanwhile(t *testing.T) {
	t.Parallel()
	w := seeded(t, files{"a": "0", "b": "0"})
	x := w.watch()
	for i := range 8 {
		text := fmt.Sprint("version ", i)
		w.Local.Write(files{"a": text})
		w.Sow(0, "exec", "--pull", "--", "cp", "a", "b")
		w.has(w.Local, "a", text)
		w.has(w.Local, "b", text)
	}
	w.roundTrip()
	w.converges()
	x.counts(0, "pulled", `"path":"a"`)
	x.counts(0, "pushed", `"path":"b"`)
	x.counts(0, "attention", "")
	x.counts(0, "retrying", "")
}

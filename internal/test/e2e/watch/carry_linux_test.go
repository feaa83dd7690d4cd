package watch

import (
	"os"
	"strings"
	"testing"

	"github.com/sow/sow/internal/test/e2e"
)

func TestEveryKindOfChangeIsCarried(t *testing.T) {
	t.Parallel()
	bothWays(t, files{"a": "a", "b": "b", "d/e/f": "f", "d/g": "g"}, func(w *world, from, _ e2e.Tree) {
		x := w.watch()
		for _, script := range []string{
			"echo more >> a",
			"echo saved > a.tmp && mv a.tmp a",
			"mv b b~ && echo new > b && rm b~",
			"chmod +x a",
			"mkdir -p n/m/k empty && echo deep > n/m/k/file",
			"echo again >> n/m/k/file",
			"mv n moved",
			"echo after the move >> moved/m/k/file",
			"mkdir outer && mv moved outer/inner",
			"echo after another >> outer/inner/m/k/file",
			"mv d x && mv outer d && mv x outer",
			"echo swapped >> d/inner/m/k/file && echo swapped too >> outer/e/f",
			"rm -r outer/e && mkdir outer/e",
			"echo remade > outer/e/f",
			"ln -s a link && echo odd > \"$(printf 'new\\nline \\377')\"",
			"rm b && mkdir b && echo inside > b/c",
			"rm -r d && echo file > d",
		} {
			w.Shell(from, script)
			w.converges()
		}
		x.stop()
		// All that the watch wrote was written once, and none of it came back.
		x.counts(0, map[bool]string{true: "pulled", false: "pushed"}[from == w.Local], "")
		x.counts(0, "attention", "")
		x.counts(0, "retrying", "")
		w.Sow(0, "push").Says("Nothing to push")
		w.Sow(0, "pull").Says("Nothing to pull")
	})
}

func TestDirectoriesThatTheWatchMadeAreWatched(t *testing.T) {
	t.Parallel()
	bothWays(t, files{"a": "a"}, func(w *world, from, to e2e.Tree) {
		w.watch()
		w.carries(from, to, "n/m/file", "one")
		w.carries(to, from, "n/m/file", "two")
		w.Shell(from, "mv n k")
		w.converges()
		w.carries(to, from, "k/m/file", "three")
	})
}

func TestWhatWasWaitingIsCarriedBeforeReady(t *testing.T) {
	t.Parallel()
	w := seeded(t, files{"a": "a", "b": "b"})
	w.Local.Write(files{"a": "local"})
	w.Remote.Write(files{"b": "remote"})
	x := w.watch()
	w.Local.Is(files{"a": "local", "b": "remote"})
	w.Remote.Is(files{"a": "local", "b": "remote"})
	x.expect("pulled", `"path":"b"`)
	x.expect("pushed", `"path":"a"`)
}

func TestOneDirection(t *testing.T) {
	t.Parallel()
	bothWays(t, files{"a": "a", "b": "b"}, func(w *world, from, to e2e.Tree) {
		x := w.watch(map[bool]string{true: "--push-only", false: "--pull-only"}[from == w.Local])
		to.Write(files{"b": "stays", "new": "stays"})
		w.carries(from, to, "a", "one")
		from.Write(files{"b": "clashes"})
		x.expect("attention", `"path":"b"`, `"conflict"`)
		w.carries(from, to, "a", "two")
		x.stop()
		from.Is(files{"a": "two", "b": "clashes"})
		to.Is(files{"a": "two", "b": "stays", "new": "stays"})
	})
}

func TestAReadOnlyLinkIsOnlyPushed(t *testing.T) {
	t.Parallel()
	w := seeded(t, files{"a": "a"}, "--access", "ro")
	w.Sow(2, "watch", "--pull-only").Says("never pulled")
	x := w.watch()
	w.Remote.Write(files{"theirs": "x"})
	w.carries(w.Local, w.Remote, "a", "one")
	w.carries(w.Local, w.Remote, "a", "two")
	x.stop()
	w.lacks(w.Local, "theirs")
}

func TestAllTargets(t *testing.T) {
	t.Parallel()
	w := seeded(t, files{"a": "a", "docs/x": "x"}, "--name", "first")
	second := e2e.Tree{TB: t, Root: w.Dir + "/second"}
	w.Sow(0, "seed", ".", second.Root, "--name", "second", "--exclude", "docs")
	w.Sow(2, "watch").Says("--target")
	x := w.watch("--all-targets")
	x.expect("ready")
	w.carries(w.Local, w.Remote, "docs/x", "only for the first")
	w.carries(w.Remote, second, "a", "from the first")
	w.carries(second, w.Remote, "a", "from the second")
	w.lacks(second, "docs")

	w.control(downFile, "")
	w.signal(linkFile, 9)
	x.expect("retrying", `"link":"first"`)
	w.carries(w.Local, second, "a", "while the first is away")
	w.Sow(0, "link", "forget", "first", "--yes")
	x.expect("stopped", `"link":"first"`, "link_changed")
	w.carries(second, w.Local, "a", "after the first is gone")
}

func TestSecretsStayHomeOrCurrent(t *testing.T) {
	t.Parallel()
	w := seeded(t, files{"a": "a", ".env": "one"}, "--secret", ".env")
	w.watch()
	w.Local.Write(files{".env.production": "withheld"})
	w.carries(w.Local, w.Remote, ".env", "second")
	w.roundTrip()
	w.lacks(w.Remote, ".env.production")
}

func TestTextOutput(t *testing.T) {
	t.Parallel()
	w := seeded(t, files{"a": "a"})
	log, err := os.Create(w.Dir + "/log")
	e2e.Must(t, err)
	defer func() { _ = log.Close() }()
	w.log = func() string {
		text, _ := os.ReadFile(log.Name())
		return string(text)
	}
	says := func(phrase string) {
		t.Helper()
		w.until("it says "+phrase, func() bool { return strings.Contains(w.log(), phrase) })
	}
	cmd := w.Command("watch")
	cmd.Stdout = log
	e2e.Must(t, cmd.Start())
	defer func() { _ = cmd.Process.Kill() }()
	says("Ready: watching " + w.Local.Root)
	w.Remote.Write(files{"red\x1b[31m": "x"})
	says("Pulled from")
	w.Remote.Write(files{".envrc": "x"})
	says("sow resolve --remote")
	e2e.Must(t, cmd.Process.Signal(os.Interrupt))
	e2e.Must(t, cmd.Wait())
	if says("Stopped."); strings.Contains(w.log(), "\x1b") {
		t.Errorf("an escape code reached the terminal: %q", w.log())
	}
}

func TestBadUsage(t *testing.T) {
	t.Parallel()
	w := unseeded(t, files{"a": "a"})
	w.Sow(2, "watch").Says("sow seed")
	w.seed()
	for _, flags := range [][]string{{"--pull-only", "--push-only"}, {"--dry-run"}, {"--idle", "0s"}, {"--all-targets", "--target", "x"}, {"--target", "x"}, {"path"}} {
		w.Sow(2, append([]string{"watch", "--json"}, flags...)...).Says(`"error"`)
	}
	w.Remote.Remove("")
	w.Sow(4, "watch").Says("seed it again")
}

func TestALocalDirectory(t *testing.T) {
	t.Parallel()
	w := &world{World: e2e.Seeded(t, files{"a": "a"})}
	x := w.watch()
	w.roundTrip()
	x.stop()
}

// Package git_test proves, with the built binary and real git, that repositories are carried both ways.
package git_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sow/sow/internal/test/check"
	"github.com/sow/sow/internal/test/e2e"
	"github.com/sow/sow/internal/test/testenv"
	"github.com/sow/sow/link"
)

func TestMain(m *testing.M) { os.Exit(e2e.Main(m)) }

// helpers defines `commit FILE TEXT` for scripts.
const helpers = `commit() { mkdir -p "$(dirname "$1")" && echo "$2" > "$1" && git add -f -- "$1" && git commit -qm "$1: $2" -- "$1"; }
`

const project = "git init -q; commit a 1; commit b 1; commit dir/c 1; "

// world is a workspace with a link named box.
type world struct{ *e2e.World }

func checkout(t *testing.T, script string) world {
	t.Helper()
	testenv.Need(t, "git")
	t.Parallel()
	w := world{e2e.New(t, e2e.Files{})}
	w.Env = append(w.Env, "GIT_EDITOR=true", "GIT_TEST_FSYNC=0", "GIT_CONFIG_COUNT=3",
		"GIT_CONFIG_KEY_0=protocol.file.allow", "GIT_CONFIG_VALUE_0=always", "GIT_CONFIG_KEY_1=init.defaultBranch", "GIT_CONFIG_VALUE_1=main",
		"GIT_CONFIG_KEY_2=gc.auto", "GIT_CONFIG_VALUE_2=0")
	w.here(script)
	return w
}

func seeded(t *testing.T, script string, flags ...string) world {
	t.Helper()
	w := checkout(t, script)
	w.seed(0, flags...)
	return w
}

func (w world) seed(exit int, flags ...string) e2e.Output {
	w.Helper()
	return w.Sow(exit, append([]string{"seed", ".", w.Remote.Root, "--name", "box"}, flags...)...)
}

// seedThrough seeds with an agent process that rsh starts.
func (w world) seedThrough(rsh string, flags ...string) e2e.Output {
	w.Helper()
	return w.Sow(0, append([]string{"seed", ".", "box:" + w.Remote.Root, "--rsh", rsh, "--remote-state", w.Dir + "/remote-state"}, flags...)...)
}

func (w world) in(dir e2e.Tree, script string) string {
	w.Helper()
	return strings.TrimRight(w.Shell(dir, helpers+script), "\n")
}

func (w world) here(script string) string  { w.Helper(); return w.in(w.Local, script) }
func (w world) there(script string) string { w.Helper(); return w.in(w.Remote, script) }

func (w world) equal(got, want string) {
	w.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		w.Fatalf("-want +got:\n%.3000s", diff)
	}
}

func (w world) same(script string) {
	w.Helper()
	w.equal(w.there(script), w.here(script))
}

const gitView = "git fsck --no-dangling >&2; git status --porcelain=v2 --branch -uall | grep -v 'branch.[au]'"

// inStep requires the same files and the same sound git on both sides, and nothing left to carry.
func (w world) inStep() {
	w.Helper()
	w.same(gitView)
	w.Remote.Is(w.Local.Files())
	w.settled()
}

type status struct {
	ToPush   []link.Change `json:"to_push"`
	ToPull   []link.Change `json:"to_pull"`
	Problems []link.Problem
	Notes    []link.Note
}

func (w world) status() status {
	w.Helper()
	return e2e.Result[status](e2e.Run(w, w.Command("status", "--json")))
}

func (w world) settled() {
	w.Helper()
	if s := w.status(); len(s.ToPush)+len(s.ToPull)+len(s.Problems)+len(s.Notes) > 0 {
		w.Fatalf("status: %+v", s)
	}
}

// statusNotes requires exactly these codes, joined by spaces.
func (w world) statusNotes(want string) {
	w.Helper()
	var codes []string
	for _, n := range w.status().Notes {
		codes = append(codes, n.Code)
	}
	w.equal(strings.Join(codes, " "), want)
}

// unchanged requires that neither side's files, HEAD or index differ after do.
func (w world) unchanged(do func()) {
	w.Helper()
	look := func() string {
		const script = "git status --porcelain=v2 --branch -uall"
		return fmt.Sprint(w.here(script), w.there(script), w.Local.Files(), w.Remote.Files())
	}
	before := look()
	do()
	w.equal(look(), before)
}

var backquoted = regexp.MustCompile("`([^`]+)`")

// printed returns the command that sow printed and that holds phrase.
func printed(out e2e.Output, phrase string) string {
	out.Helper()
	for _, match := range backquoted.FindAllStringSubmatch(out.Stdout+out.Stderr, -1) {
		if strings.Contains(match[1], phrase) {
			return match[1]
		}
	}
	out.Fatalf("no command with %q in:\n%s%s", phrase, out.Stdout, out.Stderr)
	return ""
}

// follow runs a printed command in the workspace.
func (w world) follow(out e2e.Output, phrase string) string {
	w.Helper()
	return w.here(printed(out, phrase))
}

var noise = check.NoiseText

// wrapGit returns a directory for the PATH whose git runs script before the real one, which is $git.
func (w world) wrapGit(script string) string {
	w.Helper()
	git, err := exec.LookPath("git")
	e2e.Must(w, err)
	bin := e2e.Tree{TB: w.TB, Root: filepath.Join(w.Dir, "wrapped")}
	bin.Write(e2e.Files{"git*": "#!/bin/sh\ngit='" + git + "'\n" + script + "\nexec \"$git\" \"$@\"\n"})
	return bin.Root
}

// withPath returns w with another PATH for sow.
func (w world) withPath(path string) world {
	other := *w.World
	other.Env = append(w.Env[:len(w.Env):len(w.Env)], "PATH="+path)
	return world{&other}
}

func (w world) withGit(script string) world {
	return w.withPath(w.wrapGit(script) + ":" + e2e.BinDir + ":" + os.Getenv("PATH"))
}

// Package channels_test runs sow over every kind of channel and userland that a sandbox may have.
package channels_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/test/e2e"
	"github.com/sow/sow/internal/test/sandboxsim"
	"github.com/sow/sow/internal/test/testenv"
	"github.com/sow/sow/link"
	"github.com/sow/sow/pullback"
	"github.com/sow/sow/seed"
	"github.com/sow/sow/transport"
)

type files = e2e.Files

func TestMain(m *testing.M) { os.Exit(e2e.Main(m, "sandbox-sim")) }

func noise(seed uint8, size int) string {
	content := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(content)
	return string(content)
}

func eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting for %s", what)
		}
	}
}

// agents returns the command lines of the agents and relays that were installed below dir, by process id.
func agents(t testing.TB, dir string) map[int]string {
	out, err := exec.Command(testenv.Need(t, "ps"), "-A", "-ww", "-o", "pid=,args=").Output()
	e2e.Must(t, err)
	found := map[int]string{}
	for line := range strings.Lines(string(out)) {
		if words := strings.Fields(line); len(words) > 2 && strings.HasPrefix(words[1], dir+"/") && words[2] == "agent" {
			pid, err := strconv.Atoi(words[0])
			e2e.Must(t, err)
			found[pid] = strings.Join(words[2:], " ")
		}
	}
	return found
}

// newWorld is tidyWorld for a parallel test.
func newWorld(t *testing.T) *e2e.World {
	t.Parallel()
	return tidyWorld(t)
}

// tidyWorld returns a world in which no agent or spool may outlast the test.
func tidyWorld(t *testing.T) *e2e.World {
	w := e2e.New(t, files{"src/main.c": "1", "run*": "2", "link": "-> run", "empty/": "", "large": noise(1, 1<<20), "it's $HOME": "3"})
	t.Cleanup(func() {
		eventually(t, "the agents and spools to go", func() bool {
			spools, _ := filepath.Glob(w.Dir + "/home/.local/state/sow/spool/*")
			return len(spools) == 0 && len(agents(t, w.Dir)) == 0
		})
	})
	return w
}

// remote returns an --rsh that runs the shell command through, in which $c is the remote command.
func remote(through string) string {
	return "sh -c " + quote.Shell(`shift; c=$*; unset SOW_STATE_DIR; `+through) + " rsh"
}

// dayOfWork seeds a checkout, and then moves edits, commits, a conflict and a command's streams.
func dayOfWork(w *e2e.World, rsh string) {
	w.Helper()
	w.Shell(w.Local, "git init -q && git add . && git commit -qm first")
	w.Sow(0, "seed", ".", "box:"+w.Remote.Root, "--rsh", rsh)
	w.Remote.Is(w.Local.Files())

	w.Local.Write(files{"src/main.c": "pushed"})
	w.Remote.Write(files{"made": noise(2, 1<<20)})
	w.Shell(w.Remote, "git add made && git commit -qm made")
	w.Sow(0, "pull")
	w.Sow(0, "push")
	w.Local.Is(w.Remote.Files())
	if got := w.Shell(w.Local, "git log -1 --format=%s"); got != "made\n" {
		w.Errorf("the last commit here is %q", got)
	}

	cat := w.Command("exec", "--", "sh", "-c", "cat; echo x >>count; exit 7")
	cat.Stdin = strings.NewReader(noise(3, 300_000))
	if e2e.Run(w, cat).Exits(7).Stdout != noise(3, 300_000) || w.Remote.Files()["count"] != "x\n" {
		w.Error("the command's streams were changed, or it did not run just once")
	}

	w.Local.Write(files{"large": "ours"})
	w.Remote.Write(files{"large": "theirs"})
	w.Sow(3, "pull")
	w.Sow(0, "resolve", "--remote", "large")
	w.Local.Is(w.Remote.Files())
}

func TestThroughAnRSHThatChangesBytes(t *testing.T) {
	for name, through := range map[string]string{
		"text both ways": `exec sandbox-sim -dir "${HOME%/*}" text box "$c"`,
		"echo and lines": `exec sandbox-sim -dir "${HOME%/*}" -echo -lines text box "$c"`,
		"only output":    `sh -c "$c" | stdbuf -o0 tr '\377' '?'`,
		"only input":     `stdbuf -o0 tr '\377' '?' | sh -c "$c"`,
		"whole lines":    `sh -c "$c" | LC_ALL=C grep -a --line-buffered ''`,
		"a terminal":     `SHELL=/bin/sh exec script -qec "$c" /dev/null`,
	} {
		t.Run(name, func(t *testing.T) {
			testenv.Need(t, "stdbuf")
			testenv.Need(t, "script")
			dayOfWork(newWorld(t), remote(through))
		})
	}
}

func TestNoClientIsLeftOnATerminal(t *testing.T) {
	testenv.Need(t, "script")
	w := newWorld(t)
	w.Sow(0, "seed", ".", "box:"+w.Remote.Root, "--rsh", remote(`echo $$ >>"${HOME%/*}/clients"; SHELL=/bin/sh exec script -qec "$c" /dev/null`))
	clients := strings.Fields(w.Shell(e2e.Tree{Root: w.Dir}, "cat clients"))
	if len(clients) != 2 {
		t.Fatalf("the clients were %v", clients)
	}
	eventually(t, "the clients to end", func() bool {
		states, _ := exec.Command("ps", "-o", "stat=", "-p", strings.Join(clients, ",")).Output()
		return strings.Trim(string(states), "Z\n ") == ""
	})
}

func TestThroughCalls(t *testing.T) {
	const faults = "-fail-every 7 -repeat-every 5 -rate 60 -kill-after 10s"
	dayOfWork(newWorld(t), remote(`exec sandbox-sim -dir "${HOME%/*}" `+faults+` calls box "$c"`))
}

func TestAChannelThatTurnsToTextRunsNothingTwice(t *testing.T) {
	for name, c := range map[string]struct {
		through string
		exit    int
	}{
		"input":  {`stdbuf -o0 tr '\377' '?' | sh -c "$c"`, 0},
		"output": {`sh -c "$c" | stdbuf -o0 tr '\377' '?'`, 1},
	} {
		t.Run(name, func(t *testing.T) {
			testenv.Need(t, "stdbuf")
			w := newWorld(t)
			dir := e2e.Tree{TB: t, Root: w.Dir}
			dir.Write(files{"through": `exec sh -c "$c"`})
			w.Sow(0, "seed", ".", "box:"+w.Remote.Root, "--rsh", remote(`. "${HOME%/*}/through"`))
			dir.Write(files{"through": c.through})
			w.Local.Write(files{"new": "1"})
			w.Sow(c.exit, "push")
			w.Sow(0, "push")
			w.Remote.Is(w.Local.Files())

			w.Sow(0, "link", "edit", "--rsh", remote(c.through))
			w.Sow(0, "push")
		})
	}
}

// onlyTools returns shell commands after which the search path holds just git and the given programs.
func onlyTools(w *e2e.World, programs map[string]string) string {
	bin := e2e.Tree{TB: w, Root: w.Dir + "/bin"}
	programs["git"] = testenv.Need(w, "git")
	for name, program := range programs {
		bin.Write(files{name: "-> " + program})
	}
	return "PATH=" + quote.Shell(bin.Root) + "; "
}

func busybox(t *testing.T) map[string]string {
	program := testenv.Need(t, "busybox")
	names, err := exec.Command(program, "--list").Output()
	e2e.Must(t, err)
	programs := map[string]string{}
	for name := range strings.FieldsSeq(string(names)) {
		programs[name] = program
	}
	return programs
}

// uutils are Ubuntu's tools: the Rust coreutils, with GNU's sed, find and gzip.
func uutils(t *testing.T) map[string]string {
	paths, _ := filepath.Glob("/usr/lib/cargo/bin/coreutils/*")
	if len(paths) == 0 {
		testenv.Unavailable(t, "rust-coreutils is not installed")
	}
	for _, name := range []string{"sh", "sed", "find", "gzip"} {
		paths = append(paths, testenv.Need(t, name))
	}
	programs := map[string]string{}
	for _, path := range paths {
		programs[filepath.Base(path)] = path
	}
	return programs
}

func TestTheInstallWithOtherTools(t *testing.T) {
	for name, userland := range map[string]func(*testing.T) map[string]string{"busybox": busybox, "uutils": uutils} {
		for _, tier := range []string{"text", "calls"} {
			t.Run(name+" "+tier, func(t *testing.T) {
				w := newWorld(t)
				tools := onlyTools(w, userland(t))
				through := "exec " + e2e.BinDir + `/sandbox-sim -dir "${HOME%/*}" ` + tier + ` box "$c"`
				w.Sow(0, "seed", ".", "box:"+w.Remote.Root, "--rsh", remote(tools+through))
				w.Remote.Is(w.Local.Files())
			})
		}
	}
}

func TestAnAgentInTheImageIsNotSent(t *testing.T) {
	w := newWorld(t)
	bin := w.Dir + "/image/bin"
	w.Sow(0, "agent", "install", bin, "--dry-run")
	w.Sow(2, "agent", "install", bin, "--platform", "plan9/386").Says("linux/arm64")
	if _, err := os.Stat(bin); err == nil {
		t.Error("the directory was made")
	}
	agent := e2e.Result[seed.InstalledAgent](w.Sow(0, "agent", "install", bin, "--json"))
	result := e2e.Result[link.Result](w.Sow(0, "seed", ".", "box:"+w.Remote.Root, "--json",
		"--rsh", remote("PATH=$PATH:"+bin+`; exec sh -c "$c"`)))
	w.Remote.Is(w.Local.Files())
	installed, _ := os.ReadDir(w.Dir + "/home/.local/state/sow/agents")
	if filepath.Dir(agent.Path) != bin || len(installed) > 0 || result.Sent > 1<<20+agent.Size/10 {
		t.Errorf("with %+v, %d bytes were sent, and %v installed", agent, result.Sent, installed)
	}
}

func TestAnOpenLinkOverCallsOutlivesItsAgent(t *testing.T) {
	w := newWorld(t)
	calls := transport.NewCalls(sandboxsim.Provider{Dir: w.Dir, FailEvery: 9, RepeatEvery: 4}.Sandbox())
	l, err := seed.Join(seed.LinkOptions{Dir: w.Local.Root, StateDir: w.State, Transport: calls}, w.Remote.Root)
	e2e.Must(t, err)
	defer func() {
		l.Close()
		e2e.Must(t, calls.Shutdown(context.Background()))
	}()
	_, err = seed.Seed(t.Context(), l, seed.Options{})
	e2e.Must(t, err)
	for round, process := range []string{"agent", "agent relay serve"} {
		killed := 0
		for pid, command := range agents(t, w.Dir) {
			if command == process || strings.HasPrefix(command, process+" /") {
				e2e.Must(t, syscall.Kill(pid, syscall.SIGKILL))
				killed++
			}
		}
		if killed != 1 {
			t.Fatalf("found %d of %q", killed, process)
		}
		w.Local.Write(files{"ours": fmt.Sprint(round)})
		w.Remote.Write(files{"theirs": fmt.Sprint(round)})
		// The push may start before the link has heard of the loss.
		if _, err = seed.Push(t.Context(), l, seed.Options{}); err != nil && fault.From(err).Retryable {
			_, err = seed.Push(t.Context(), l, seed.Options{})
		}
		e2e.Must(t, err)
		_, err = pullback.Pull(t.Context(), l, pullback.Options{})
		e2e.Must(t, err)
		w.Local.Is(w.Remote.Files())
	}
}

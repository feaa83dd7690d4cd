// Package remote_test runs exec, read, write, diff, status and secrets with the built command.
package remote_test

import (
	"bufio"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/sow/sow/internal/test/e2e"
	"github.com/sow/sow/internal/test/testenv"
)

func TestMain(m *testing.M) { os.Exit(e2e.Main(m)) }

type files = e2e.Files

// onEveryTransport runs test in a world that is seeded with content over each kind of connection.
func onEveryTransport(t *testing.T, content files, test func(*testing.T, *e2e.World)) {
	t.Parallel()
	for name, target := range map[string]func(*testing.T, *e2e.World) []string{
		"local": func(_ *testing.T, w *e2e.World) []string { return []string{w.Remote.Root} },
		"rsh": func(_ *testing.T, w *e2e.World) []string {
			return []string{"box:" + w.Remote.Root, "--rsh", e2e.ShellRSH, "--remote-state", w.Dir + "/remote-state"}
		},
		"ssh": func(t *testing.T, w *e2e.World) []string {
			host := testenv.SSH(t, "sh")
			w.Remote.Root = host.Home + "/ws"
			return []string{host.Alias + ":ws", "--rsh", host.RSH}
		},
		"podman": func(t *testing.T, w *e2e.World) []string {
			container := testenv.Podman(t)
			w.Remote.Root, w.Env = container.Root+"/root/ws", append(os.Environ(), "SOW_STATE_DIR="+w.State)
			return []string{"podman://" + container.Name + "/root/ws"}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := e2e.New(t, content)
			w.Sow(0, append([]string{"seed", "."}, target(t, w)...)...)
			test(t, w)
		})
	}
}

func equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("(-want +got):\n%.3000s", diff)
	}
}

func lacks(t testing.TB, text, phrase string) {
	t.Helper()
	if strings.Contains(text, phrase) {
		t.Fatalf("%q in:\n%.3000s", phrase, text)
	}
}

// feed runs sow with input.
func feed(w *e2e.World, input string, args ...string) e2e.Output {
	cmd := w.Command(args...)
	cmd.Stdin = strings.NewReader(input)
	return e2e.Run(w, cmd)
}

// onTerminal returns what a command line shows on a terminal.
func onTerminal(w *e2e.World, line string) string {
	return w.OnTerminal(line, "").Exits(0).Stdout
}

func noise(size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(data)
	return string(data)
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("still waiting until " + what)
		}
	}
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func permOf(t testing.TB, path string) os.FileMode {
	t.Helper()
	info, err := os.Stat(path)
	e2e.Must(t, err)
	return info.Mode().Perm()
}

// running is a sow in a process group of its own, as a shell starts it.
type running struct {
	*exec.Cmd
	t      testing.TB
	input  io.WriteCloser
	output io.ReadCloser
	lines  *bufio.Reader
}

func start(w *e2e.World, args ...string) *running {
	r := &running{Cmd: w.Command(args...), t: w}
	r.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	var err error
	r.input, err = r.StdinPipe()
	e2e.Must(w, err)
	r.output, err = r.StdoutPipe()
	e2e.Must(w, err)
	r.lines = bufio.NewReader(r.output)
	e2e.Must(w, r.Start())
	watchdog := time.AfterFunc(2*time.Minute, func() { _ = r.Process.Kill() })
	w.Cleanup(func() {
		watchdog.Stop()
		_ = r.Process.Kill()
	})
	return r
}

func (r *running) send(text string) {
	r.t.Helper()
	_, err := io.WriteString(r.input, text)
	e2e.Must(r.t, err)
}

func (r *running) line() string {
	r.t.Helper()
	line, err := r.lines.ReadString('\n')
	e2e.Must(r.t, err)
	return strings.TrimSuffix(line, "\n")
}

func (r *running) exit() int {
	_ = r.Wait()
	return r.ProcessState.ExitCode()
}

package remote_test

import (
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/creack/pty"
	"github.com/sow/sow/internal/test/e2e"
	"github.com/sow/sow/internal/test/testenv"
	"golang.org/x/term"
)

// console is sow on a terminal that the test types into and reads.
type console struct {
	*testing.T
	cmd         *exec.Cmd
	master, tty *os.File
	// settings are the terminal's before sow started.
	settings *term.State

	mu     sync.Mutex
	screen string
}

func onConsole(t *testing.T, w *e2e.World, args ...string) *console {
	c := &console{T: t, cmd: w.Command(args...)}
	var err error
	c.master, c.tty, err = pty.Open()
	e2e.Must(t, err)
	e2e.Must(t, pty.Setsize(c.tty, &pty.Winsize{Rows: 30, Cols: 100}))
	c.settings = c.currentSettings()
	c.cmd.Env = append(c.cmd.Env, "SHELL=/bin/sh", "TERM=vt220")
	c.cmd.Stdin, c.cmd.Stdout, c.cmd.Stderr = c.tty, c.tty, c.tty
	c.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	e2e.Must(t, c.cmd.Start())
	t.Cleanup(func() { _, _, _ = c.cmd.Process.Kill(), c.tty.Close(), c.master.Close() })
	go func() { _, _ = io.Copy(c, c.master) }()
	return c
}

func (c *console) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.screen += string(p)
	return len(p), nil
}

func (c *console) currentSettings() *term.State {
	state, err := term.GetState(int(c.tty.Fd()))
	e2e.Must(c, err)
	return state
}

func (c *console) types(keys string) {
	_, err := c.master.WriteString(keys)
	e2e.Must(c, err)
}

func (c *console) shows(text string) {
	c.Helper()
	eventually(c, "the terminal shows "+strconv.Quote(text), func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		return strings.Contains(c.screen, text)
	})
}

// exits waits for sow's end, after which the terminal must be as it was.
func (c *console) exits(code int) {
	c.Helper()
	_ = c.cmd.Wait()
	equal(c, c.cmd.ProcessState.ExitCode(), code)
	equal(c, *c.currentSettings() == *c.settings, true)
}

func TestAShellRunsAFullScreenProgramWhileAWatchSyncs(t *testing.T) {
	t.Parallel()
	w := e2e.New(t, files{"src/screen.sh": `trap 'echo "resized to $(stty size)"' WINCH
trap 'printf "\033[?1049lgot interrupt\n"; exit' INT
printf '\033[?1049h'; echo "$TERM $(stty size) in ${PWD##*/}"
while :; do sleep 0.05; [ ! -f note ] || { cat note; mv note seen; }; done`})
	w.Sow(0, "seed", ".", "box:"+w.Remote.Root, "--rsh", e2e.ShellRSH, "--remote-state", w.Dir+"/remote-state")
	watch := start(w, "watch")
	c := onConsole(t, w, "-C", "src", "shell")
	eventually(t, "the terminal is raw", func() bool { return *c.currentSettings() != *c.settings })
	c.types("sh screen.sh\n")
	c.shows("\x1b[?1049hvt220 30 100 in src")
	e2e.Must(t, pty.Setsize(c.tty, &pty.Winsize{Rows: 40, Cols: 120}))
	c.shows("resized to 40 120")
	w.Local.Write(files{"src/note": "saved at home\n"})
	c.shows("saved at home")
	eventually(t, "the program's file comes home", func() bool { return exists(w.Local.Path("src/seen")) })
	c.types("\x03")
	c.shows("got interrupt")
	c.types("exit 7\n")
	c.exits(7)
	e2e.Must(t, watch.Process.Signal(os.Interrupt))
	equal(t, watch.exit(), 0)
}

func TestATerminalIsRestoredWhenItsProgramIsCutOff(t *testing.T) {
	t.Parallel()
	w := e2e.New(t, files{"a": ""})
	w.Sow(0, "seed", ".", "box:"+w.Remote.Root, "--rsh", e2e.ShellRSH, "--remote-state", w.Dir+"/remote-state")
	// The command kills the agent, as a provider might, and must not outlive it.
	const script = `trap '' HUP; echo $$ >pid; printf '\033[?1049hready'; read -r _; kill -9 $PPID; while :; do sleep 0.1; done`
	c := onConsole(t, w, "exec", "-t", "--", "sh", "-c", script)
	c.shows("ready")
	c.types("\n")
	c.exits(125)
	c.shows("\x1b[?1049l")
	pid := strings.TrimSpace(w.Remote.Files()["pid"])
	equal(t, pid != "", true)
	eventually(t, "the command has ended", func() bool {
		state, err := exec.Command(testenv.Need(t, "ps"), "-o", "stat=", "-p", pid).Output()
		return err != nil || strings.HasPrefix(string(state), "Z")
	})
}

func TestExecRunsInTheMatchingDirectory(t *testing.T) {
	t.Parallel()
	w := e2e.Seeded(t, files{"src/lib/a": "", "~/a": ""})
	equal(t, w.Sow(0, "-C", "src/lib", "exec", "pwd").Stdout, w.Remote.Path("src/lib")+"\n")
	equal(t, w.Sow(0, "-C", "~", "exec", "pwd").Stdout, w.Remote.Path("~")+"\n")
	equal(t, w.Sow(0, "-C", "src/lib", "exec", "--dir", "src", "pwd").Stdout, w.Remote.Path("src")+"\n")
	equal(t, w.Sow(0, "read", w.Remote.Path("src/lib/a")).Stdout, "")
}

func TestALongDiffIsPaged(t *testing.T) {
	t.Parallel()
	w := e2e.Seeded(t, files{"a": ""})
	w.Env = append(w.Env, "PAGER=sed s/^/paged:/", "NO_COLOR=1")
	w.Remote.Write(files{"a": strings.Repeat("line\n", 100)})
	for want, args := range map[string][]string{"paged:+line": {"diff"}, "\n+line": {"diff", "--no-pager"}, "\n1 file,": {"diff", "--stat"}} {
		c := onConsole(t, w, args...)
		c.shows(want)
		c.exits(0)
	}
}

func TestASetupShowsThatItRunsAndCanBeInterrupted(t *testing.T) {
	t.Parallel()
	w := e2e.New(t, files{"a": ""})
	c := onConsole(t, w, "seed", ".", w.Remote.Root, "--setup", "sleep 600")
	c.shows("running the setup command")
	c.types("\x03")
	c.shows("sow: interrupted\r\n")
	c.exits(1)
}

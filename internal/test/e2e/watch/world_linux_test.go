package watch

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/test/e2e"
	"github.com/sow/sow/link"
)

func TestMain(m *testing.M) {
	if len(os.Args) > 4 && os.Args[1] == "relay" {
		os.Exit(relay(os.Args[2], os.Args[4:]))
	}
	os.Exit(e2e.Main(m))
}

const patience = 60 * time.Second

type files = e2e.Files

// world is a workspace and its remote, whose agent is a process behind a relay.
type world struct {
	*e2e.World
	// log returns what the watch has printed, for a failure's message.
	log func() string
}

func unseeded(t *testing.T, content files) *world {
	t.Helper()
	w := &world{World: e2e.New(t, content), log: func() string { return "" }}
	// An agent saves its hash cache as it ends, in a directory that is about to be removed.
	t.Cleanup(func() {
		if alive, err := os.Open(filepath.Join(w.Dir, aliveFile)); err == nil {
			defer func() { _ = alive.Close() }()
			w.until("the agents have ended", func() bool { return syscall.Flock(int(alive.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil })
		}
	})
	// All worlds share the compressed agent.
	cache := filepath.Join(e2e.BinDir, "cache")
	e2e.Must(t, os.MkdirAll(cache, 0o700))
	e2e.Must(t, os.MkdirAll(w.State, 0o700))
	e2e.Must(t, os.Symlink(cache, filepath.Join(w.State, "cache")))
	return w
}

func (w *world) seed(flags ...string) *world {
	w.Helper()
	self, err := os.Executable()
	e2e.Must(w, err)
	w.Sow(0, append([]string{"seed", ".", "sandbox:" + w.Remote.Root, "--rsh", quote.Shell(self) + " relay " + quote.Shell(w.Dir)}, flags...)...)
	return w
}

func seeded(t *testing.T, content files, flags ...string) *world {
	t.Helper()
	return unseeded(t, content).seed(flags...)
}

// numbered returns n small files that all differ.
func numbered(prefix string, n int) files {
	content := files{}
	for i := range n {
		content[fmt.Sprint(prefix, i)] = fmt.Sprintln(prefix, i)
	}
	return content
}

func (w *world) until(what string, done func() bool) {
	w.Helper()
	for start := time.Now(); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Since(start) > patience {
			w.Fatalf("gave up waiting until %s\n%s", what, w.log())
		}
	}
}

// arrives waits until a file has the given content.
func (w *world) arrives(at e2e.Tree, name, content string) {
	w.Helper()
	w.until(fmt.Sprintf("%s is %.40q", at.Path(name), content), func() bool {
		got, err := os.ReadFile(at.Path(name))
		return err == nil && string(got) == content
	})
}

// carries writes a file on one side, and waits for it on the other.
func (w *world) carries(from, to e2e.Tree, name, content string) {
	w.Helper()
	from.Write(files{name: content})
	w.arrives(to, name, content)
}

// roundTrip returns once a new edit has crossed each way, and so all earlier ones have had their turn.
func (w *world) roundTrip() {
	w.Helper()
	mark := time.Now().String()
	w.carries(w.Local, w.Remote, "ping", mark)
	w.carries(w.Remote, w.Local, "pong", mark)
}

// snapshot reads a tree that may be changing. It is nil if that got in the way.
func snapshot(tree e2e.Tree) map[string]string {
	found := map[string]string{}
	err := filepath.WalkDir(tree.Root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.Name() == ".git" || entry.Name() == ".sow" {
			return fs.SkipDir
		}
		var content []byte
		info, err := entry.Info()
		if err == nil && entry.Type().IsRegular() {
			content, err = os.ReadFile(path)
		}
		if err == nil {
			target, _ := os.Readlink(path)
			found[strings.TrimPrefix(path, tree.Root)] = fmt.Sprint(info.Mode()&(fs.ModeType|0o100), target, string(content))
		}
		return err
	})
	if err != nil {
		return nil
	}
	return found
}

// converges waits until both sides have the same files.
func (w *world) converges() {
	w.Helper()
	for start := time.Now(); time.Since(start) < patience; time.Sleep(20 * time.Millisecond) {
		if local := snapshot(w.Local); local != nil && maps.Equal(local, snapshot(w.Remote)) {
			return
		}
	}
	w.Log(w.log())
	w.Remote.Is(w.Local.Files())
}

func (w *world) lacks(at e2e.Tree, names ...string) {
	w.Helper()
	for _, name := range names {
		if _, err := os.Lstat(at.Path(name)); err == nil {
			w.Fatalf("%s exists\n%s", at.Path(name), w.log())
		}
	}
}

func (w *world) has(at e2e.Tree, name, content string) {
	w.Helper()
	if got, err := os.ReadFile(at.Path(name)); err != nil || string(got) != content {
		w.Fatalf("%s is %q (%v), want %q\n%s", at.Path(name), got, err, content, w.log())
	}
}

// control sets one of the relay's files.
func (w *world) control(name, content string) {
	w.Helper()
	e2e.Must(w, os.WriteFile(filepath.Join(w.Dir, name), []byte(content), 0o600))
}

// process returns the live process that one of the relay's files names, or 0. An id that has passed to a stranger is 0 too.
func (w *world) process(name string) int {
	text, _ := os.ReadFile(filepath.Join(w.Dir, name))
	if name == agentFile {
		text, _ = os.ReadFile(fmt.Sprintf("/proc/%s/task/%[1]s/children", text))
	}
	pid, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	if env, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid)); !bytes.Contains(env, []byte("="+w.State+"\x00")) {
		return 0
	}
	return pid
}

func (w *world) signal(name string, signal syscall.Signal) bool {
	pid := w.process(name)
	return pid != 0 && syscall.Kill(pid, signal) == nil
}

// event is one line of `sow watch --json`.
type event struct {
	Schema                              int
	Command, Event, Link, Side, Message string
	Result                              link.Result
	Error                               struct{ Code, Message, Next string }
	line                                string
}

// watcher is a running `sow watch --json`.
type watcher struct {
	*world
	cmd    *exec.Cmd
	stderr bytes.Buffer
	ended  chan struct{}

	mu     sync.Mutex
	events []event
	// taken is how many events expect has passed.
	taken int
}

// watch starts a watch, and waits until it is ready.
func (w *world) watch(flags ...string) *watcher {
	w.Helper()
	return w.start(w.Command(append([]string{"watch", "--json"}, flags...)...)).ready()
}

func (w *world) start(cmd *exec.Cmd) *watcher {
	w.Helper()
	x := &watcher{world: w, cmd: cmd, ended: make(chan struct{})}
	cmd.Stderr, cmd.WaitDelay = &x.stderr, time.Second
	stdout, err := cmd.StdoutPipe()
	e2e.Must(w, err)
	e2e.Must(w, cmd.Start())
	go func() {
		defer close(x.ended)
		lines := bufio.NewScanner(stdout)
		for lines.Buffer(nil, 64<<20); lines.Scan(); {
			e := event{line: lines.Text()}
			if err := json.Unmarshal(lines.Bytes(), &e); err != nil || e.Schema != 1 || e.Command != "watch" {
				w.Errorf("not an event: %s (%v)", e.line, err)
			}
			x.mu.Lock()
			x.events = append(x.events, e)
			x.mu.Unlock()
		}
		_ = cmd.Wait()
	}()
	w.log = func() string {
		var lines []string
		all := x.all()
		for _, e := range all[max(len(all)-30, 0):] {
			lines = append(lines, fmt.Sprintf("%.600s", e.line))
		}
		return strings.Join(lines, "\n")
	}
	w.Cleanup(func() {
		_ = cmd.Process.Signal(syscall.SIGINT)
		defer time.AfterFunc(patience/4, x.kill).Stop()
		<-x.ended
	})
	return x
}

func (x *watcher) ready() *watcher {
	x.Helper()
	if x.expect("ready"); x.all()[0].Event != "ready" {
		x.Fatalf("ready is not the first line:\n%s", x.log())
	}
	return x
}

func (x *watcher) all() []event {
	x.mu.Lock()
	defer x.mu.Unlock()
	return slices.Clone(x.events)
}

// expect waits for the next event of a kind whose line has all of phrases.
func (x *watcher) expect(kind string, phrases ...string) event {
	x.Helper()
	var found event
	x.until(fmt.Sprintf("the event %s %q", kind, phrases), func() bool {
		for _, found = range x.all()[x.taken:] {
			if x.taken++; found.Event == kind && !slices.ContainsFunc(phrases, func(p string) bool { return !strings.Contains(found.line, p) }) {
				return true
			}
		}
		return false
	})
	return found
}

// count returns how many events of a kind so far have the phrase.
func (x *watcher) count(kind, phrase string) int {
	return len(slices.DeleteFunc(x.all(), func(e event) bool { return e.Event != kind || !strings.Contains(e.line, phrase) }))
}

func (x *watcher) counts(want int, kind, phrase string) {
	x.Helper()
	if got := x.count(kind, phrase); got != want {
		x.Fatalf("%d events %s with %q, want %d\n%s", got, kind, phrase, want, x.log())
	}
}

func (x *watcher) kill() {
	_ = x.cmd.Process.Kill()
	<-x.ended
}

func (x *watcher) exits(code int) {
	x.Helper()
	select {
	case <-x.ended:
	case <-time.After(patience):
		x.Fatalf("the watch does not end\n%s", x.log())
	}
	if got := x.cmd.ProcessState.ExitCode(); got != code {
		x.Fatalf("exit %d, want %d\n%s\n%s", got, code, x.log(), &x.stderr)
	}
}

// stop is Ctrl-C, which must end the watch in order.
func (x *watcher) stop() {
	x.Helper()
	e2e.Must(x, x.cmd.Process.Signal(syscall.SIGINT))
	x.exits(0)
	if all := x.all(); all[len(all)-1].Event != "stopped" || x.stderr.Len() > 0 {
		x.Fatalf("no clean stop:\n%s\n%s", x.log(), &x.stderr)
	}
}

// watches returns how many directories a process watches.
func watches(pid int) int {
	count := 0
	names, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fdinfo/*", pid))
	for _, name := range names {
		info, _ := os.ReadFile(name)
		count += bytes.Count(info, []byte("inotify wd:"))
	}
	return count
}

// bothWays runs a test once with the local side changing, and once with the remote.
func bothWays(t *testing.T, content files, test func(w *world, from, to e2e.Tree)) {
	t.Helper()
	eachWay(t, func(t *testing.T) *world { return seeded(t, content) }, test)
}

func eachWay(t *testing.T, start func(*testing.T) *world, test func(w *world, from, to e2e.Tree)) {
	t.Helper()
	t.Run("push", func(t *testing.T) {
		t.Parallel()
		w := start(t)
		test(w, w.Local, w.Remote)
	})
	t.Run("pull", func(t *testing.T) {
		t.Parallel()
		w := start(t)
		test(w, w.Remote, w.Local)
	})
}

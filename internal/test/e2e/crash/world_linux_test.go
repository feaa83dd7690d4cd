package crash

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/test/check"
	"github.com/sow/sow/internal/test/e2e"
	"github.com/sow/sow/internal/test/testenv"
)

// patience is how long anything may take before it counts as hung.
const patience = 3 * time.Minute

func TestMain(m *testing.M) {
	if len(os.Args) > 3 && os.Args[1] == "relay" {
		os.Exit(relay(os.Args[3:]))
	}
	os.Exit(e2e.Main(m))
}

func setting(name string, standard int) int {
	if n, err := strconv.Atoi(os.Getenv(name)); err == nil {
		return n
	}
	return standard
}

func longRun() bool { return setting("SOW_CRASH_RUNS", 0) > 0 }

// world has a remote whose agent is a process, behind the relay, with a state directory of its own.
type world struct {
	*e2e.World
	RemoteState string
	// watchUntil is what both trees hold when a watch has nothing left to do.
	watchUntil e2e.Files
	// refused are the calls that fail in a command that is struck.
	refused system
}

var installAgent sync.Once

// newWorld returns a world that is in memory if it can be: a kill does not care, and flushes cost nothing.
// All such worlds share one installed agent.
func newWorld(t testing.TB, files e2e.Files) *world {
	t.Helper()
	installAgent.Do(func() {
		w := coldWorld(t, e2e.Files{"file": ""})
		w.shareAgent()
		w.Sow(0, w.seed()...)
	})
	w := coldWorld(t, files)
	w.shareAgent()
	return w
}

// coldWorld is newWorld with no agent installed.
func coldWorld(t testing.TB, files e2e.Files) *world {
	t.Helper()
	dir := scratch(t)
	return &world{World: e2e.NewIn(t, dir, files), RemoteState: dir + "/remote-state"}
}

func scratch(t testing.TB) string {
	dir, err := os.MkdirTemp("/dev/shm", "sow")
	if err != nil {
		dir = testenv.PublicDir(t)
	}
	// An agent saves its caches after its host has gone.
	t.Cleanup(func() { await(t, "the last agent to end", func() bool { return os.RemoveAll(dir) == nil }) })
	return dir
}

func (w *world) shareAgent() {
	for _, dir := range []string{w.RemoteState + "/agents", w.State + "/cache"} {
		shared := filepath.Join(e2e.BinDir, filepath.Base(dir))
		e2e.Must(w, os.MkdirAll(shared, 0o700))
		e2e.Must(w, os.MkdirAll(filepath.Dir(dir), 0o700))
		e2e.Must(w, os.Symlink(shared, dir))
	}
}

func seeded(t testing.TB, files e2e.Files) *world {
	t.Helper()
	w := newWorld(t, files)
	w.Sow(0, w.seed()...)
	return w
}

// seed returns the arguments that seed the remote.
func (w *world) seed(flags ...string) []string {
	self, err := os.Executable()
	e2e.Must(w, err)
	return append([]string{"seed", ".", "box:" + w.Remote.Root, "--rsh", quote.Shell(self) + " relay", "--remote-state", w.RemoteState}, flags...)
}

// try runs sow with more variables in its environment.
func (w *world) try(args []string, env ...string) e2e.Output {
	w.Helper()
	cmd := w.Command(args...)
	cmd.Env = slices.Concat(cmd.Env, env)
	return e2e.Run(w, cmd)
}

// failure is the error of a command that ran with --json.
type failure struct {
	Code, Message, Next string
	Retryable           bool
}

func failureOf(out e2e.Output) failure {
	out.Helper()
	var envelope struct{ Error failure }
	if err := json.Unmarshal([]byte(out.Stdout), &envelope); err != nil {
		out.Fatalf("exit %d, and no JSON: %v\n%s%s", out.Exit, err, out.Stdout, out.Stderr)
	}
	return envelope.Error
}

var noise = check.NoiseText

// with returns files with more laid over them.
func with(files e2e.Files, more ...e2e.Files) e2e.Files {
	all := maps.Clone(files)
	for _, m := range more {
		maps.Copy(all, m)
	}
	return all
}

// become edits a tree until it holds want, and leaves alone what is right already.
func become(tree e2e.Tree, want e2e.Files) {
	tree.Helper()
	missing := maps.Clone(want)
	for name, content := range tree.Files() {
		if wanted, stays := want[name]; stays && wanted == content {
			delete(missing, name)
		} else if !stays {
			tree.Remove(strings.TrimSuffix(name, "*"))
			for dir := filepath.Dir(strings.TrimSuffix(name, "/")); dir != "." && os.Remove(tree.Path(dir)) == nil; {
				dir = filepath.Dir(dir)
			}
		}
	}
	tree.Write(missing)
}

// brief stands in for long content in a message.
func brief(content string, exists bool) string {
	if !exists {
		return "absent"
	}
	return fmt.Sprintf("%.40q (%d bytes)", content, len(content))
}

// holds fails the test unless a tree is exactly want, which also means that it has no staged file.
func holds(tree e2e.Tree, want e2e.Files) {
	tree.Helper()
	if differences := differences(tree, want); differences != "" {
		tree.Fatalf("in %s:\n%s", tree.Root, differences)
	}
}

func differences(tree e2e.Tree, want e2e.Files) (report string) {
	got := tree.Files()
	for _, name := range slices.Sorted(maps.Keys(with(got, want))) {
		have, exists := got[name]
		if wanted, due := want[name]; have != wanted || exists != due {
			report += fmt.Sprintf("%s is %s, want %s\n", name, brief(have, exists), brief(wanted, due))
		}
	}
	return report
}

var waitingDir = regexp.MustCompile(`\.sow-tmp-[^/]*-next/`)

// oldOrNew fails the test unless each file of a tree is as in before or in after, and none that is in both is gone.
func oldOrNew(tree e2e.Tree, before, after e2e.Files) {
	tree.Helper()
	plain := func(files e2e.Files) e2e.Files {
		versions := e2e.Files{}
		for name, content := range files {
			if name, executable := strings.CutSuffix(name, "*"); !strings.HasSuffix(name, "/") && !strings.Contains(name, ".sow-tmp-") {
				versions[name] = fmt.Sprint(executable, " ", content)
			}
		}
		return versions
	}
	got, before, after := plain(tree.Files()), plain(before), plain(after)
	for name, content := range tree.Files() {
		// Where the disk cannot swap, the next command puts this in place.
		if place := waitingDir.ReplaceAllString(name, ""); place != name && !strings.HasSuffix(name, "/") && got[strings.TrimSuffix(place, "*")] == "" {
			maps.Copy(got, plain(e2e.Files{place: content}))
		}
	}
	for name := range with(got, before) {
		if got[name] != before[name] && got[name] != after[name] {
			tree.Fatalf("%s is neither old nor new, but %s", tree.Path(name), brief(got[name], got[name] != ""))
		}
	}
}

// stateFiles returns the files that sow keeps on both ends, but for the agent.
func (w *world) stateFiles() (paths []string) {
	for _, dir := range []string{w.State, w.RemoteState, w.Remote.Path(".sow")} {
		e2e.Must(w, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() {
				paths = append(paths, path)
			}
			return err
		}))
	}
	return paths
}

// agreeOn fails the test unless a pull and a push leave want on both sides.
func (w *world) agreeOn(want e2e.Files) {
	w.Helper()
	w.Sow(0, "pull")
	w.Sow(0, "push")
	holds(w.Local, want)
	holds(w.Remote, want)
}

// undoAll takes back every pull. Each undo must change something.
func (w *world) undoAll() {
	w.Helper()
	for {
		before := w.Local.Files()
		out := w.try([]string{"undo", "--json"})
		if failureOf(out).Code == "nothing_to_undo" {
			return
		}
		if out.Exits(0); maps.Equal(before, w.Local.Files()) && !strings.Contains(out.Stdout, "saved_copy") && !w.hasGit() {
			w.Fatalf("an undo changed nothing:\n%s", out.Stdout)
		}
	}
}

func (w *world) hasGit() bool {
	_, err := os.Stat(w.Local.Path(".git"))
	return err == nil
}

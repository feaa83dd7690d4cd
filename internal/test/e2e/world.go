// Package e2e runs the built sow command on real directories, for the test suites in the packages below it.
package e2e

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sow/sow/internal/test/testenv"
)

// BinDir holds sow and sow-agent, once [Main] has built them.
var BinDir string

// Race has the commands built with the race detector. A race in one of them fails the test whose world it ran in.
var Race = os.Getenv("SOW_TEST_RACE") != ""

// Main builds the commands, and any more from cmd, runs a package's tests, and returns their exit code.
func Main(m *testing.M, more ...string) int {
	dir, err := os.MkdirTemp("", "sow-bin")
	if err == nil {
		defer func() { _ = os.RemoveAll(dir) }()
		err = os.Chmod(dir, 0o755)
	}
	var output []byte
	if err == nil {
		build := exec.Command("go", "build", "-ldflags=-s -w", "-o", dir+"/")
		if Tier != "" {
			more = append(more, "sandbox-sim")
		}
		for _, name := range append(more, "sow", "sow-agent") {
			build.Args = append(build.Args, "github.com/sow/sow/cmd/"+name)
		}
		build.Env = append(os.Environ(), "CGO_ENABLED=0")
		if Race {
			build.Args = slices.Insert(build.Args, 2, "-race")
			build.Env = append(os.Environ(), "CGO_ENABLED=1")
		}
		output, err = build.CombinedOutput()
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "building sow: %v\n%s", err, output)
		return 1
	}
	BinDir = dir
	return m.Run()
}

// noteSources reads the directories of sow's source. `go test` then knows that a
// result depends on them, and does not take it from its cache after an edit.
var noteSources = sync.OnceFunc(func() {
	_ = os.Getenv(tierVariable) // It counts only what is read once the tests have started.
	_, here, _, _ := runtime.Caller(0)
	for _, dir := range []string{"chunker", "cmd", "internal", "link", "manifest", "pullback", "seed", "transport", "watch"} {
		_ = filepath.WalkDir(filepath.Join(here, "../../../..", dir), func(string, fs.DirEntry, error) error { return nil })
	}
})

// Tree is a directory that a test reads and writes.
type Tree struct {
	testing.TB
	Root string
}

// Files describes a tree. A name that ends in "/" is an empty directory and one that ends in
// "*" an executable file; content that starts with "-> " is a symlink's target.
type Files map[string]string

// Must fails the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Path returns the absolute path of a name in the tree.
func (t Tree) Path(name string) string { return filepath.Join(t.Root, name) }

// Write adds files to the tree, or replaces them.
func (t Tree) Write(files Files) {
	t.Helper()
	for name, content := range files {
		plain, executable := strings.CutSuffix(name, "*")
		path := t.Path(plain)
		Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		target, isLink := strings.CutPrefix(content, "-> ")
		if info, err := os.Lstat(path); err == nil && (isLink || !info.Mode().IsRegular()) && (!info.IsDir() || !strings.HasSuffix(name, "/")) {
			Must(t, os.RemoveAll(path))
		}
		switch {
		case strings.HasSuffix(name, "/"):
			Must(t, os.MkdirAll(path, 0o755))
		case isLink:
			Must(t, os.Symlink(target, path))
		default:
			Must(t, os.WriteFile(path, []byte(content), 0o644))
			Must(t, os.Chmod(path, map[bool]fs.FileMode{false: 0o644, true: 0o755}[executable]))
		}
	}
}

// Remove deletes names, and all that they hold.
func (t Tree) Remove(names ...string) {
	t.Helper()
	for _, name := range names {
		Must(t, os.RemoveAll(t.Path(name)))
	}
}

// Files reads the tree, less .git and the top .sow.
func (t Tree) Files() Files {
	t.Helper()
	files := Files{}
	Must(t, filepath.WalkDir(t.Root, func(path string, entry fs.DirEntry, err error) error {
		name := strings.TrimPrefix(path, t.Root+"/")
		if err != nil || path == t.Root {
			return err
		}
		if name == ".sow" || entry.Name() == ".git" {
			return map[bool]error{true: fs.SkipDir}[entry.IsDir()]
		}
		delete(files, filepath.Dir(name)+"/")
		info, err := entry.Info()
		switch {
		case err != nil:
		case entry.IsDir():
			files[name+"/"] = ""
		case entry.Type() == fs.ModeSymlink:
			files[name], err = os.Readlink(path)
			files[name] = "-> " + files[name]
		case entry.Type().IsRegular():
			var content []byte
			content, err = os.ReadFile(path)
			if info.Mode()&0o100 != 0 {
				name += "*"
			}
			files[name] = string(content)
		}
		return err
	}))
	return files
}

// Is fails the test unless the tree holds exactly want.
func (t Tree) Is(want Files) {
	t.Helper()
	if diff := cmp.Diff(want, t.Files()); diff != "" {
		t.Fatalf("%s (-want +got):\n%.4000s", t.Root, diff)
	}
}

// World is a workspace, a directory to be its remote, and a home and state of their own.
type World struct {
	testing.TB
	Dir           string
	Local, Remote Tree
	// State is the host's state directory.
	State string
	Env   []string
}

// New returns a world whose workspace holds files, and whose remote does not exist yet.
func New(t testing.TB, files Files) *World {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	Must(t, err)
	return NewIn(t, dir, files)
}

// NewIn is [New] in a given directory.
func NewIn(t testing.TB, dir string, files Files) *World {
	t.Helper()
	noteSources()
	w := &World{TB: t, Dir: dir, Local: Tree{t, dir + "/local"}, Remote: Tree{t, dir + "/remote"}, State: dir + "/state"}
	w.Env = []string{
		"PATH=" + BinDir + ":" + os.Getenv("PATH"), "HOME=" + dir + "/home", "SOW_STATE_DIR=" + w.State, "GIT_CONFIG_NOSYSTEM=1",
		"GIT_AUTHOR_NAME=test", "GIT_AUTHOR_EMAIL=test@example.com", "GIT_COMMITTER_NAME=test", "GIT_COMMITTER_EMAIL=test@example.com",
	}
	Must(t, errors.Join(os.MkdirAll(w.Local.Root, 0o755), os.MkdirAll(dir+"/home", 0o755)))
	w.Local.Write(files)
	t.Cleanup(w.AwaitSandbox)
	if Race {
		w.failOnRaces()
	}
	return w
}

// failOnRaces has the detector report to files, since an agent's output goes unread, and a test may kill it.
func (w *World) failOnRaces() {
	reports := w.Dir + "/race"
	w.Env = append(w.Env, "GORACE=atexit_sleep_ms=0 log_path="+reports)
	w.Cleanup(func() {
		files, _ := filepath.Glob(reports + ".*")
		for _, file := range files {
			report, _ := os.ReadFile(file)
			w.Errorf("%s", report)
		}
	})
}

// Seeded returns a world whose remote has been seeded with files.
func Seeded(t testing.TB, files Files, flags ...string) *World {
	t.Helper()
	w := New(t, files)
	w.Sow(0, append([]string{"seed", ".", w.Remote.Root}, flags...)...)
	return w
}

// ShellRSH is an --rsh that runs the remote command on this machine, so that the agent is a process of its own.
const ShellRSH = `sh -c 'shift; exec sh -c "$*"' rsh`

// Command prepares sow to run in the workspace.
func (w *World) Command(args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(BinDir, "sow"), w.overTier(args)...)
	cmd.Dir, cmd.Env = w.Local.Root, w.Env
	return cmd
}

// Output is what a command printed, and its exit code.
type Output struct {
	testing.TB
	Exit           int
	Stdout, Stderr string
	args           []string
}

// Run runs a command to its end.
func Run(t testing.TB, cmd *exec.Cmd) Output {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return Output{t, cmd.ProcessState.ExitCode(), stdout.String(), stderr.String(), cmd.Args[1:]}
}

// Sow runs sow in the workspace, and fails the test unless it exits as given.
func (w *World) Sow(exit int, args ...string) Output {
	w.Helper()
	return Run(w, w.Command(args...)).Exits(exit)
}

// Shell runs a script in dir, with the world's environment, and returns its output.
func (w *World) Shell(dir Tree, script string) string {
	w.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = dir.Root, w.Env
	out := Run(w, cmd)
	if out.Exit != 0 {
		w.Fatalf("%s: exit %d\n%s%s", script, out.Exit, out.Stdout, out.Stderr)
	}
	return out.Stdout
}

// OnTerminal runs a command line in the workspace, on a terminal where the user has typed input.
func (w *World) OnTerminal(line, input string) Output {
	w.Helper()
	cmd := exec.Command(testenv.Need(w, "script"), "-qec", line, "/dev/null")
	cmd.Dir, cmd.Env = w.Local.Root, w.Env
	if input != "" {
		cmd.Stdin = strings.NewReader(input)
	}
	return Run(w, cmd)
}

// Exits fails the test unless the command exited as given.
func (o Output) Exits(exit int) Output {
	o.Helper()
	if o.Exit != exit {
		o.Fatalf("%q: exit %d, want %d\n%s%s", o.args, o.Exit, exit, o.Stdout, o.Stderr)
	}
	return o
}

// Says fails the test unless the output has each of phrases.
func (o Output) Says(phrases ...string) Output {
	o.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(o.Stdout+o.Stderr, phrase) {
			o.Fatalf("no %q in:\n%s%s", phrase, o.Stdout, o.Stderr)
		}
	}
	return o
}

// Result decodes the result of a command that ran with --json.
func Result[T any](o Output) T {
	o.Helper()
	var envelope struct{ Result T }
	Must(o, json.Unmarshal([]byte(o.Stdout), &envelope))
	return envelope.Result
}

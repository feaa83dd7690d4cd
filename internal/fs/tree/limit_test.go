package tree

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/test/testenv"
	"github.com/sow/sow/manifest"
)

// kqueueWatch is a watch that counts descriptors as kqueue does, on any system.
type kqueueWatch struct {
	*Watcher
	t *testing.T
}

// newKqueueWatch watches 20 directories of one file each, and an ignored one.
func newKqueueWatch(t *testing.T, descriptors int) kqueueWatch {
	t.Helper()
	w, err := Open(t.TempDir(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(w.Close)
	k := kqueueWatch{t: t, Watcher: &Watcher{w: w}}
	k.write(".sowignore", "build/\n")
	k.write("build/out", "")
	for i := range 20 {
		k.write(fmt.Sprint("d", i, "/f"), "old")
	}
	k.Watcher = w.Watch(false)
	k.dirs.perEntry, k.dirs.descriptors, k.dirs.spare = true, descriptors, descriptors
	k.look()
	return k
}

func (k kqueueWatch) must(err error) {
	k.t.Helper()
	if err != nil {
		k.t.Fatal(err)
	}
}

func (k kqueueWatch) path(name string) string { return filepath.Join(k.w.Root.Path, name) }

func (k kqueueWatch) write(name, text string) {
	k.t.Helper()
	k.must(errors.Join(os.MkdirAll(filepath.Dir(k.path(name)), 0o755), os.WriteFile(k.path(name), []byte(text), 0o644)))
}

// look scans only where events point.
func (k kqueueWatch) look() *manifest.Node {
	k.t.Helper()
	k.mu.Lock()
	k.rescanAt = time.Now().Add(time.Hour)
	k.mu.Unlock()
	root, err := k.scanQuiet(k.t.Context(), ScanOptions{Base: manifest.Empty()})
	k.must(err)
	return root
}

func (k kqueueWatch) until(what string, done func(root *manifest.Node) bool) {
	k.t.Helper()
	for start := time.Now(); !done(k.look()); time.Sleep(10 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			k.t.Fatal("still waiting until", what)
		}
	}
}

func (k kqueueWatch) awaitText(name, text string) {
	k.t.Helper()
	k.until(name+" is seen", func(root *manifest.Node) bool { return root.At(name).Hash == manifest.Sum([]byte(text)) })
}

// missesNothing checks that a scan for an open link sees an edit at once.
func (k kqueueWatch) missesNothing() {
	k.t.Helper()
	for i := range 20 {
		name := fmt.Sprint("d", i, "/at-once")
		k.write(name, "")
		root, err := k.w.Scan(k.t.Context(), ScanOptions{Base: manifest.Empty(), FollowEvents: true})
		k.must(err)
		if root.At(name).Kind != manifest.File {
			k.t.Fatal(name, "is missed")
		}
	}
}

func gitWithoutMonitor(t *testing.T) {
	t.Helper()
	testenv.Program(t, "git", `case "$*" in *fsmonitor--daemon*) exit 128; esac; exec `+quote.Shell(testenv.Need(t, "git"))+` "$@"`)
}

func TestPastTheLimitEventsComeFromGit(t *testing.T) {
	testenv.GitWithMonitor(t)
	k := newKqueueWatch(t, 10)
	if why := k.Health().Polling; why != "" {
		t.Fatal("it polls:", why)
	}
	k.release()
	k.look()
	k.write("d7/f", "edited")
	k.awaitText("d7/f", "edited")
	k.write("new/deep/f", "made")
	k.awaitText("new/deep/f", "made")
	k.must(os.Rename(k.path("new"), k.path("d3/moved")))
	k.awaitText("d3/moved/deep/f", "made")
	k.write("d3/moved/deep/f", "edited after the move")
	k.awaitText("d3/moved/deep/f", "edited after the move")
	k.must(os.RemoveAll(k.path("d9")))
	k.until("removals are seen", func(root *manifest.Node) bool { return root.Find("d9") == nil && root.Find("new") == nil })
	k.missesNothing()
}

func TestIgnoredDirectoriesStartNoBurst(t *testing.T) {
	k := newKqueueWatch(t, 1000)
	k.noteMonitored("build/deep/out")
	k.mu.Lock()
	defer k.mu.Unlock()
	if _, touched := k.touched["build"]; !touched || !k.latest.IsZero() {
		t.Errorf("touched is %v, and the last event was at %v", k.touched, k.latest)
	}
}

func TestAMonitorThatEndsIsReplacedByScans(t *testing.T) {
	testenv.GitWithMonitor(t)
	temp := testenv.PublicDir(t)
	t.TempDir() // The test's own directories stay out of temp.
	t.Setenv("TMPDIR", temp)
	k := newKqueueWatch(t, 10)
	sockets, _ := filepath.Glob(filepath.Join(temp, "*/.git/*.ipc"))
	if len(sockets) != 1 {
		t.Fatal("the sockets are", sockets)
	}
	k.must(os.Remove(sockets[0]))
	k.until("it polls", func(*manifest.Node) bool { return strings.Contains(k.Health().Polling, "has stopped") })
	k.missesNothing()
}

func TestWithoutGitTheLatestDirectoriesAreWatched(t *testing.T) {
	gitWithoutMonitor(t)
	k := newKqueueWatch(t, 10)
	if why := k.Health().Polling; !strings.Contains(why, "git 2.37") {
		t.Fatalf("it polls because %q", why)
	}
	for _, dir := range []string{"d4", "d12"} {
		k.until(dir+" is watched", func(*manifest.Node) bool {
			k.write(dir+"/f", "found by a whole scan")
			k.w.Touch("")
			return k.recent.inodes[dir] != 0
		})
		k.look()
		k.write(dir+"/f", "found by its event")
		k.awaitText(dir+"/f", "found by its event")
		if n := len(k.recent.events.WatchList()); n > 2 {
			t.Errorf("%d directories are watched, where 5 descriptors pay for 2", n)
		}
	}
	k.missesNothing()
}

func TestADanglingSymlinkEndsTheUseOfKqueue(t *testing.T) {
	gitWithoutMonitor(t)
	k := newKqueueWatch(t, 1000)
	k.must(os.Symlink("f", k.path("d1/sound")))
	k.until("the link is seen", func(root *manifest.Node) bool { return root.Find("d1/sound") != nil })
	if why := k.Health().Polling; why != "" {
		t.Fatal("it polls:", why)
	}
	k.must(os.Symlink("nowhere", k.path("d1/dangling")))
	k.until("it polls", func(*manifest.Node) bool { return strings.Contains(k.Health().Polling, "d1/dangling") })
}

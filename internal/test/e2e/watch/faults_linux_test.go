package watch

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/sow/sow/internal/test/e2e"
)

func TestReconnects(t *testing.T) {
	t.Parallel()
	w := seeded(t, files{"a": "a", "b": "b"})
	x := w.watch()
	w.control(downFile, "")
	w.signal(linkFile, syscall.SIGKILL)
	x.expect("retrying", "Connection refused")
	w.Local.Write(files{"a": "local"})
	w.Remote.Write(files{"b": "remote"})
	w.Sow(0, "log")
	e2e.Must(t, os.Remove(filepath.Join(w.Dir, downFile)))
	x.expect("resumed")
	w.Local.Is(files{"a": "local", "b": "remote"})
	w.converges()
	w.roundTrip()
	x.counts(1, "retrying", "Connection refused")
}

func TestWaitsForARemoteThatIsAwayAtTheStart(t *testing.T) {
	t.Parallel()
	w := seeded(t, files{"a": "a"})
	w.control(downFile, "")
	x := w.start(w.Command("watch", "--json"))
	x.expect("retrying", "Connection refused")
	x.stop()
	x = w.start(w.Command("watch", "--json"))
	x.expect("retrying")
	e2e.Must(t, os.Remove(filepath.Join(w.Dir, downFile)))
	x.expect("ready")
	w.roundTrip()
}

func TestAnEndInTheMiddleOfABatch(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(x *watcher){
		"link":   func(x *watcher) { x.signal(linkFile, syscall.SIGKILL) },
		"agent":  func(x *watcher) { x.signal(agentFile, syscall.SIGKILL) },
		"client": func(x *watcher) { x.kill(); x.watch() },
		"ctrl-c": func(x *watcher) { x.stop(); x.watch() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			bothWays(t, files{"large": noise(0, 2<<20), "small": "old", "gone": "gone"}, func(w *world, from, to e2e.Tree) {
				x := w.watch()
				want := files{"large": noise(1, 3<<20), "small": "new", "dir/new": "new"}
				w.control(stallFile, fmt.Sprint(1<<20))
				x.frozen(func() {
					from.Write(want)
					from.Remove("gone")
				})
				w.until("the link has stalled", func() bool {
					_, err := os.Stat(filepath.Join(w.Dir, stalledFile))
					return err == nil
				})
				if got, _ := os.ReadFile(to.Path("large")); string(got) != noise(0, 2<<20) {
					w.Fatal("the large file changed before it had arrived")
				}
				to.Write(files{"meanwhile": "kept"})
				end(x)
				w.converges()
				want["meanwhile"] = "kept"
				to.Is(want)
			})
		})
	}
}

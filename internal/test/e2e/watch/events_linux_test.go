package watch

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/sow/sow/internal/test/e2e"
	"github.com/sow/sow/internal/test/testenv"
)

func TestIgnoredDirectoriesAreNotWatched(t *testing.T) {
	t.Parallel()
	content := numbered("node_modules/m/", 3)
	maps.Copy(content, files{".gitignore": "node_modules/\n*.log\n", "src/a": "a", "gen/deep/x": "x", "app.log": "log"})
	w := seeded(t, content)
	w.Remote.Write(files{"node_modules/theirs/x": "x"})
	x := w.watch()
	watched := func(local, remote int) {
		t.Helper()
		w.until(fmt.Sprint("the watches number ", local, remote), func() bool {
			return watches(x.cmd.Process.Pid) == local && watches(w.process(agentFile)) == remote
		})
	}
	watched(4, 4)

	// A path that leaves the selection is frozen, and one that joins it is sent.
	w.carries(w.Local, w.Remote, ".gitignore", "node_modules/\ngen/\n")
	w.arrives(w.Remote, "app.log", "log")
	watched(2, 4)
	w.Local.Write(files{"gen/deep/x": "not sent"})
	w.carries(w.Local, w.Remote, "app.log", "sent now")
	w.has(w.Remote, "gen/deep/x", "x")
	w.Local.Write(files{".gitignore": "node_modules/\n"})
	w.arrives(w.Remote, "gen/deep/x", "not sent")
	w.carries(w.Local, w.Remote, "gen/deep/x", "watched again")
	w.lacks(w.Local, "node_modules/theirs")
}

func TestSettingsTakeEffect(t *testing.T) {
	t.Parallel()
	w := seeded(t, files{".gitignore": "out/\n", "a": "a"})
	w.Remote.Write(files{"out/result": "result"})
	x := w.watch()
	w.Local.Write(files{"sow.toml": "exclude = [unfinished"})
	x.expect("retrying", "sow.toml")
	w.Local.Write(files{"sow.toml": "exclude = ['private']\npull_include = ['out/']\n", "private": "x"})
	x.expect("resumed")
	w.arrives(w.Local, "out/result", "result")
	w.carries(w.Remote, w.Local, "out/result", "newer")
	w.roundTrip()
	w.lacks(w.Remote, "private")
}

// A write through another name gives no event, so that only a scan of the whole tree can find it.
func TestABatchLooksOnlyWhereEventsPoint(t *testing.T) {
	t.Parallel()
	bothWays(t, files{"a": "a", "far/away": "old"}, func(w *world, from, to e2e.Tree) {
		e2e.Must(w, os.Link(from.Path("far/away"), w.Dir+"/other-name"))
		x := w.watch()
		e2e.Must(w, os.WriteFile(w.Dir+"/other-name", []byte("unseen"), 0o644))
		w.carries(from, to, "new/dir/file", "x")
		w.carries(from, to, "a", "edited")
		w.has(to, "far/away", "old")
		x.stop()

		x = w.watch("--poll")
		x.expect("polling", `"side":"local"`)
		x.expect("polling", `"side":"remote"`)
		e2e.Must(w, os.WriteFile(w.Dir+"/other-name", []byte("polled"), 0o644))
		w.arrives(to, "far/away", "polled")
	})
}

func TestOverflow(t *testing.T) {
	t.Parallel()
	text, err := os.ReadFile("/proc/sys/fs/inotify/max_queued_events")
	e2e.Must(t, err)
	queue, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if e2e.Must(t, err); queue > 1<<20 {
		t.Skip("the event queue is too long to fill")
	}
	bothWays(t, files{"a": "a", "b": "b", "d/e/f": "f"}, func(w *world, from, to e2e.Tree) {
		x := w.watch()
		x.frozen(func() {
			// The kernel folds an event only into the one just before it.
			for i := range queue + 5000 {
				e2e.Must(w, os.Chmod(from.Path([]string{"a", "b"}[i%2]), 0o644))
			}
			w.Shell(from, "mv d moved && mkdir new && echo lost > new/file")
		})
		x.expect("rescanned", map[bool]string{true: `"side":"local"`, false: `"side":"remote"`}[from == w.Local])
		w.converges()
		w.carries(from, to, "moved/e/f", "watched")
		w.carries(from, to, "new/file", "watched")
	})
}

func TestTheWatchLimit(t *testing.T) {
	t.Parallel()
	for limit, phrase := range map[string]string{"echo 12 > /proc/sys/user/max_inotify_watches": "max_user_watches", "echo 0 > /proc/sys/user/max_inotify_instances": "max_user_instances"} {
		t.Run(phrase, func(t *testing.T) {
			t.Parallel()
			// A user namespace has limits of its own.
			unshare := testenv.Need(t, "unshare")
			if out, err := exec.Command(unshare, "-Ur", "sh", "-c", limit).CombinedOutput(); err != nil {
				testenv.Unavailable(t, "no user namespace: %v: %s", err, out)
			}
			w := seeded(t, files{"a": "a"})
			cmd := w.Command()
			cmd.Path, cmd.Args = unshare, []string{unshare, "-Ur", "sh", "-c", limit + " && exec sow watch --json"}
			x := w.start(cmd).ready()
			for i := range 20 {
				w.Local.Write(files{fmt.Sprint("d", i, "/f"): "f"})
			}
			w.until("both sides poll", func() bool { return x.count("polling", phrase) == 2 })
			w.converges()
			w.carries(w.Local, w.Remote, "d19/f", "polled here")
			w.carries(w.Remote, w.Local, "d18/f", "polled there")
			if n := watches(x.cmd.Process.Pid); n > 6 {
				t.Errorf("%d watches are still held, which is over half of the limit", n)
			}
		})
	}
}

package crash

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sow/sow/internal/test/e2e"
)

type traffic struct{ Sent, Received int }

// killWhen runs sow, and kills the client at its first step after ready is true.
func (w *world) killWhen(ready func() bool, args ...string) {
	w.Helper()
	out, _ := w.stepThrough(w.Command(args...), func(s step) syscall.Errno {
		if s.caller == s.client && ready() {
			kill(s.client)
		}
		return 0
	}, nil)
	out.Exits(-1)
}

func content(tree e2e.Tree, name string) string {
	data, _ := os.ReadFile(tree.Path(name))
	return string(data)
}

func TestARevertStandsAfterTheClientDiedInAPush(t *testing.T) {
	t.Parallel()
	before := e2e.Files{"file": "old", "other": "other"}
	w := seeded(t, before)
	w.Local.Write(e2e.Files{"file": "new", "added": "added"})
	out, _ := w.stepThrough(w.Command("push"), func(s step) syscall.Errno {
		if content(w.Remote, "file") == "new" && content(w.Remote, "added") != "" {
			kill(s.client)
		}
		return 0
	}, nil)
	out.Exits(-1)
	become(w.Local, before)
	w.Sow(0, "pull")
	holds(w.Local, before)
	w.agreeOn(before)
}

func TestARevertStandsAfterTheClientDiedInAPull(t *testing.T) {
	t.Parallel()
	before := e2e.Files{"file": "old", "other": "other"}
	w := seeded(t, before)
	w.Remote.Write(e2e.Files{"file": "new"})
	w.killWhen(func() bool { return content(w.Local, "file") == "new" }, "pull")
	w.Remote.Write(before)
	w.Sow(0, "push")
	holds(w.Remote, before)
	w.agreeOn(before)
}

func TestAnEditAfterAKilledPullKeepsTheReplacedVersion(t *testing.T) {
	t.Parallel()
	w := seeded(t, e2e.Files{"file": "old"})
	w.Remote.Write(e2e.Files{"file": "new"})
	w.killWhen(func() bool { return content(w.Local, "file") == "new" }, "pull")
	w.Local.Write(e2e.Files{"file": "edited"})
	w.Sow(3, "undo").Says("earlier version")
	if holds(w.Local, e2e.Files{"file": "edited"}); !w.saved("old") {
		t.Error("the replaced version is gone")
	}
}

func TestAnEditAtAnyStepOfAPullIsKept(t *testing.T) {
	t.Parallel()
	const edit = "the user's edit"
	for at, struck := 1, true; struck; at++ {
		w := seeded(t, e2e.Files{"edited": "twin", "other": "twin"})
		w.Remote.Write(e2e.Files{"edited": "theirs", "other": "theirs too"})
		struck = false
		w.strike(blow{strike: func(step) syscall.Errno {
			struck = true
			w.Local.Write(e2e.Files{"edited": edit})
			return 0
		}}, at*stride(3), "pull")
		if struck && content(w.Local, "edited") != edit && !w.saved(edit) {
			t.Fatalf("an edit at step %d is lost", at)
		}
		w.try([]string{"undo"})
		if got := content(w.Local, "other"); got != "twin" {
			t.Fatalf("after an edit of its twin at step %d, undo left %q", at, got)
		}
	}
}

// stride is how many steps a sweep advances by: all are tried in the long run.
func stride(quick int) int {
	if longRun() {
		return 1
	}
	return quick
}

func TestASeedWhoseLinkEndsQuietlyFailsAndThenSendsOnlyTheRest(t *testing.T) {
	t.Parallel()
	const count, size = 96, 128 << 10
	files := e2e.Files{}
	for i := range count {
		files[fmt.Sprintf("dir%d/file%d", i%4, i)] = noise(byte(i), size)
	}
	w := newWorld(t, files)
	if f := failureOf(w.strike(cutUp, count*size*3/4, w.seed("--json")...).Exits(1)); !f.Retryable {
		t.Errorf("not retryable: %+v", f)
	}
	missing := count - len(w.Remote.Files())
	// How many arrive depends on the size of the segments, which follows the link's speed.
	if missing <= 0 || missing == count {
		t.Fatalf("%d of %d files are missing", missing, count)
	}
	w.Sow(4, "pull").Says("did not finish")
	if sent := e2e.Result[traffic](w.Sow(0, w.seed("--json")...)).Sent; sent > (missing+2)*size {
		t.Errorf("sent %d bytes for %d files of %d", sent, missing, size)
	}
	holds(w.Local, files)
	holds(w.Remote, files)
}

func TestALargeFileResumes(t *testing.T) {
	t.Parallel()
	const size = 16 << 20
	small, all := e2e.Files{"small": "small"}, e2e.Files{"small": "small", "dir/large": noise(7, size)}
	for _, command := range []string{"seed", "push", "pull"} {
		t.Run(command, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, small)
			args, cut, sender := []string{command}, cutUp, w.Local
			if command == "seed" {
				args = w.seed()
			} else if w.Sow(0, w.seed()...); command == "pull" {
				cut, sender = cutDown, w.Remote
			}
			sender.Write(all)
			// A second cut, which comes earlier, must not lose what the first one left.
			w.strike(cut, size*3/4, args...).Exits(1)
			w.strike(cut, size/16, args...).Exits(1)
			if moved := e2e.Result[traffic](w.Sow(0, append(args, "--json")...)); moved.Sent+moved.Received > size/2 {
				t.Errorf("%+v bytes crossed, for the last quarter of %d", moved, size)
			}
			holds(w.Local, all)
			holds(w.Remote, all)
		})
	}
}

func TestAnAbandonedPartOfAFileDoesNotKeepItsDirectory(t *testing.T) {
	t.Parallel()
	for name, after := range map[string]e2e.Files{"removed": {"keep": "keep"}, "moved": {"keep": "keep", "moved/a": "a", "moved/b": "b"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := seeded(t, e2e.Files{"keep": "keep", "dir/a": "a", "dir/b": "b"})
			w.Local.Write(e2e.Files{"dir/large": noise(1, 8<<20)})
			w.strike(cutUp, 6<<20, "push").Exits(1)
			if !strings.Contains(differences(w.Remote, e2e.Files{}), "dir/.sow-tmp-") {
				t.Fatal("nothing was left to resume from")
			}
			become(w.Local, after)
			w.Sow(0, "push")
			holds(w.Remote, after)
		})
	}
}

// await returns once done is true.
func await(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting for %s", what)
		}
	}
}

func TestAnAgentThatOutlivesItsHostGivesWay(t *testing.T) {
	t.Parallel()
	w := seeded(t, e2e.Files{"small": "small"})
	w.Local.Write(e2e.Files{"large": noise(1, 8<<20)})
	first := w.Command("push")
	first.Env = append(slices.Clip(first.Env), upLimit+"=6000000", stallAtLimit+"=1")
	agentEnded, held, err := os.Pipe()
	e2e.Must(t, err)
	first.ExtraFiles = []*os.File{held}
	e2e.Must(t, first.Start())
	e2e.Must(t, held.Close())
	await(t, "a staged file", func() bool { return len(w.Remote.Files()) > 1 })
	kill(first.Process)
	_ = first.Wait()
	want := e2e.Files{"small": "small", "large": noise(2, 8<<20)}
	w.Local.Write(want)
	w.Sow(0, "push")
	// Left alone, it would wait for a minute.
	e2e.Must(t, agentEnded.SetReadDeadline(time.Now().Add(40*time.Second)))
	_, err = io.ReadAll(agentEnded)
	e2e.Must(t, err)
	holds(w.Remote, want)
}

func TestAStalledLinkTimesOut(t *testing.T) {
	if !longRun() {
		t.Skip("it takes a minute: set SOW_CRASH_RUNS")
	}
	t.Parallel()
	before, after := e2e.Files{"small": "small"}, e2e.Files{"small": "small", "large": noise(1, 4<<20)}
	push, pull := seeded(t, before), seeded(t, before)
	push.Local.Write(after)
	pull.Remote.Write(after)
	pushed := make(chan e2e.Output)
	go func() { pushed <- push.try([]string{"push", "--json"}, upLimit+"=2000000", stallAtLimit+"=1") }()
	for _, out := range []e2e.Output{pull.try([]string{"pull", "--json"}, downLimit+"=2000000", stallAtLimit+"=1"), <-pushed} {
		if f := failureOf(out.Exits(1)); f.Code != "stalled" && f.Code != "connection_lost" || !f.Retryable {
			t.Errorf("%+v", f)
		}
	}
	push.agreeOn(after)
	pull.agreeOn(after)
}

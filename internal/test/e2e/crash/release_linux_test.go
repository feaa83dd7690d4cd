package crash

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/sow/sow/internal/state/registry"
	"github.com/sow/sow/internal/test/e2e"
)

var writeState = flag.Bool("write-state", false, "write the newest state in testdata anew, with this build")

// keptStates has a state directory for each version of the formats, oldest first. One that was released is never written anew.
var keptStates = []string{"../../../../testdata/state", "../../../../testdata/state-v2"}

// The kept state is that of a link that was seeded, pushed, pulled, and then killed in a push.
var (
	keptLarge      = strings.Repeat("a line of a large file\n", 50_000)
	keptBeforePull = e2e.Files{"pulled": "old", "deleted": "deleted", "tool*": "#!/bin/sh", "shared": lines, "large": keptLarge + "end", "pushed": "old"}
	keptAfterPull  = e2e.Files{"pulled": "new", "dir/added": "added", "tool": "#!/bin/sh", "shared": lines, "large": keptLarge + "end", "pushed": "old"}
	keptLocal      = with(keptAfterPull, e2e.Files{"pushed": "new"})
	keptRemote     = with(keptLocal, e2e.Files{".envrc": "held"})
)

// homeWorld returns a world whose remote is ~/project, so that the link names no directory of this machine.
func homeWorld(t *testing.T, dir string, files e2e.Files) *world {
	w := &world{World: e2e.NewIn(t, dir, files)}
	w.Remote.Root = dir + "/home/project"
	return w
}

func writeKeptState(t *testing.T, keptState string) {
	const neutral = "/tmp/sow-example"
	e2e.Must(t, os.Mkdir(neutral, 0o700))
	defer func() { e2e.Must(t, os.RemoveAll(neutral)) }()
	w := homeWorld(t, neutral, with(keptBeforePull, e2e.Files{"large": keptLarge}))
	w.Sow(0, "seed", ".", "box:project", "--rsh", e2e.ShellRSH, "--exclude", "*.log")
	become(w.Local, keptBeforePull)
	w.Sow(0, "push")
	become(w.Remote, with(keptAfterPull, e2e.Files{".envrc": "held"}))
	w.Sow(3, "pull")
	become(w.Local, keptLocal)
	w.stepThrough(w.Command("push"), func(s step) syscall.Errno {
		if content(w.Remote, "pushed") == "new" {
			kill(s.agent, s.client)
		}
		return 0
	}, nil)
	holds(w.Remote, keptRemote)
	e2e.Tree{TB: t, Root: w.State}.Remove("agents", "cache", "ssh")
	w.Remote.Remove(".sow/.gitignore")
	e2e.Must(t, os.Rename(w.Remote.Path(".sow"), w.State+"/marker"))
	e2e.Must(t, os.RemoveAll(keptState))
	e2e.Must(t, os.CopyFS(keptState, os.DirFS(w.State)))
}

// Once released, a format may change only with a new version, and this test must pass on the state as it is.
func TestTheStateOfAReleaseStillWorks(t *testing.T) {
	t.Parallel()
	if *writeState {
		writeKeptState(t, keptStates[len(keptStates)-1])
	}
	for _, keptState := range keptStates {
		t.Run(filepath.Base(keptState), func(t *testing.T) { useKeptState(t, keptState) })
	}
}

func useKeptState(t *testing.T, keptState string) {
	w := homeWorld(t, scratch(t), keptLocal)
	w.Remote.Write(keptRemote)
	e2e.Must(t, os.CopyFS(w.State, os.DirFS(keptState)))
	e2e.Must(t, os.Rename(w.State+"/marker", w.Remote.Path(".sow")))
	workspace, err := registry.At(w.State, w.Local.Root)
	e2e.Must(t, err)
	e2e.Must(t, os.Rename(registry.All(w.State)[0].Dir, workspace.Dir))
	l, err := workspace.Load("box")
	e2e.Must(t, err)
	l.Root = workspace.Root
	e2e.Must(t, l.Save())

	w.Sow(0, "log").Says("seed", "push", "pull")
	w.Sow(0, "restore", "--from", "3", "pulled")
	w.Sow(0, "restore", "deleted")
	holds(w.Local, with(keptLocal, e2e.Files{"pulled": "old", "deleted": "deleted"}))
	w.Sow(0, "undo")
	w.Sow(0, "undo")
	holds(w.Local, keptLocal)
	// The log has been written anew by now, and its operations keep their numbers.
	if log := w.log(); log[len(log)-3].Number != 3 || log[len(log)-3].Kind != "pull" || log[0].Number != len(log) {
		t.Errorf("the log is %+v", log)
	}
	// The revert needs the intent, the merge the store, the ignored file the settings, and the release what was shown.
	ours := e2e.Files{"pushed": "old", "shared": "top\n" + lines}
	w.Local.Write(ours)
	w.Remote.Write(e2e.Files{"shared": lines + "end\n", "build.log": "ignored"})
	w.Sow(0, "resolve", "--remote", ".envrc")
	w.Sow(0, "pull")
	holds(w.Local, with(keptRemote, ours, e2e.Files{"shared": "top\n" + lines + "end\n"}))
	w.undoAll()
	holds(w.Local, with(keptBeforePull, ours))
}

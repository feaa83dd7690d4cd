package crash

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sow/sow/internal/test/e2e"
)

// lived returns a world whose state has every kind of file: it has been seeded, pushed,
// pulled and killed in a push, a path is held, and each side has edits that the other lacks.
func lived(t testing.TB) (w *world, local, remote, both e2e.Files) {
	files := e2e.Files{"pushed": "v0", "pulled": "v0", "here": "v0", "there": "v0", "shared": lines, "large": large, "deleted": "v0"}
	w = seeded(t, files)
	files = with(files, e2e.Files{"pushed": "v1", "large": large + "more"})
	become(w.Local, files)
	w.Sow(0, "push")
	w.Remote.Write(e2e.Files{"pulled": "v1", ".envrc": "held"})
	w.Sow(3, "pull")
	w.Remote.Remove(".envrc")
	files = with(files, e2e.Files{"pulled": "v1"})
	local = with(files, e2e.Files{"here": "v1", "shared": "top\n" + lines, "large": "start" + large, "added": noise(3, 3<<20)})
	remote = with(files, e2e.Files{"there": "v1", "shared": lines + "end\n"})
	become(w.Local, local)
	w.strike(cutUp, 2800<<10, "push").Exits(1)
	w.Remote.Write(e2e.Files{"there": remote["there"], "shared": remote["shared"]})
	return w, local, remote, with(local, e2e.Files{"there": "v1", "shared": "top\n" + lines + "end\n"})
}

var unique = regexp.MustCompile(`[0-9a-f]{16,}`)

// roles returns the state's files by names that are the same in every world.
func (w *world) roles() map[string][]string {
	roles := map[string][]string{}
	for _, path := range w.stateFiles() {
		role := strings.NewReplacer("/workspaces/ID", "", "/remote/links/ID", "", "/remote/", " ", "/links/box", "", "/", " ").
			Replace(unique.ReplaceAllString(strings.TrimPrefix(path, w.Dir+"/"), "ID"))
		roles[role] = append(roles[role], path)
	}
	return roles
}

func rewrite(t testing.TB, path string, change func([]byte) []byte) {
	data, err := os.ReadFile(path)
	e2e.Must(t, err)
	e2e.Must(t, os.WriteFile(path, change(data), 0o600))
}

func flip(at func(size int) int) func([]byte) []byte {
	return func(data []byte) []byte {
		if len(data) > 0 {
			data[at(len(data))] ^= 0x10
		}
		return data
	}
}

var damages = []struct {
	name string
	// change is nil for a file that goes.
	change func([]byte) []byte
}{
	{"missing", nil},
	{"halved", func(data []byte) []byte { return data[:len(data)/2] }},
	{"flipped", flip(func(size int) int { return size / 2 })},
	{"flipped at its start", flip(func(int) int { return 0 })},
	{"flipped at its end", flip(func(size int) int { return size - 1 })},
	{"emptied", func([]byte) []byte { return nil }},
	{"zeroed", func(data []byte) []byte { return make([]byte, len(data)) }},
	{"grown", func(data []byte) []byte { return append(data, noise(1, 100)...) }},
}

func TestDamagedStateLosesNothing(t *testing.T) {
	t.Parallel()
	sample, _, _, _ := lived(t)
	roles := sample.roles()
	if len(roles) < 18 {
		t.Fatalf("the state has only %v", roles)
	}
	for role := range roles {
		for i, damage := range damages {
			if !longRun() && (strings.HasSuffix(role, "lock") || i != len(role)%3) {
				continue
			}
			t.Run(role+" "+damage.name, func(t *testing.T) {
				t.Parallel()
				w, local, remote, both := lived(t)
				for _, path := range w.roles()[role] {
					if damage.change == nil {
						e2e.Must(t, os.Remove(path))
					} else {
						rewrite(t, path, damage.change)
					}
				}
				w.recoverFrom(role, local, remote, both)
			})
		}
	}
}

// recoverFrom syncs a world from lived, following sow's advice if it refuses.
func (w *world) recoverFrom(role string, local, remote, both e2e.Files) {
	out := w.try([]string{"pull", "--json"})
	// Only the link's own record, its journal and an open intent cannot be done without.
	adopted := out.Exit != 0 && out.Exit != 3
	if adopted {
		if f := failureOf(out); !slices.Contains([]string{"state link", "state journal", "state intent"}, role) || !strings.Contains(f.Next, "--adopt") {
			w.Fatalf("%+v", f)
		}
		holds(w.Local, local)
		oldOrNew(w.Remote, remote, remote)
		if failureOf(out).Code == "state_damaged" {
			w.Sow(0, "link", "forget", "box", "--yes")
		}
		w.Sow(3, w.seed("--adopt")...)
		w.Sow(0, "resolve", "--local", "here", "large")
		w.Sow(0, "resolve", "--remote", "there")
	}
	if adopted || out.Exit == 3 {
		// With no base, edits on both sides are a conflict.
		if !adopted && !strings.HasPrefix(role, "state store") || content(w.Local, "shared") != local["shared"] || content(w.Remote, "shared") != remote["shared"] {
			w.Fatalf("exit %d\n%s", out.Exit, out.Stdout)
		}
		w.Local.Write(e2e.Files{"shared": both["shared"]})
		w.Sow(0, "resolve", "--local", "shared")
	}
	w.Sow(0, "push")
	holds(w.Local, both)
	// Staged files are found by a list, under the link's name.
	if oldOrNew(w.Remote, both, both); role != "state link" && !strings.Contains(role, "staging") {
		holds(w.Remote, both)
	}
	w.Sow(0, "gc")
	w.Sow(0, "log")
	for range 2 {
		if out := w.try([]string{"undo", "--json"}); out.Exit != 0 && out.Exit != 3 && failureOf(out).Code != "nothing_to_undo" {
			w.Fatalf("undo: %s", out.Stdout)
		}
	}
	oldOrNew(w.Local, with(local, e2e.Files{"pulled": "v0"}), both)
}

func TestADamagedSavedCopyIsNotRestored(t *testing.T) {
	t.Parallel()
	w := seeded(t, e2e.Files{"a": noise(1, 2<<20), "b": "old"})
	w.Remote.Write(e2e.Files{"a": "new", "b": "new"})
	w.Sow(0, "pull")
	for _, path := range w.stateFiles() {
		if info, err := os.Stat(path); err == nil && filepath.Base(filepath.Dir(path)) == "undo" && info.Size() == 2<<20 {
			rewrite(t, path, flip(func(size int) int { return size / 2 }))
		}
	}
	w.Sow(3, "undo").Says("missing or damaged")
	holds(w.Local, e2e.Files{"a": "new", "b": "old"})
}

// withVersion returns a stored file as a later release would start it.
func withVersion(data []byte) []byte {
	at := bytes.IndexByte(data, '\n') + 1
	data[at]++
	data[at+1] = ^data[at]
	return data
}

func TestANewerFormatIsRefusedOrPassedOver(t *testing.T) {
	t.Parallel()
	sample, _, _, _ := lived(t)
	// What these hold can be worked out again, so they are no reason to stop.
	caches := []string{"hashes", "chunks", "index", "staging", "seen"}
	for role, paths := range sample.roles() {
		data, err := os.ReadFile(paths[0])
		e2e.Must(t, err)
		var format string
		if _, err := fmt.Sscanf(string(data), "sow %s", &format); err != nil {
			// A pack has its index's version, and a saved file is the user's.
			if len(data) > 0 && !regexp.MustCompile(`\.pack$|(undo|kept) ID-ID$|\.gitignore$`).MatchString(role) {
				t.Errorf("%s has no version", role)
			}
			continue
		}
		t.Run(role, func(t *testing.T) {
			t.Parallel()
			w, local, remote, both := lived(t)
			for _, path := range w.roles()[role] {
				rewrite(t, path, withVersion)
			}
			if role == "remote-state identity" {
				// It speaks only when the marker is gone.
				w.Remote.Remove(".sow")
			}
			if slices.Contains(caches, format) {
				w.recoverFrom(role, local, remote, both)
				return
			}
			if f := failureOf(w.Sow(1, "pull", "--json")); f.Code != "format_too_new" || !strings.Contains(f.Message, format) || f.Next != "upgrade sow" {
				t.Errorf("%+v", f)
			}
			holds(w.Local, local)
			oldOrNew(w.Remote, remote, remote)
		})
	}
}

func TestADamagedAgentIsInstalledAgain(t *testing.T) {
	t.Parallel()
	for _, damage := range damages {
		// A flipped bit inside a program may or may not matter, and sow does not hash the agent at each start.
		if damage.name == "flipped" || !longRun() && damage.name != "halved" && damage.name != "emptied" {
			continue
		}
		t.Run(damage.name, func(t *testing.T) {
			t.Parallel()
			w := coldWorld(t, original)
			// This waits for the agent to end, as a running program cannot be written.
			w.measure(w.seed()...)
			for _, path := range w.stateFiles() {
				if dir := filepath.Base(filepath.Dir(path)); dir != "agents" && dir != "cache" {
					continue
				} else if damage.change == nil {
					e2e.Must(t, os.Remove(path))
				} else {
					rewrite(t, path, damage.change)
				}
			}
			become(w.Local, edited)
			// One run may go to finding out about the remote's copy, and one about the host's.
			for range 2 {
				w.try([]string{"push"})
			}
			w.Sow(0, "push")
			holds(w.Remote, edited)
		})
	}
}

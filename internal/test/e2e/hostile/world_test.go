package hostile_test

import (
	"bytes"
	"io/fs"
	"maps"
	"path/filepath"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/sow/sow/internal/fs/tree"
	"github.com/sow/sow/internal/test/check"
	"github.com/sow/sow/internal/test/e2e"
	"github.com/sow/sow/manifest"
)

var noise = check.NoiseText

// The host's files that the remote must neither learn nor change.
var (
	secret, ignored, excluded = noise(1, 200), noise(2, 200), noise(3, 200)
	victim                    = noise(4, 200)
	unselected                = e2e.Files{".env": secret, "ignored/private": ignored, "dir/excluded": excluded}
	selected                  = e2e.Files{".gitignore": "ignored/\n", "a": "selected", "dir/b": "selected too", "out": "-> ../outside", "in": "-> ignored"}
)

// world is a workspace that was seeded through the mock.
type world struct {
	*e2e.World
	outside e2e.Tree
}

func newWorld(t *testing.T) world {
	t.Helper()
	w := world{World: e2e.New(t, selected)}
	w.Local.Write(unselected)
	w.outside = e2e.Tree{TB: t, Root: w.Dir + "/outside"}
	w.outside.Write(e2e.Files{"victim": victim})
	w.against(mock{}, "seed", "host:"+w.Remote.Root, "--name", "mock", "--rsh", mockRSH(w.Dir), "--exclude", "excluded").Exits(0)
	return w
}

// against runs sow against a mock, and fails the test if the host gave anything away, or wrote where it must not.
func (w world) against(m mock, args ...string) e2e.Output {
	w.Helper()
	if args[0] != "seed" {
		args = append([]string{"--target", "mock"}, args...)
	}
	out, heard := m.run(w.World, args...)
	text := out.Stdout + out.Stderr
	if out.Exit < 0 || strings.Contains(text, "goroutine ") {
		w.Fatalf("sow %q crashed:\n%s", args, text)
	}
	if !utf8.ValidString(text) || strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }) {
		w.Fatalf("sow %q could steer a terminal: %q", args, text)
	}
	w.keptPrivate(heard)
	w.outside.Is(e2e.Files{"victim": victim})
	e2e.Must(w, filepath.WalkDir(w.Local.Root, func(path string, _ fs.DirEntry, err error) error {
		if name := filepath.Base(path); tree.Reserved(name) && !strings.HasPrefix(name, ".sow-tmp-") {
			w.Errorf("%s was written", path)
		}
		return err
	}))
	return out
}

func (w world) keptPrivate(heard []byte) {
	w.Helper()
	local := w.Local.Files()
	for name, content := range unselected {
		if local[name] != content {
			w.Errorf("%s was changed", name)
		}
		delete(local, name)
	}
	for _, content := range []string{secret, ignored, excluded, victim} {
		if hash := manifest.Sum([]byte(content)); bytes.Contains(heard, hash[:]) || bytes.Contains(heard, []byte(content[:32])) {
			w.Error("the host sent a file that is not selected, or its hash")
		}
		for name, other := range local {
			if other == content {
				w.Errorf("%s is a copy of a file that is not selected", name)
			}
		}
	}
}

// untouched fails the test if anything in the workspace has changed.
func (w world) untouched() {
	w.Helper()
	all := e2e.Files{}
	maps.Copy(all, selected)
	maps.Copy(all, unselected)
	w.Local.Is(all)
}

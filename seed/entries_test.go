package seed_test

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sow/sow/internal/test/e2e"
	"github.com/sow/sow/link"
	"github.com/sow/sow/seed"
)

// seeded returns an open link to a local directory, and both roots.
func seeded(t *testing.T, o seed.LinkOptions, files e2e.Files) (l *seed.Link, local, remote e2e.Tree) {
	w := e2e.New(t, files)
	o.Dir, o.StateDir = w.Local.Root, w.State
	l, err := seed.Join(o, w.Remote.Root)
	e2e.Must(t, err)
	t.Cleanup(l.Close)
	_, err = seed.Seed(t.Context(), l, seed.Options{})
	e2e.Must(t, err)
	return l, w.Local, w.Remote
}

func hasCode(t *testing.T, err error, code string) {
	t.Helper()
	if e, ok := errors.AsType[*link.Error](err); !ok || e.Code != code {
		t.Errorf("got the error %#v, want %s", err, code)
	}
}

func TestFileCallsFollowOnlyLinksThatStayInside(t *testing.T) {
	l, _, remote := seeded(t, seed.LinkOptions{}, e2e.Files{"src/a": "one"})
	outside := e2e.Tree{TB: t, Root: t.TempDir()}
	outside.Write(e2e.Files{"a": "private"})
	remote.Write(e2e.Files{
		"near": "-> src", "src/up": "-> ../src/a", "absolute": "-> " + remote.Path("src"), "dangling": "-> src/new",
		"out": "-> " + outside.Root, "climbs": "-> src/../../x", "loop": "-> loop", "git": "-> .git", ".git/config": "",
	})
	for _, name := range []string{"near/a", "src/up", "absolute/up", remote.Path("near/a"), "./src//a"} {
		var content strings.Builder
		if _, err := seed.Read(t.Context(), l, name, &content); err != nil || content.String() != "one" {
			t.Errorf("read %s: %q, %v", name, &content, err)
		}
	}
	for name, code := range map[string]string{
		"out/a": "not_a_file", "climbs/a": "not_a_file", "loop/a": "not_a_file", "git/config": "bad_path",
		outside.Path("a"): "bad_path", remote.Root + "-sibling/a": "bad_path", "../a": "bad_path", ".": "bad_path",
	} {
		_, err := seed.Write(t.Context(), l, name, strings.NewReader("x"), seed.WriteOptions{})
		hasCode(t, err, code)
		hasCode(t, seed.Remove(t.Context(), l, name, seed.RemoveOptions{Recursive: true}), code)
		hasCode(t, seed.Rename(t.Context(), l, "src/a", name, seed.RenameOptions{Replace: true}), code)
	}
	_, err := seed.Write(t.Context(), l, "dangling", strings.NewReader("two"), seed.WriteOptions{})
	e2e.Must(t, err)
	e2e.Must(t, seed.Remove(t.Context(), l, "out", seed.RemoveOptions{Recursive: true}))
	outside.Is(e2e.Files{"a": "private"})
	if got := remote.Files(); got["src/new"] != "two" || got["out"] != "" {
		t.Errorf("the remote holds %v", got)
	}
}

func TestStatListMkdirRemoveAndRename(t *testing.T) {
	ctx := t.Context()
	l, _, remote := seeded(t, seed.LinkOptions{}, e2e.Files{"run*": "echo", "dir/a": "a", "dir/b": "b", "link": "-> dir"})
	entries, err := seed.List(ctx, l, ".")
	e2e.Must(t, err)
	var listed []string
	for _, e := range entries {
		listed = append(listed, fmt.Sprint(e.Name, " ", e.Type, " ", e.Target))
	}
	if want := []string{"dir directory ", "link symlink dir", "run file "}; !slices.Equal(listed, want) {
		t.Errorf("listed %q, want %q", listed, want)
	}
	if e, err := seed.Stat(ctx, l, "run", seed.StatOptions{}); err != nil || e.Size != 4 || e.Mode&0o100 == 0 || time.Since(e.Modified) > time.Hour {
		t.Errorf("run is %+v, %v", e, err)
	}
	for noFollow, want := range map[bool]seed.EntryType{false: seed.TypeDirectory, true: seed.TypeSymlink} {
		if e, err := seed.Stat(ctx, l, "link", seed.StatOptions{NoFollow: noFollow}); err != nil || e.Type != want {
			t.Errorf("link is %+v, %v; want a %s", e, err, want)
		}
	}

	_, statErr := seed.Stat(ctx, l, "none", seed.StatOptions{})
	_, listErr := seed.List(ctx, l, "none")
	_, readErr := seed.Read(ctx, l, "none/a", io.Discard)
	removeErr := seed.Remove(ctx, l, "none", seed.RemoveOptions{})
	for _, err := range []error{statErr, listErr, readErr, removeErr, seed.Rename(ctx, l, "none", "x/y", seed.RenameOptions{})} {
		if !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("got %v, want fs.ErrNotExist", err)
		}
	}
	hasCode(t, seed.Remove(ctx, l, "dir", seed.RemoveOptions{}), link.CodeNotEmpty)
	hasCode(t, seed.Mkdir(ctx, l, "run/x"), link.CodeNotADirectory)
	if err := seed.Rename(ctx, l, "dir/a", "dir/b", seed.RenameOptions{}); !errors.Is(err, fs.ErrExist) {
		t.Errorf("got %v, want fs.ErrExist", err)
	}

	e2e.Must(t, errors.Join(
		seed.Mkdir(ctx, l, "x/y"), seed.Mkdir(ctx, l, "x/y"), seed.Mkdir(ctx, l, "."),
		seed.Rename(ctx, l, "dir/a", "dir/b", seed.RenameOptions{Replace: true}),
		seed.Rename(ctx, l, "link/b", "moved/b", seed.RenameOptions{}),
		seed.Rename(ctx, l, "run", "dir/run", seed.RenameOptions{}),
		seed.Remove(ctx, l, "dir", seed.RemoveOptions{Recursive: true}),
	))
	remote.Is(e2e.Files{"x/y/": "", "moved/b": "a", "link": "-> dir"})
}

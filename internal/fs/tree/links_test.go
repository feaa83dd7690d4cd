package tree_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sow/sow/internal/fs/rootfs"
	"github.com/sow/sow/internal/fs/tree"
	"github.com/sow/sow/manifest"
)

// scripted returns an empty workspace, and a function that runs a script in it.
func scripted(t *testing.T) (*tree.Workspace, func(script string)) {
	root := t.TempDir()
	w, err := tree.Open(root, t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(w.Close)
	return w, func(script string) {
		cmd := exec.Command("sh", "-ec", script)
		cmd.Dir = root
		if err := cmd.Run(); err != nil {
			t.Fatalf("%s: %v", script, err)
		}
	}
}

func TestSymlinksFollowTheScans(t *testing.T) {
	w, run := scripted(t)
	for _, step := range [][2]string{
		{"mkdir -p d/e && ln -s x top && ln -s x d/e/deep", "d/e/deep top"},
		{"touch d/file", "d/e/deep top"},
		{"mv d k", "k/e/deep top"},
		{"rm top && mkdir top && ln -s x top/in", "k/e/deep top/in"},
		{"rm -r k && ln -s x k", "k top/in"},
		{"rm -r k top && touch k", ""},
	} {
		run(step[0])
		_, err := w.Scan(t.Context(), tree.ScanOptions{})
		if got := w.Symlinks(); err != nil || !slices.Equal(got, strings.Fields(step[1])) {
			t.Fatalf("after %s: %q, %v", step[0], got, err)
		}
	}
}

func TestAPeekTellsWhichNamesAreNoFiles(t *testing.T) {
	w, run := scripted(t)
	change := func(script string) {
		run(script)
		time.Sleep(2 * rootfs.Tick)
	}
	change("mkdir d; touch d/edited d/kept d/swapped")
	if _, err := w.Scan(t.Context(), tree.ScanOptions{}); err != nil {
		t.Fatal(err)
	}
	if _, sure := w.NotFiles("d"); !sure {
		t.Skip("this filesystem's directory times are not relied on")
	}
	for _, step := range [][2]string{{"ln -sf x d/swapped", "swapped"}, {"mkdir d/new", "new swapped"}} {
		change(step[0])
		if names, sure := w.NotFiles("d"); sure {
			t.Fatalf("after %s, it is sure of %q", step[0], names)
		}
		_, err := w.Peek(t.Context(), manifest.Empty(), []string{"d/edited"})
		if names, sure := w.NotFiles("d"); err != nil || !sure || !slices.Equal(names, strings.Fields(step[1])) {
			t.Fatalf("after %s: %q, %v, %v", step[0], names, sure, err)
		}
	}
}

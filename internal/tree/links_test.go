package tree_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/sow/sow/internal/tree"
)

func TestSymlinksFollowTheScans(t *testing.T) {
	root := t.TempDir()
	w, err := tree.Open(root, t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer w.Close()
	for _, step := range [][2]string{
		{"mkdir -p d/e && ln -s x top && ln -s x d/e/deep", "d/e/deep top"},
		{"touch d/file", "d/e/deep top"},
		{"mv d k", "k/e/deep top"},
		{"rm top && mkdir top && ln -s x top/in", "k/e/deep top/in"},
		{"rm -r k && ln -s x k", "k top/in"},
		{"rm -r k top && touch k", ""},
	} {
		cmd := exec.Command("sh", "-c", step[0])
		cmd.Dir = root
		if err = cmd.Run(); err == nil {
			_, err = w.Scan(t.Context(), tree.ScanOptions{})
		}
		if got := w.Symlinks(); err != nil || !slices.Equal(got, strings.Fields(step[1])) {
			t.Fatalf("after %s: %q, %v", step[0], got, err)
		}
	}
}

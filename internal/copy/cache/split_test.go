package cache

import (
	"fmt"
	"slices"
	"testing"
)

// ends returns the last path of each part.
func ends(paths []string, most int64) (last []string) {
	for _, part := range Split(paths, most, func(path string) (string, int64) { return path, 10_000 }) {
		last = append(last, part[len(part)-1])
	}
	return last
}

func numbered(n int) (paths []string) {
	for i := range n {
		paths = append(paths, fmt.Sprintf("%04d", i))
	}
	return paths
}

// Moving these cuts voids every cache.
func TestTheCutsAreFixed(t *testing.T) {
	if got := fmt.Sprint(ends(numbered(600), 128)); got != "[0053 0101 0117 0169 0233 0493 0520 0571 0599]" {
		t.Error(got)
	}
}

func TestANewFileMovesNoDistantCut(t *testing.T) {
	paths := numbered(3000)
	before, after := ends(paths, 128), ends(slices.Insert(paths, 11, "0010a"), 128)
	if kept := len(before) - 1; len(before) < 20 || !slices.Equal(before[1:], after[len(after)-kept:]) {
		t.Errorf("%s became %s", before, after)
	}
}

package rpc

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestCaptureKeepsBothEndsAndSplitsNoCharacter(t *testing.T) {
	for _, c := range []struct {
		stream string
		limit  int
		text   string
		cut    *Cut
	}{
		{"abcdef", 6, "abcdef", nil},
		{"aéb", 4, "aéb", nil},
		{"abcdefg", 6, "abcefg", &Cut{"abc", "efg", 1}},
		{"abcdefghijklmnopqrstuvwxyz", 5, "abxyz", &Cut{"ab", "xyz", 21}},
		{"a€-----€z", 6, "az", &Cut{"a", "z", 11}},
		{"abc", 0, "", &Cut{"", "", 3}},
	} {
		for size := 1; size <= len(c.stream); size++ {
			kept := capture{limit: c.limit}
			for piece := range slices.Chunk([]byte(c.stream), size) {
				_, _ = kept.Write(piece)
			}
			if text, cut := kept.text(); text != c.text || !cmp.Equal(cut, c.cut) {
				t.Errorf("%q in writes of %d: kept %q and %+v, want %q and %+v", c.stream, size, text, cut, c.text, c.cut)
			}
		}
	}
}

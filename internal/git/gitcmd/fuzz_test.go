package gitcmd

import (
	"strings"
	"testing"
)

func FuzzTreesAndListings(f *testing.F) {
	f.Add("100644 a\x00" + strings.Repeat("i", 20) + "120000 b\x00" + strings.Repeat("j", 20))
	f.Add("S 100644 abc 0\tpath\x00h 100644 abc 1\tother\x00")
	f.Add("\tpath")
	f.Fuzz(func(t *testing.T, text string) {
		for name, blob := range parseTree([]byte(text), 20) {
			if len(blob.ID) != 40 || !strings.Contains(text, name+"\x00") {
				t.Errorf("the tree has %q: %+v", name, blob)
			}
		}
		for _, path := range parseListing(text).Unwatched {
			if !strings.Contains(text, "\t"+path) {
				t.Errorf("the listing has %q", path)
			}
		}
	})
}

package join

import (
	"bytes"
	"strings"
)

// TakesBack reports whether theirs has all the lines again that sent removed from base. The remote
// has then thrown the sent edits away and not built on them, so a conflict with them is real.
func TakesBack(base, sent, theirs []byte) bool {
	kept, restored := countLines(sent), countLines(theirs)
	removedAny := false
	for line, count := range countLines(base) {
		if kept[line] >= count || strings.TrimSpace(line) == "" {
			continue
		}
		if restored[line] < count {
			return false
		}
		removedAny = true
	}
	return removedAny
}

func countLines(text []byte) map[string]int {
	counts := map[string]int{}
	for line := range bytes.Lines(text) {
		counts[string(line)]++
	}
	return counts
}

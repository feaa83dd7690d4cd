package ignore

import (
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// Composed returns text with each accent as one character, as editors write it. In some file names it is two.
func Composed(text string) string {
	for i := range len(text) {
		if text[i] >= utf8.RuneSelf {
			return norm.NFC.String(strings.Clone(text)) // the copy keeps callers' buffers off the heap
		}
	}
	return text
}

// Precomposes reports whether git composes the accents of the entries' names, as it does on a Mac.
// It is false below a directory whose own are not composed, and for a nil Dir.
func (d *Dir) Precomposes() bool {
	return d != nil && d.git.repo.precompose && d.path == Composed(d.path)
}

// Tracks reports whether git's index has an entry, or anything below it, with its accents as name has them.
func (d *Dir) Tracks(name string) bool {
	if d.git.repo.fold {
		name = lower(name)
	}
	return d.git.keeps(name, true)
}

package hold

import (
	"path"
	"slices"
	"strings"

	"github.com/sow/sow/internal/fs/ignore"
)

// IsGitIgnore reports whether git may read the file at p as a .gitignore, on any disk.
func IsGitIgnore(p string) bool { return Fold(path.Base(p)) == ".gitignore" }

// GitIgnoreWidens reports whether a change to a .gitignore must be held: it is
// true unless after only adds lines that are not negated. nil is an absent file.
// Line ends, blank lines and trailing spaces do not count.
func GitIgnoreWidens(before, after []byte) bool {
	if len(after) > ignore.MaxFileSize {
		return true
	}
	// Git reads the bytes as they are, and sow also reads other encodings.
	return linesWiden(before, after) || linesWiden(ignore.Text(before), ignore.Text(after))
}

func linesWiden(before, after []byte) bool {
	missing := slices.DeleteFunc(ignore.Lines(before), func(line string) bool { return line == "" })
	for _, line := range ignore.Lines(after) {
		if len(missing) > 0 && line == missing[0] {
			missing = missing[1:]
		} else if strings.HasPrefix(line, "!") {
			return true
		}
	}
	return len(missing) > 0
}
